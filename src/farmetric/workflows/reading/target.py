"""Interpret a target column, which was read as text, as classes or as numbers."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from farmetric._core.errors import InputError, Message, Option
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.written.durations import read_durations
from farmetric.data.tables.written.numbers import read_numbers
from farmetric.data.tables.written.text import MISSING_WORDS
from farmetric.estimators.task import MAX_GRADES, holds_numbers, varies_smoothly
from farmetric.predictor.targets import MAX_CLASSES
from farmetric.workflows.reading.labels import refuse_written_lists

AS_CLASSES = Option("task", "classification")
AS_NUMBER = Option("task", "regression")

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_ZERO_PADDED_CODE = re.compile(r"0\d+")


def read_target(
    y: pd.Series,
    task: str | None,
    as_numbers: Callable[[pd.Series], pd.Series],
    notes: list[str],
    *,
    examples: pd.DataFrame | None = None,
    min_numeric_share: float = 0.9,
) -> tuple[pd.Series, bool]:
    """Return the target and whether it is a number, and add any guess to the ``notes``.

    A missing number becomes NaN. Without a ``task``, the target is taken for classes unless over
    ``min_numeric_share`` of its distinct cells are numbers. The ``examples`` are rows of the table
    with their target, which can show that whole numbers are a quantity.
    """
    refuse_written_lists(y)
    labels = pd.Series(y.unique())
    texts = pa.array(labels, pa.string())
    n_unparsed = min(read_numbers(texts).first.null_count, read_durations(texts).null_count)
    n_numbers = len(texts) - n_unparsed
    # A few different numbers are classes even if they are fractions, such as half stars.
    has_many_numbers = n_numbers > max(MAX_GRADES, min_numeric_share * len(labels))
    looks_numeric = has_many_numbers and not any(map(_ZERO_PADDED_CODE.fullmatch, labels))
    # In a long table, the distinct values are not counted beyond the limit on classes.
    count = f"{n_numbers:,}" if len(labels) <= MAX_CLASSES else "thousands of"
    subject = f"The target {quote(str(y.name))} has {count} distinct numeric values"

    if task == "regression" or (task is None and looks_numeric):
        values = as_numbers(y)
        if task or holds_numbers(values.dropna()) or _is_quantity(y.name, examples, as_numbers):
            _refuse_non_numbers(y, values)
            if task is None:
                guess = f"{subject}, so the task is regression. "
                notes.append(Message(guess, "For classification, use ", AS_CLASSES, "."))
            return values, True
    if task is None and n_numbers == len(labels) > 2:
        guess = f"{subject}, each treated as a class. "
        notes.append(Message(guess, "For regression, use ", AS_NUMBER, "."))
    return _as_classes(y, notes), False


def _is_quantity(
    target: object, examples: pd.DataFrame | None, as_numbers: Callable[[pd.Series], pd.Series]
) -> bool:
    """Tell whether the other columns of the examples vary smoothly with the target."""
    if examples is None or examples.shape[1] < 2:
        return False
    y = as_numbers(examples[target]).to_numpy()
    return varies_smoothly(as_table(examples.drop(columns=target)), y)


def _as_classes(y: pd.Series, notes: list[str]) -> pd.Series:
    """Return the labels as text, or as integers if all of them would be written back the same."""
    y = _unify_spellings(y, notes)
    sizes = y.value_counts(sort=False)
    singletons = sizes.index[sizes == 1]
    if 0 < len(singletons) <= len(sizes) / 2:
        notes.append(
            f"Labels that only one row has, and that may be typos: {quote_list(singletons)}."
        )
    return y.astype("int64") if all(map(_PLAIN_INTEGER.fullmatch, sizes.index)) else y


def _refuse_non_numbers(y: pd.Series, values: pd.Series) -> None:
    """Raise an `InputError` if a cell is neither a finite number nor a word for a missing one."""
    non_numbers = y[~np.isfinite(values) & ~y.str.lower().isin(MISSING_WORDS)]
    if len(non_numbers):
        raise InputError(
            f"The target {quote(str(y.name))} has cells that are not finite numbers, in "
            f"{len(non_numbers):,} of {len(y):,} rows: {quote_list(non_numbers.unique())}. "
            "Correct or empty them, or use ",
            AS_CLASSES,
            ".",
        )


def _unify_spellings(y: pd.Series, notes: list[str]) -> pd.Series:
    """Give each label its shortest spelling. Joined exports mix 1 and 1.0, or TRUE and True."""
    shortest: dict[str, str] = {}
    labels = sorted(y.unique(), key=len)
    spelling = {label: shortest.setdefault(canonical_text(label), label) for label in labels}
    changed = [label for label in labels if spelling[label] != label]
    if not changed:
        return y
    replacements = [spelling[label] for label in changed]
    notes.append(f"Took the labels {quote_list(changed)} for {quote_list(replacements)}.")
    return y.map(spelling)
