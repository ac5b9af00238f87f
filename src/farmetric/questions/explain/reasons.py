"""One row of an explanation, cut down to what the terminal, a plot and the report show."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.wording import format_count, format_number, format_signed, percent
from farmetric.data.tables.cells import format_cell
from farmetric.questions.explain.explanation import Explanation
from farmetric.questions.explain.shapley import adding_up


@dataclass(frozen=True)
class Reason:
    """A column with its cell, or without a ``value`` all the lesser columns together."""

    name: str
    value: str | None
    # In points of probability, or in the target's unit; and the same as text.
    size: float
    figure: str


@dataclass(frozen=True)
class Story:
    """How a row's output comes about. ``label`` is None for a number."""

    label: str | None
    baseline: str
    total: str
    reasons: list[Reason]

    @property
    def unit(self) -> str:
        return "" if self.label is None else " points"


def tell(
    explanation: Explanation,
    row: int,
    max_columns: int,
    minus: str = "−",
    total: float | None = None,
) -> Story:
    """The contributions that are largest either way, and then the rest, so that they still add up.

    A rest of one column is shown by name. With a ``total``, they are made to add up to that.
    """
    sizes, baseline = explanation.contributions.iloc[row].to_numpy(), explanation.baseline.iloc[row]
    if total is not None:
        [sizes] = adding_up(sizes[None], np.array([total - baseline]))
    total, cells = baseline + sizes.sum(), explanation.values
    order = np.argsort(-np.abs(sizes), kind="stable")
    max_columns += len(sizes) == max_columns + 1
    found: list[tuple[str, str | None, float]] = [
        (str(cells.columns[i]), explanation._cell(row, i), sizes[i])
        for i in sorted(order[:max_columns], key=lambda i: -sizes[i])
    ]
    if len(rest := order[max_columns:]):
        found.append((format_count(len(rest), "other column"), None, sizes[rest].sum()))
    names, values, numbers = zip(*found, strict=True)
    if "label" not in explanation.summary:
        scale = max(map(abs, numbers))
        reasons = list(map(Reason, names, values, numbers, format_signed(numbers, minus)))
        return Story(None, format_number(baseline, scale), format_number(total, scale), reasons)
    points = [100 * number for number in numbers]
    reasons = list(map(Reason, names, values, points, format_signed(points, minus, digits=2)))
    return Story(
        format_cell(explanation.summary["label"].iloc[row]),
        percent(baseline),
        percent(total),
        reasons,
    )
