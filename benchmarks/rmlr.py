"""Our version of rMLR (Lim, Lanckriet and McFee, "Robust Structural Metric Learning", 2013).

It minimises  tr(W) + sparsity · ‖W‖₂,₁ + C · loss  over positive semi-definite W. Under the
authors' default, the AUC, their structured loss is the mean of max(0, 1 − 2 (d(q, j) − d(q, i)))
over each query q, each row i of its class and each row j of another. They solve this by cutting
planes and ADMM. A mean over so many hinges is nearly smooth, so here FISTA does it, and the time
says nothing about their code.
"""

import numpy as np

MOST_QUERIES = 300
_DYKSTRA_STEPS = 8
# It stops once ten steps change the objective by less than this share.
_MOST_STEPS, _TOL = 200, 0.005


def ranking_loss(W, X, y, queries):
    """The loss, and its gradient with respect to W."""
    relevant = y[queries, None] == y
    irrelevant = ~relevant
    relevant[np.arange(len(queries)), queries] = False
    mapped = X @ W
    norms = np.einsum("ij,ij->i", mapped, X)
    keys = 2 * (norms[queries, None] + norms - 2 * mapped[queries] @ X.T) + relevant

    # A pair has a loss if its relevant row comes later in this order, so running sums count them.
    order = np.argsort(keys, axis=1)
    near, far = (np.take_along_axis(each, order, 1) for each in (relevant, irrelevant))
    seen_near, seen_far = near.cumsum(axis=1), far.cumsum(axis=1)
    counts = near * seen_far - far * (seen_near[:, -1:] - seen_near)
    n_pairs = np.maximum(seen_near[:, -1:] * seen_far[:, -1:], 1) * len(queries)
    slopes = np.empty_like(keys)
    np.put_along_axis(slopes, order, counts / n_pairs, 1)

    # Each query's slopes sum to zero, which cancels its own square.
    cross = X[queries].T @ (slopes @ X)
    return np.vdot(slopes, keys), 2 * ((X.T * slopes.sum(axis=0)) @ X - cross - cross.T)


def prox(W, step, sparsity):
    """Of the two penalties on the cone, by Dykstra's alternation between them."""
    first, second = np.zeros_like(W), np.zeros_like(W)
    for _ in range(_DYKSTRA_STEPS):
        sizes = np.linalg.norm(W + first, axis=1, keepdims=True)
        shrunk = (W + first) * np.maximum(1 - step * sparsity / (sizes + 1e-300), 0)
        first += W - shrunk
        values, vectors = np.linalg.eigh((shrunk + second + (shrunk + second).T) / 2)
        W = (vectors * np.maximum(values - step, 0)) @ vectors.T
        second += shrunk - W
    return W, shrunk.any(axis=1)


def solve(X, y, seed, C, sparsity):
    """W, with zero rows and columns for the features that it drops."""
    queries = np.random.default_rng(seed).permutation(len(X))[:MOST_QUERIES]
    W = ahead = np.eye(X.shape[1]) / X.shape[1]
    step, objectives = 10.0, []
    for count in range(_MOST_STEPS):
        value, gradient = ranking_loss(ahead, X, y, queries)
        objectives.append(np.trace(W) + sparsity * np.linalg.norm(W, axis=1).sum() + C * value)
        if count > 10 and np.ptp(objectives[-10:]) < _TOL * objectives[-1]:
            break
        for _ in range(30):
            trial, kept = prox(ahead - step * gradient, step / C, sparsity)
            move = trial - ahead
            bound = value + np.vdot(gradient, move) + np.vdot(move, move) / (2 * step)
            if ranking_loss(trial, X, y, queries)[0] <= bound + 1e-12:
                break
            step /= 2
        W, ahead = trial, trial + count / (count + 3) * (trial - W)
        step *= 1.2
    return W * np.outer(kept, kept)
