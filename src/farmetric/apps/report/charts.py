"""How good the answers are, in pictures: gains, calibration, and estimates against the truth."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from farmetric._core.arrays import Array
from farmetric._core.wording import format_number
from farmetric.data.tables.matrix import sample_rows
from farmetric.plots.canvas import BLUE, GREY, ORANGE, hide_top_and_right_spines
from farmetric.scoring.measures import gains, reliability

_MOST_POINTS = 1500


def draw_gains(ax: Axes, risks: Array, hits: Array, weights: Array) -> Axes:
    grid = np.linspace(0, 1, 201)
    found = np.interp(grid, *gains(risks, hits, weights))
    ax.plot(grid, found, color=BLUE, label="the model")
    ax.plot([0, 1], [0, 1], "--", color=GREY, label="at random")
    ax.plot(grid[20], found[20], "o", color=BLUE)
    ax.annotate(f"{found[20]:.0%}", (grid[20], found[20]), (8, -10), textcoords="offset points")
    ax.set(xlabel="Rows checked, likeliest first", ylabel="Cases found")
    return _in_percent(ax)


def draw_calibration(ax: Axes, risks: Array, hits: Array, weights: Array) -> Axes:
    sizes, said, seen = reliability(risks, hits, weights)
    errors = 1.96 * np.sqrt(said * (1 - said) / sizes)
    ends = [min(said.min(), seen.min()), max(said.max(), seen.max())]
    ax.fill_between(
        said, (said - errors).clip(0), (said + errors).clip(0, 1), color=GREY, alpha=0.25, lw=0
    )
    ax.plot(ends, ends, "--", color=GREY, label="as stated")
    ax.plot(said, seen, "o", color=BLUE, label="a tenth of the rows")
    ax.set(xlabel="Probability stated", ylabel="Rate that occurred")
    return _in_percent(ax)


def draw_estimates(ax: Axes, predictions: pd.DataFrame) -> Axes:
    rows = predictions.iloc[sample_rows(len(predictions), _MOST_POINTS)]
    inside = rows["label"].between(rows["lower"], rows["upper"])
    for part, colour, where in (rows[inside], BLUE, "inside"), (rows[~inside], ORANGE, "outside"):
        ax.scatter(
            part["prediction"],
            part["label"],
            9,
            colour,
            alpha=0.6,
            lw=0,
            label=f"{where} its range",
        )
    ends = [
        rows[["prediction", "label"]].min(axis=None),
        rows[["prediction", "label"]].max(axis=None),
    ]
    ax.plot(ends, ends, "--", color=GREY)
    ax.locator_params(nbins=4)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda value, _: format_number(value, 10 * (ends[1] - ends[0])))
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    hide_top_and_right_spines(ax)
    return ax


def _in_percent(ax: Axes) -> Axes:
    ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1, 0 if np.ptp(ax.get_xlim()) > 0.05 else None))
    ax.legend(frameon=False, fontsize="small", loc="lower right")
    hide_top_and_right_spines(ax)
    return ax
