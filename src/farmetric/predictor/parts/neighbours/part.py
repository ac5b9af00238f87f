"""What the nearest stored rows say about a new one, under kriging weights.

They give the mean of their targets. Where the column effects say that the row differs from them,
that difference can be added, as a valuer adjusts a comparable sale.
"""

from dataclasses import dataclass, replace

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

# With more outputs, every row's effects would outweigh the rows themselves. They gained nothing
# on letter's 26 classes either.
MOST_ADJUSTED = 32
_SCATTER_ROWS = 16


@dataclass(frozen=True, eq=False)
class Neighbours(NeighbourPart):
    """``stored_effects`` holds each stored row's expected outputs by its effects, or no columns.

    There is a term for each share of the difference in ``adjustments``. Kriging can leave the range
    from 0 to 1, so a class's vote is bent away from 0, over ``softness``, for its logarithm.
    """

    kernel: Kernel
    effects: Effects
    stored_effects: Floats
    adjustments: tuple[float, ...] = (0.0, 1.0)
    softness: float = 0.02

    @classmethod
    def without_rows(cls, kernel: Kernel, effects: Effects) -> "Neighbours":
        outputs = len(effects.intercept)
        return cls(kernel, effects, np.empty((0, outputs * (outputs <= MOST_ADJUSTED))))

    @property
    def n_neighbors(self) -> int:  # type: ignore[override]
        return self.kernel.n_neighbors

    def predict(self, query: Query) -> PartOutput:
        mean, difference, spreads = self.estimates(query)
        votes = mean[..., None] + difference[..., None] * self.adjustments
        expected = votes.sum(axis=-1) / len(self.adjustments)
        terms = query.stored.target.neighbour_terms(votes, expected, self.softness)
        return PartOutput(expected, terms, spreads)

    def estimates(self, query: Query) -> tuple[Array, Array, tuple[Array, ...]]:
        """The neighbours' mean, the row's effects less theirs, and the signs of a large error.

        Those are the kriging variance, and the scatter of the nearest targets around their effects.
        """
        target, rows = query.stored.target, query.neighbours
        effects, (weights, variances) = query.ask(self.effects).expected, self._kriging(query)
        mean, difference = target.average(rows, weights), np.zeros(effects.shape)
        if self.stored_effects.shape[1]:
            difference = effects - (weights[:, None] @ self.stored_effects[rows])[:, 0]
        mean = target.within_fitted_outputs(mean, effects)
        if not target.has_ranges:
            return mean, difference, ()
        near = rows[:, :_SCATTER_ROWS]
        residuals = target.outputs[near, 0] - self.stored_effects[near, 0]
        residuals -= residuals.sum(axis=1, keepdims=True) / near.shape[1]
        scatter = np.abs(residuals).sum(axis=1) / near.shape[1]
        return mean, difference, (variances, scatter + 0.01)

    def prior(self, target: Target) -> Array:
        return target.neighbour_prior(len(self.adjustments))

    def extended(self, rows: EncodedRows, target: Target) -> "Neighbours":
        is_adjusted = self.stored_effects.shape[1] > 0
        new = self.effects.expected(rows.values) if is_adjusted else np.empty((len(rows), 0))
        return replace(self, stored_effects=np.vstack([self.stored_effects, new]))

    def only(self, rows: Array) -> "Neighbours":
        kernel = replace(self.kernel, n_neighbors=min(self.n_neighbors, len(rows)))
        return replace(self, kernel=kernel, stored_effects=self.stored_effects[rows])

    def weights(self, query: Query) -> Array:
        return self._kriging(query)[0]

    def ranking(self, target: Target) -> Array:
        return self.stored_effects[:, 0] if self.stored_effects.shape[1] == 1 else target.strata

    def check(self, target: Target, levels: Encoding) -> None:
        self.effects.check(target, levels)
        width = self.without_rows(self.kernel, self.effects).stored_effects.shape[1]
        require(is_finite(self.stored_effects, len(target.values), width), "the neighbours")
        numbers = np.array([*self.adjustments, self.softness])
        require(
            self.adjustments and np.isfinite(numbers).all() and self.softness > 0, "the neighbours"
        )

    def _kriging(self, query: Query) -> tuple[Array, Array]:
        stored = query.stored
        points = stored.index.points
        trust = stored.target.weights
        return self.kernel.weights(
            query.points, points, query.neighbours, trust, query.pool, query.squares
        )
