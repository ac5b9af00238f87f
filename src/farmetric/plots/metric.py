"""The metric as a signed heat map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, LinearSegmentedColormap, PowerNorm
from scipy.cluster.hierarchy import leaves_list, linkage

from farmetric._core.arrays import Array
from farmetric._core.wording import format_count
from farmetric.estimators.questions.records import column_names, ranked_columns
from farmetric.estimators.questions.relations import relations_among
from farmetric.plots.canvas import BLUE, GREY, ORANGE, check_max_columns, one_axes
from farmetric.plots.fitted import check_model
from farmetric.plots.labels import LITERAL, labels

# More names than this overlap along the side of a heat map.
_MOST_TICKS = 30
# Longer names, turned on end, would take the heat map's room.
_SHORT_NAME = 8
_SIGNED = LinearSegmentedColormap.from_list("signed", [ORANGE, "white", BLUE], 255)
_UNSIGNED = LinearSegmentedColormap.from_list("unsigned", ["white", "0.2"])


def plot_metric(model: Any, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the metric's entries as a heat map, with related columns side by side.

    The diagonal shows what each column counts alone. Elsewhere blue marks two columns whose sum the
    distance reads, and orange two whose difference it reads. A category has neither, and its cells
    are grey. Entries are in standardised units, relative to the largest.

    Parameters
    ----------
    model : fitted FARM, FARMCV, FARMMetric, FARMClassifier, FARMRegressor or FARMSelector
    max_columns : int, default=20
        A table with no more columns is shown whole, with the dropped ones last and blank.
        Of a wider one, the most important kept columns are shown.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    check_model(model, "plot_metric")
    check_max_columns(max_columns)
    kept, width = ranked_columns(model), model.n_features_in_
    shown = kept[:max_columns]
    shown = shown[_side_by_side(relations_among(model, shown).strengths)]
    if width <= max_columns:
        shown = np.append(shown, np.setdiff1d(np.arange(width), kept))
    found = relations_among(model, shown)
    entries = found.entries / found.entries.max()

    ax = one_axes(ax, (7.4, 5.4))
    # Entries are squares of importances, so the root gives a weak column its due.
    root = FuncNorm((lambda x: np.sign(x) * np.abs(x) ** 0.5, lambda x: x * np.abs(x)), -1, 1)
    image = ax.imshow(entries, _SIGNED, root, interpolation="none")
    has_sign = np.outer(found.ordered, found.ordered) | np.eye(len(shown), dtype=bool)
    if entries[~has_sign].any():
        unsigned = np.ma.array(entries, mask=has_sign)
        ax.imshow(unsigned, _UNSIGNED, PowerNorm(0.5, 0, 1), interpolation="none")
    scale = ax.inset_axes((1.04, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=scale, ticks=[-1, -0.25, 0, 0.25, 1], format="%g")
    scale.set_ylabel("difference      ←   reads   →              sum", fontsize="small")
    scale.tick_params(labelsize="small")
    _name_sides(ax, np.array(column_names(model), object)[shown])
    part = f"top {len(shown):,} of " if len(shown) < len(kept) else ""
    ax.set_title(f"Metric: {part}{format_count(len(kept), 'kept column')}")
    return ax


def _side_by_side(strengths: Array) -> Array:
    """An order in which related columns adjoin, with the first of them in its first half."""
    if len(strengths) < 3:
        return np.arange(len(strengths))
    apart = 1 - np.abs(strengths[np.triu_indices(len(strengths), 1)])
    order = leaves_list(linkage(apart, "average", optimal_ordering=True))
    return np.asarray(order if 2 * order.argmin() < len(order) else order[::-1])


def _name_sides(ax: Axes, columns: Array) -> None:
    places = np.arange(0, len(columns), -(-len(columns) // _MOST_TICKS))
    names = labels(columns[places], 24)
    below, turn = names, 90
    if max(map(len, names)) > _SHORT_NAME:
        below, turn = [str(place + 1) for place in places], 0 if len(places) <= 10 else 90
        names = [f"{name} [{number}]" for name, number in zip(names, below, strict=True)]
    ax.set_xticks(places, below, rotation=turn, fontsize="small", **LITERAL)
    ax.set_yticks(places, names, fontsize="small", **LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_color(GREY)
