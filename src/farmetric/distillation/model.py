"""The record of a compact model: trees that answer as a full model does, without its rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.memory import rows_per_block
from farmetric._core.wording import format_class, format_count, format_number, quote
from farmetric.data.row_store import row_ids
from farmetric.data.tables import Table
from farmetric.data.tables.cells import format_cell
from farmetric.data.tables.reader import Cells
from farmetric.distillation.forecast import ClassForecast
from farmetric.distillation.student import Student
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.numerics.trees.forest import MAX_SHAPLEY_DEPTH, Forest
from farmetric.predictor.columns.drift import Profile
from farmetric.predictor.columns.record import Columns, with_time
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes, Numbers, each_class


@dataclass(frozen=True)
class Fidelity:
    """The compact model's answers beside the full model's, on rows that its trees never saw.

    A difference is in the target's unit, or the largest among a row's probabilities.
    """

    n_rows: int
    r2: float
    mean_difference: float
    max_difference: float
    # The share of the rows that get the same class.
    agreement: float | None

    def sentence(self) -> str:
        mean, most = self.mean_difference, self.max_difference
        if self.agreement is None:
            how = (
                f"its estimates differ by {format_number(mean)} on average and "
                f"{format_number(most)} at most"
            )
        else:
            how = (
                f"its probabilities differ by {100 * mean:.1f} points on average and "
                f"{100 * most:.0f} at most, and {self.agreement:.1%} get the same class"
            )
        rows = format_count(self.n_rows, "held-out row")
        return f"It follows the full model with an R² of {self.r2:.3f} on {rows}: {how}."


@dataclass(frozen=True, eq=False)
class Ranges:
    """The forests give the logarithms of the usual range's reach below and above an estimate.

    Any other range is in the proportion of the ``residuals`` at its ``ranks``.
    """

    below: Forest
    above: Forest
    residuals: Floats
    ranks: Floats
    limits: Floats
    # The held-out rows that calibrated the full model.
    n_rows: int

    def reaches(self, bins: Array, coverage: float, pool: ThreadPool) -> Array:
        """Return how far each row's range reaches below and above its estimate."""
        ours, usual = (
            np.interp([(1 - x) / 2, (1 + x) / 2], self.ranks, self.residuals) * [-1, 1]
            for x in (coverage, COVERAGE)
        )
        gains = np.divide(ours.clip(0), usual, out=np.ones(2), where=usual > 0)
        logs = np.concatenate([x.predict(bins, pool) for x in (self.below, self.above)], axis=1)
        return np.asarray(gains * np.exp(logs))


@dataclass(frozen=True, eq=False)
class Compact:
    """The ``target`` has one line a class with all its weight, or one line for the mean."""

    columns: Columns
    student: Student
    ranges: Ranges | None
    target: Classes | Numbers
    # The training rows of each line of the target.
    sizes: Indices
    profile: Profile | None
    fidelity: Fidelity
    # By name, 1 for a column that never lowers the answer, and -1 for one that never raises it.
    monotone: dict[str, int]
    # The column that names the rows, and the one that tells the time with its latest value.
    id_name: str | None = None
    time_column: str | None = None
    latest: Any = None
    # The booleans that training had as words, and the numbers that it had as clock times.
    worded: tuple[str, ...] = ()
    # The full model's columns that it lacks because they identify subjects. Format 3 lacks none.
    left_out: tuple[str, ...] | None = None

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def cost(self) -> int:
        """As `Model.cost`. In NumPy a step down a tree costs many times what a cell does."""
        return 20 * MAX_SHAPLEY_DEPTH * sum(len(forest.roots) for forest in self.student.forests)

    def promises(self, target: str | None) -> list[str]:
        """What ``monotone`` holds, given the name of the ``target``."""
        what = "the estimate"
        if isinstance(self.target, Classes):
            what = (
                "the chance of "
                f"{format_class(target, format_cell(self.target.labels[self.target.positive]))}"
            )
        verbs = {"lowers": 1, "raises": -1}.items()
        by_verb = ((x, [n for n, own in self.monotone.items() if own == sign]) for x, sign in verbs)
        return [
            f"A greater {' or '.join(map(quote, names))} never {verb} {what}."
            for verb, names in by_verb
            if names
        ]

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        name = self.id_name
        return row_ids(X, table, table.names.index(name) if name in table.names else None)

    def completed(self, table: Table, quiet: bool = True) -> Table:
        if self.time_column is None or self.time_column in table.names or not table.named:
            return table
        return with_time(table, self.time_column, pd.Series([self.latest]), quiet)

    def read_blocks(self, table: Table, quiet: bool = False) -> Iterator[tuple[slice, Cells]]:
        width = len(self.columns.encoding.groups) + len(self.student.features) + len(self.sizes)
        table = self.completed(table, quiet)
        cuts = blocks(table.n_rows, rows_per_block(width))
        return self.columns.read(table, cuts, "CompactModel", quiet, self.profile, self.time_column)

    def predict(self, bins: Array, pool: ThreadPool) -> Array:
        """Return the trees' probabilities of the sorted classes, or their one estimate."""
        outputs = self.student.predict(bins, pool)
        return each_class(outputs) if isinstance(self.target, Classes) else outputs

    def answer(self, cells: Cells, coverage: float | None, pool: ThreadPool) -> tuple[Array, Array]:
        """Return the predictions, and the ends of their ranges.

        For classes, or without a ``coverage``, the ranges have no columns.
        """
        bins = self.student.bins(cells)
        values = self.predict(bins, pool)
        ends = reaches = values[:, :0]
        if self.ranges is not None and coverage is not None:
            reaches = self.ranges.reaches(bins, coverage, pool)
            ends = (values + reaches * [-1, 1]).clip(*self.ranges.limits)
        if (forecast := self.student.forecast) is None:
            return values, ends

        times = cells.matrix.block(slice(None))[:, forecast.horizon.column]
        horizons = forecast.horizon.of(times)
        if isinstance(forecast, ClassForecast):
            return np.column_stack(forecast.probabilities(list(values.T), horizons)), ends
        if coverage is not None:
            later = forecast.ends(values[:, 0], list(reaches.T), horizons, coverage)
            ends = np.where(horizons[:, None] > 0, np.column_stack(later), ends)
        return forecast.estimates(values[:, 0], horizons)[:, None], ends

    def starts(self, pool: ThreadPool) -> Array:
        """`predict` for the background, but uncut, so that a row's Shapley values stay exact."""
        student = self.student
        if student.limits is None:
            return self.predict(student.background, pool)
        sums = student.forests[0].predict(student.background, pool)
        return each_class(sums) if isinstance(self.target, Classes) else sums

    def check(self) -> None:
        student, ranges, count = self.student, self.ranges, len(self.target.values)
        self.target.check(len(self.sizes))
        if self.profile is not None:
            self.profile.check(self.columns.encoding.names, self.n_rows)
        student.check()
        if student.forecast is not None:
            student.forecast.check(len(student.encoding.names), count)
        require(
            student.encoding is self.columns.encoding
            and len(student.forests) == self.target.n_outputs
            and (student.limits is None) == (count > 2)
            and (
                count != 2
                or (student.limits is not None and (abs(student.limits - 0.5) < 0.5).all())
            )
            and (ranges is None) == isinstance(self.target, Classes)
            and are_indices(self.sizes, 2**62, count),
            "the trees",
        )
        if ranges is not None:
            student.check_forest(ranges.below)
            student.check_forest(ranges.above)
            size = len(ranges.ranks)
            arrays = is_finite(ranges.ranks, size) and is_finite(ranges.residuals, size)
            require(size and arrays and is_finite(ranges.limits, 2), "the ranges")
