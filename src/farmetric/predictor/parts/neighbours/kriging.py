"""Compute the kriging weights of a row's neighbours: K⁻¹k, normalised to sum to 1.

K holds the covariances among the neighbours, and k their covariances with the row. Unlike weights
that only fall with distance, kriging down-weights redundant neighbours (the screening effect), and
follows a slope past the last of them. So a weight can be negative.
"""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

import numpy as np

from farmetric._core.arrays import Array, as_kernel_array
from farmetric.numerics.threads import SERIAL, UNCOMPILED, ThreadPool, blocks
from farmetric.predictor.parts.neighbours import kriging_plain

# A squared distance between two neighbours is rounding if it is below this share of their squared
# distance to the query. The two are then duplicates.
_RELATIVE_ROUNDING = 1e-11
# The squared distance of duplicates is this in place of 0, so that its logarithm is finite.
_MIN_SQUARE = 1e-20


@dataclass(frozen=True)
class Kernel:
    """The kernel is the powered exponential covariance exp(−(scale · d)^power), plus noise.

    Variances are in units of the covariance's fall from d = 0 to d = 1, which is about the distance
    of a neighbour. So the noise means the same at every scale.

    Attributes
    ----------
    n_neighbors : int
        The number of neighbours to search for.
    scale : float
        The inverse of the length scale.
    power : float
        It is 1 for the exponential kernel, and at most 2, for the Gaussian one.
    noise : float
        The noise variance (the nugget) of a row of weight 1.
    max_weighted : int
        Further neighbours get a weight of 0. The solve is cubic, and nearer rows screen them.
    block_queries : int
        This many queries are solved side by side, one in each lane of the vector unit.
    mean_variance : float
        The prior variance of the local mean, which is large enough to leave that mean free.
    """

    max_weighted: ClassVar[int] = 128
    block_queries: ClassVar[int] = 64
    mean_variance: ClassVar[float] = 1e4

    n_neighbors: int
    scale: float
    power: float
    noise: float

    def __post_init__(self) -> None:
        settings = np.array([self.n_neighbors, self.scale, self.power, self.noise])
        if not (np.isfinite(settings).all() and settings.min() > 0 and self.power <= 2):
            raise ValueError("The settings of the kernel must be finite and positive.")

    def weights(
        self,
        queries: Array,
        points: Array,
        neighbours: Array,
        point_weights: Array,
        pool: ThreadPool = SERIAL,
        distance_cache: dict[int, Array] | None = None,
    ) -> tuple[Array, Array]:
        """Return the weights, in the shape of ``neighbours``, and each query's kriging variance.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_dimensions)
        points : ndarray of shape (n_points, n_dimensions)
        neighbours : ndarray of shape (n_queries, n_neighbors)
            The positions of each query's nearest points, the nearest first.
        point_weights : ndarray of shape (n_points,)
            A point's noise variance is divided by its weight.
        pool : ThreadPool
        distance_cache : dict or None
            It keeps the squared distances among the neighbours, for a caller that tries several
            kernels on the same queries.
        """
        queries = as_kernel_array(queries)
        points = as_kernel_array(points)
        weights = np.zeros(neighbours.shape)
        variances = np.empty(len(neighbours))
        n_weighted = min(neighbours.shape[1], self.max_weighted)
        n_pairs = n_weighted * (n_weighted + 1) // 2
        fall_at_one = -math.expm1(-(self.scale**self.power))
        gain = 1 / fall_at_one
        sill = gain + self.mean_variance
        backend = _backend(pool)

        def solve_block(block: slice) -> None:
            nearest = np.ascontiguousarray(neighbours[block, :n_weighted])
            if distance_cache is not None and block.start in distance_cache:
                pairs = distance_cache[block.start].copy()
            else:
                pairs = np.empty((len(nearest), n_pairs), np.float32)
                backend.pair_squares(
                    queries[block], points, nearest, _RELATIVE_ROUNDING, _MIN_SQUARE, pairs
                )
                if distance_cache is not None:
                    distance_cache[block.start] = pairs.copy()
            self._to_covariances(pairs)
            noise = self.noise / np.ascontiguousarray(point_weights[nearest].T)
            solution, explained = backend.solve(pairs, gain, sill, noise)
            weights[block, :n_weighted] = (solution / solution.sum(axis=0)).T
            variances[block] = np.maximum(sill - explained, 0) + self.noise

        pool.map(solve_block, blocks(len(neighbours), self.block_queries))
        return weights, variances

    def _to_covariances(self, squares: Array) -> None:
        """Replace each squared distance by its covariance minus 1.

        That difference keeps its digits in float32 where the kernel is nearly flat.
        """
        np.log(squares, out=squares)
        squares *= np.float32(self.power / 2)
        np.exp(squares, out=squares)
        squares *= np.float32(-(self.scale**self.power))
        np.expm1(squares, out=squares)


class QuickKernel(Kernel):
    """This kernel takes two thirds of the time, by a compiled series that rounds differently.

    A fit's folds use it. A saved model does not, so that it predicts alike with and without Numba:
    a kernel with little noise magnifies the rounding.
    """

    def _to_covariances(self, squares: Array) -> None:
        from farmetric.predictor.parts.neighbours.kriging_kernels import covariances

        covariances(squares.reshape(-1), self.scale**self.power, self.power / 2)


def _backend(pool: ThreadPool) -> ModuleType:
    """Return the module with `pair_squares` and `solve`, and load Numba only if it is wanted."""
    if pool is UNCOMPILED:
        return kriging_plain
    from farmetric.predictor.parts.neighbours import kriging_kernels

    return kriging_kernels
