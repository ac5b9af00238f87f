"""A beam search for few cells of a row which, taken from near rows, reach a goal.

A candidate says for each kept column whose cell it has: 0 is the row's own, and 1 on are donors'.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, dense
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.special_values import special_value_indices
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.questions.counterfactuals.goals import FIXED, Goal
from farmetric.questions.predictions import UNFAMILIAR

# The candidates that go on, the changes that each tries, and the values that a column offers.
_BEAM, _MOVES, _VALUES = 6, 90, 6
_MOST_COLUMNS, _DEEPEST = 100, 12
# So that rounding cannot undo a result.
_MARGIN = 1e-3


@dataclass(frozen=True, eq=False)
class BeamSearch:
    """``rows`` and their ``numbers`` are the row's and then its donors', the nearest first."""

    model: Model
    goal: Goal
    freedoms: Array
    rows: EncodedRows
    numbers: Array
    # A stored row that is no candidate's neighbour.
    own: int | None
    pool: ThreadPool

    def best(self, count: int) -> Array:
        """Up to so many candidates, fewest changes first, of which none contains another's."""
        start, moves = np.zeros((1, self.rows.n_columns), np.intp), self._moves()
        if self._judge(start)[0][0] < -_MARGIN:
            return start
        beam, found = start, start[:0]
        for depth in range(_DEEPEST):
            steps = self._extended(beam, moves, found)
            if not len(steps):
                break
            costs = (judged := self._judge(steps))[1]
            found = self._added(found, steps[costs < 0], judged[2][costs < 0])
            # Two changes more than the fewest are no longer an alternative.
            if len(found) >= count or (len(found) and depth > np.count_nonzero(found[0])):
                break
            if depth == 0:
                moves = moves[np.argsort(costs, kind="stable")[:_MOVES]]
            steps = steps[np.argsort(costs, kind="stable")]
            beam = _first_of_each(steps[~_contain(steps, found)])[:_BEAM]
        if not len(found):
            found = self._whole_donors(count)
        eased = np.array([self._eased(each) for each in found[:count]], np.intp).reshape(
            -1, start.size
        )
        return self._added(start[:0], eased, self._judge(eased)[2]) if len(eased) else eased

    def _judge(self, candidates: Array) -> tuple[Array, Array, Array]:
        """The shortfall; a cost that is below 0 for a familiar success; the distance moved."""
        rows, model = self.rows, self.model
        mixed = EncodedRows(
            _gather(self._inputs, candidates[:, rows.input_columns], rows.inputs),
            _gather(self._values, candidates[:, rows.value_columns], rows.values),
            rows.input_columns,
            rows.value_columns,
        )
        own = None if self.own is None else np.full(len(mixed), self.own)
        query = model.query(mixed, self.pool, own)
        shortfalls = self.goal.shortfalls(model.ensemble.predict(query))
        excess = query.mean_distance() / self._farthest - 1
        costs = np.where(excess > 0, shortfalls.clip(0) + 4 * excess, shortfalls + _MARGIN)
        return shortfalls, costs, np.linalg.norm(query.points - self._start, axis=1)

    @cached_property
    def allowed(self) -> Array:
        """Rows by columns: the cells that may replace the row's own."""
        numbers, encoding = self.numbers, self.model.columns.encoding
        differs = self.rows.differences(self.rows.take(np.zeros(len(numbers), int))).toarray()
        is_right_way = (self.freedoms == 0) | ((numbers - numbers[0]) * self.freedoms > 0)
        allowed = differs & is_right_way & ~np.isnan(numbers) & (self.freedoms != FIXED)
        for source, codes in self.model.columns.schema.special:
            for place in np.flatnonzero(encoding.sources == source):
                allowed[:, place] &= special_value_indices(numbers[:, place], codes) < 0
        return np.asarray(allowed)

    def _offers(self, column: int) -> Array:
        """A donor for each distinct value of a column, in the values' order."""
        donors = np.flatnonzero(self.allowed[:, column])
        if self.model.columns.encoding.reader.columns[column].kind in ("text", "vector"):
            return donors
        return np.asarray(donors[np.unique(self.numbers[donors, column], return_index=True)[1]])

    def _moves(self) -> Array:
        """Pairs of a column and a donor."""
        columns, moves = self.model.columns, []
        order = np.argsort(-columns.importances[columns.encoding.sources], kind="stable")
        for column in order[self.allowed[:, order].any(axis=0)][:_MOST_COLUMNS]:
            donors = self._offers(column)
            if columns.encoding.reader.columns[column].one_hot is not None:
                donors = np.sort(donors)[: 2 * _VALUES]
            elif len(donors) > _VALUES:
                donors = donors[np.linspace(0, len(donors) - 1, _VALUES).astype(int)]
            moves += [(column, donor) for donor in donors]
        return np.array(moves, np.intp).reshape(-1, 2)

    @staticmethod
    def _extended(beam: Array, moves: Array, found: Array) -> Array:
        parents, chosen = np.nonzero(beam[:, moves[:, 0]] == 0)
        steps = beam[parents]
        steps[np.arange(len(steps)), moves[chosen, 0]] = moves[chosen, 1]
        return np.asarray(steps[~_contain(steps, found)])

    @staticmethod
    def _added(found: Array, successes: Array, distances: Array) -> Array:
        order = np.lexsort([distances, np.count_nonzero(successes, axis=1)])
        for each in _first_of_each(successes[order]):
            found = found if _contain(each[None], found)[0] else np.vstack([found, each])
        return found

    def _whole_donors(self, count: int) -> Array:
        """Where few changes will not do, all that a donor may give is a start for easing."""
        steps = (self.allowed * np.arange(len(self.allowed))[:, None])[1:]
        _, costs, distances = self._judge(steps)
        return np.asarray(steps[costs < 0][np.argsort(distances[costs < 0], kind="stable")[:count]])

    def _eased(self, candidate: Array) -> Array:
        """With every change undone that is not needed, and the others as small as will do."""
        while len(changed := np.flatnonzero(candidate)) > 1:
            # Undoing the most harmless changes together spares most of a wide row's rounds.
            singles = np.where(np.arange(len(candidate)) == changed[:_MOVES, None], 0, candidate)
            order = np.argsort(self._judge(singles)[1], kind="stable")
            steps = np.minimum.accumulate(singles[order])[: len(changed) - 1]
            if not len(successes := np.flatnonzero(self._judge(steps)[1] < 0)):
                break
            candidate = steps[successes[-1]]
        for column in np.flatnonzero(candidate)[:_DEEPEST]:
            steps = np.tile(candidate, (len(offers := self._offers(column)), 1))
            steps[:, column] = offers
            _, costs, distances = self._judge(steps)
            if (costs < 0).any():
                candidate = steps[np.where(costs < 0, distances, np.inf).argmin()]
        return candidate

    @cached_property
    def _inputs(self) -> Array:
        return dense(self.rows.inputs)

    @cached_property
    def _values(self) -> Array:
        return dense(self.rows.values)

    @cached_property
    def _start(self) -> Array:
        return self.model.metric.transform(self.rows.inputs[:1], dtype=np.float32)

    @cached_property
    def _farthest(self) -> float:
        return self.model.usual_distance(UNFAMILIAR) + 1e-5


def _gather(cells: Array, sources: Array, like: Rows) -> Rows:
    gathered = np.take_along_axis(cells, sources, axis=0)
    return sparse.csr_array(gathered) if sparse.issparse(like) else gathered


def _contain(candidates: Array, found: Array) -> Array:
    """A mask of the candidates that change all the columns of some found one."""
    return np.asarray(~((candidates == 0) @ (found > 0).T).all(axis=1))


def _first_of_each(candidates: Array) -> Array:
    """Of those that change the same columns."""
    firsts = {row.tobytes(): i for i, row in reversed(list(enumerate(candidates > 0)))}
    return np.asarray(candidates[sorted(firsts.values())])
