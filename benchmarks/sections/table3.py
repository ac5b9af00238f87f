"""Table 3 and Figure 3."""

import numpy as np

from benchmarks import charts, farm, table3
from benchmarks.datasets import REUT8_WORDS
from benchmarks.markdown import table
from benchmarks.results import Results
from benchmarks.scores import Quoted, Scores, describe

PAPERS = ["FARM_c", "FARM_f", "FARM_w", "FARM_c untuned"]
ADDED = ["Mean metric", "FARMAdapter", "FARMClassifier"]
PEERS = ["PyLMNN", "mlpack LMNN", "metric-learn LMNN", "ITML", "SCML", "NCA", "DNE"]
MARGIN = 0.002


def build(results, images):
    if not (rows := Results("table3", results).rows()):
        return None
    scores, paper = Scores(rows, table3.SETS), Quoted("table3")
    timed = scores.present(["FARM_c", "FARM_c untuned", *ADDED[1:], *PEERS])
    _plot(scores, timed, images / "figure3.png")
    seconds = [[each, *(_time(scores, each, name) for name in timed)] for each in scores.sets]
    return {
        "cap": table3.LIMITS.cap,
        "rank": farm.DEFAULT_RANK,
        "search": describe(farm.TABLE3_SEARCH),
        "errors": scores.table([*PAPERS, "Euclid", "Euclid, best scaling", *PEERS]),
        "added": scores.table(["FARM_c", *ADDED]),
        "six": _means_of_six(rows, paper),
        "words": REUT8_WORDS,
        "seconds": table(["CPU seconds", *timed], seconds),
        "failures": scores.failures(),
        "margin": MARGIN,
        "behind": scores.behind("FARM_c", paper, MARGIN),
        "quoted": paper.table(scores.sets),
    }


def _means_of_six(rows, paper):
    """Our mean errors and the paper's, over the sets on which every one of our methods ran."""
    scores = Scores(rows, [name for name in table3.SETS if name not in ("reut8", "aloi")])
    means = {name: mean for name in ["FARM_c", *ADDED] if (mean := scores.mean(name)) is not None}
    return means, np.mean([float(paper.rows[name]["FARM_c"]) for name in scores.sets])


def _time(scores, dataset, variant):
    row = scores.rows.get((dataset, variant), {"status": "not run"})
    return f"{float(row['seconds']):.2f}" if row["status"] == "done" else row["status"]


def _plot(scores, variants, path):
    figure, grid = charts.panels(2, 4, (10, 5.5), sharex=True, sharey=True)
    for axes, dataset in zip(grid.flat, scores.sets, strict=True):
        for place, variant in enumerate(variants):
            row = scores.rows.get((dataset, variant), {})
            colour = charts.OURS if variant in PAPERS + ADDED else charts.THEIRS
            if row.get("status") == "done":
                axes.plot(float(row["seconds"]), place, "o", color=colour)
            elif row.get("status") == "capped":
                axes.plot(table3.LIMITS.cap, place, ">", color=colour, fillstyle="none")
        axes.set(title=dataset, xscale="log", yticks=range(len(variants)), yticklabels=variants)
        axes.grid(color="0.92")
    grid[0, 0].invert_yaxis()
    figure.supxlabel("CPU seconds of one fit (▷ stopped at the cap)", fontsize="medium")
    charts.save(figure, path)
