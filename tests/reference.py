"""The method written plainly and slowly, as the oracle of the tests. It imports no farmetric."""

import math

import numpy as np


def smooth_hinge(margin, width=1.0):
    if margin >= 1:
        return 0.0, 0.0
    if margin <= 1 - width:
        return 1 - margin - width / 2, -1.0
    return (1 - margin) ** 2 / (2 * width), (margin - 1) / width


# Each gives the value and the slope at one margin.
LOSSES = {
    "smooth_hinge": smooth_hinge,
    "narrow_hinge": lambda margin: smooth_hinge(margin, 0.25),
    "squared_hinge": lambda margin: (max(0, 1 - margin) ** 2, -2 * max(0, 1 - margin)),
    "logistic": lambda margin: (np.logaddexp(0, -margin), (math.tanh(margin / 2) - 1) / 2),
    "exponential": lambda margin: (math.exp(-margin), -math.exp(-margin)),
}
PENALTIES = {
    "frobenius": lambda metric: np.sum(metric**2),
    "l1": lambda metric: np.sum(np.abs(metric)),
    "nuclear": lambda metric: np.sum(np.linalg.svd(metric, compute_uv=False)),
}


def mean_loss(X, triplets, matrix, loss="smooth_hinge", shares=None):
    """The weighted mean loss under a Mahalanobis matrix, and its gradient in that matrix."""
    shares = np.ones(len(triplets)) if shares is None else shares
    total, gradient = 0.0, np.zeros(matrix.shape)
    for (i, j, k), share in zip(triplets, shares / np.sum(shares), strict=True):
        near, far = X[i] - X[j], X[i] - X[k]
        value, slope = LOSSES[loss](far @ matrix @ far - near @ matrix @ near)
        total += share * value
        gradient += share * slope * (np.outer(far, far) - np.outer(near, near))
    return total, gradient


def objective(X, triplets, weights, metric, alphas, loss="smooth_hinge", penalty="frobenius"):
    """mean loss + metric_alpha · Ω(M) + weight_alpha · ‖w‖₁, for (weight_alpha, metric_alpha)."""
    value, _ = mean_loss(X, triplets, np.diag(weights) @ metric @ np.diag(weights), loss)
    return value + alphas[0] * np.abs(weights).sum() + alphas[1] * PENALTIES[penalty](metric)


def finite_differences(function, point, step=1e-6):
    gradient = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        nudge = np.zeros(point.shape)
        nudge[index] = step
        gradient[index] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return gradient


def ranked(query, points, candidates):
    """The candidates by distance from the query and then by index, and their squared distances."""
    candidates = np.array(candidates, int)
    squares = np.sum((points[candidates].astype(float) - query) ** 2, axis=1)
    order = np.lexsort((candidates, squares))
    return candidates[order], squares[order]


def mine(points, labels, n_targets, n_impostors):
    """Each row's nearest of its class, times its nearest of the others that are elsewhere."""
    triplets = []
    for i, point in enumerate(points):
        friends, _ = ranked(
            point, points, [j for j in np.flatnonzero(labels == labels[i]) if j != i]
        )
        rivals, squares = ranked(point, points, np.flatnonzero(labels != labels[i]))
        triplets += [
            (i, j, k) for j in friends[:n_targets] for k in rivals[squares > 0][:n_impostors]
        ]
    return np.array(triplets).reshape(-1, 3)


def spelled_out(triplets):
    """The library's anchors, targets and impostors as rows (i, j, k), and each one's weight."""
    rows, shares, split = [], [], triplets.n_targets
    for anchor, others, filled, share in zip(
        triplets.anchors, triplets.others, triplets.filled, triplets.triplet_weights, strict=True
    ):
        for target in others[:split][filled[:split]]:
            for impostor in others[split:][filled[split:]]:
                rows.append((anchor, target, impostor))
                shares.append(share)
    return np.array(rows, int).reshape(-1, 3), np.array(shares, float)


def nearest_labels(train, labels, test):
    """The label of each test row's nearest training row."""
    return np.array([labels[np.sum((train - row) ** 2, axis=1).argmin()] for row in test])


def planted(n_rows=300, n_columns=8, seed=0):
    """Three classes that differ in columns 1 and 4 alone; the other columns are noise."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, n_columns)), rng.permutation(n_rows) % 3
    X[:, [1, 4]] += np.array([[0, 0], [4, 0], [2, 3.5]])[y]
    return X, y


def comparisons(seed=0, n_rows=40, n_triplets=150):
    """Five columns in unequal units, and noisy comparisons under a metric on the first three."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    hidden = X[:, :3] @ [[1, 0], [0.7, 0.7], [0, 1]] + 0.2 * rng.normal(size=(n_rows, 2))
    triplets = []
    for _ in range(n_triplets):
        i, *pair = rng.choice(n_rows, 3, replace=False)
        triplets.append((i, *ranked(hidden[i], hidden, pair)[0]))
    return X * [1, 2, 0.7, 1, 0.5] + 3, np.array(triplets)


def best_metric(X, triplets, weights, metric_alpha, loss="smooth_hinge", penalty="frobenius"):
    """The least of mean loss + metric_alpha · Ω(M) over the PSD cone, and its M, by CVXPY."""
    import cvxpy as cp

    metric = cp.Variable((len(weights),) * 2, PSD=True)
    near, far = ((X[triplets[:, 0]] - X[triplets[:, side]]) * weights for side in (1, 2))
    outers = np.einsum("ti,tj->tij", far, far) - np.einsum("ti,tj->tij", near, near)
    margins = outers.reshape(len(triplets), -1) @ cp.vec(metric, order="C")
    losses = {
        "smooth_hinge": cp.huber(cp.pos(1 - margins), 1) / 2,
        "narrow_hinge": cp.huber(cp.pos(1 - margins), 0.25) / 0.5,
        "squared_hinge": cp.square(cp.pos(1 - margins)),
        "logistic": cp.logistic(-margins),
        "exponential": cp.exp(-margins),
    }
    cost = cp.sum(losses[loss]) / len(triplets) + metric_alpha * _convex_penalty(metric, penalty)
    return cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL), metric.value


def prox(matrix, step, penalty):
    """The PSD P that minimises ½‖P − matrix‖² + step · Ω(P), by CVXPY."""
    import cvxpy as cp

    point = cp.Variable(matrix.shape, PSD=True)
    cost = cp.sum_squares(point - matrix) / 2 + step * _convex_penalty(point, penalty)
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    return point.value


def _convex_penalty(metric, penalty):
    import cvxpy as cp

    if penalty == "l1":
        return cp.sum(cp.abs(metric))
    return cp.sum_squares(metric) if penalty == "frobenius" else cp.trace(metric)
