"""Tables 1 and 2."""

from benchmarks import farm, table1
from benchmarks.results import Results
from benchmarks.scores import Quoted, Scores, describe

OURS = ["FARM_c", "FARM_f", "FARM_w", "FARM_c fixed", "FARM_f fixed", "FARM_w fixed"]
OURS += ["FARM_c untuned"]
LEARNERS = ["Euclid", "Euclid, best scaling", "PyLMNN", "mlpack LMNN", "metric-learn LMNN"]
LEARNERS += ["ITML", "SCML", "NCA", "DNE", "rMLR (ours)"]
SELECTORS = ["LASSO + NN", "LASSO", "ℓ1 SVM + NN", "ℓ1 SVM", "ℓ1 LR + NN", "ℓ1 LR", "ReliefF"]
MARGIN = 0.01


def build(results, images):
    if not (rows := Results("table1", results).rows()):
        return None
    scores, paper = Scores(rows, sorted(table1.SETS)), Quoted("table1")
    return {
        "setup": table1,
        "search": describe(farm.TABLE1_SEARCH),
        "ours": scores.table(OURS, table1.N_SPLITS) if scores.present(OURS) else "",
        "learners": scores.table(["FARM_c", *LEARNERS], table1.N_SPLITS),
        "selectors": scores.table(["FARM_w", "FARM_c", *SELECTORS], table1.N_SPLITS),
        "records": scores.records(OURS, LEARNERS + SELECTORS),
        "failures": scores.failures(),
        "margin": MARGIN,
        "behind": {name: scores.behind(name, paper, MARGIN) for name in ("FARM_c", "Euclid")},
        "quoted": [paper.table(scores.sets), Quoted("table2").table(scores.sets)],
    }
