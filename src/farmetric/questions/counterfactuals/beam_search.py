"""Search for a few cells of a row which, if taken from donors, give the wanted prediction.

A *candidate* is an array that says for each kept column whose cell it has: 0 for the row's own, and
1 onwards for a donor's. A *move* changes one more column. A candidate *succeeds* if it reaches the
goal and is not unfamiliar to the model.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, dense
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.special_values import special_value_indices
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.questions.counterfactuals.goals import FIXED, FREE, Goal
from farmetric.questions.predictions import UNFAMILIAR_NOVELTY


class _Evaluation(NamedTuple):
    """Each array has an entry for each of some candidates."""

    # How far the prediction is from the goal. It is below 0 where the goal is reached.
    shortfalls: Array
    # The shortfall with a penalty for novelty. It is below 0 for a success.
    costs: Array
    # How far the candidate is from the row, in the learned space.
    distances: Array

    @property
    def succeeds(self) -> Array:
        return self.costs < 0


@dataclass(frozen=True, eq=False)
class BeamSearch:
    """This searches for the counterfactuals of one row.

    Attributes
    ----------
    model : Model
    goal : Goal
    freedoms : ndarray of shape (n_kept,)
        How each kept column may change, from `goals.freedoms`.
    rows : EncodedRows
        The row, and then its donors, the best first.
    numbers : ndarray of shape (len(rows), n_kept)
        The same rows' cells as numbers.
    excluded : int or None
        A stored row that may be no candidate's neighbour.
    pool : ThreadPool
    beam_width : int
        The number of candidates that are extended at each depth.
    max_depth : int
        The most columns that the beam changes, and the most whose change is then made smaller.
    max_columns : int
        Only so many columns, the most important, have moves.
    values_per_column : int
        The number of values that are tried for an ordered column. A category gets twice as many.
    max_moves : int
        After the first depth, only so many moves, the best, are tried.
    margin : float
        How far a success must pass the goal, so that rounding cannot undo it.
    novelty_penalty : float
        The cost of a distance to the stored rows that is twice the familiar limit.
    """

    model: Model
    goal: Goal
    freedoms: Array
    rows: EncodedRows
    numbers: Array
    excluded: int | None
    pool: ThreadPool
    beam_width: int = 6
    max_depth: int = 12
    max_columns: int = 100
    values_per_column: int = 6
    max_moves: int = 90
    margin: float = 1e-3
    novelty_penalty: float = 4.0

    def best(self, count: int) -> Array:
        """Return up to ``count`` successes, fewest changes first.

        None changes all the columns that another does. A row that reaches the goal as it is gets
        the one candidate that changes nothing.
        """
        unchanged = np.zeros((1, self.rows.n_columns), np.intp)
        if self._evaluate(unchanged).shortfalls[0] < -self.margin:
            return unchanged
        solutions = self._search(unchanged, count)
        if not len(solutions):
            solutions = self._whole_donors(count)
        if not len(solutions):
            return unchanged[:0]
        simplified = np.array(
            [self._shrink_changes(self._undo_needless(solution)) for solution in solutions[:count]],
            np.intp,
        )
        return _add_solutions(unchanged[:0], simplified, self._evaluate(simplified).distances)

    def _search(self, beam: Array, count: int) -> Array:
        """Extend the beam by one change at a time, and return the successes that it meets."""
        moves = self._moves()
        solutions = beam[:0]
        for depth in range(self.max_depth):
            candidates = _apply_moves(beam, moves)
            candidates = candidates[~_are_supersets(candidates, solutions)]
            if not len(candidates):
                break
            evaluation = self._evaluate(candidates)
            succeeds = evaluation.succeeds
            solutions = _add_solutions(
                solutions, candidates[succeeds], evaluation.distances[succeeds]
            )
            if len(solutions) >= count:
                break
            # Two changes more than the fewest are no longer an alternative.
            if len(solutions) and depth > np.count_nonzero(solutions[0]):
                break
            by_cost = np.argsort(evaluation.costs, kind="stable")
            if depth == 0:
                # At this depth there is one candidate for each move.
                moves = moves[by_cost[: self.max_moves]]
            candidates = candidates[by_cost]
            candidates = candidates[~_are_supersets(candidates, solutions)]
            beam = _first_of_each_column_set(candidates)[: self.beam_width]
        return solutions

    def _evaluate(self, candidates: Array) -> _Evaluation:
        """Assemble the candidates' rows, and predict them."""
        rows = self.rows
        assembled = EncodedRows(
            _gather(self._dense_inputs, candidates[:, rows.input_columns], like=rows.inputs),
            _gather(self._dense_values, candidates[:, rows.value_columns], like=rows.values),
            rows.input_columns,
            rows.value_columns,
        )
        exclude = None if self.excluded is None else np.full(len(assembled), self.excluded)
        query = self.model.query(assembled, self.pool, exclude)
        shortfalls = self.goal.shortfalls(self.model.ensemble.predict(query))
        excess_distances = query.mean_distance() / self._familiar_distance - 1
        costs = np.where(
            excess_distances > 0,
            shortfalls.clip(0) + self.novelty_penalty * excess_distances,
            shortfalls + self.margin,
        )
        distances = np.linalg.norm(query.points - self._original_point, axis=1)
        return _Evaluation(shortfalls, costs, distances)

    @cached_property
    def _allowed(self) -> Array:
        """Return a mask, shaped like ``numbers``, of the cells that may replace the row's own."""
        numbers = self.numbers
        original = self.rows.take(np.zeros(len(numbers), int))
        differs = self.rows.differences(original).toarray()
        is_right_way = (self.freedoms == FREE) | ((numbers - numbers[0]) * self.freedoms > 0)
        allowed = differs & is_right_way & ~np.isnan(numbers) & (self.freedoms != FIXED)
        # A special value, such as -9 for "unknown", is no value to change to.
        for source, codes in self.model.columns.schema.special:
            for column in np.flatnonzero(self.model.columns.encoding.sources == source):
                allowed[:, column] &= special_value_indices(numbers[:, column], codes) < 0
        return np.asarray(allowed)

    def _distinct_donors(self, column: int) -> Array:
        """Return a donor for each allowed value of a column, in the order of the values."""
        donors = np.flatnonzero(self._allowed[:, column])
        if self.model.columns.encoding.reader.columns[column].kind in ("text", "vector"):
            return donors
        _, firsts = np.unique(self.numbers[donors, column], return_index=True)
        return np.asarray(donors[firsts])

    def _moves(self) -> Array:
        """Return the moves to try, as pairs of a column and a donor."""
        encoding = self.model.columns.encoding
        by_importance = np.argsort(-self.model.columns.importances[encoding.sources], kind="stable")
        changeable = by_importance[self._allowed[:, by_importance].any(axis=0)]
        n_values = self.values_per_column
        moves = []
        for column in changeable[: self.max_columns]:
            donors = self._distinct_donors(column)
            if encoding.reader.columns[column].one_hot is not None:
                donors = np.sort(donors)[: 2 * n_values]
            elif len(donors) > n_values:
                donors = donors[np.linspace(0, len(donors) - 1, n_values).astype(int)]
            moves += [(column, donor) for donor in donors]
        return np.array(moves, np.intp).reshape(-1, 2)

    def _whole_donors(self, count: int) -> Array:
        """Return the nearest successes that take every allowed cell from one donor.

        Where few changes will not do, these are a start from which changes can be undone.
        """
        candidates = (self._allowed * np.arange(len(self._allowed))[:, None])[1:]
        evaluation = self._evaluate(candidates)
        by_distance = np.argsort(evaluation.distances[evaluation.succeeds], kind="stable")
        return np.asarray(candidates[evaluation.succeeds][by_distance[:count]])

    def _undo_needless(self, solution: Array) -> Array:
        """Undo every change that the solution succeeds without."""
        while len(changed := np.flatnonzero(solution)) > 1:
            is_undone = np.arange(len(solution)) == changed[: self.max_moves, None]
            with_one_undone = np.where(is_undone, 0, solution)
            by_cost = np.argsort(self._evaluate(with_one_undone).costs, kind="stable")
            # Undoing the most harmless changes together spares most of a wide row's rounds.
            candidates = np.minimum.accumulate(with_one_undone[by_cost])[: len(changed) - 1]
            successes = np.flatnonzero(self._evaluate(candidates).succeeds)
            if not len(successes):
                break
            solution = candidates[successes[-1]]
        return solution

    def _shrink_changes(self, solution: Array) -> Array:
        """Give each changed column in turn the value that succeeds nearest to the row."""
        for column in np.flatnonzero(solution)[: self.max_depth]:
            donors = self._distinct_donors(column)
            candidates = np.tile(solution, (len(donors), 1))
            candidates[:, column] = donors
            evaluation = self._evaluate(candidates)
            if evaluation.succeeds.any():
                distances = np.where(evaluation.succeeds, evaluation.distances, np.inf)
                solution = candidates[distances.argmin()]
        return solution

    @cached_property
    def _dense_inputs(self) -> Array:
        return dense(self.rows.inputs)

    @cached_property
    def _dense_values(self) -> Array:
        return dense(self.rows.values)

    @cached_property
    def _original_point(self) -> Array:
        return self.model.metric.transform(self.rows.inputs[:1], dtype=np.float32)

    @cached_property
    def _familiar_distance(self) -> float:
        """Return the greatest mean distance to the stored rows that is not unfamiliar."""
        return self.model.usual_distance(UNFAMILIAR_NOVELTY) + 1e-5


def _gather(cells: Array, source_rows: Array, like: Rows) -> Rows:
    """Take each cell from its source row. The result is sparse if ``like`` is."""
    gathered = np.take_along_axis(cells, source_rows, axis=0)
    return sparse.csr_array(gathered) if sparse.issparse(like) else gathered


def _apply_moves(beam: Array, moves: Array) -> Array:
    """Return each candidate with each move of a column that it has not changed yet."""
    columns, donors = moves.T
    parents, chosen = np.nonzero(beam[:, columns] == 0)
    candidates = beam[parents]
    candidates[np.arange(len(candidates)), columns[chosen]] = donors[chosen]
    return np.asarray(candidates)


def _add_solutions(solutions: Array, successes: Array, distances: Array) -> Array:
    """Append the successes that are no superset of an earlier one, fewest changes first."""
    order = np.lexsort([distances, np.count_nonzero(successes, axis=1)])
    for success in _first_of_each_column_set(successes[order]):
        if not _are_supersets(success[None], solutions)[0]:
            solutions = np.vstack([solutions, success])
    return solutions


def _are_supersets(candidates: Array, solutions: Array) -> Array:
    """Return a mask of the candidates that change all the columns that some solution does."""
    lacks_a_change = (candidates == 0) @ (solutions > 0).T
    return np.asarray(~lacks_a_change.all(axis=1))


def _first_of_each_column_set(candidates: Array) -> Array:
    """Keep only the first of the candidates that change the same columns."""
    firsts: dict[bytes, int] = {}
    for position, is_changed in enumerate(candidates > 0):
        firsts.setdefault(is_changed.tobytes(), position)
    return np.asarray(candidates[list(firsts.values())])
