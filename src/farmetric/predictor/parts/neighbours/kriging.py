"""Kriging weights for a row's nearest rows: K⁻¹k, made to add up to 1.

Unlike weights that only fall with distance, these let neighbours that repeat each other share a
voice, and follow a slope past the last of them. So a weight can be negative.
"""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from farmetric._core.arrays import Array, as_kernel_array
from farmetric.numerics.threads import SERIAL, UNCOMPILED, ThreadPool, blocks
from farmetric.predictor.parts.neighbours import kriging_plain

# The solve is cubic, and farther rows are screened by the nearer ones anyway.
MOST_WEIGHED = 128
# Queries that are solved side by side, one in each lane of the vector unit.
_LANES = 64
# A variance of the local mean that is large enough to leave that mean free.
_FREE_MEAN = 1e4
# A squared distance below this share of that to the query is rounding, and the rows are twins. It
# then counts as the least, whose logarithm is finite.
_ROUNDING, _LEAST = 1e-11, 1e-20


@dataclass(frozen=True)
class Kernel:
    """The covariance exp(−(scale · d)^power), with noise in units of its fall at d = 1."""

    n_neighbors: int
    scale: float
    power: float
    noise: float

    def __post_init__(self) -> None:
        numbers = np.array([self.n_neighbors, self.scale, self.power, self.noise])
        if not (np.isfinite(numbers).all() and numbers.min() > 0 and self.power <= 2):
            raise ValueError("The settings of the kernel must be finite and positive.")

    def weights(
        self,
        queries: Array,
        points: Array,
        indices: Array,
        trust: Array,
        pool: ThreadPool = SERIAL,
        squares: dict[int, Array] | None = None,
    ) -> tuple[Array, Array]:
        """The weights of the points at ``indices``, and the variance of each estimate.

        A point's noise is divided by its ``trust``. ``squares`` keeps the squared distances among
        the neighbours, for a caller that tries other kernels on the same queries.
        """
        queries, points = as_kernel_array(queries), as_kernel_array(points)
        weights, variances = np.zeros(indices.shape), np.empty(len(indices))
        count, fall = min(indices.shape[1], MOST_WEIGHED), -math.expm1(-(self.scale**self.power))
        steps = _steps(pool)

        def solve(block: slice) -> None:
            near = np.ascontiguousarray(indices[block, :count])
            if squares is not None and block.start in squares:
                pairs = squares[block.start].copy()
            else:
                pairs = np.empty((len(near), count * (count + 1) // 2), np.float32)
                steps.pair_squares(queries[block], points, near, _ROUNDING, _LEAST, pairs)
                if squares is not None:
                    squares[block.start] = pairs.copy()
            self._to_covariances(pairs)
            noise = self.noise / np.ascontiguousarray(trust[near].T)
            found, explained = steps.solve(pairs, 1 / fall, 1 / fall + _FREE_MEAN, noise)
            weights[block, :count] = (found / found.sum(axis=0)).T
            variances[block] = np.maximum(1 / fall + _FREE_MEAN - explained, 0) + self.noise

        pool.map(solve, blocks(len(indices), _LANES))
        return weights, variances

    def _to_covariances(self, squares: Array) -> None:
        """In place. The covariance less 1 keeps its digits where the kernel is nearly flat."""
        np.log(squares, out=squares)
        squares *= np.float32(self.power / 2)
        np.exp(squares, out=squares)
        squares *= np.float32(-(self.scale**self.power))
        np.expm1(squares, out=squares)


class QuickKernel(Kernel):
    """The same in two thirds of the time, but for rounding, which a nearly exact fit magnifies.

    A fit's folds use it. A saved model does not, so that it answers alike with and without Numba.
    """

    def _to_covariances(self, squares: Array) -> None:
        from farmetric.predictor.parts.neighbours.kriging_kernels import covariances

        covariances(squares.reshape(-1), self.scale**self.power, self.power / 2)


def _steps(pool: ThreadPool) -> ModuleType:
    if pool is UNCOMPILED:
        return kriging_plain
    from farmetric.predictor.parts.neighbours import kriging_kernels

    return kriging_kernels
