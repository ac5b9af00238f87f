"""Draw why one row got its prediction."""

from numbers import Integral

from matplotlib.axes import Axes

from farmetric._core.errors import InputError
from farmetric._core.wording import format_probability
from farmetric.plots.canvas import BLUE, ORANGE, check_max_columns, draw_bars
from farmetric.plots.labels import LITERAL, short_label, short_labels
from farmetric.questions.explain.explanation import Explanation
from farmetric.questions.explain.reasons import break_down


def plot_explanation(
    explanation: Explanation, row: int = 0, *, max_columns: int = 12, ax: Axes | None = None
) -> Axes:
    """Draw each column's contribution to a row's probability, in points, or to its prediction.

    Bars to the right raise it from the baseline, and bars to the left lower it.

    Parameters
    ----------
    explanation : Explanation
        From `farmetric.explain`.
    row : int, default=0
        The row's position among those that were explained.
    max_columns : int, default=12
        The other columns share one bar, so that the bars always add up.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(explanation, Explanation):
        raise TypeError(
            "plot_explanation takes the result of farmetric.explain(model, X), "
            f"not {type(explanation).__name__}."
        )
    check_max_columns(max_columns)
    count = len(explanation.summary)
    if not isinstance(row, Integral) or isinstance(row, bool) or not -count <= row < count:
        raise InputError(f"row must be a position from 0 to {count - 1}, not {row!r}.")
    summary = explanation.summary.iloc[row]
    breakdown = break_down(explanation, row, max_columns)
    reasons = breakdown.reasons
    names = [
        name if reason.value is None else f"{name} = {short_label(reason.value, 16)}"
        for name, reason in zip(
            short_labels(reason.name for reason in reasons), reasons, strict=True
        )
    ]
    sizes = [reason.size for reason in reasons]
    texts = [reason.figure for reason in reasons]
    colours = [BLUE if size >= 0 else ORANGE for size in sizes]
    ax = draw_bars(ax, names, sizes, texts, colours, extra_width=1.2, extra_height=0.6)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.spines["left"].set_visible(False)
    if breakdown.label is None:
        quantity = "Contribution to the prediction"
        prediction = breakdown.total
    else:
        quantity = f"Percentage points of probability of {short_label(breakdown.label, 22)}"
        probability = format_probability(summary["probability"])
        prediction = f"{short_label(summary['prediction'], 22)} ({probability})"
    change = f"from a baseline of {breakdown.baseline} to {breakdown.total}"
    ax.set_xlabel(f"{quantity},\n{change}", **LITERAL)
    ax.set_title(f"Row {short_label(summary['id'], 16)}: {prediction}", **LITERAL)
    return ax
