"""Shorten one row of an explanation to what the terminal, a plot and the report show."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.wording import format_count, format_number, format_signed, in_points, percent
from farmetric.data.tables.cells import format_cell
from farmetric.questions.explain.explanation import Explanation


@dataclass(frozen=True)
class Reason:
    """A reason is the contribution of one column, or of all the lesser columns together.

    Attributes
    ----------
    name : str
    value : str or None
        The row's cell. It is None for the lesser columns.
    size : float
        The contribution, in points of probability or in the target's unit.
    figure : str
        The same as text, with its sign.
    """

    name: str
    value: str | None
    size: float
    figure: str


@dataclass(frozen=True)
class Breakdown:
    """This breaks one row's output down into a baseline and a few reasons.

    Attributes
    ----------
    label : str or None
        The class whose probability is explained. It is None for a number.
    baseline, total : str
        The output for a typical row, and for this one.
    reasons : list of Reason
    """

    label: str | None
    baseline: str
    total: str
    reasons: list[Reason]

    def figure_with_unit(self, reason: Reason) -> str:
        """Return a reason's figure, which for a probability is in points."""
        return reason.figure if self.label is None else in_points(reason.figure)


def break_down(
    explanation: Explanation,
    row: int,
    max_columns: int,
    minus: str = "−",
) -> Breakdown:
    """Format a row's largest contributions, and the sum of the rest, so that they still add up.

    ``minus`` is the sign of a negative figure.
    """
    contributions = explanation.contributions.iloc[row].to_numpy()
    baseline = explanation.baseline.iloc[row]
    total = baseline + contributions.sum()
    lines = _largest_and_rest(explanation, row, contributions, max_columns)
    names, cells, sizes = zip(*lines, strict=True)

    if "label" not in explanation.summary:
        scale = max(map(abs, sizes))
        reasons = list(map(Reason, names, cells, sizes, format_signed(sizes, minus)))
        return Breakdown(None, format_number(baseline, scale), format_number(total, scale), reasons)
    points = [100 * size for size in sizes]
    reasons = list(map(Reason, names, cells, points, format_signed(points, minus, digits=2)))
    label = format_cell(explanation.summary["label"].iloc[row])
    return Breakdown(label, percent(baseline), percent(total), reasons)


def _largest_and_rest(
    explanation: Explanation, row: int, contributions: Array, max_columns: int
) -> list[tuple[str, str | None, float]]:
    """Return the name, the cell and the contribution of each reason, the most positive first."""
    if len(contributions) == max_columns + 1:
        # A rest of one column is better shown by its name.
        max_columns += 1
    by_size = np.argsort(-np.abs(contributions), kind="stable")
    largest = sorted(by_size[:max_columns], key=lambda column: -contributions[column])
    names = explanation.values.columns
    lines: list[tuple[str, str | None, float]] = [
        (str(names[column]), explanation._format_cell(row, column), contributions[column])
        for column in largest
    ]
    rest = by_size[max_columns:]
    if len(rest):
        lines.append((format_count(len(rest), "other column"), None, contributions[rest].sum()))
    return lines
