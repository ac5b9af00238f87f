"""Choose the kernel by the held-out squared error.

The likelihood can set it too, but that gave twice the log loss on letter.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize
from scipy.special import expit

from farmetric._core.arrays import Array
from farmetric.predictor.fitting.stack import least_squares
from farmetric.predictor.parts.neighbours.kriging import Kernel, QuickKernel
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target

# 32 neighbours lose up to 3% on smooth tables, and 64 gain nothing that pays for their solve.
_N_NEIGHBORS = 48
# The search runs over the log of the scale, the logit of the power and the log of the noise.
START, _LOW, _HIGH = np.array([[-0.7, 0.5, -1.0], [-3.2, -2.6, -9.0], [1.8, 5.1, 5.0]])
# The first moves, which span most of the kernels that real tables choose.
_MOVES = np.diag([-1.0, 2.0, -2.0])

# For each fold, its neighbours and some of its held-out rows.
Asked = Sequence[tuple[Neighbours, Query]]


def first_kernel(n_neighbors: int | str, target: Target) -> Kernel:
    count = _N_NEIGHBORS if isinstance(n_neighbors, str) else n_neighbors
    return kernel_at(START, min(count, int(np.count_nonzero(target.weights))))


def kernel_at(point: Array, count: int) -> Kernel:
    scale, power, noise = np.exp(point[0]), 0.5 + 1.5 * expit(point[1]), np.exp(point[2])
    return QuickKernel(count, float(scale), float(power), float(noise))


def squared_error(asked: Asked, truth: Target, point: Array) -> float:
    """Of the best mean of the effects, and of the neighbours with and without their adjustment."""
    terms = []
    for part, query in asked:
        kernel = kernel_at(point, part.n_neighbors)
        mean, difference, _ = replace(part, kernel=kernel).estimates(query)
        terms.append(np.stack([query.ask(part.effects).expected, mean, mean + difference], -1))
    return least_squares(np.concatenate(terms), truth, np.full(3, 1 / 3))[1]


def search(asked: Asked, truth: Target, start: Array, trials: int) -> tuple[Array, float]:
    """The best of at most so many points, by Nelder and Mead's method, and its error."""
    asked = [(part, replace(query, squares={})) for part, query in asked]
    simplex = start + np.vstack([np.zeros(3), _MOVES])
    options = {"initial_simplex": simplex, "maxfev": max(trials, 1), "xatol": 0.3, "fatol": np.inf}
    found = optimize.minimize(
        lambda point: squared_error(asked, truth, point.clip(_LOW, _HIGH)),
        start,
        method="Nelder-Mead",
        options=options,
    )
    return found.x.clip(_LOW, _HIGH), float(found.fun)
