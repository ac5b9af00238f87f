"""Figure 1."""

import numpy as np

from benchmarks import charts, figure1
from benchmarks.markdown import decimal, table
from benchmarks.results import Results, numbers

LABELS = {
    "euclid_clean": "Euclid, no noise",
    "euclid": "Euclid",
    "farm": "FARM, tuned",
    "farm_default": "FARM, untuned",
    "rmlr": "rMLR (ours)",
    "pylmnn": "PyLMNN",
    "itml": "ITML",
    "dne": "DNE",
}


def build(results, images):
    rows = {(row["set"], row["method"]): row for row in Results("figure1", results).rows()}
    drawn = [name for name in LABELS if any(_value(rows, s, name, "matrix") for s in figure1.SETS)]
    if not drawn:
        return None
    _plot(rows, drawn, images / "figure1.png")
    lines = [
        [label, *(_cell(rows.get((dataset, name))) for dataset in figure1.SETS)]
        for name, label in LABELS.items()
    ]
    return {
        "setup": figure1,
        "table": table(["Error (noise columns dropped)", *figure1.SETS], lines),
    }


def _value(rows, dataset, name, column):
    return rows.get((dataset, name), {}).get(column, "")


def _cell(row):
    if row is None or row["status"] != "done":
        return row["status"] if row else "not run"
    dropped = numbers(row.get("noise_dropped", ""))
    return decimal(row["error"]) + (f" ({min(dropped):.0f})" if dropped else "")


def _plot(rows, names, path):
    figure, grid = charts.panels(len(figure1.SETS), len(names), (1.7 * len(names) + 0.3, 5.4))
    for (down, across), axes in np.ndenumerate(grid):
        dataset, name = figure1.SETS[down], names[across]
        if digits := _value(rows, dataset, name, "matrix"):
            side = int(rows[dataset, name]["columns"])
            shades = np.reshape([int(digit, 16) for digit in digits], (side, side))
            axes.imshow(shades, cmap="Greys", vmin=0, vmax=15, interpolation="nearest")
            for line in (axes.axhline, axes.axvline):
                line(side - figure1.N_NOISE - 0.5, color=charts.OURS, linewidth=0.6)
        axes.spines[:].set(visible=True, color="0.7")
        axes.set(xticks=[], yticks=[], ylabel="" if across else dataset)
        axes.set_title("" if down else LABELS[name], fontsize="medium")
    charts.save(figure, path)
