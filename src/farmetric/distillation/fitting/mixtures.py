"""A mixture is a synthetic row, whose cells come from two or more stored rows, its parents."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farmetric._core.arrays import Array
from farmetric.distillation.fitting.teacher import UNSEEN_LEVEL, Teacher, embedded_columns
from farmetric.search.index import Index


@dataclass(frozen=True, eq=False)
class Mixtures:
    """These mixtures teach a compact model.

    Attributes
    ----------
    numbers : ndarray of shape (n_mixtures, n_kept_columns)
        The rows, in the form of `Teacher.numbers`.
    lowest_parents : ndarray of shape (n_mixtures,)
        The lower index of each row's two parents.
    n_realistic : int
        This many of the first rows lie between two neighbours, and so are most like real rows.
    """

    numbers: Array
    lowest_parents: Array
    n_realistic: int


@dataclass(frozen=True, eq=False)
class Mixer:
    """A mixer draws mixtures of a teacher's parents, which it refers to by their indices.

    Attributes
    ----------
    teacher : Teacher
    rng : Generator
    max_cells : int
        The limit on the cells of all the mixtures, which bounds the time for a wide table.
    n_neighbours : int
        The number of nearest parents with which a parent is mixed.
    interpolated_share : float
        The share of a mixture's continuous cells that are interpolated instead of copied. This
        lowers the test error by up to a tenth.
    max_discrete_values : int
        A column of numbers is continuous if it has more distinct values than this.
    unknown_share : float
        The share of the mixtures that have one missing or unseen cell, as new rows can.
    later_share : float
        The share of the mixtures that are dated after training, by up to one training period.
    """

    teacher: Teacher
    rng: np.random.Generator
    max_cells: int = 12_000_000
    n_neighbours: int = 10
    interpolated_share: float = 1 / 3
    max_discrete_values: int = 12
    unknown_share: float = 0.02
    later_share: float = 0.25

    @cached_property
    def neighbours(self) -> Array:
        """Return each parent's nearest parents in the learned space, which include itself."""
        points = self.teacher.model.points[self.teacher.rows]
        _, nearest = Index.of(points).nearest(points, self.n_neighbours + 1, self.teacher.pool)
        return nearest

    def for_compact_model(self) -> Mixtures:
        """Draw mixtures of three kinds, a third of each.

        The first lie between two neighbours, like real rows. The second are extrapolated from
        such rows. The third mix two random parents, which shows each column's own effect.
        """
        # Each class's forest sees only a part of the mixtures, so many classes need more of them.
        n_mixtures = self._n_mixtures(np.clip(self.teacher.model.target.n_outputs / 8, 1, 3))
        first, second = self.rng.integers(len(self.teacher.rows), size=(2, n_mixtures))
        n_local = 2 * n_mixtures // 3
        second[:n_local] = self._draw_neighbours(first[:n_local])
        numbers = self._crossover(first, second)

        n_realistic = n_local // 2
        moved = slice(n_realistic, n_local)
        away_from = self._draw_neighbours(first[moved])
        numbers[moved] = self._extrapolate(numbers[moved], first[moved], away_from)
        self._add_novelties(numbers)
        return Mixtures(numbers, np.minimum(first, second), n_realistic)

    def for_explanations(self, n_background_rows: int) -> Array:
        """Draw the rows that Shapley values ask about: new rows, mixed with the background.

        The background is the first ``n_background_rows`` of the parents.
        """
        rng = self.rng
        n_mixtures = self._n_mixtures()
        parents = np.arange(len(self.teacher.rows))
        first = rng.choice(parents, n_mixtures)
        # New rows lie between the stored ones, and also beyond them.
        ranks = rng.integers(self.neighbours.shape[1], size=(2, n_mixtures))
        second, away_from = self.neighbours[first, ranks]
        second[::3] = rng.choice(parents, len(second[::3]))
        new_rows = self._extrapolate(self._crossover(first, second), first, away_from)
        self._add_novelties(new_rows)

        background = self.teacher.numbers[rng.integers(n_background_rows, size=n_mixtures)]
        return np.where(self._draw_coalitions(n_mixtures), background, new_rows)

    def _n_mixtures(self, multiple: float = 1) -> int:
        n_columns = len(self.teacher.model.columns.encoding.names)
        return min(int(multiple * self.teacher.effort.mixtures), self.max_cells // n_columns)

    def _draw_neighbours(self, parents: Array) -> Array:
        """Draw one of the neighbours of each of these parents."""
        ranks = self.rng.integers(self.neighbours.shape[1], size=len(parents))
        return np.asarray(self.neighbours[parents, ranks])

    def _draw_coalitions(self, n_rows: int) -> Array:
        """Draw a mask of cells. Its share of each row is uniform, as in Shapley's coalitions."""
        draws = self.rng.random((n_rows, self.teacher.numbers.shape[1]))
        shares = self.rng.random((n_rows, 1))
        return draws < shares

    def _crossover(self, first: Array, second: Array) -> Array:
        """Take each cell from the first or the second parent, or from between their values."""
        is_from_second = self._draw_coalitions(len(first))
        shape = is_from_second.shape
        first_cells = self.teacher.numbers[first]
        second_cells = self.teacher.numbers[second]
        copied = np.where(is_from_second, second_cells, first_cells)

        interpolated = first_cells + self.rng.random(shape) * (second_cells - first_cells)
        interpolated = self._plausible(interpolated)
        is_drawn = self.rng.random(shape) < self.interpolated_share
        is_interpolated = self._is_continuous & np.isfinite(interpolated) & is_drawn
        return np.where(is_interpolated, interpolated, copied)

    def _extrapolate(self, numbers: Array, parents: Array, away_from: Array) -> Array:
        """Move each row's continuous cells by a random share of the step between two parents."""
        steps = self.teacher.numbers[parents] - self.teacher.numbers[away_from]
        moved = numbers + self.rng.random((len(parents), 1)) * steps
        return np.where(self._is_continuous & np.isfinite(moved), self._plausible(moved), numbers)

    def _plausible(self, numbers: Array) -> Array:
        """Round the cells in columns of whole numbers, and clip all to the parents' range."""
        stored = self.teacher.numbers
        is_whole = ~(stored % 1 > 0).any(axis=0)
        numbers = np.where(is_whole, numbers.round(), numbers)
        return np.asarray(numbers.clip(np.fmin.reduce(stored), np.fmax.reduce(stored)))

    @cached_property
    def _is_continuous(self) -> Array:
        """Return a mask of the columns of numbers that have many values, and no special ones."""
        columns = self.teacher.model.columns
        special_values = dict(columns.schema.special)
        readers = columns.encoding.reader.columns
        return np.array(
            [
                reader.kind == "number"
                and source not in special_values
                and len(np.unique(cells)) > self.max_discrete_values
                for reader, source, cells in zip(
                    readers, columns.encoding.sources, self.teacher.numbers.T, strict=True
                )
            ]
        )

    def _add_novelties(self, numbers: Array) -> None:
        """Give some mixtures, in place, what only new rows have: unknown cells and later times."""
        self._hide_singleton_levels(numbers)
        self._add_unknown_cells(numbers)
        # A masked column must stay the same in every row.
        masked = list(self.teacher.masked)
        numbers[:, masked] = self.teacher.numbers[0, masked]
        self._add_later_times(numbers)

    def _hide_singleton_levels(self, numbers: Array) -> None:
        """Make half the cells unseen whose level only one parent has, as it is like a new level."""
        for column in np.flatnonzero(self._is_category):
            levels, counts = np.unique(self.teacher.numbers[:, column], return_counts=True)
            is_singleton = np.isin(numbers[:, column], levels[counts == 1])
            is_drawn = self.rng.random(len(numbers)) < 0.5
            numbers[is_singleton & is_drawn, column] = UNSEEN_LEVEL

    def _add_unknown_cells(self, numbers: Array) -> None:
        """Blank one cell in a few rows. Half of those that are categories become unseen instead."""
        rows = np.flatnonzero(self.rng.random(len(numbers)) < self.unknown_share)
        candidates = np.flatnonzero(~embedded_columns(self.teacher.model))
        if not len(candidates):
            return
        columns = self.rng.choice(candidates, len(rows))
        is_unseen = self._is_category[columns] & (self.rng.random(len(rows)) < 0.5)
        numbers[rows, columns] = np.where(is_unseen, UNSEEN_LEVEL, np.nan)

    def _add_later_times(self, numbers: Array) -> None:
        """Date some rows after the training period, most of them soon after it."""
        period = self.teacher.period
        if period is None:
            return
        rows = np.flatnonzero(self.rng.random(len(numbers)) < self.later_share)
        horizons = self.rng.random(len(rows)) ** 2
        numbers[rows, period.column] = period.end + period.length * horizons

    @property
    def _is_category(self) -> Array:
        readers = self.teacher.model.columns.encoding.reader.columns
        return np.array([reader.one_hot is not None for reader in readers])
