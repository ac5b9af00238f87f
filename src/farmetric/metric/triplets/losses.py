"""Losses on a triplet's margin, d²(i, k) − d²(i, j)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.numerics.links import expit


class Loss(ABC):
    """A smooth, convex, decreasing function of the margin. Subclass it to bring your own.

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


class Ramp(Loss):
    """Quadratic below a margin of 1 until the slope reaches a cap. These run in one kernel."""

    @abstractmethod
    def _shape(self) -> tuple[float, float]:
        """The curvature and the cap."""

    def value_and_slope(self, margins: Array) -> tuple[Array, Array]:
        """Return the loss and its derivative at each margin."""
        curvature, cap = self._shape()
        slopes = np.clip(curvature * (1 - margins), 0, cap)
        return slopes * (1 - margins - slopes / (2 * curvature)), -slopes


@dataclass(frozen=True)
class SmoothHinge(Ramp):
    """The hinge max(0, 1 − margin) with a rounded corner.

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

    def _shape(self) -> tuple[float, float]:
        return 1 / self.width, 1.0


@dataclass(frozen=True)
class SquaredHinge(Ramp):
    """max(0, 1 − margin)²."""

    def _shape(self) -> tuple[float, float]:
        return 2.0, np.inf


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(−margin))."""

    def value_and_slope(self, margins: Array) -> tuple[Array, Array]:
        return np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins))), -expit(-margins)


LOSSES: dict[str, Loss] = {
    "smooth_hinge": SmoothHinge(),
    "squared_hinge": SquaredHinge(),
    "logistic": Logistic(),
}
