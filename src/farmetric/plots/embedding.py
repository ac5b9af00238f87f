"""Draw the rows in two dimensions, before and after learning."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS, to_hex
from matplotlib.lines import Line2D

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count
from farmetric.data.lazy import in_memory
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import format_cell
from farmetric.plots.canvas import GREY, new_axes
from farmetric.plots.fitted import check_model
from farmetric.plots.labels import LITERAL, short_labels
from farmetric.plots.spaces import Projection, project_after_learning, project_before_learning
from farmetric.predictor.columns.directions import quantile_ranges
from farmetric.predictor.fitting.rows.folds import stratified_sample
from farmetric.predictor.targets.classes.labels import distinct_labels
from farmetric.predictor.targets.numbers.reading import as_numbers
from farmetric.table_metric.model import TableMetric


class _Style(NamedTuple):
    """A style says how the points of one legend entry are drawn."""

    marker: str
    colour: str


_CLASS_STYLES = [
    _Style(marker, str(colour)) for marker, colour in product("o^sD", TABLEAU_COLORS.values())
]
_OTHER_CLASSES_STYLE = _Style(".", "#c3c9d2")


@dataclass(frozen=True, eq=False)
class _Legend:
    """A legend has a name and a style for each entry. ``entries`` holds each row's entry."""

    names: list[str]
    styles: list[_Style]
    entries: Array


def plot_embedding(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """Draw the rows by class, before and after learning, on two principal components.

    Before, every usable column has the same weight. After, the rows are in the learned space, or
    for a selector in that of the kept columns. Training rows look better separated than new ones,
    even under shuffled labels. The map says so, unless the model can tell that these are new.

    Parameters
    ----------
    model : fitted FARM, FARMCV, FARMMetric, FARMClassifier, FARMRegressor or FARMSelector
    X : frame, array or sparse matrix
        Of more than 1,500 rows a sample is drawn, which keeps rare classes.
    y : array of shape (n_rows,)
        Beyond 40 classes, the smallest share one colour. Numbers are coloured by their quintile.
    ax : pair of Axes, or Axes, optional
        For before and after; one Axes gets only after. By default a pair in a new figure.

    Returns
    -------
    ndarray of two Axes, or the one Axes that was given
    """
    check_model(model, "plot_embedding")
    axes = _check_axes(ax)
    X, y = in_memory(X, y)
    table = as_table(X)
    codes, classes = distinct_labels(y, table.n_rows, sort=True)
    is_numeric = model._is_numeric_target(y, table)
    if is_numeric:
        codes, classes = quantile_ranges(as_numbers(y, table.n_rows, "plot_embedding"), format_cell)
    if table.n_rows < 2:
        raise InputError("X has one row, and the plot needs at least two.")
    rows = _rows_to_draw(codes)
    table = table.take(rows)
    after = project_after_learning(model, table)
    if len(axes) == 1:
        panels = {"After learning": after}
    else:
        panels = {"Before": project_before_learning(model, table), "After": after}
    axes = _draw_panels(axes, panels, _make_legend(codes, classes, is_numeric), rows)
    return ax if isinstance(ax, Axes) else np.array(axes)


def draw_held_out(record: TableMetric, ax: Axes) -> Axes:
    """Draw a metric's stored rows, each placed by the fold that held it out."""
    assert record.held_out is not None
    assert record.target is not None
    y = record.target.values_as_given(record.held_out.rows)
    is_numeric = not record.target.has_classes
    if is_numeric:
        codes, classes = quantile_ranges(y, format_cell)
    else:
        codes, classes = distinct_labels(y, len(y), sort=True)
    rows = _rows_to_draw(codes)
    projection = Projection(record.held_out.points[rows], None, len(record.columns.encoding.names))
    legend = _make_legend(codes, classes, is_numeric)
    _draw_panels([ax], {"Held-out rows": projection}, legend, rows)
    return ax


def _check_axes(ax: Any) -> list[Axes]:
    """Return the one or two given axes as a list, which is empty for None."""
    if ax is None:
        return []
    axes = list(np.ravel(ax))
    if len(axes) not in (1, 2) or not all(isinstance(item, Axes) for item in axes):
        raise TypeError("ax must be two Matplotlib Axes (before and after), one (after), or None.")
    return axes


def _rows_to_draw(codes: Array, *, max_points: int = 1500, min_class_points: int = 10) -> Array:
    """Return a stratified sample of the rows, since more points would only hide each other."""
    return stratified_sample(codes, max_points, np.random.default_rng(0), quota=min_class_points)


def _make_legend(codes: Array, classes: Any, is_numeric: bool) -> _Legend:
    """Give each class, or each range of numbers, an entry. Too many classes pool the smallest."""
    if is_numeric:
        shades = np.linspace(0, 0.9, len(classes))
        styles = [_Style("o", to_hex(colormaps["viridis"](shade))) for shade in shades]
        return _Legend(short_labels(classes, 22), styles, codes)
    if len(classes) <= len(_CLASS_STYLES):
        return _Legend(short_labels(classes, 22), _CLASS_STYLES[: len(classes)], codes)
    n_named = len(_CLASS_STYLES) - 1
    largest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:n_named])
    entry_of_class = np.full(len(classes), n_named)
    entry_of_class[largest] = np.arange(n_named)
    names = [*short_labels(classes[largest], 22), f"{len(classes) - n_named:,} other classes"]
    styles = [*_CLASS_STYLES[:n_named], _OTHER_CLASSES_STYLE]
    return _Legend(names, styles, entry_of_class[codes])


def _draw_panels(
    given_axes: list[Axes],
    panels: dict[str, Projection],
    legend: _Legend,
    rows: Array,
    *,
    max_legend_rows: int = 20,
) -> list[Axes]:
    """Draw each projection of the sampled ``rows`` under its title, and the legend at the right."""
    n_legend_columns = math.ceil(len(legend.names) / max_legend_rows)
    axes = given_axes or new_axes((8.4 + 1.7 * n_legend_columns, 4.5), 2)
    for ax, (title, projection) in zip(axes, panels.items(), strict=True):
        _scatter(ax, projection, legend.entries[rows], legend.styles)
        ax.set_title(f"{title}: {format_count(projection.n_columns, 'column')}")
    _draw_legend(axes[-1], legend, n_legend_columns)
    return axes


def _draw_legend(ax: Axes, legend: _Legend, n_columns: int) -> None:
    handles = [
        Line2D([], [], ls="", marker=style.marker, color=style.colour, ms=5)
        for style in legend.styles
    ]
    box = ax.legend(
        handles,
        ["class"] * len(legend.names),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=n_columns,
        fontsize="small",
        frameon=False,
        labelspacing=0.3,
        handletextpad=0.1,
        columnspacing=0.4,
    )
    # The names are set afterwards, since older Matplotlib leaves out one that starts with "_".
    for text, name in zip(box.get_texts(), legend.names, strict=True):
        text.set(text=name, **LITERAL)


def _scatter(ax: Axes, projection: Projection, entries: Array, styles: list[_Style]) -> None:
    """Draw each point in the style of its legend entry, with a caption that explains the axes."""
    points = projection.points
    n_points = len(points)
    x = points[:, 0]
    y = points[:, -1]
    caption = "Two principal components"
    if projection.explained_variance is not None:
        caption += f", with {projection.explained_variance:.0%} of the variance"
    if points.shape[1] == 1:
        y = np.random.default_rng(0).random(n_points)
        caption = "One component; the height is random jitter"
    elif len(np.unique(points.round(4), axis=0)) < n_points / 2:
        # Under a few categories, rows lie exactly on top of each other.
        jitter = np.random.default_rng(0).normal(0, 0.02 * np.ptp(x), (2, n_points))
        x = x + jitter[0]
        y = y + jitter[1]
        caption += ";\nduplicate rows are jittered"
    size = float(np.clip(6000 / n_points, 9, 26))
    # Large classes go first, so that they do not bury the small.
    for entry in np.argsort(-np.bincount(entries), kind="stable"):
        marker, colour = styles[entry]
        rows = entries == entry
        ax.scatter(x[rows], y[rows], size, color=colour, marker=marker, alpha=0.75, lw=0)
    ax.set(xticks=[], yticks=[])
    ax.set_xlabel(f"{caption}\n{projection.caveat}".strip(), fontsize="small")
    ax.spines[:].set_color(GREY)
