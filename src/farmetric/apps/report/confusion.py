"""Reduce a confusion matrix to a size that a page can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric.scoring.scored import confusion_errors


@dataclass(frozen=True)
class ConfusionRow:
    """This counts how the rows of one true class were predicted.

    Attributes
    ----------
    label : label
    counts : list of int
        The rows that were predicted as each of the shown classes.
    n_elsewhere : int
        The rows that were predicted as a hidden class.
    total : int
    """

    label: Any
    counts: list[int]
    n_elsewhere: int
    total: int


@dataclass(frozen=True)
class ConfusionSummary:
    """This is the part of a confusion matrix that has the most errors.

    Attributes
    ----------
    rows : list of ConfusionRow
        One for each shown class.
    n_hidden : int
        The number of classes that occur and are not shown.
    commonest_errors : list of tuple
        The true label, the prediction and the count of each.
    n_unknown : int
        The number of scored rows whose label was not seen in training.
    """

    rows: list[ConfusionRow]
    n_hidden: int
    commonest_errors: list[tuple[Any, Any, int]]
    n_unknown: int


def summarise_confusion(
    matrix: pd.DataFrame, *, max_classes: int = 30, max_errors: int = 3
) -> ConfusionSummary:
    """Keep the ``max_classes`` classes that are most often misclassified.

    The ``matrix`` has the model's classes on both axes, and then a row for each unknown label.
    """
    counts = matrix.to_numpy()
    labels = matrix.index
    n_known = counts.shape[1]
    true_totals = counts.sum(axis=1)
    predicted_totals = np.pad(counts.sum(axis=0), (0, len(labels) - n_known))
    occurring = np.flatnonzero(true_totals + predicted_totals)

    errors = counts.copy()
    np.fill_diagonal(errors, 0)
    by_errors = np.argsort(-errors.sum(axis=1)[occurring], kind="stable")
    shown = np.sort(occurring[by_errors[:max_classes]])

    rows = []
    for actual in shown:
        cells = [
            int(counts[actual, predicted]) if predicted < n_known else 0 for predicted in shown
        ]
        total = int(true_totals[actual])
        rows.append(ConfusionRow(labels[actual], cells, total - sum(cells), total))
    return ConfusionSummary(
        rows=rows,
        n_hidden=len(occurring) - len(shown),
        commonest_errors=confusion_errors(matrix)[:max_errors],
        n_unknown=int(true_totals[n_known:].sum()),
    )
