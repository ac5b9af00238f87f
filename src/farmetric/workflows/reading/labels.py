"""Check a table's labels, and leave out the rows that have none."""

import re

import pandas as pd

from farmetric._core.errors import InputError, Option
from farmetric._core.wording import format_count, quote
from farmetric.predictor.targets.classes.labels import MULTILABEL_ADVICE

_BRACKETED = re.compile(r"\[.*\]", re.DOTALL)
# NumPy writes an array of words without commas.
_SEPARATOR = re.compile(r",|' '")
# A bin, such as [0, 10], is one label.
_INTERVAL = re.compile(r"\[[-+.\de]+, ?[-+.\de]+\]")


def labelled_rows(
    frame: pd.DataFrame, target: str, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """Split the labelled rows into X and y, and add a note if any row has no label."""
    has_label = frame[target].notna().to_numpy()
    notes += unlabelled_note(len(frame) - int(has_label.sum()), len(frame), target)
    if not has_label.all():
        frame = frame[has_label]
    refuse_written_lists(frame[target])
    return frame.drop(columns=target), frame[target]


def refuse_written_lists(y: pd.Series) -> None:
    """Raise an InputError if the labels, read as text, are lists such as ``[billing, refund]``."""
    labels = y.unique()
    if not all(isinstance(label, str) and _BRACKETED.fullmatch(label) for label in labels):
        return
    lists = [label for label in labels if _SEPARATOR.search(label)]
    if lists and not all(map(_INTERVAL.fullmatch, labels)):
        raise InputError(
            f"The target {quote(str(y.name))} holds lists of values, such as {quote(lists[0])}, "
            f"and must hold one value a row. {MULTILABEL_ADVICE}"
        )


def unlabelled_note(count: int, n_rows: int, target: str) -> list[str]:
    """Return the note, if any, on ``count`` unlabelled rows. Raise if no row has a label."""
    if count == n_rows:
        raise InputError(
            f"Column {quote(target)} holds no labels. Fill it, or set ", Option("target"), "."
        )
    if not count:
        return []
    return [f"Left out {format_count(count, 'row')} with no label in {quote(target)}."]
