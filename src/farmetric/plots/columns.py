"""Which columns matter, and which way they point."""

from typing import Any

from matplotlib.axes import Axes

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote_list
from farmetric.estimators.questions.records import column_names, fitted_columns, ranked_columns
from farmetric.plots.canvas import BLUE, check_max_columns, named_bars
from farmetric.plots.fitted import WITH_TABLE, check_model
from farmetric.plots.labels import LITERAL, labels


def plot_importances(model: Any, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """Draw a bar for the importance of each kept column.

    Parameters
    ----------
    model : fitted FARM, FARMCV, FARMMetric, FARMClassifier, FARMRegressor or FARMSelector
    max_columns : int, default=20
        The most bars. The axis says how much the kept columns without a bar hold together.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    check_model(model, "plot_importances")
    check_max_columns(max_columns)
    kept, importances = ranked_columns(model), model.feature_importances_
    shown, rest = kept[:max_columns], kept[max_columns:]
    shares = importances[shown].tolist()
    texts = [f"{share:.1%}" if share >= 0.001 else f"{share:.3%}" for share in shares]
    ax = named_bars(ax, _labels(model, shown), shares, texts, [BLUE])
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    others = f"\n{len(rest):,} more not shown: {importances[rest].sum():.1%} in all"
    ax.set_xlabel("Importance" + (others if len(rest) else ""))
    ax.set_title(f"{len(kept):,} of {format_count(model.n_features_in_, 'column')} kept")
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
    check_model(model, "plot_direction", WITH_TABLE, "It keeps no figures on the target.")
    columns = fitted_columns(model)
    found = {columns.schema.names[each.column]: each for each in columns.directions}
    if not found:
        raise InputError(
            "The model has no directions: text and vectors have none, and nor has a metric from "
            "comparisons or a selector of release 0.1."
        )
    column = next(iter(found)) if column is None else column
    if column not in found:
        raise InputError(
            f"The column {column!r} has no direction. Those with one: {quote_list(found)}."
        )
    direction = found[column]
    ax = named_bars(
        ax, labels(direction.groups), direction.means.tolist(), direction.texts(), [BLUE]
    )
    if direction.label is not None:
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    what = (
        "Mean target" if direction.label is None else f"Share of {labels([direction.label], 22)[0]}"
    )
    ax.set_xlabel(f"{what} among the training rows", **LITERAL)
    ax.set_title(labels([column])[0], **LITERAL)
    return ax


def _labels(model: Any, positions: Array) -> list[str]:
    names = column_names(model)
    return labels(names[i] for i in positions)
