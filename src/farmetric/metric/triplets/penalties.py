"""This module holds the choices for the penalty Ω(M) in Equation 4 (Section 3.3).

The proximal operator of each penalty includes the projection onto the cone of positive
semi-definite (PSD) matrices, which the paper applies after every gradient step in M.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array


class Penalty(ABC):
    """A penalty is a convex function of M. Subclass it for your own; it runs on ``solver="paper"``.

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

    def _row_scale_derivatives(self, factor: Array) -> Array:
        """Return the derivative of Ω(LLᵀ) with respect to the log of the norm of each row of L.

        This default takes forward differences in float64.
        """
        step = 1e-7
        metric = (factor @ factor.T).astype(np.float64)
        value = self.value(metric)
        derivatives = np.empty(len(metric))
        for index, original_row in enumerate(metric.copy()):
            # Scaling a row of L scales both that row and that column of M.
            metric[index] *= 1 + step
            metric[:, index] *= 1 + step
            derivatives[index] = (self.value(metric) - value) / step
            metric[index] = original_row
            metric[:, index] = original_row
        return derivatives


class FactoredPenalty(Penalty):
    """A factored penalty is smooth in L, where M = LLᵀ, and never needs M itself."""

    degree: float

    @abstractmethod
    def value_and_gradient(self, factor: Array) -> tuple[float, Array]:
        """Return Ω(LLᵀ) and its gradient with respect to L."""

    def _row_scale_derivatives(self, factor: Array) -> Array:
        _, gradient = self.value_and_gradient(factor)
        return np.asarray(np.einsum("ij,ij->i", gradient, factor))


@dataclass(frozen=True)
class Frobenius(FactoredPenalty):
    """Ω(M) = ‖M‖²_F is the sum of the squares of M's elements. It is the paper's choice."""

    degree = 2.0

    def value(self, metric: Array) -> float:
        return float(np.vdot(metric, metric))

    def prox(self, metric: Array, step: float) -> Array:
        return _project_onto_psd_cone(metric) / (1 + 2 * step)

    def value_and_gradient(self, factor: Array) -> tuple[float, Array]:
        # LᵀL has the same Frobenius norm as LLᵀ, and is only rank x rank.
        gram = factor.T @ factor
        return self.value(gram), factor @ (4 * gram)


@dataclass(frozen=True)
class Nuclear(FactoredPenalty):
    """Ω(M) = ‖M‖_* is the sum of M's eigenvalues, which favours a low rank."""

    degree = 1.0

    def value(self, metric: Array) -> float:
        return float(np.trace(metric))

    def prox(self, metric: Array, step: float) -> Array:
        return _project_onto_psd_cone(metric, shrinkage=step)

    def value_and_gradient(self, factor: Array) -> tuple[float, Array]:
        return float(np.vdot(factor, factor)), 2 * factor


@dataclass(frozen=True)
class ElementwiseL1(Penalty):
    """Ω(M) = ‖M‖₁ sums the absolute elements, which favours few relations between columns."""

    degree = 1.0

    def value(self, metric: Array) -> float:
        return float(np.abs(metric).sum())

    def prox(self, metric: Array, step: float) -> Array:
        """Solve the proximal problem in its dual, by accelerated projected gradient.

        There is no closed form on the PSD cone. The dual has one variable for each element of M,
        bounded by ±step. Its first guess is already right if soft thresholding stays in the cone.
        """
        dual = np.clip(metric, -step, step)
        np.fill_diagonal(dual, step)
        extrapolated = dual
        tolerance = np.finfo(metric.dtype).eps ** 0.6 * np.linalg.norm(metric)
        for iteration in range(500):
            primal = _project_onto_psd_cone(metric - extrapolated)
            next_dual = np.clip(extrapolated + primal, -step, step)
            if np.linalg.norm(next_dual - extrapolated) <= tolerance:
                break
            momentum = iteration / (iteration + 3)
            extrapolated = next_dual + momentum * (next_dual - dual)
            dual = next_dual
        return primal

    def _row_scale_derivatives(self, factor: Array) -> Array:
        return np.asarray(2 * np.abs(factor @ factor.T).sum(axis=1))


def _project_onto_psd_cone(matrix: Array, shrinkage: float = 0.0) -> Array:
    """Lower the eigenvalues of a symmetric matrix by ``shrinkage``, and zero the negative ones."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    eigenvalues = np.maximum(eigenvalues - shrinkage, 0)
    return np.asarray((eigenvectors * eigenvalues) @ eigenvectors.T)


PENALTIES: dict[str, Penalty] = {
    "frobenius": Frobenius(),
    "l1": ElementwiseL1(),
    "nuclear": Nuclear(),
}
