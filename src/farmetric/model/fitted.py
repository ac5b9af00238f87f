"""The records that a fit returns. Estimators, analysis, plots and the model file all take these."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.model.blend import Estimates, Parts, Probabilities
from farmetric.model.catalogue import ROW, Catalogue, ids_as_index, row_ids, store_ids
from farmetric.model.directions import Direction
from farmetric.model.drift import Comparison, DriftWarning, Profile
from farmetric.model.effects import Effects
from farmetric.model.kriging import Kernel
from farmetric.model.metric import Metric
from farmetric.model.neighbours import NEAREST_FEW, Neighbourhood, distances_to
from farmetric.model.targets import Classes, Numbers
from farmetric.model.vote import Neighbours, Vote
from farmetric.notes import warn
from farmetric.search.exact import nearest
from farmetric.search.threads import SERIAL, Threads, blocks
from farmetric.tables import Encoding, Schema, StoredRows, Table
from farmetric.tables.cells import Floats
from farmetric.tables.matrix import Indices, sample_rows

# Cells held at a time, which bounds the memory of a prediction.
_BLOCK_CELLS = 1 << 23
# The training rows that stand in for held-out ones in a model of format 1.
_PROBES = 1000


@dataclass(frozen=True, eq=False)
class Columns:
    """What was made of a table's columns. The encoding has only the kept ones.

    ``errors`` are the standard errors of the importances. A model of format 1 has none, and its
    importances are each column's spread in the learned space.
    """

    schema: Schema
    encoding: Encoding
    importances: Floats
    errors: Floats | None
    # For each column, a kept one that says much the same, or -1.
    stand_ins: Indices
    directions: tuple[Direction, ...]
    path: dict[str, Array]


@dataclass(frozen=True, eq=False)
class Selection:
    """A selector's choice, and the share of its resamples that each column passed."""

    columns: Columns
    frequencies: Floats


@dataclass(frozen=True, eq=False)
class Blend:
    """Column effects and kriging, and how held-out rows said to combine them."""

    effects: Effects
    # See `Neighbourhood`.
    stored_effects: Floats
    voters: Indices
    kernel: Kernel
    calibration: Probabilities | Estimates

    @property
    def n_neighbors(self) -> int:
        return self.kernel.n_neighbors


@dataclass(frozen=True, eq=False)
class Course:
    """How the metric was learned. Without triplets, ``history`` is the loss of each block."""

    history: Floats
    weight_alpha: float | None = None
    n_targets: int | None = None
    # "piecewise" if it saw ramps.
    encoding: str = "plain"


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier or a regressor. One of format 1 predicts by a `Vote`."""

    columns: Columns
    metric: Metric
    # The training rows: in the learned space, as they were given, and their names if they had any.
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    target: Classes | Numbers
    predictor: Blend | Vote
    course: Course
    # The sorted remoteness of held-out rows, which a model of format 1 lacks.
    usual_remoteness: Floats | None = None
    # Columns that are stored only to be shown.
    carried: StoredRows | None = None
    profile: Profile | None = None

    @property
    def row_ids(self) -> pd.Index:
        return ids_as_index(self.ids, len(self.points))

    @property
    def catalogue(self) -> Catalogue:
        labels = self.target.shown(np.arange(len(self.points)))
        return Catalogue(self.points, self.ids, labels, self.rows, self.carried)

    def numbered(self, numbers: Any) -> "Model":
        """With its training rows called by these numbers, in place of their positions."""
        return replace(self, ids=store_ids(pd.Index(numbers, name=ROW)))

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        """Name new rows as the training rows were named."""
        name, schema = None if self.ids is None else self.ids.names[0], self.columns.schema
        # An unnamed index is called "row", as an ordinary column may be too.
        is_id = name in table.names and name not in (schema.names[i] for i in schema.used)
        return row_ids(X, table, table.names.index(name) if is_id else None)

    def embed(self, table: Table, pool: Threads = SERIAL, quiet: bool = False) -> Array:
        """The rows in the learned space, with a warning for each column that has changed."""
        owner = "FARMClassifier" if isinstance(self.target, Classes) else "FARMRegressor"
        points = embed(table, self.columns.encoding, self.metric, pool, owner, quiet)
        if not quiet and self.profile is not None:
            comparison = Comparison(self.profile, self.columns.encoding)
            comparison.observe(*self.kept_columns(table))
            for sentence in comparison.findings():
                warn(sentence, DriftWarning)
        return points

    def kept_columns(self, table: Table) -> tuple[Table, Table]:
        """Those columns of new rows as they are written, and with their text read as values."""
        positions = (encoding := self.columns.encoding).locate(table)
        if np.array_equal(positions, np.arange(len(table.names))):
            return table, encoding.read(table, positions)
        return table.select(positions), encoding.read(table, positions).select(positions)

    def profiled(self) -> "Model":
        """With the profile of the rows that it now stores."""
        kinds = [self.columns.schema.kinds[i] for i in self.columns.encoding.sources]
        return replace(self, profile=Profile.of(self.rows.table(), kinds))

    def scores(self, table: Table) -> Array:
        """The rows' summed column effects, of which a model of format 1 has none."""
        if isinstance(self.predictor, Vote):
            return np.empty((table.n_rows, 0))
        return self.predictor.effects.scores(self.predictor.effects.terms.design(table))

    def predict(self, table: Table, pool: Threads = SERIAL) -> Array:
        """Rows by the probabilities of the sorted classes, or by one estimate."""
        return self._in_blocks(table, pool, self.answer)

    def answer(
        self, queries: Array, scores: Array, pool: Threads = SERIAL, own: Array | None = None
    ) -> Array:
        """`predict` for embedded rows with these scores, each without its ``own`` row."""
        if isinstance(vote := self.predictor, Vote):
            distances, rows, _ = self.voters(queries, pool, own)
            return vote.probabilities(Neighbours(distances, self.target.values[rows]))
        return self.blended(self.parts(queries, scores, pool, own))

    def respond(self, table: Table, coverage: float, pool: Threads = SERIAL) -> Array:
        """`predict`, then for a number the two ends of its range, and last the row's novelty."""

        def answer(queries: Array, scores: Array, pool: Threads) -> Array:
            if isinstance(self.predictor, Vote):
                answers = self.answer(queries, scores, pool)
                return np.column_stack([answers, self.novelty(queries, pool)])
            parts, calibration = self.parts(queries, scores, pool), self.blend.calibration
            answers = self.blended(parts)
            if isinstance(calibration, Estimates):
                assert isinstance(self.target, Numbers)
                answers = np.c_[answers, calibration.interval(parts, self.target, coverage)]
            return np.column_stack([answers, self._share_nearer(parts.remoteness)])

        return self._in_blocks(table, pool, answer)

    def novelty(self, queries: Array, pool: Threads = SERIAL) -> Array:
        """For embedded rows, the share of held-out rows that were less remote."""
        return self._share_nearer(self.remoteness(queries, pool))

    def remoteness(self, queries: Array, pool: Threads = SERIAL, own: Array | None = None) -> Array:
        count = min(NEAREST_FEW, self.predictor.n_neighbors)
        indices = self.neighbourhood.find(queries, count, pool, own)[1]
        return np.asarray(distances_to(queries, self.points, indices).mean(axis=1))

    def _share_nearer(self, distances: Array) -> Array:
        # Among categories many distances are equal, and rounding must not break those ties.
        return self._usual.searchsorted(distances * (1 - 1e-4) - 1e-4) / len(self._usual)

    @cached_property
    def _usual(self) -> Array:
        if self.usual_remoteness is not None:
            return self.usual_remoteness
        own = np.arange(len(self.points))[sample_rows(len(self.points), _PROBES)]
        return np.sort(self.remoteness(self.points[own], own=own))

    def voters(
        self, queries: Array, pool: Threads = SERIAL, own: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """The distances, rows and weights of the neighbours behind each prediction."""
        if isinstance(vote := self.predictor, Vote):
            count = min(vote.n_neighbors, len(self.points) - (own is not None))
            distances, rows = nearest(queries, self.points, count, pool, own)
            return distances, rows, vote.shares(Neighbours(distances, self.target.values[rows]))
        distances, rows = self.neighbourhood.find(queries, self.blend.n_neighbors, pool, own)
        weights, _ = self.blend.kernel.weights(
            queries, self.points, rows, self.target.weights, pool
        )
        return distances, rows, weights

    def parts(
        self, queries: Array, scores: Array, pool: Threads = SERIAL, own: Array | None = None
    ) -> Parts:
        """For embedded rows with these scores by the column effects."""
        blend, around = self.blend, self.neighbourhood
        _, rows = around.find(queries, blend.n_neighbors, pool, own)
        return around.parts(queries, blend.effects.mean(scores), rows, blend.kernel, pool)

    def blended(self, parts: Parts) -> Array:
        calibration: Any = self.blend.calibration
        return np.asarray(calibration.predict(parts, self.target))

    @property
    def blend(self) -> Blend:
        assert isinstance(self.predictor, Blend)
        return self.predictor

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        if isinstance(self.predictor, Vote):
            everyone = np.arange(len(self.points))
            return Neighbourhood(self.points, self.target, np.empty((len(everyone), 0)), everyone)
        return Neighbourhood(self.points, self.target, self.blend.stored_effects, self.blend.voters)

    def _in_blocks(self, table: Table, pool: Threads, answer: Callable[..., Array]) -> Array:
        queries, cuts = self.embed(table, pool), self.blocks(table.n_rows)
        return np.vstack([answer(queries[cut], self.scores(table.take(cut)), pool) for cut in cuts])

    def blocks(self, n_rows: int) -> list[slice]:
        """So many rows, cut into as many as are predicted at a time."""
        outputs = self.target.n_outputs
        each = self.predictor.n_neighbors * min(outputs, 32) + 8 * outputs
        width = 0 if self.columns.encoding.sparse else 4 * len(self.columns.encoding.sources)
        return blocks(n_rows, _BLOCK_CELLS // (each + width))


def embed(
    table: Table, encoding: Encoding, metric: Metric, pool: Threads, owner: str, quiet: bool
) -> Array:
    """Encode and project rows, a block at a time."""
    width = metric.factor.shape[1] if encoding.sparse else metric.n_inputs
    points = np.empty((table.n_rows, metric.factor.shape[1]), np.float32)
    for block in blocks(table.n_rows, 2 * _BLOCK_CELLS // width):
        inputs = encoding.transform(table.take(block), owner, quiet)
        points[block] = metric.transform(inputs, dtype=np.float32, pool=pool)
    return points
