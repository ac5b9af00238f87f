"""Draw which columns matter, and how the target differs by their values."""

from typing import Any

from matplotlib.axes import Axes

from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote_list
from farmetric.estimators.base import Diagnostic
from farmetric.estimators.questions.records import column_names, fitted_columns, ranked_columns
from farmetric.plots.canvas import BLUE, check_max_columns, draw_bars
from farmetric.plots.fitted import check_model
from farmetric.plots.labels import LITERAL, short_label, short_labels


def plot_importances(model: Any, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """Draw a bar for the importance of each kept column.

    Parameters
    ----------
    model : fitted FARM, FARMCV, FARMMetric, FARMClassifier, FARMRegressor or FARMSelector
    max_columns : int, default=20
        The maximum number of bars. The axis label gives the total importance of the rest.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    check_model(model, "plot_importances")
    check_max_columns(max_columns)
    ranked = ranked_columns(model)
    importances = model.feature_importances_
    shown = ranked[:max_columns]
    hidden = ranked[max_columns:]
    names = column_names(model)
    shares = importances[shown].tolist()
    texts = [f"{share:.1%}" if share >= 0.001 else f"{share:.3%}" for share in shares]
    ax = draw_bars(ax, short_labels(names[i] for i in shown), shares, texts, [BLUE])
    ax.xaxis.set_major_formatter(_format_percent_tick)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    caption = "Importance"
    if len(hidden):
        caption += f"\n{len(hidden):,} more not shown: {importances[hidden].sum():.1%} in all"
    ax.set_xlabel(caption)
    ax.set_title(f"{len(ranked):,} of {format_count(model.n_features_in_, 'column')} kept")
    return ax


def plot_direction(model: Any, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw how the target differs by one column's values, among the training rows.

    A bar is the mean target of the rows with that value, or the share of a class among them.

    Parameters
    ----------
    model : fitted FARMMetric, FARMClassifier, FARMRegressor or FARMSelector
    column : str, optional
        One of the 30 most important columns. By default the most important.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    check_model(model, "plot_direction", Diagnostic.DIRECTIONS)
    columns = fitted_columns(model)
    directions = {
        columns.schema.names[direction.column]: direction for direction in columns.directions
    }
    if not directions:
        raise InputError(
            "The model has no directions: they are not computed for text, vectors, a metric "
            "learned from comparisons, or a selector of release 0.1."
        )
    column = next(iter(directions)) if column is None else column
    if column not in directions:
        raise InputError(
            f"The column {column!r} has no direction. Those with one: {quote_list(directions)}."
        )
    direction = directions[column]
    means = direction.means.tolist()
    ax = draw_bars(ax, short_labels(direction.groups), means, direction.format_means(), [BLUE])
    if direction.label is None:
        quantity = "Mean target"
    else:
        quantity = f"Share of {short_label(direction.label, 22)}"
        ax.xaxis.set_major_formatter(_format_percent_tick)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    ax.set_xlabel(f"{quantity} among the training rows", **LITERAL)
    ax.set_title(short_label(column), **LITERAL)
    return ax


def _format_percent_tick(share: float, position: float) -> str:
    return f"{100 * share:g}%"
