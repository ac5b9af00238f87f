"""Which columns matter, and how they relate."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from farmetric.analysis.rows import column_names, fitted_columns
from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.plots.canvas import BLUE, GREY, check_max_columns, named_bars, one_axes
from farmetric.plots.fitted import WITH_METRIC, WITH_TABLE, check_model, metric_blocks, ranked
from farmetric.plots.labels import LITERAL, WIDTH, labels
from farmetric.wording import counted, quoted

# More names than this overlap along the side of a heat map.
_MOST_TICKS = 30
# Longer names, turned on end, would take the heat map's room.
_SHORT_NAME = 8


def plot_importances(model: Any, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """Draw a bar for the importance of each kept column.

    Parameters
    ----------
    model : fitted FARM, FARMCV, FARMClassifier, FARMRegressor or FARMSelector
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
    kept, importances = ranked(model), model.feature_importances_
    shown, rest = kept[:max_columns], kept[max_columns:]
    shares = importances[shown].tolist()
    texts = [f"{share:.1%}" if share >= 0.001 else f"{share:.3%}" for share in shares]
    ax = named_bars(ax, _labels(model, shown), shares, texts, [BLUE])
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    others = f"\n{len(rest):,} more not shown: {importances[rest].sum():.1%} in all"
    ax.set_xlabel("Importance" + (others if len(rest) else ""))
    ax.set_title(f"{len(kept):,} of {counted(model.n_features_in_, 'column')} kept")
    return ax


def plot_direction(model: Any, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw how the target differs by one column's values, among the training rows.

    A bar is the mean target of the rows with that value, or the share of a class among them.

    Parameters
    ----------
    model : fitted FARMClassifier, FARMRegressor or FARMSelector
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
            "The model has no directions: text and vectors have none, and nor has a selector of "
            "release 0.1."
        )
    column = next(iter(found)) if column is None else column
    if column not in found:
        raise InputError(
            f"The column {column!r} has no direction. Those with one: {quoted(found)}."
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


def plot_metric(model: Any, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the size of the metric's entries as a heat map, in standardised units.

    The diagonal shows what each column counts alone. A dark cell elsewhere marks two columns
    that the distance combines. Sizes are relative to the largest.

    Parameters
    ----------
    model : fitted FARM, FARMCV, FARMClassifier or FARMRegressor
    max_columns : int, default=20
        A table with no more columns is shown whole and in order, with the dropped ones blank.
        Of a wider one, the most important kept columns are shown.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    check_model(model, "plot_metric", WITH_METRIC, "A selector keeps columns, and no metric.")
    check_max_columns(max_columns)
    kept, width = ranked(model), model.n_features_in_
    shown = np.arange(width) if width <= max_columns else kept[:max_columns]
    sizes = metric_blocks(model, shown)
    ax = one_axes(ax, (7.4, 5.4))
    # Entries are squares of importances, so the root gives a weak column its due.
    image = ax.imshow(sizes / sizes.max(), "Blues", PowerNorm(0.5, 0, 1), interpolation="none")
    scale = ax.inset_axes((1.04, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=scale, ticks=[0, 0.1, 0.5, 1], format="%g")
    scale.tick_params(labelsize="small")

    places = np.arange(0, len(shown), -(-len(shown) // _MOST_TICKS))
    names = _labels(model, shown[places], 24)
    below, turn = names, 90
    if max(map(len, names)) > _SHORT_NAME:
        below, turn = [str(place + 1) for place in places], 0 if len(places) <= 10 else 90
        names = [f"{name} [{number}]" for name, number in zip(names, below, strict=True)]
    ax.set_xticks(places, below, rotation=turn, fontsize="small", **LITERAL)
    ax.set_yticks(places, names, fontsize="small", **LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_color(GREY)
    part = f"top {len(shown):,} of " if len(shown) < len(kept) else ""
    ax.set_title(f"Metric: {part}{counted(len(kept), 'kept column')}")
    return ax


def _labels(model: Any, positions: Array, width: int = WIDTH) -> list[str]:
    names = column_names(model)
    return labels((names[i] for i in positions), width)
