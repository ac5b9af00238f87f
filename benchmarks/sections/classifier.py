"""FARMClassifier beside the usual classifiers."""

import numpy as np

from benchmarks import classifier
from benchmarks.markdown import decimal, table, target
from benchmarks.results import Results
from benchmarks.scores import Scores

OURS = "FARMClassifier"
PEERS = {"forest": "Forest", "boosting": "Boosting", "svm": "RBF SVM", "knn": "k-NN"}
LABELS = {"farm": OURS} | PEERS


def build(results, images):
    if not (rows := Results("classifier", results).rows()):
        return None
    named = [row | {"variant": LABELS[row["method"]]} for row in rows]
    scores = Scores(named, sorted(classifier.SETS))
    return {
        "targets": _targets(scores),
        "setup": classifier,
        "errors": scores.table(LABELS.values(), classifier.N_SPLITS),
        "records": scores.records([OURS], PEERS.values()),
        "losses": _table(scores, "Log loss", "log_loss", decimal),
        "seconds": _table(scores, "CPU seconds", "seconds", "{:.2f}".format),
    }


def _table(scores, title, column, show):
    names = scores.present(LABELS.values())
    values = [
        [float(scores.rows.get((each, name), {}).get(column, "nan")) for name in names]
        for each in scores.sets
    ]
    lines = zip([*scores.sets, "**mean**"], [*values, np.mean(values, axis=0)], strict=True)
    cells = [[name, *("" if np.isnan(x) else show(x) for x in line)] for name, line in lines]
    return table([title, *names], cells)


def _targets(scores):
    ours, theirs = scores.mean(OURS), {name: scores.mean(name) for name in PEERS.values()}
    if ours is None or None in theirs.values():
        return []
    what, forest, best = f"{OURS}: mean error", theirs["Forest"], min(theirs.values())
    return [
        target(
            what, f"at most the forest's {decimal(forest, 4)}", decimal(ours, 4), ours <= forest
        ),
        target(
            what, f"aim: below every peer's ({decimal(best, 4)})", decimal(ours, 4), ours < best
        ),
    ]
