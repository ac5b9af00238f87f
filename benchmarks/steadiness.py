"""How the table estimators' test loss moves with the seed, and with 100 shuffled columns."""

import warnings
from itertools import permutations

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import command
from benchmarks.real_tables import MOST_ROWS, TARGETS, farm, split

SHORT = "telco_churn, 2000 rows"
SETS = (*TARGETS, SHORT)
METHODS = ("seeds", "shuffled")
N_SEEDS, N_SHUFFLED = 5, 100


def measure(dataset, method, folder, results):
    rows = split(dataset.partition(",")[0], folder, 0, 2000 if dataset == SHORT else MOST_ROWS)
    label = {"set": dataset, "method": method}
    if method == "shuffled":
        width, rows = rows.X.shape[1], rows.with_shuffled(N_SHUFFLED, 0)
        model = farm(rows, 0)
        return [
            label
            | {"losses": [rows.loss(model)], "noise_kept": int(model.get_support()[width:].sum())}
        ]
    found, rankings = {"losses": [], "aucs": []}, []
    for seed in range(N_SEEDS):
        model = farm(rows, seed)
        found["losses"].append(rows.loss(model))
        rankings.append(model.columns_)
        if not rows.is_number and len(model.classes_) == 2:
            found["aucs"].append(
                float(roc_auc_score(rows.truth, model.predict_proba(rows.test)[:, 1]))
            )
    covered = [
        ((a["importance"] - b["importance"]).abs() <= a["uncertainty"])[a["kept"]].mean()
        for a, b in permutations(rankings, 2)
    ]
    return [label | found | {"covered": float(np.mean(covered))}]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*not seen in training")
    command.run("steadiness", __doc__, SETS, METHODS, measure)
