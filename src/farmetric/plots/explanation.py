"""Why one row got its class."""

from dataclasses import dataclass
from datetime import time
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from farmetric.analysis import Explanation
from farmetric.plots.canvas import BLUE, ORANGE, check_max_columns, named_bars
from farmetric.plots.labels import LITERAL, counted, labels


@dataclass(frozen=True)
class Reason:
    """A column with its cell, or without a ``value`` all the lesser columns together."""

    name: str
    value: str | None
    share: float


def reasons(explanation: Explanation, row: int, max_columns: int) -> list[Reason]:
    """The shares that are largest either way, and then the rest, so that they still add up.

    A rest of one column is shown by name.
    """
    shares = explanation.shares.iloc[row].to_numpy()
    order = np.argsort(-np.abs(shares), kind="stable")
    max_columns += len(shares) == max_columns + 1
    names, cells = explanation.shares.columns, explanation.values
    found = [
        Reason(str(names[i]), _spelled(cells.iat[row, i]), float(shares[i]))
        for i in sorted(order[:max_columns], key=lambda i: -shares[i])
    ]
    if len(rest := order[max_columns:]):
        found.append(Reason(counted(len(rest), "other column"), None, float(shares[rest].sum())))
    return found


def signed(shares: list[float]) -> list[str]:
    """With the decimals that give the largest three digits."""
    largest = max(map(abs, shares)) or 1
    decimals = int(np.clip(2 - np.floor(np.log10(largest)), 0, 6))
    return [f"{share:+,.{decimals}f}".replace("-", "−") for share in shares]


def plot_explanation(
    explanation: Explanation, row: int = 0, *, max_columns: int = 12, ax: Axes | None = None
) -> Axes:
    """Draw each column's share of why a row is nearer to its class than to the runner-up.

    Bars to the right speak for the prediction, and bars to the left for the runner-up.

    Parameters
    ----------
    explanation : Explanation
        From `farmetric.explain`.
    row : int, default=0
        The row's position among those that were explained.
    max_columns : int, default=12
        The other columns share one bar, so that the bars always add up to the gap.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(explanation, Explanation):
        raise TypeError(
            "plot_explanation takes the result of farmetric.explain(classifier, X), "
            f"not {type(explanation).__name__}."
        )
    check_max_columns(max_columns)
    count = len(explanation.summary)
    if not isinstance(row, Integral) or isinstance(row, bool) or not -count <= row < count:
        raise ValueError(f"row must be a position from 0 to {count - 1}, not {row!r}.")
    summary = explanation.summary.iloc[row]
    found = reasons(explanation, row, max_columns)
    names = [
        name if reason.value is None else f"{name} = {labels([reason.value], 16)[0]}"
        for name, reason in zip(labels(reason.name for reason in found), found, strict=True)
    ]
    shares = [reason.share for reason in found]
    colours = [BLUE if share >= 0 else ORANGE for share in shares]
    ax = named_bars(ax, names, shares, signed(shares), colours, extra=(1.2, 0.6))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel("Share of the gap in squared distance")
    sides = labels([summary["prediction"], summary["runner_up"]], 22)
    handles = [Patch(color=BLUE), Patch(color=ORANGE)]
    legend = ax.legend(
        handles,
        [f"for {side}" for side in sides],
        loc="lower right",
        bbox_to_anchor=(1, 1),
        borderaxespad=0,
        handlelength=1,
        ncols=2,
        fontsize="small",
        frameon=False,
    )
    for text in legend.get_texts():
        text.set(**LITERAL)
    [name] = labels([summary["id"]], 16)
    title = f"Row {name}: {sides[0]} ({chance(summary['probability'])})"
    ax.set_title(title, pad=22, **LITERAL)
    return ax


def chance(probability: float) -> str:
    """A vote is never certain, so it is not rounded up to 100%."""
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def _spelled(cell: Any) -> str:
    if pd.isna(cell):
        return "(missing)"
    if isinstance(cell, float | np.floating):
        return f"{cell:.0f}" if 1e5 <= abs(float(cell)) < 1e15 else f"{cell:.5g}"
    return str(cell.date() if isinstance(cell, pd.Timestamp) and cell.time() == time() else cell)
