"""Search over embeddings: MAP@R among the test rows, raw and after each method."""

import warnings

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

import farmetric
from benchmarks import command
from benchmarks.datasets import MissingDataError

SOURCES = ("banking77_minilm", "reuters_r8")
CASES = ("all labels", "all labels, 64 dimensions", "10 a class", "3,000 pairs", "unseen classes")
SETS = [f"{source}: {case}" for source in SOURCES for case in CASES]
N_SEEDS, N_PAIRS = 3, 3000
# NCA's time grows with the square of the rows.
# On rows of unit length its softmax is flat, so they are scaled up. More steps overfit.
NCA_ROWS, NCA_STEPS, NCA_SCALE = 2000, 5, 3


def find(folder, name):
    if folder is None or not (folder / name).is_file():
        raise MissingDataError(f"Give --data a folder that holds {name}.")
    return folder / name


def load(source, folder):
    """The training rows, their labels, the test rows and theirs."""
    if source == "banking77_minilm":
        stored = np.load(find(folder, f"{source}.npz"))
        X, y, test = stored["X"].astype(np.float32), stored["y"], stored["test"]
    else:
        frame = pd.read_parquet(find(folder, f"tables/{source}.parquet"))
        y, test = frame["label"].to_numpy(str), (frame["split"] == "test").to_numpy()
        steps = make_pipeline(TfidfVectorizer(min_df=2), TruncatedSVD(384, random_state=0))
        X = normalize(steps.fit(frame["text"][~test]).transform(frame["text"])).astype(np.float32)
    return X[~test], y[~test], X[test], y[test]


def map_at_r(rows, labels):
    """Precision at each hit among a row's R nearest by cosine, where R others share its class."""
    rows, codes = normalize(rows), np.unique(labels, return_inverse=True)[1]
    cosines = rows @ rows.T
    np.fill_diagonal(cosines, -np.inf)
    others = np.bincount(codes)[codes] - 1
    ranks = np.arange(1, others.max() + 1)
    hits = codes[np.argsort(-cosines, axis=1)[:, : len(ranks)]] == codes[:, None]
    hits &= ranks <= others[:, None]
    return float(np.mean((hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / others))


def few(labels, count, rng):
    """So many rows of each class."""
    return np.concatenate(
        [rng.permutation(np.flatnonzero(labels == c))[:count] for c in np.unique(labels)]
    )


def _estimator(method, count, seed, n_classes):
    return {
        "raw": TruncatedSVD(count, random_state=seed) if count else FunctionTransformer(),
        "adapter": farmetric.FARMAdapter(n_components=count, n_jobs=1, random_state=seed),
        "lda": LinearDiscriminantAnalysis(
            solver="eigen", shrinkage="auto", n_components=min(count or n_classes, n_classes - 1)
        ),
        "nca": make_pipeline(
            FunctionTransformer(lambda rows: NCA_SCALE * rows),
            NeighborhoodComponentsAnalysis(
                count, init="pca" if count else "identity", max_iter=NCA_STEPS, random_state=seed
            ),
        ),
    }[method]


def _trial(data, case, method, seed):
    (X, y, queries, labels), rng = data, np.random.default_rng(seed)
    rows, pairs = np.arange(len(y)), None
    if case == "10 a class":
        rows = few(y, 10, rng)
    elif case == "unseen classes":
        seen = rng.permutation(np.unique(y))[::2]
        rows, unseen = rows[np.isin(y, seen)], ~np.isin(labels, seen)
        queries, labels = queries[unseen], labels[unseen]
    elif case == "3,000 pairs":
        firsts = rng.choice(rows, N_PAIRS)
        pairs = [(i, rng.choice(rows[(y == y[i]) & (rows != i)])) for i in firsts]
    if method == "nca":
        rows = rng.permutation(rows)[:NCA_ROWS]
    count = 64 if case.endswith("64 dimensions") else None
    model = _estimator(method, count, seed, len(np.unique(y[rows])))
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[rows], y[rows]) if pairs is None else model.fit_pairs(X, pairs)
    points = model.transform(queries)
    if method == "lda":
        points -= model.transform(X[rows]).mean(axis=0)  # its transform does not centre the rows
    return map_at_r(points, labels)


def measure(dataset, method, folder, results):
    source, case = dataset.split(": ")
    if case == "3,000 pairs" and method in ("lda", "nca"):
        return []
    case = "all labels" if (case, method) == ("3,000 pairs", "raw") else case
    data, n_seeds = load(source, folder), 1 if method == "nca" and "all" in case else N_SEEDS
    scores = [_trial(data, case, method, seed) for seed in range(n_seeds)]
    return [{"set": dataset, "method": method, "scores": scores}]


if __name__ == "__main__":
    command.run("embeddings", __doc__, SETS, ("raw", "adapter", "lda", "nca"), measure)
