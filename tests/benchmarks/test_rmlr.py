import cvxpy as cp
import numpy as np

from benchmarks import rmlr


def test_it_reaches_the_optimum_of_the_papers_objective():
    rng, C, sparsity = np.random.default_rng(0), 30, 1.0
    X = rng.normal(size=(24, 4))
    y = (X[:, 0] - X[:, 1] + 0.5 * rng.normal(size=24) > 0).astype(int)
    W, offsets = cp.Variable((4, 4), PSD=True), X[:, None] - X
    squares = np.einsum("qia,qib->qiab", offsets, offsets).reshape(24, 24, 16)
    losses = []
    for q in range(24):
        near, far = squares[q, (y == y[q]) & (np.arange(24) != q)], squares[q, y != y[q]]
        margins = (far[:, None] - near).reshape(-1, 16) @ cp.vec(W, order="C")
        losses.append(cp.mean(cp.pos(1 - 2 * margins)))
    objective = cp.trace(W) + sparsity * cp.sum(cp.norm(W, axis=1)) + C * sum(losses) / 24
    best = cp.Problem(cp.Minimize(objective)).solve()

    W.value = rmlr.solve(X, y, 0, C, sparsity) + 1e-9 * np.eye(4)
    assert best - 1e-4 < objective.value < 1.002 * best
