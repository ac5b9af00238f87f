"""Some rows as a model's parts are asked about them: encoded, placed, and with their neighbours."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric._core.memory import rows_per_block
from farmetric.data.tables.encoded import EncodedRows
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.targets import Target
from farmetric.search.index import Index

if TYPE_CHECKING:
    from farmetric.predictor.parts.base import Part, PartOutput

# The distance to so many rows tells an unknown class best; one row, or ten, lose .01 of AUC.
NOVELTY_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The stored rows that a model predicts from, and the metric that places a new row.

    A later row's inputs are cut off at the ``ceilings``, so it is placed as if time had stopped.
    """

    metric: Metric
    index: Index
    target: Target
    ceilings: Array | None = None

    def capped(self, inputs: Rows) -> Rows:
        """Return the inputs with the time held at the end of the training period."""
        return inputs if self.ceilings is None else np.minimum(inputs, self.ceilings)

    def query(
        self, rows: EncodedRows, count: int, pool: ThreadPool, exclude: Array | None = None
    ) -> "Query":
        """With so many neighbours each, none of which is the row's entry in ``exclude``."""
        if self.ceilings is not None:
            rows = replace(rows, inputs=self.capped(rows.inputs))
        points = self.metric.transform(rows.inputs, dtype=np.float32, pool=pool)
        count = min(count, self.index.n_available(exclude))
        return Query(self, rows, points, *self.index.nearest(points, count, pool, exclude), pool)

    def mean_distances(
        self, points: Array, count: int, pool: ThreadPool, exclude: Array | None = None
    ) -> Array:
        """`Query.mean_distance`, without the search for the rest of so many neighbours."""
        count = min(count, NOVELTY_NEIGHBOURS, self.index.n_available(exclude))
        rows = self.index.nearest(points, count, pool, exclude)[1]
        return np.asarray(self.index.distances(points, rows).mean(axis=1))

    def block_rows(self, rows: EncodedRows, count: int) -> int:
        """How many rows like these, with so many neighbours, to predict at a time."""
        outputs, width = self.target.n_outputs, int(rows.inputs.size) // len(rows)
        return rows_per_block(count * min(outputs, 32) + 12 * outputs + 2 * width)


@dataclass(frozen=True, eq=False)
class Query:
    stored: Neighbourhood
    rows: EncodedRows
    points: Array
    # Rows by their nearest stored rows.
    distances: Array
    neighbours: Array
    pool: ThreadPool
    # Rows by kept columns: the cells that are empty or new where training had next to none such.
    unknown: Array | None = None
    # A cache for `Kernel.weights`, if several kernels are tried on these rows.
    squares: dict[int, Array] | None = None
    # By their terms, the design that several parts multiply out.
    designs: dict[object, list[Rows]] = field(default_factory=dict, init=False)
    _answers: dict["Part", "PartOutput"] = field(default_factory=dict, init=False)

    def ask(self, part: "Part") -> "PartOutput":
        """A part answers once, however many others build on it."""
        if part not in self._answers:
            self._answers[part] = part.predict(self)
        return self._answers[part]

    def nearest_distances(self, count: int) -> Array:
        return self.stored.index.distances(self.points, self.neighbours[:, :count])

    def mean_distance(self) -> Array:
        """To the nearest few rows, which is what novelty ranks."""
        return np.asarray(self.nearest_distances(NOVELTY_NEIGHBOURS).mean(axis=1))
