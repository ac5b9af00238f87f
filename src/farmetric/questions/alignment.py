"""Which of a new table's columns are which of the training table's, where names cannot tell."""

from collections.abc import Container
from typing import Any

from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list


def by_position(
    names: list[str],
    columns: list[str],
    inputs: list[str],
    target: str | None,
    aside: Container[Any],
) -> tuple[dict[str, str], list[str]]:
    """The training name of each of ``names``, and notes on that.

    Their number tells whether they are all the training table's ``columns``, those without the
    target, or the model's ``inputs`` alone. Columns set ``aside`` are counted on neither side.
    """
    known = [name for name in columns if name not in aside]
    unlabelled = [name for name in known if name != target]
    layouts = [known, unlabelled, [name for name in inputs if name not in aside]]
    layout = next((each for each in layouts if len(each) == len(names)), None)
    if layout is None:
        raise InputError(
            f"Without names on both sides columns are matched by position, but this table has "
            f"{len(names):,} where training had {len(known):,}. Give the same columns in the "
            "same order, with or without the target."
        )
    absent = [name for name in known if name not in layout]
    lacks = f", taking {quote_list(absent)} to be absent" if absent else ""
    notes = [f"The columns were matched to training's by position{lacks}."] * (names != layout)
    return dict(zip(names, layout, strict=True)), notes
