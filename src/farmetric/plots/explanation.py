"""Why one row got its class."""

from numbers import Integral

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from farmetric.analysis import Explanation
from farmetric.analysis.reasons import reasons
from farmetric.plots.canvas import BLUE, ORANGE, check_max_columns, named_bars
from farmetric.plots.labels import LITERAL, labels
from farmetric.wording import chance, signed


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
