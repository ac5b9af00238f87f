"""Plot the cumulative gains, the calibration, and the estimates against the truth."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from farmetric._core.arrays import Array
from farmetric._core.wording import format_number
from farmetric.data.tables.matrix import sample_rows
from farmetric.plots.canvas import BLUE, GREY, ORANGE, hide_top_and_right_spines
from farmetric.predictor.targets.classes.measures import gains, reliability


def draw_gains(ax: Axes, probabilities: Array, is_positive: Array, weights: Array) -> Axes:
    """Draw the cumulative gains curve, and mark its value at the top tenth of the rows."""
    checked_shares = np.linspace(0, 1, 201)
    recalls = np.interp(checked_shares, *gains(probabilities, is_positive, weights))
    ax.plot(checked_shares, recalls, color=BLUE, label="model")
    ax.plot([0, 1], [0, 1], "--", color=GREY, label="random")

    tenth = len(checked_shares) // 10
    marked_point = (checked_shares[tenth], recalls[tenth])
    ax.plot(*marked_point, "o", color=BLUE)
    ax.annotate(f"{recalls[tenth]:.0%}", marked_point, (8, -10), textcoords="offset points")
    ax.set(xlabel="Share of rows, highest probability first", ylabel="Share of positives (recall)")
    return _style_percent_axes(ax)


def draw_calibration(ax: Axes, probabilities: Array, outcomes: Array, weights: Array) -> Axes:
    """Draw each decile's observed rate against its mean probability, with a 95% binomial band."""
    sizes, predicted, observed = reliability(probabilities, outcomes, weights)
    margins = 1.96 * np.sqrt(predicted * (1 - predicted) / sizes)
    band_low = (predicted - margins).clip(0)
    band_high = (predicted + margins).clip(0, 1)
    ax.fill_between(predicted, band_low, band_high, color=GREY, alpha=0.25, lw=0)

    diagonal = [min(predicted.min(), observed.min()), max(predicted.max(), observed.max())]
    ax.plot(diagonal, diagonal, "--", color=GREY, label="perfect calibration")
    ax.plot(predicted, observed, "o", color=BLUE, label="decile of the rows")
    ax.set(xlabel="Predicted probability", ylabel="Observed rate")
    return _style_percent_axes(ax)


def draw_estimates(ax: Axes, predictions: pd.DataFrame, *, max_points: int = 1500) -> Axes:
    """Scatter the true values against the estimates, coloured by whether their range holds them."""
    rows = predictions.iloc[sample_rows(len(predictions), max_points)]
    is_inside = rows["label"].between(rows["lower"], rows["upper"])
    for subset, colour, label in (
        (rows[is_inside], BLUE, "inside its 90% interval"),
        (rows[~is_inside], ORANGE, "outside its 90% interval"),
    ):
        ax.scatter(subset["prediction"], subset["label"], 9, colour, alpha=0.6, lw=0, label=label)

    low = rows[["prediction", "label"]].min(axis=None)
    high = rows[["prediction", "label"]].max(axis=None)
    ax.plot([low, high], [low, high], "--", color=GREY)
    ax.locator_params(nbins=4)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda value, _: format_number(value, 10 * (high - low)))
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    hide_top_and_right_spines(ax)
    return ax


def _style_percent_axes(ax: Axes) -> Axes:
    """Label both axes in percent, with decimals only over a narrow range, and add the legend."""
    ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    decimals = 0 if np.ptp(ax.get_xlim()) > 0.05 else None
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals))
    ax.legend(frameon=False, fontsize="small", loc="lower right")
    hide_top_and_right_spines(ax)
    return ax
