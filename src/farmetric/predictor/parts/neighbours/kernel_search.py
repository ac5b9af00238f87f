"""Choose the kriging kernel by its squared error on held-out rows.

The search runs over *points* of three coordinates: the log of the scale, the logit of the power,
and the log of the noise. The marginal likelihood could choose the kernel too, but that doubles the
log loss on the letter data.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize
from scipy.special import expit

from farmetric._core.arrays import Array
from farmetric.predictor.fitting.stack import fit_convex_weights
from farmetric.predictor.parts.neighbours.kriging import Kernel, QuickKernel
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target

INITIAL_POINT = np.array([-0.7, 0.5, -1.0])
LOWER_BOUNDS = np.array([-3.2, -2.6, -9.0])
UPPER_BOUNDS = np.array([1.8, 5.1, 5.0])

# Each fold has its part, and a query of some of its held-out rows.
FoldQueries = Sequence[tuple[Neighbours, Query]]


def initial_kernel(n_neighbors: int | str, target: Target, auto_neighbors: int = 48) -> Kernel:
    """Return the kernel at which the search starts, with no more neighbours than there are rows.

    ``auto_neighbors`` is used if ``n_neighbors`` is "auto". 32 neighbours lose up to 3% on smooth
    tables, and 64 gain nothing that pays for their solve.
    """
    wanted = auto_neighbors if isinstance(n_neighbors, str) else n_neighbors
    n_eligible = int(np.count_nonzero(target.weights))
    return kernel_at(INITIAL_POINT, min(wanted, n_eligible))


def kernel_at(point: Array, n_neighbors: int) -> Kernel:
    """Return the kernel at a point of the search. Its power lies between 0.5 and 2."""
    scale = np.exp(point[0])
    power = 0.5 + 1.5 * expit(point[1])
    noise = np.exp(point[2])
    return QuickKernel(n_neighbors, float(scale), float(power), float(noise))


def squared_error(fold_queries: FoldQueries, truth: Target, point: Array) -> float:
    """Return the held-out mean squared error of a small stack, with the kernel at ``point``.

    That stack is the best weighted mean of the effects, the neighbours, and the adjusted
    neighbours. So the kernel is judged by what it adds to the effects.
    """
    terms = []
    for part, query in fold_queries:
        kernel = kernel_at(point, part.n_neighbors)
        mean, adjustment, _ = replace(part, kernel=kernel).estimates(query)
        effects = query.part_output(part.effects).expected
        terms.append(np.stack([effects, mean, mean + adjustment], axis=-1))
    _, error = fit_convex_weights(np.concatenate(terms), truth, np.full(3, 1 / 3))
    return error


def search(
    fold_queries: FoldQueries,
    truth: Target,
    start: Array,
    max_trials: int,
    first_steps: Sequence[float] = (-1.0, 2.0, -2.0),
    tolerance: float = 0.3,
) -> tuple[Array, float]:
    """Minimise `squared_error` by the Nelder-Mead method, and return the best point and its error.

    The ``first_steps`` along each coordinate make the initial simplex. The defaults span most of
    the kernels that real tables choose. The search ends after ``max_trials`` evaluations, or when
    the simplex is smaller than ``tolerance``.
    """
    cached = [(part, replace(query, distance_cache={})) for part, query in fold_queries]
    result = optimize.minimize(
        lambda point: squared_error(cached, truth, point.clip(LOWER_BOUNDS, UPPER_BOUNDS)),
        start,
        method="Nelder-Mead",
        options={
            "initial_simplex": start + np.vstack([np.zeros(3), np.diag(first_steps)]),
            "maxfev": max(max_trials, 1),
            "xatol": tolerance,
            "fatol": np.inf,
        },
    )
    return result.x.clip(LOWER_BOUNDS, UPPER_BOUNDS), float(result.fun)
