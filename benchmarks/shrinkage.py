"""`FARM` from few examples, with and without shrinkage, beside the Euclidean distance."""

import warnings

import numpy as np

from benchmarks import command, figure3, table1
from benchmarks.datasets import Rows, load
from benchmarks.protocol import nearest_neighbours, scaler, split
from farmetric import FARM

PAPER_SETS = (*table1.SETS, *figure3.SETS)
COUNTS = (100, 400, 3000)
# Embeddings, by the number of banking77's classes and the labelled rows of each.
EMBEDDINGS = {f"banking77_{c}x{n}": (c, n) for c in (2, 10, 77) for n in (3, 10, 40)}
# A set gets splits until so many rows have been tested, within these bounds.
TESTED_ROWS = 1500
FEWEST_SPLITS = 2
MOST_SPLITS = 20


def draw_triplets(y: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw random rows, each with another of its class and one of another class."""
    rows = np.arange(len(y))
    return np.array(
        [
            (i, rng.choice(rows[(y == y[i]) & (rows != i)]), rng.choice(rows[y != y[i]]))
            for i in rng.integers(len(y), size=count)
        ]
    )


def fit_to_pairs(model: FARM, train: Rows, triplets: np.ndarray) -> FARM:
    """Make a similar pair of every other triplet, and a dissimilar one of the rest."""
    is_similar = np.arange(len(triplets)) % 2 == 0
    partners = np.where(is_similar, triplets[:, 1], triplets[:, 2])
    return model.fit_pairs(train.X, np.column_stack([triplets[:, 0], partners]), is_similar)


def fit_to_triplets(model: FARM, train: Rows, triplets: np.ndarray) -> FARM:
    return model.fit_triplets(train.X, triplets)


def fit_to_labels(model: FARM, train: Rows, _: None) -> FARM:
    return model.fit(train.X, train.y)


FITS = {"pairs": fit_to_pairs, "triplets": fit_to_triplets, "labels": fit_to_labels}


def errors(method, train: Rows, test: Rows, examples, seed: int) -> dict[str, float]:
    """Return the test errors of one split. Embeddings are compared with their raw coordinates."""
    transforms = {"euclidean": scaler(train.X, standardize=method != "labels")}
    for name, shrinkage in (("shrunk", "auto"), ("unshrunk", 0)):
        model = FARM(shrinkage=shrinkage, random_state=seed, n_jobs=1)
        with warnings.catch_warnings(action="ignore"):
            transforms[name] = FITS[method](model, train, examples).transform
    return {
        name: float(np.mean(nearest_neighbours(train, transform)(test.X) != test.y))
        for name, transform in transforms.items()
    }


def few_labels(rows: Rows, n_classes: int, per_class: int, seed: int) -> tuple[Rows, Rows]:
    """Train on a few rows of some classes, and test on up to 3,000 of their other rows."""
    rng = np.random.default_rng(seed)
    classes = rng.choice(np.unique(rows.y), n_classes, replace=False)
    members = [rng.permutation(np.flatnonzero(rows.y == label)) for label in classes]
    train = np.concatenate([indices[:per_class] for indices in members])
    test = rng.permutation(np.concatenate([indices[per_class:] for indices in members]))
    return rows[train], rows[test[:3000]]


def measure(dataset, method, folder, results):
    if (dataset in EMBEDDINGS) != (method == "labels"):
        return []
    rows = load("banking77_minilm" if dataset in EMBEDDINGS else dataset, folder)
    lines = []
    for count in [0] if dataset in EMBEDDINGS else COUNTS:
        by_split = []
        for seed in range(MOST_SPLITS):
            if dataset in EMBEDDINGS:
                train, test = few_labels(rows, *EMBEDDINGS[dataset], seed)
                examples = None
            else:
                train, test = split(rows, seed)
                examples = draw_triplets(train.y, count, np.random.default_rng(seed))
            by_split.append(errors(method, train, test, examples, seed))
            if len(by_split) >= max(FEWEST_SPLITS, TESTED_ROWS / len(test)):
                break
        means = {name: float(np.mean([split[name] for split in by_split])) for name in by_split[0]}
        lines.append({"set": dataset, "method": method, "count": count} | means)
    return lines


if __name__ == "__main__":
    command.run("shrinkage", __doc__, (*PAPER_SETS, *EMBEDDINGS), FITS, measure)
