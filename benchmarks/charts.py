"""The paper's four figures, drawn from our results."""

from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks import figure1, figure2, figure3, figure4
from benchmarks.summaries import paper, read

OURS = "#c2410c"
THEIRS = "#64748b"


def panels(n_rows: int, n_columns: int, size: tuple[float, float], **sharing):
    """A figure and its grid of axes, always in two dimensions."""
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(n_rows, n_columns, squeeze=False, **sharing)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def save(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which is a third of the size."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    Image.open(buffer).convert("RGB").quantize(128).save(path, optimize=True)


def matrices() -> Figure:
    found = read("figure1")
    names = [name for name in figure1.LABELS if not name.startswith("euclid")]
    figure, grid = panels(len(figure1.SETS), len(names), (1.7 * len(names) + 0.3, 5.4))
    for (down, across), axes in np.ndenumerate(grid):
        dataset, name = figure1.SETS[down], names[across]
        side, digits = found.loc[name, dataset][["columns", "matrix"]]
        shades = np.reshape([int(digit, 16) for digit in digits], (side, side))
        axes.imshow(shades, cmap="Greys", vmin=0, vmax=15, interpolation="nearest")
        for line in (axes.axhline, axes.axvline):
            line(side - figure1.N_NOISE - 0.5, color=OURS, linewidth=0.6)
        axes.spines[:].set(visible=True, color="0.7")
        axes.set(xticks=[], yticks=[], ylabel="" if across else dataset)
        axes.set_title("" if down else figure1.LABELS[name], fontsize="medium")
    return figure


def weights() -> Figure:
    found, labels = read("figure2", "weights").droplevel("set"), figure2.LABELS
    path = found.loc["farm_path"].sort_values("weight_alpha")
    relative = found["weights"].drop("farm_path").map(lambda x: x / x.max())
    figure, ((left, right),) = panels(1, 2, (9, 3.2))
    columns = np.arange(1, len(relative["truth"]) + 1)
    left.bar(columns, relative["truth"], color="0.85", label=labels["truth"])
    for name, mark, colour in ("lasso", "x", THEIRS), ("rmlr", "+", "0.3"), ("farm", ".", OURS):
        left.plot(columns, relative[name], mark, color=colour, label=labels[name])
    left.set(xlabel="column", ylabel="weight, relative to the largest")
    noise = {"color": "0.8", "linewidth": 0.7, "zorder": 1}
    for column, line in enumerate(np.transpose([x / x.max() for x in path["weights"]])):
        style = {"label": column + 1} if column in figure2.RELEVANT else noise
        right.plot(path["weight_alpha"], line, **style)
    right.set(xscale="log", xlabel="weight_alpha")
    for axes in left, right:
        axes.legend(frameon=False, fontsize="small", ncols=5, loc=(0, 1))
    return figure


def times() -> Figure:
    seconds, status = (paper.by_variant("figure3", each) for each in ("seconds", "status"))
    figure, (row,) = panels(1, len(figure3.SETS), (10, 2.4), sharex=True, sharey=True)
    for axes, dataset in zip(row, figure3.SETS, strict=True):
        for place, name in enumerate(paper.TIMED):
            if status.at[dataset, name] == "capped":
                axes.plot(figure3.LIMITS.cap, place, ">", color=THEIRS, fillstyle="none")
            axes.plot(seconds.at[dataset, name], place, "o", color=THEIRS if place else OURS)
        axes.set(title=dataset, xscale="log", yticks=range(len(paper.TIMED)))
        axes.set_yticklabels(paper.TIMED)
        axes.grid(color="0.92")
    row[0].invert_yaxis()
    figure.supxlabel("Seconds of one fit (▷ over the cap)", fontsize="medium")
    return figure


def convergence() -> Figure:
    histories = read("figure4", "history")["history"]
    styles = {"farm_fixed": ("fixed triplets", THEIRS), "farm_default": ("mined again", OURS)}
    figure, (row,) = panels(1, len(figure4.SETS), (9, 2.6))
    for axes, dataset in zip(row, figure4.SETS, strict=True):
        for name, (label, colour) in styles.items():
            history = histories[name, dataset]
            axes.plot(range(1, len(history) + 1), history, ".-", label=label, color=colour)
        axes.set(title=dataset, xlabel="step")
        axes.xaxis.get_major_locator().set_params(integer=True)
    row[0].set_ylabel("objective")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def draw_all(folder: Path) -> None:
    for number, draw in enumerate((matrices, weights, times, convergence), 1):
        save(draw(), folder / f"figure{number}.png")
