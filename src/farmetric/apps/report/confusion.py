"""The confusion matrix, cut to a size that a page can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric.scoring.scored import confusion_errors

MOST_CLASSES = 30
_MIX_UPS = 3


@dataclass(frozen=True)
class Line:
    """One true class. ``counts`` has an entry for each line, and ``elsewhere`` holds the rest."""

    label: Any
    counts: list[int]
    elsewhere: int
    total: int


@dataclass(frozen=True)
class Confusion:
    lines: list[Line]
    # Classes without a line, which are those with the fewest mistakes.
    n_hidden: int
    # The commonest mistakes: the true label, the prediction and a count.
    mix_ups: list[tuple[Any, Any, int]]
    # Rows whose label was not seen in training.
    n_unknown: int


def summarise_confusion(frame: pd.DataFrame) -> Confusion:
    """``frame`` lists the model's classes on both sides, and then lines for unknown labels."""
    counts, names = frame.to_numpy(), frame.index
    n_known = counts.shape[1]
    wrong = counts.copy()
    np.fill_diagonal(wrong, 0)
    totals, predicted = counts.sum(axis=1), np.pad(counts.sum(axis=0), (0, len(names) - n_known))
    present = np.flatnonzero(totals + predicted)
    shown = np.sort(present[np.argsort(-wrong.sum(axis=1)[present], kind="stable")[:MOST_CLASSES]])
    lines = []
    for i in shown:
        cells = [int(counts[i, j]) if j < n_known else 0 for j in shown]
        lines.append(Line(names[i], cells, int(totals[i]) - sum(cells), int(totals[i])))
    mix_ups = confusion_errors(frame)[:_MIX_UPS]
    return Confusion(lines, len(present) - len(shown), mix_ups, int(totals[n_known:].sum()))
