"""The target column of a file, which is read as text: as classes, or as numbers."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.apps.cli.labels import refuse_written_lists
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.written.numbers import read_numbers
from farmetric.data.tables.written.text import MISSING_WORDS
from farmetric.estimators.task import MOST_GRADES, holds_numbers
from farmetric.predictor.targets import MOST_CLASSES

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_CODE = re.compile(r"0\d+")
# With a smaller share of numbers among its different cells, a column is labels.
_MOSTLY = 0.9


def read_target(
    y: pd.Series, task: str | None, as_numbers: Callable[[pd.Series], pd.Series], notes: list[str]
) -> tuple[pd.Series, bool]:
    """The target, and whether it is a number. One that is missing in a row is NaN there."""
    refuse_written_lists(y)
    labels = pd.Series(y.unique())
    numbers = read_numbers(pa.array(labels, pa.string())).first.drop_null().to_numpy()
    # Release 0.1 took a few fractions, such as half stars, for classes.
    could_be = len(numbers) > max(MOST_GRADES, _MOSTLY * len(labels)) and not any(
        map(_CODE.fullmatch, labels)
    )
    # Of a long table, no more are counted.
    count = f"{len(numbers):,}" if len(labels) <= MOST_CLASSES else "thousands of"
    subject = f"The target {quote(str(y.name))} has {count} different numbers"
    if task == "regression" or (task is None and could_be):
        values = as_numbers(y)
        if task or holds_numbers(values.dropna()):
            _refuse_other_cells(y, values)
            if task is None:
                notes.append(
                    f"{subject}, so it is estimated as a number. "
                    "For classes, use --task classification."
                )
            return values, True
    if task is None and len(numbers) == len(labels) > 2:
        notes.append(
            f"{subject}, each taken as a class. To estimate a number, use --task regression."
        )
    y = _one_spelling(y, notes)
    sizes = y.value_counts(sort=False)
    if 0 < len(lone := sizes.index[sizes == 1]) <= len(sizes) / 2:
        notes.append(f"Labels that only one row has, and that may be slips: {quote_list(lone)}.")
    # Labels stay the text that they are, except for whole numbers that read back the same.
    return (y.astype("int64") if all(map(_WHOLE.fullmatch, sizes.index)) else y), False


def _refuse_other_cells(y: pd.Series, values: pd.Series) -> None:
    bad = y[~np.isfinite(values) & ~y.str.lower().isin(MISSING_WORDS)]
    if len(bad):
        raise InputError(
            f"The target {quote(str(y.name))} has cells that are not finite numbers, in "
            f"{len(bad):,} of {len(y):,} rows: {quote_list(bad.unique())}. Correct or empty them, "
            "or use --task classification."
        )


def _one_spelling(y: pd.Series, notes: list[str]) -> pd.Series:
    """Joined exports write one label as 1 and 1.0, or as TRUE and True."""
    chosen: dict[str, str] = {}
    labels = sorted(y.unique(), key=len)
    spelling = {label: chosen.setdefault(canonical_text(label), label) for label in labels}
    if changed := [label for label in labels if spelling[label] != label]:
        into = [spelling[label] for label in changed]
        notes.append(f"Took the labels {quote_list(changed)} for {quote_list(into)}.")
    return y.map(spelling) if changed else y
