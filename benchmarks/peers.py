"""The methods that FARM is compared with, each as ``function(X, y, seed, **settings)``.

A function returns ``components``, a map whose rows span the learned space, and a linear classifier
returns ``coef`` and ``intercept`` too. This file also runs under the old libraries of peers.txt,
so a peer's package is imported in its function, and `PACKAGES` names it for import beforehand.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, MultiTaskLasso
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import NearestNeighbors, NeighborhoodComponentsAnalysis
from sklearn.svm import LinearSVC

from benchmarks.rmlr import solve as solve_rmlr

# These peers run in the environment of peers.txt, and the rest in the project's own.
PACKAGES = {
    "itml": "metric_learn",
    "scml": "metric_learn",
    "pylmnn": "pylmnn",
    "mlpack": "mlpack",
    "relieff": "skrebate",
    "l1_logistic": "sklearn",
}


def _reduced(X, rank):
    """The rank to ask for, or None where it would be no reduction."""
    return rank if rank is not None and rank < X.shape[1] else None


def pylmnn(X, y, seed, rank=None, n_jobs=1):
    from pylmnn import LargeMarginNearestNeighbor

    model = LargeMarginNearestNeighbor(
        n_components=_reduced(X, rank), random_state=seed, n_jobs=n_jobs
    )
    return {"components": model.fit(X, y).components_}


def mlpack(X, y, seed, rank=None, optimizer="lbfgs"):
    """LMNN by 50 steps of L-BFGS, as PyLMNN takes; mlpack's own default is ``"amsgrad"``."""
    import mlpack

    settings = {"max_iterations": 50} if optimizer == "lbfgs" else {}
    if _reduced(X, rank):
        # mlpack would start a reduced map at random. Its binding transposes every matrix.
        settings["distance"] = PCA(rank, random_state=seed).fit(X).components_.T.copy()
    # A seed of 0 would mean the clock.
    result = mlpack.lmnn(input_=X, labels=y, k=3, optimizer=optimizer, seed=seed + 1, **settings)
    return {"components": result["output"].T.copy()}


def itml(X, y, seed, max_iter=1000):
    from metric_learn import ITML_Supervised

    model = ITML_Supervised(max_iter=max_iter, random_state=seed)
    return {"components": model.fit(X, y).components_}


def scml(X, y, seed):
    from metric_learn import SCML_Supervised

    return {"components": SCML_Supervised(random_state=seed).fit(X, y).components_}


def nca(X, y, seed, rank=None):
    model = NeighborhoodComponentsAnalysis(_reduced(X, rank), random_state=seed)
    return {"components": model.fit(X, y).components_}


def dne(X, y, seed, n_neighbors=3):
    """Discriminant neighbourhood embedding: keep the directions in which near rows of different
    classes are further apart, in sum, than near rows of one class."""
    signs = np.zeros(0)
    edges = []
    for label in np.unique(y):
        own, others = np.flatnonzero(y == label), np.flatnonzero(y != label)
        for pool, sign in ((own, 1.0), (others, -1.0)):
            search = NearestNeighbors(n_neighbors=min(n_neighbors, len(pool) - 1)).fit(X[pool])
            # With no query, a row is not its own neighbour.
            near = search.kneighbors(None if sign > 0 else X[own], return_distance=False)
            edges.append([np.repeat(own, near.shape[1]), pool[near].ravel()])
            signs = np.append(signs, np.full(near.size, sign))
    graph = sparse.csr_matrix((signs, tuple(np.hstack(edges))), shape=(len(y), len(y)))
    values, vectors = np.linalg.eigh(X.T @ (laplacian((graph + graph.T).sign()) @ X))
    return {"components": vectors[:, : max(1, np.sum(values < 0))].T}


def rmlr(X, y, seed, C, sparsity):
    W = solve_rmlr(X, y, seed, C, sparsity)
    values, vectors = np.linalg.eigh(W)
    return {"components": (vectors * np.sqrt(np.maximum(values, 0))).T * W.any(axis=0)}


def relieff(X, y, seed):
    """Each column scaled by its ReliefF score; a negative score drops it."""
    from skrebate import ReliefF

    scores = ReliefF(n_neighbors=10).fit(X, y).feature_importances_
    return {"components": np.diag(np.maximum(scores, 0))}


def _selection(coef, intercept):
    if len(coef) == 1:  # two classes share one score
        coef, intercept = np.vstack([-coef, coef]), np.hstack([-intercept, intercept])
    kept = np.any(coef != 0, axis=0)
    return {"components": np.diag(kept.astype(float)), "coef": coef, "intercept": intercept}


def lasso(X, y, seed, alpha):
    model = MultiTaskLasso(alpha=alpha).fit(X, np.eye(y.max() + 1)[y])
    return _selection(model.coef_, model.intercept_)


def l1_svm(X, y, seed, C):
    model = LinearSVC(penalty="l1", dual=False, C=C, tol=1e-3, random_state=seed).fit(X, y)
    return _selection(model.coef_, model.intercept_)


def l1_logistic(X, y, seed, C):
    binary = LogisticRegression(penalty="l1", solver="liblinear", C=C, tol=1e-3, random_state=seed)
    models = OneVsRestClassifier(binary).fit(X, y).estimators_
    return _selection(
        np.vstack([model.coef_ for model in models]),
        np.hstack([model.intercept_ for model in models]),
    )
