"""Predict a row as the kriging-weighted mean of its neighbours' targets.

Where the column effects say that the row differs from its neighbours, that difference can be added,
as a valuer adjusts the price of a comparable sale. The stack decides how much of it to add.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.data.tables import Encoding
from farmetric.data.tables.encoded import EncodedRows
from farmetric.predictor.parts.base import NeighbourPart, PartOutput
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.neighbours.kriging import Kernel
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class Neighbours(NeighbourPart):
    """This part predicts by kriging, with and without an adjustment by the column effects.

    Attributes
    ----------
    kernel : Kernel
        It gives the neighbours' weights.
    effects : Effects
        They give the adjustment.
    stored_effects : ndarray of shape (n_stored_rows, n_outputs or 0)
        What the effects predict for each stored row. Without columns, nothing is adjusted.
    adjustments : tuple of float
        The shares of the adjustment to add. Each gives the stack a term.
    softness : float
        Kriging can give a class a negative vote. So before its logarithm is taken, a vote is kept
        above 0 by a smooth floor of this width.
    max_adjusted_outputs : int
        With more outputs, ``stored_effects`` would be larger than the rows themselves. On the 26
        classes of the letter data, the adjustment already gains nothing.
    scatter_neighbours : int
        The local scatter of the targets is measured on this many neighbours.
    """

    max_adjusted_outputs: ClassVar[int] = 32
    scatter_neighbours: ClassVar[int] = 16

    kernel: Kernel
    effects: Effects
    stored_effects: Floats
    adjustments: tuple[float, ...] = (0.0, 1.0)
    softness: float = 0.02

    @classmethod
    def without_rows(cls, kernel: Kernel, effects: Effects) -> "Neighbours":
        """Return the part with no stored rows yet. `extended` adds them."""
        return cls(kernel, effects, np.empty((0, cls._n_adjusted_outputs(effects))))

    @classmethod
    def _n_adjusted_outputs(cls, effects: Effects) -> int:
        n_outputs = len(effects.intercept)
        return n_outputs if n_outputs <= cls.max_adjusted_outputs else 0

    @property
    def n_neighbors(self) -> int:  # type: ignore[override]
        return self.kernel.n_neighbors

    def predict(self, query: Query) -> PartOutput:
        mean, adjustment, spreads = self.estimates(query)
        votes = mean[..., None] + adjustment[..., None] * self.adjustments
        expected = votes.sum(axis=-1) / len(self.adjustments)
        terms = query.stored.target.neighbour_terms(votes, expected, self.softness)
        return PartOutput(expected, terms, spreads)

    def estimates(self, query: Query) -> tuple[Array, Array, tuple[Array, ...]]:
        """Return the neighbours' weighted mean output, its adjustment, and `PartOutput.spreads`.

        The adjustment is the row's effects minus the weighted mean of its neighbours'. The spreads
        are the kriging variance and the local scatter, or none if the target has no ranges.
        """
        target = query.stored.target
        neighbours = query.neighbours
        row_effects = query.part_output(self.effects).expected
        weights, variances = self._kriging(query)
        mean = target.within_fitted_outputs(target.average(neighbours, weights), row_effects)
        if self.stored_effects.shape[1]:
            neighbour_effects = (weights[:, None] @ self.stored_effects[neighbours])[:, 0]
            adjustment = row_effects - neighbour_effects
        else:
            adjustment = np.zeros(row_effects.shape)
        if not target.has_ranges:
            return mean, adjustment, ()
        # A spread must be positive, since its logarithm is taken.
        return mean, adjustment, (variances, self._scatter(target, neighbours) + 0.01)

    def _scatter(self, target: Target, neighbours: Array) -> Array:
        """Return the mean absolute deviation of the nearest rows' residuals under the effects."""
        nearest = neighbours[:, : self.scatter_neighbours]
        n_nearest = nearest.shape[1]
        residuals = target.outputs[nearest, 0] - self.stored_effects[nearest, 0]
        residuals -= residuals.sum(axis=1, keepdims=True) / n_nearest
        return np.asarray(np.abs(residuals).sum(axis=1) / n_nearest)

    def _kriging(self, query: Query) -> tuple[Array, Array]:
        """Return the neighbours' weights, and each row's kriging variance."""
        return self.kernel.weights(
            query.points,
            query.stored.index.points,
            query.neighbours,
            query.stored.target.weights,
            query.pool,
            query.distance_cache,
        )

    def weights(self, query: Query) -> Array:
        weights, _ = self._kriging(query)
        return weights

    def prior(self, target: Target) -> Array:
        return target.neighbour_prior(len(self.adjustments))

    def extended(self, rows: EncodedRows, target: Target) -> "Neighbours":
        is_adjusted = self.stored_effects.shape[1] > 0
        added = self.effects.expected(rows.values) if is_adjusted else np.empty((len(rows), 0))
        return replace(self, stored_effects=np.vstack([self.stored_effects, added]))

    def keeping_rows(self, rows: Array) -> "Neighbours":
        kernel = replace(self.kernel, n_neighbors=min(self.n_neighbors, len(rows)))
        return replace(self, kernel=kernel, stored_effects=self.stored_effects[rows])

    def ranking(self, target: Target) -> Array:
        return self.stored_effects[:, 0] if self.stored_effects.shape[1] == 1 else target.strata

    def check(self, target: Target, value_encoding: Encoding) -> None:
        self.effects.check(target, value_encoding)
        n_adjusted = self._n_adjusted_outputs(self.effects)
        require(is_finite(self.stored_effects, len(target.values), n_adjusted), "the neighbours")
        are_finite = np.isfinite([*self.adjustments, self.softness]).all()
        require(self.adjustments and are_finite and self.softness > 0, "the neighbours")
