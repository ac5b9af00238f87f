"""Draw how a fit went: along the path from many columns to few, and from round to round."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from farmetric._core.errors import InputError
from farmetric.estimators.base import Diagnostic
from farmetric.plots.canvas import BLUE, GREY, ORANGE, given_or_new_axes, hide_top_and_right_spines
from farmetric.plots.fitted import check_model


def plot_path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the validation score against the number of columns, and mark the chosen model.

    For `FARMCV` each point is one penalty, as a mean over the folds, so the final fit can keep
    another number of columns. For the others it is the model with only its most important columns.

    Parameters
    ----------
    model : fitted FARMCV, FARMClassifier, FARMRegressor or FARMSelector
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    check_model(model, "plot_path", Diagnostic.PATH)
    sizes = model.path_["n_features"]
    scores = model.path_["score"]
    chosen = model.path_["chosen"]
    ax = given_or_new_axes(ax)
    distinct_sizes = np.unique(sizes)
    best_scores = [scores[sizes == size].max() for size in distinct_sizes]
    ax.plot(distinct_sizes, best_scores, color=BLUE)
    ax.plot(sizes, scores, "o", color=BLUE, markersize=5, label="tried")
    ax.plot(
        sizes[chosen], scores[chosen], "o", ms=13, mfc="none", mec=ORANGE, mew=2, label="chosen"
    )
    size_ratio = sizes.max() / sizes.min()
    if size_ratio > 20:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if size_ratio < 500 else (1,)))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.margins(x=0.08)
    else:
        ax.set_xlim(0, 1.08 * sizes.max() + 0.5)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.margins(y=0.12)
    ax.set(xlabel="Columns kept", ylabel="Validation score")
    ax.legend(frameon=False)
    hide_top_and_right_spines(ax)
    return ax


def plot_convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the objective after each update of the weights w and of the matrix M.

    It can rise only where the triplets are mined again, which is before an update of w.

    Parameters
    ----------
    model : fitted FARM or FARMCV
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    check_model(model, "plot_convergence", Diagnostic.HISTORY)
    history = np.asarray(model.history_)
    if not len(history):
        raise InputError(
            "The fit ended before its first round, since the penalty drove every weight to zero. "
            "Lower weight_alpha."
        )
    updates = np.arange(1, len(history) + 1)
    ax = given_or_new_axes(ax)
    ax.plot(updates, history, color=GREY)
    ax.plot(updates[::2], history[::2], "o", color=BLUE, markersize=5, label="after w")
    ax.plot(updates[1::2], history[1::2], "s", color=ORANGE, markersize=5, label="after M")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Update", ylabel="Objective")
    ax.legend(frameon=False)
    hide_top_and_right_spines(ax)
    return ax
