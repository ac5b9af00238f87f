"""Figure 2."""

import numpy as np

from benchmarks import charts
from benchmarks.figure2 import RELEVANT
from benchmarks.markdown import decimal, table
from benchmarks.results import Results, numbers

LABELS = {
    "truth": "True impact",
    "farm": "FARM",
    "rmlr": "rMLR (ours)",
    "lasso": "LASSO",
    "euclid": "Euclid",
}
QUOTED_ERRORS = {"farm": ".380", "rmlr": ".386", "lasso": ".526"}


def build(results, images):
    stored = Results("figure2", results)
    rows, path = {row["method"]: row for row in stored.rows()}, stored.rows(method="farm_path")
    if not path or not rows.keys() >= LABELS.keys():
        return None
    weights = {name: _relative(rows[name]) for name in ("truth", "farm", "rmlr", "lasso")}
    _plot(weights, path, images / "figure2.png")
    lines = []
    for name, label in LABELS.items():
        error = rows[name]["error"]
        line = [label, error and decimal(error), QUOTED_ERRORS.get(name, "")]
        if name in weights:
            line += [decimal(value, 2) for value in weights[name][RELEVANT]]
            line.append(np.count_nonzero(np.delete(weights[name], RELEVANT)))
        lines.append(line + [""] * (4 + len(RELEVANT) - len(line)))
    columns = [f"Column {column + 1}" for column in RELEVANT]
    return {"table": table(["", "Error", "Error, quoted", *columns, "Others kept"], lines)}


def _relative(row):
    weights = np.array(numbers(row["weights"]))
    return weights / (weights.max() or 1)


def _plot(weights, path, file):
    figure, ((left, right),) = charts.panels(1, 2, (9, 3.2))
    columns = np.arange(1, len(weights["truth"]) + 1)
    left.bar(columns, weights["truth"], color="0.85", label=LABELS["truth"])
    left.plot(columns, weights["lasso"], "x", color=charts.THEIRS, label=LABELS["lasso"])
    left.plot(columns, weights["rmlr"], "+", color="0.3", label=LABELS["rmlr"])
    left.plot(columns, weights["farm"], ".", color=charts.OURS, label=LABELS["farm"])
    left.set(xlabel="column", ylabel="weight, relative to the largest")
    alphas = [float(row["weight_alpha"]) for row in path]
    for column, line in enumerate(np.transpose([_relative(row) for row in path])):
        noise = {"color": "0.8", "linewidth": 0.7, "zorder": 1}
        right.plot(alphas, line, **({"label": column + 1} if column in RELEVANT else noise))
    right.set(xscale="log", xlabel="weight_alpha")
    left.legend(frameon=False, fontsize="small", ncols=4, loc=(0, 1))
    right.legend(frameon=False, fontsize="small", ncols=5, loc=(0, 1))
    charts.save(figure, file)
