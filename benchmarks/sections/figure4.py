"""Figure 4."""

import numpy as np

from benchmarks import charts, figure4
from benchmarks.results import Results, numbers

STYLES = {
    "farm_fixed": {"label": "fixed triplets", "color": charts.THEIRS},
    "farm_default": {"label": "mined each round", "color": charts.OURS},
}


def build(results, images):
    if not (rows := Results("figure4", results).rows()):
        return None
    figure, (panels,) = charts.panels(1, len(figure4.SETS), (9, 2.6))
    for row in rows:
        history = numbers(row["history"])
        axes = panels[figure4.SETS.index(row["set"])]
        axes.plot(range(1, len(history) + 1), history, ".-", **STYLES[row["method"]])
        axes.set(title=row["set"], xlabel="step")
        axes.xaxis.get_major_locator().set_params(integer=True)
    panels[0].set_ylabel("objective")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    charts.save(figure, images / "figure4.png")
    steps = [np.diff(numbers(row["history"])) for row in rows if row["method"] == "farm_fixed"]
    return {"steps": sum(map(len, steps)), "rises": sum(int(np.sum(each > 0)) for each in steps)}
