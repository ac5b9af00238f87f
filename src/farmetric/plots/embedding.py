"""The rows in two dimensions, before and after learning."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS, to_hex
from matplotlib.lines import Line2D
from sklearn.base import is_regressor

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count
from farmetric.data.lazy import in_memory
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import format_cell
from farmetric.estimators.checks import as_numbers
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.selector import FARMSelector
from farmetric.estimators.task import holds_numbers
from farmetric.plots.canvas import GREY, new_axes
from farmetric.plots.fitted import check_model
from farmetric.plots.labels import LITERAL, labels
from farmetric.plots.spaces import View, after, before
from farmetric.predictor.columns.directions import ranges
from farmetric.predictor.fitting.rows.folds import sample
from farmetric.predictor.targets import Numbers
from farmetric.predictor.targets.classes.labels import distinct_labels
from farmetric.table_metric.model import TableMetric

# More points only hide each other.
MOST_POINTS = 1500
_STYLES = list(product("o^sD", map(str, TABLEAU_COLORS.values())))
_POOLED = ".", "#c3c9d2"
_LEGEND_ROWS = 20

# The legend's names and styles, and each row's place in it.
Key = tuple[list[str], list[tuple[str, str]], Array]


def plot_embedding(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """Draw the rows by class, before and after learning, on two principal components.

    Before, every usable column counts the same. After, the rows are in the learned space, or for
    a selector in that of the kept columns. Training rows look better separated than new ones,
    even under shuffled labels. The map says so, unless the model can tell that these are new.

    Parameters
    ----------
    model : fitted FARM, FARMCV, FARMMetric, FARMClassifier, FARMRegressor or FARMSelector
    X : frame, array or sparse matrix
        Of more than 1,500 rows a sample is drawn, which keeps rare classes.
    y : array of shape (n_rows,)
        Beyond 40 classes, the smallest share one colour. Numbers are coloured by their fifth.
    ax : pair of Axes, or Axes, optional
        For before and after; one Axes gets only after. By default a pair in a new figure.

    Returns
    -------
    ndarray of two Axes, or the one Axes that was given
    """
    check_model(model, "plot_embedding")
    given = [] if ax is None else list(np.ravel(ax))
    if ax is not None and not (len(given) in (1, 2) and all(isinstance(a, Axes) for a in given)):
        raise TypeError("ax must be two Matplotlib Axes (before and after), one (after), or None.")
    X, y = in_memory(X, y)
    table = as_table(X)
    codes, classes = distinct_labels(y, table.n_rows, sort=True)
    is_number = is_regressor(model) or (isinstance(model, FARMSelector) and holds_numbers(y))
    if isinstance(model, FARMMetric):
        target = model._record.target
        is_number = holds_numbers(y) if target is None else isinstance(target, Numbers)
    if is_number:
        codes, classes = ranges(as_numbers(y, table.n_rows, "plot_embedding"), format_cell)
    if table.n_rows < 2:
        raise InputError("X has one row, and it takes at least two to draw their spread.")
    rows = sample(codes, MOST_POINTS, np.random.default_rng(0), quota=10)
    table = table.take(rows)
    views = [("After learning" if len(given) == 1 else "After", after(model, table))]
    if len(given) != 1:
        views.insert(0, ("Before", before(model, table)))

    axes = _draw(given, views, _key(codes, classes), rows, is_number)
    return ax if isinstance(ax, Axes) else np.array(axes)


def draw_held_out(record: TableMetric, ax: Axes) -> Axes:
    """A metric's stored rows, each where a fit without it put it."""
    assert record.held_out is not None
    assert record.target is not None
    y, is_number = record.target.shown(record.held_out.rows), isinstance(record.target, Numbers)
    codes, classes = ranges(y, format_cell) if is_number else distinct_labels(y, len(y), sort=True)
    rows = sample(codes, MOST_POINTS, np.random.default_rng(0), quota=10)
    view = View(record.held_out.points[rows], None, len(record.columns.encoding.names))
    return _draw([ax], [("Held-out rows", view)], _key(codes, classes), rows, is_number)[0]


def _draw(
    given: list[Axes], views: list[tuple[str, View]], key: Key, rows: Array, is_number: bool
) -> list[Axes]:
    names, styles, groups = key
    if is_number:
        styles = [("o", to_hex(colormaps["viridis"](x))) for x in np.linspace(0, 0.9, len(names))]
    n_lists = -(-len(names) // _LEGEND_ROWS)
    axes = given or new_axes((8.4 + 1.7 * n_lists, 4.5), 2)
    for each, (when, view) in zip(axes, views, strict=True):
        _scatter(each, view, groups[rows], styles)
        each.set_title(f"{when}: {format_count(view.n_columns, 'column')}")
    handles = [Line2D([], [], ls="", marker=mark, color=colour, ms=5) for mark, colour in styles]
    legend = axes[-1].legend(
        handles,
        ["class"] * len(names),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=n_lists,
        fontsize="small",
        frameon=False,
        labelspacing=0.3,
        handletextpad=0.1,
        columnspacing=0.4,
    )
    # Named afterwards, since older Matplotlib leaves out a label that starts with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)
    return axes


def _key(codes: Array, classes: Any) -> Key:
    if len(classes) <= len(_STYLES):
        return labels(classes, 22), _STYLES[: len(classes)], codes
    count = len(_STYLES) - 1
    largest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:count])
    places = np.full(len(classes), count)
    places[largest] = np.arange(count)
    names = [*labels(classes[largest], 22), f"{len(classes) - count:,} other classes"]
    return names, [*_STYLES[:count], _POOLED], places[codes]


def _scatter(ax: Axes, view: View, groups: Array, styles: list[tuple[str, str]]) -> None:
    across, up = view.points[:, 0], view.points[:, -1]
    caption = "Two directions"
    if view.variance is not None:
        caption += f", with {view.variance:.0%} of the spread"
    if view.points.shape[1] == 1:
        up = np.random.default_rng(0).random(len(across))
        caption = "One direction; the height is random"
    elif len(np.unique(view.points.round(4), axis=0)) < len(across) / 2:
        # Under a few categories, rows lie exactly on top of each other.
        noise = np.random.default_rng(0).normal(0, 0.02 * np.ptp(across), (2, len(across)))
        across, up, caption = (
            across + noise[0],
            up + noise[1],
            f"{caption};\nequal rows are scattered a little",
        )
    size = float(np.clip(6000 / len(across), 9, 26))
    # Large classes go first, so that they do not bury the small.
    for group in np.argsort(-np.bincount(groups), kind="stable"):
        mark, colour = styles[group]
        rows = groups == group
        ax.scatter(across[rows], up[rows], size, color=colour, marker=mark, alpha=0.75, lw=0)
    ax.set(xticks=[], yticks=[])
    ax.set_xlabel(f"{caption}\n{view.caveat}".strip(), fontsize="small")
    ax.spines[:].set_color(GREY)
