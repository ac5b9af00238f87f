"""FARMClassifier beside the usual classifiers."""

import numpy as np

from benchmarks import classifier
from benchmarks.markdown import decimal, table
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
