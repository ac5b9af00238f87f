"""Default FARMClassifier on four wide sets, of which basehock is given as a sparse matrix."""

import numpy as np
from scipy import sparse

import farmetric
from benchmarks import command
from benchmarks.datasets import load
from benchmarks.protocol import split

SETS = ("usps", "isolet", "tox_171", "basehock")
N_SPLITS = 3


def measure(dataset, method, folder, results):
    rows, errors, kept = load(dataset, folder), [], []
    form = sparse.csr_array if dataset == "basehock" else np.asarray
    for seed in range(N_SPLITS):
        train, test = split(rows, seed)
        model = farmetric.FARMClassifier(random_state=seed, n_jobs=1).fit(form(train.X), train.y)
        errors.append(1 - float(model.score(form(test.X), test.y)))
        kept.append(int(model.get_support().sum()))
    return [
        {
            "set": dataset,
            "method": method,
            "columns": rows.X.shape[1],
            "errors": errors,
            "kept": kept,
        }
    ]


if __name__ == "__main__":
    command.run("wide", __doc__, SETS, ["farm"], measure)
