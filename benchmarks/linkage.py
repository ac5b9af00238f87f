"""The F1 of `FARMLinker` with no labels, with reviewed ones and with many, beside Splink's."""

import warnings

import numpy as np
import pandas as pd

from benchmarks import command, linkage_splink
from benchmarks.linkage_data import ONE_TABLE, TWO_TABLES, load
from farmetric import FARMLinker

SEEDS = range(3)
REVIEW_SIZES = (20, 100)


def reviewed(name, data, seed):
    """Link without labels, and then with the first pairs of the review, labelled from the truth."""
    linker = FARMLinker(random_state=seed).fit(*data.tables)
    scores = {"f1": data.f1(linker)}
    review = linker.review(max(REVIEW_SIZES))
    review["match"] = data.truth(review)
    for size in REVIEW_SIZES:
        scores[f"f1_{size}"] = data.f1(linker.fit(*data.tables, pairs=review[:size]))
    return scores


def labelled(name, data, seed):
    linker = FARMLinker(random_state=seed).fit(*data.tables, pairs=data.labels())
    return {"f1": data.f1(linker), "calibration": calibration_error(linker, data)}


def disjoint(name, data, seed):
    """Measure the share of the smaller table that is matched, where no record should be."""
    tables = data.without_overlap(np.random.default_rng(seed))
    matches = FARMLinker(random_state=seed).fit(*tables).matches_
    return {"matched": len(matches) / min(map(len, tables))}


def splink(name, data, seed):
    return {"f1": max(map(data.f1_of, linkage_splink.cluster(name, data.records, seed)))}


def calibration_error(linker, data, min_probability=0.05, n_bins=5):
    """Return the expected calibration error on test pairs, but for the many sure non-matches."""
    results = linker._results
    decisions = results.linker.decisions
    right_rows = decisions.second - results.linker.first_right_record
    pairs = pd.DataFrame(
        {"left": results.left.ids[decisions.first], "right": results.right.ids[right_rows]}
    )
    is_scored = data.is_test(pairs) & (decisions.probabilities >= min_probability)
    probabilities = decisions.probabilities[is_scored]
    bins = np.minimum(probabilities * n_bins, n_bins - 1).astype(int)
    errors = np.bincount(bins, probabilities - data.truth(pairs[is_scored]))
    return np.abs(errors).sum() / len(probabilities)


METHODS = {method.__name__: method for method in (reviewed, labelled, disjoint, splink)}


def measure(name, method, folder, results):
    if method == "splink" and name in TWO_TABLES:
        return []
    runs = pd.DataFrame(METHODS[method](name, load(name, folder, seed), seed) for seed in SEEDS)
    return [{"set": name, "method": method} | runs.to_dict("list")]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command.run("linkage", __doc__, TWO_TABLES + ONE_TABLE, METHODS, measure, threads=None)
