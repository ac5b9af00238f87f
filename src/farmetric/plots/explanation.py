"""Why one row got its prediction."""

from numbers import Integral

from matplotlib.axes import Axes

from farmetric._core.errors import InputError
from farmetric._core.wording import format_probability
from farmetric.plots.canvas import BLUE, ORANGE, check_max_columns, named_bars
from farmetric.plots.labels import LITERAL, labels
from farmetric.questions.explain.explanation import Explanation
from farmetric.questions.explain.reasons import tell


def plot_explanation(
    explanation: Explanation, row: int = 0, *, max_columns: int = 12, ax: Axes | None = None
) -> Axes:
    """Draw each column's contribution to a row's probability, in points, or to its estimate.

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
    story = tell(explanation, row, max_columns)
    found = story.reasons
    names = [
        name if reason.value is None else f"{name} = {labels([reason.value], 16)[0]}"
        for name, reason in zip(labels(reason.name for reason in found), found, strict=True)
    ]
    sizes = [reason.size for reason in found]
    colours = [BLUE if size >= 0 else ORANGE for size in sizes]
    ax = named_bars(
        ax, names, sizes, [reason.figure for reason in found], colours, extra=(1.2, 0.6)
    )
    ax.axvline(0, color="black", linewidth=0.8)
    ax.spines["left"].set_visible(False)
    what, answer = "Change in the estimate", story.total
    if story.label is not None:
        what = f"Points of probability of {labels([story.label], 22)[0]}"
        answer = (
            f"{labels([summary['prediction']], 22)[0]} "
            f"({format_probability(summary['probability'])})"
        )
    ax.set_xlabel(f"{what},\nfrom {story.baseline} for a typical row to {story.total}", **LITERAL)
    ax.set_title(f"Row {labels([summary['id']], 16)[0]}: {answer}", **LITERAL)
    return ax
