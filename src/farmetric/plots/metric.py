"""Draw the metric as a signed heat map."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, LinearSegmentedColormap, PowerNorm
from scipy.cluster.hierarchy import leaves_list, linkage

from farmetric._core.arrays import Array
from farmetric._core.wording import format_count
from farmetric.estimators.questions.records import column_names, ranked_columns
from farmetric.estimators.questions.relations import relations_among
from farmetric.plots.canvas import BLUE, GREY, ORANGE, check_max_columns, given_or_new_axes
from farmetric.plots.fitted import check_model
from farmetric.plots.labels import LITERAL, short_labels

_SIGNED = LinearSegmentedColormap.from_list("signed", [ORANGE, "white", BLUE], 255)
_UNSIGNED = LinearSegmentedColormap.from_list("unsigned", ["white", "0.2"])


def plot_metric(model: Any, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the metric's entries as a heat map, with related columns side by side.

    The diagonal shows each column's own weight. Elsewhere blue marks two columns whose sum the
    distance uses, and orange two whose difference it uses. A category has neither, and its cells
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
    ranked = ranked_columns(model)
    n_columns = model.n_features_in_
    shown = ranked[:max_columns]
    shown = shown[_clustered_order(relations_among(model, shown).strengths)]
    if n_columns <= max_columns:
        dropped = np.setdiff1d(np.arange(n_columns), ranked)
        shown = np.append(shown, dropped)
    relations = relations_among(model, shown)
    entries = relations.entries / relations.entries.max()

    ax = given_or_new_axes(ax, (7.4, 5.4))
    # Entries are squares of importances, so on a linear scale a weak column would not show.
    signed_root = FuncNorm(
        (lambda x: np.sign(x) * np.abs(x) ** 0.5, lambda x: x * np.abs(x)), -1, 1
    )
    image = ax.imshow(entries, _SIGNED, signed_root, interpolation="none")
    has_sign = np.outer(relations.ordered, relations.ordered) | np.eye(len(shown), dtype=bool)
    if entries[~has_sign].any():
        unsigned = np.ma.array(entries, mask=has_sign)
        ax.imshow(unsigned, _UNSIGNED, PowerNorm(0.5, 0, 1), interpolation="none")
    colour_bar = ax.inset_axes((1.04, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=colour_bar, ticks=[-1, -0.25, 0, 0.25, 1], format="%g")
    colour_bar.set_ylabel("difference      ←   reads   →              sum", fontsize="small")
    colour_bar.tick_params(labelsize="small")
    _label_ticks(ax, np.array(column_names(model), object)[shown])
    selection = f"top {len(shown):,} of " if len(shown) < len(ranked) else ""
    ax.set_title(f"Metric: {selection}{format_count(len(ranked), 'kept column')}")
    return ax


def _clustered_order(strengths: Array) -> Array:
    """Return an order in which related columns adjoin, and column 0 is in the first half."""
    if len(strengths) < 3:
        return np.arange(len(strengths))
    dissimilarities = 1 - np.abs(strengths[np.triu_indices(len(strengths), 1)])
    order = leaves_list(linkage(dissimilarities, "average", optimal_ordering=True))
    return np.asarray(order if 2 * order.argmin() < len(order) else order[::-1])


def _label_ticks(ax: Axes, columns: Array, *, max_ticks: int = 30, max_letters: int = 8) -> None:
    """Write the columns' names along both axes, at no more than ``max_ticks`` places.

    More ticks would overlap. Upright names of more than ``max_letters`` would take the heat map's
    room, so the bottom axis then has numbers, which the left axis explains.
    """
    positions = np.arange(0, len(columns), math.ceil(len(columns) / max_ticks))
    names = short_labels(columns[positions], 24)
    if max(map(len, names)) > max_letters:
        bottom = [str(position + 1) for position in positions]
        left = [f"{name} [{number}]" for name, number in zip(names, bottom, strict=True)]
        rotation = 0 if len(positions) <= 10 else 90
    else:
        bottom = names
        left = names
        rotation = 90
    ax.set_xticks(positions, bottom, rotation=rotation, fontsize="small", **LITERAL)
    ax.set_yticks(positions, left, fontsize="small", **LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_color(GREY)
