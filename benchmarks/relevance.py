"""Search from relevance judgements: nDCG@10 of held-out queries over the whole corpus."""

import warnings

import numpy as np
from sklearn.metrics import ndcg_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import normalize

import farmetric
from benchmarks import command
from benchmarks.embeddings import find

CASES = ("relevant pairs", "grades", "mined negatives")
METHODS = ("fit_queries", "fit_pairs", "fit_triplets")
N_SEEDS = 5
N_NEGATIVES = 7


def load(folder):
    """Return Cranfield's queries, its documents, and the grade of each document for each query."""
    stored = np.load(find(folder, "cranfield_minilm.npz"))
    queries = stored["queries"].astype(np.float32)
    documents = stored["documents"].astype(np.float32)
    query_rows, document_rows, grades = stored["judgements"].T
    relevance = np.zeros((len(queries), len(documents)))
    relevance[query_rows, document_rows] = grades
    return queries, documents, relevance


def hard_negatives(queries, documents, relevance):
    """Return, for each query, the nearest documents that are not relevant to it."""
    cosines = np.where(relevance > 0, -np.inf, queries @ documents.T)
    return np.argsort(-cosines, axis=1)[:, :N_NEGATIVES]


def fit(adapter, method, case, queries, documents, relevance):
    pairs = np.argwhere(relevance)
    grades = relevance[relevance > 0] if case == "grades" else np.ones(len(pairs))
    negatives = hard_negatives(queries, documents, relevance)
    one_table = np.vstack([documents, queries])
    if method == "fit_triplets":
        query_rows, relevant = np.repeat(pairs, N_NEGATIVES, axis=0).T
        triplets = np.c_[len(documents) + query_rows, relevant, negatives[pairs[:, 0]].ravel()]
        return adapter.fit_triplets(one_table, triplets)
    if case == "mined negatives":
        irrelevant = np.c_[np.arange(len(queries)).repeat(N_NEGATIVES), negatives.ravel()]
        pairs = np.vstack([pairs, irrelevant])
        grades = np.append(grades, np.zeros(len(irrelevant)))
    if method == "fit_pairs":
        return adapter.fit_pairs(one_table, pairs + np.array([len(documents), 0]), grades)
    return adapter.fit_queries(queries, documents, np.c_[pairs, grades])


def measure(case, method, folder, results):
    if method == "fit_triplets" and case != "mined negatives":
        return []
    queries, documents, relevance = load(folder)
    raw = []
    adapted = []
    reported_gains = []
    for seed in range(N_SEEDS):
        for training, test in KFold(5, shuffle=True, random_state=seed).split(queries):
            adapter = farmetric.FARMAdapter(n_jobs=1, random_state=seed)
            with warnings.catch_warnings(action="ignore"):
                fit(adapter, method, case, queries[training], documents, relevance[training])
            for scores, embed in (raw, normalize), (adapted, adapter.transform):
                cosines = embed(queries[test]) @ embed(documents).T
                scores.append(ndcg_score(relevance[test], cosines, k=10))
            gain = adapter.scores_["adapted"] - adapter.scores_["raw"]
            reported_gains.append(gain if adapter.strength_ else 0.0)
    return [
        {"set": case, "method": method, "raw": raw, "adapted": adapted, "reported": reported_gains}
    ]


if __name__ == "__main__":
    command.run("relevance", __doc__, CASES, METHODS, measure)
