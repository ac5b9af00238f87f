"""This module holds the choices for the loss ℓ in Equation 4.

A loss is a function of a triplet's margin, dist²(xᵢ, xₖ) − dist²(xᵢ, xⱼ).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.numerics.links import expit


class Loss(ABC):
    """A loss is a smooth, convex, decreasing function of the margin. Subclass it for your own.

    Examples
    --------
    >>> import numpy as np
    >>> class Exponential(Loss):
    ...     def value_and_slope(self, margins):
    ...         values = np.exp(-margins)
    ...         return values, -values
    """

    @abstractmethod
    def value_and_slope(self, margins: Array) -> tuple[Array, Array]:
        """Return the loss and its derivative at each margin, in the shape of ``margins``."""


class QuadraticHinge(Loss):
    """These losses are zero above a margin of 1, quadratic below it, and linear past a slope cap.

    They all run in one compiled kernel, `kernels.hinge_loss`.
    """

    @abstractmethod
    def _curvature_and_cap(self) -> tuple[float, float]:
        """Return the second derivative of the quadratic part, and the steepest absolute slope."""

    def value_and_slope(self, margins: Array) -> tuple[Array, Array]:
        """Return the loss and its derivative at each margin."""
        curvature, cap = self._curvature_and_cap()
        # One expression covers the three pieces, because the clipping selects among them.
        steepness = np.clip(curvature * (1 - margins), 0, cap)
        values = steepness * (1 - margins - steepness / (2 * curvature))
        return values, -steepness


@dataclass(frozen=True)
class SmoothHinge(QuadraticHinge):
    """The smooth hinge is max(0, 1 − x) with a rounded corner, where x is the margin.

    At the default width it is the paper's ℓₛ (Section 3.3), the loss in Equation 4::

        ℓₛ(x) = 0             if x ≥ 1
                ½ − x         if x ≤ 0
                ½ (1 − x)²    otherwise

    Parameters
    ----------
    width : float, default=1.0
        The length of the quadratic part. 1 is the paper's loss, and towards 0 it becomes the
        plain hinge.
    """

    width: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.width, Real) and 0 < float(self.width) < np.inf):
            raise InputError(f"The width of SmoothHinge must be positive, not {self.width!r}.")

    def _curvature_and_cap(self) -> tuple[float, float]:
        return 1 / self.width, 1.0


@dataclass(frozen=True)
class SquaredHinge(QuadraticHinge):
    """The squared hinge is max(0, 1 − margin)²."""

    def _curvature_and_cap(self) -> tuple[float, float]:
        return 2.0, np.inf


@dataclass(frozen=True)
class Logistic(Loss):
    """The logistic loss is log(1 + exp(−margin))."""

    def value_and_slope(self, margins: Array) -> tuple[Array, Array]:
        """Return the loss and its derivative at each margin, in a form that cannot overflow."""
        values = np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return values, -expit(-margins)


LOSSES: dict[str, Loss] = {
    "smooth_hinge": SmoothHinge(),
    "squared_hinge": SquaredHinge(),
    "logistic": Logistic(),
}
