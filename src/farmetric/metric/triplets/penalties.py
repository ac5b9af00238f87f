"""Penalties Ω on the full metric M. Each owns its prox together with the PSD cone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array

# The step of a forward difference in float64.
_NUDGE = 1e-7


class Penalty(ABC):
    """A convex penalty on M. Subclass it to bring your own; it runs on ``solver="paper"``.

    M covers only the features that still have a weight, so its size changes during a fit.

    Attributes
    ----------
    degree : float or None
        The p in Ω(cM) = cᵖ Ω(M), if there is one. It lets the solver trade scale between w and
        M in closed form, which saves rounds.
    """

    degree: float | None = None

    @abstractmethod
    def value(self, metric: Array) -> float:
        """Return Ω(M) for a positive semi-definite M."""

    @abstractmethod
    def prox(self, metric: Array, step: float) -> Array:
        """Return the positive semi-definite P that minimises ½‖P − M‖² + step · Ω(P)."""

    def _row_slopes(self, factor: Array) -> Array:
        """For each row of L, the derivative of Ω(LLᵀ) by the logarithm of that row's size."""
        metric = (factor @ factor.T).astype(np.float64)
        base, slopes = self.value(metric), np.empty(len(metric))
        for index, row in enumerate(metric.copy()):
            metric[index] *= 1 + _NUDGE
            metric[:, index] *= 1 + _NUDGE
            slopes[index] = (self.value(metric) - base) / _NUDGE
            metric[index] = metric[:, index] = row
        return slopes


class FactoredPenalty(Penalty):
    """A penalty that is smooth in L, where M = LLᵀ, and that needs no d x d array."""

    degree: float

    @abstractmethod
    def of_factor(self, factor: Array) -> tuple[float, Array]:
        """Ω(LLᵀ) and its gradient with respect to L."""

    def _row_slopes(self, factor: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.of_factor(factor)[1], factor))


def _clip_spectrum(matrix: Array, shift: float = 0.0) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    clipped: Array = (vectors * np.maximum(values - shift, 0)) @ vectors.T
    return clipped


@dataclass(frozen=True)
class Frobenius(FactoredPenalty):
    """The sum of the squares of M's elements."""

    degree = 2.0

    def value(self, metric: Array) -> float:
        return float(np.vdot(metric, metric))

    def prox(self, metric: Array, step: float) -> Array:
        return _clip_spectrum(metric) / (1 + 2 * step)

    def of_factor(self, factor: Array) -> tuple[float, Array]:
        gram = factor.T @ factor
        return self.value(gram), factor @ (4 * gram)


@dataclass(frozen=True)
class Nuclear(FactoredPenalty):
    """The sum of M's eigenvalues, which favours a low rank."""

    degree = 1.0

    def value(self, metric: Array) -> float:
        return float(np.trace(metric))

    def prox(self, metric: Array, step: float) -> Array:
        return _clip_spectrum(metric, step)

    def of_factor(self, factor: Array) -> tuple[float, Array]:
        return float(np.vdot(factor, factor)), 2 * factor


@dataclass(frozen=True)
class ElementwiseL1(Penalty):
    """The sum of the sizes of M's elements, which favours few relations between columns."""

    degree = 1.0

    def value(self, metric: Array) -> float:
        return float(np.abs(metric).sum())

    def _row_slopes(self, factor: Array) -> Array:
        return np.asarray(2 * np.abs(factor @ factor.T).sum(axis=1))

    def prox(self, metric: Array, step: float) -> Array:
        # The dual has one variable an element, boxed by the step. Accelerated projected gradient
        # solves it, and the first guess is already right when soft thresholding stays in the cone.
        dual = ahead = np.clip(metric, -step, step)
        np.fill_diagonal(dual, step)
        precision = np.finfo(metric.dtype).eps ** 0.6 * np.linalg.norm(metric)
        for count in range(500):
            primal = _clip_spectrum(metric - ahead)
            following = np.clip(ahead + primal, -step, step)
            if np.linalg.norm(following - ahead) <= precision:
                break
            dual, ahead = following, following + count / (count + 3) * (following - dual)
        return primal


PENALTIES: dict[str, Penalty] = {
    "frobenius": Frobenius(),
    "l1": ElementwiseL1(),
    "nuclear": Nuclear(),
}
