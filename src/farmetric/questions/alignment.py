"""Match a new table's columns to the training table's by position, where names are lacking."""

from collections.abc import Container
from typing import Any

from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list


def match_by_position(
    names: list[str],
    columns: list[str],
    inputs: list[str],
    target: str | None,
    ignored: Container[Any],
) -> tuple[dict[str, str], list[str]]:
    """Return the training name of each of ``names``, and a note if any name changes.

    Their number decides whether they are all the training table's ``columns``, those without the
    target, or the model's ``inputs`` alone. The ``ignored`` training columns are not counted.
    """
    expected = [name for name in columns if name not in ignored]
    layouts = [
        expected,
        [name for name in expected if name != target],
        [name for name in inputs if name not in ignored],
    ]
    layout = next((layout for layout in layouts if len(layout) == len(names)), None)
    if layout is None:
        raise InputError(
            f"Without names on both sides columns are matched by position, but this table has "
            f"{len(names):,} where training had {len(expected):,}. Give the same columns in the "
            "same order, with or without the target."
        )
    notes = []
    if names != layout:
        absent = [name for name in expected if name not in layout]
        assumption = f", taking {quote_list(absent)} to be absent" if absent else ""
        notes.append(f"The columns were matched to training's by position{assumption}.")
    return dict(zip(names, layout, strict=True)), notes
