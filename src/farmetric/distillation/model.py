"""A `Compact` is the record of a compact model: trees that mimic a full model, without its rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.memory import rows_per_block
from farmetric._core.wording import format_count, format_number, quote
from farmetric.data.row_store import row_ids
from farmetric.data.tables import Table
from farmetric.data.tables.reader import Cells
from farmetric.distillation.forecast import ClassForecast
from farmetric.distillation.student import Student
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.numerics.trees.forest import MAX_SHAPLEY_DEPTH, Forest
from farmetric.predictor.capabilities import Predicts, Refusal
from farmetric.predictor.columns.profile import Profile
from farmetric.predictor.columns.record import Columns, with_time_column
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes, Numbers
from farmetric.predictor.targets.numbers.stack import warn_if_unsupported


@dataclass(frozen=True)
class Fidelity:
    """Fidelity compares the compact model with the full one, on rows that its trees never saw.

    Attributes
    ----------
    n_rows : int
    r2 : float
        The R² of the compact model's answers, with the full model's as the truth.
    mean_difference, max_difference : float
        A row's difference is in the target's unit, or is the largest among its probabilities.
    agreement : float or None
        The share of the rows that get the same class. It is None for a number.
    """

    n_rows: int
    r2: float
    mean_difference: float
    max_difference: float
    agreement: float | None

    def sentence(self) -> str:
        """State the fidelity for a person."""
        mean = self.mean_difference
        largest = self.max_difference
        if self.agreement is None:
            details = (
                f"its predictions differ by {format_number(mean)} on average and "
                f"{format_number(largest)} at most"
            )
        else:
            details = (
                f"its probabilities differ by {100 * mean:.1f} points on average and "
                f"{100 * largest:.0f} at most, and {self.agreement:.1%} get the same class"
            )
        rows = format_count(self.n_rows, "held-out row")
        return f"It matches the full model with an R² of {self.r2:.3f} on {rows}: {details}."


@dataclass(frozen=True, eq=False)
class Ranges:
    """Two forests predict how far a number's range reaches below and above its estimate.

    Attributes
    ----------
    below, above : Forest
        They give the logarithm of each reach at the default coverage.
    residuals, ranks : ndarray
        Quantiles of the residuals, and their levels. They scale the reaches to other coverages.
    limits : ndarray of shape (2,)
        The bounds that no range passes.
    n_rows : int
        The number of held-out rows that calibrated the full model.
    """

    below: Forest
    above: Forest
    residuals: Floats
    ranks: Floats
    limits: Floats
    n_rows: int

    def reaches(self, bins: Array, coverage: float, pool: ThreadPool) -> Array:
        """Return how far each row's range reaches below and above its estimate."""
        wanted = self._residual_reaches(coverage)
        default = self._residual_reaches(COVERAGE)
        scales = np.divide(wanted.clip(0), default, out=np.ones(2), where=default > 0)
        log_reaches = [self.below.predict(bins, pool), self.above.predict(bins, pool)]
        return np.asarray(scales * np.exp(np.concatenate(log_reaches, axis=1)))

    def _residual_reaches(self, coverage: float) -> Array:
        """Return how far this central share of the residuals reaches below and above 0."""
        tails = [(1 - coverage) / 2, (1 + coverage) / 2]
        return np.asarray(np.interp(tails, self.ranks, self.residuals) * [-1, 1])


@dataclass(frozen=True, eq=False)
class Compact(Predicts):
    """A compact model predicts with boosted trees that were distilled from a full model.

    Attributes
    ----------
    columns : Columns
    student : Student
        The trees.
    ranges : Ranges or None
        It is None for classes.
    target : Classes or Numbers
        The `Target.summary` of the training rows: one row a class, or one for the mean.
    sizes : ndarray of int
        The number of training rows that each row of ``target`` stands for.
    profile : Profile or None
        The training distribution of each kept column.
    fidelity : Fidelity
    monotone : dict
        By name, 1 for a column that never lowers the answer, and -1 for one that never raises it.
    id_name : str or None
        The column that holds the rows' ids.
    time_column : str or None
        The column that holds the time.
    latest_time : value or None
        That column's latest training value.
    columns_given_as_text : tuple of str
        The booleans that training had as words, and the numbers that it had as times of day.
    left_out : tuple of str or None
        The full model's columns that it lacks because they identify subjects. It is None in format
        3, which left none out.
    """

    refusal = Refusal(
        for_file="a compact model, which has no rows and no metric. For {action}, give the full "
        "model.",
        for_estimator="It holds no rows and no metric, so pass the full model.",
    )

    columns: Columns
    student: Student
    ranges: Ranges | None
    target: Classes | Numbers
    sizes: Indices
    profile: Profile | None
    fidelity: Fidelity
    monotone: dict[str, int]
    id_name: str | None = None
    time_column: str | None = None
    latest_time: Any = None
    columns_given_as_text: tuple[str, ...] = ()
    left_out: tuple[str, ...] | None = None

    @property
    def n_rows(self) -> int:
        """Return the number of rows that the full model stored."""
        return int(self.sizes.sum())

    @property
    def n_learned(self) -> int:
        return self.n_rows

    @property
    def id_column(self) -> str | None:
        return self.id_name

    @property
    def cost(self) -> int:
        n_trees = sum(len(forest.roots) for forest in self.student.forests)
        # In NumPy, a step down a tree costs many times what a cell does.
        return 20 * MAX_SHAPLEY_DEPTH * n_trees

    @property
    def importance_loss(self) -> str:
        return "the full model's loss"

    @property
    def undisclosed_columns(self) -> tuple[str, ...]:
        return self.left_out or ()

    def part_shares(self) -> dict[str, float]:
        return {}

    def monotone_sentences(self, target: str | None) -> list[str]:
        """State the ``monotone`` constraints in sentences, given the name of the ``target``."""
        answer = self.target.describe_output(target)
        sentences = []
        for direction, verb in ((1, "lowers"), (-1, "raises")):
            names = [quote(name) for name, sign in self.monotone.items() if sign == direction]
            if names:
                sentences.append(f"A greater {' or '.join(names)} never {verb} {answer}.")
        return sentences

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        name = self.id_name
        return row_ids(X, table, table.names.index(name) if name in table.names else None)

    def with_default_time(self, table: Table, quiet: bool = True) -> Table:
        if self.time_column is None or self.time_column in table.names or not table.named:
            return table
        return with_time_column(table, self.time_column, pd.Series([self.latest_time]), quiet)

    def read_blocks(self, table: Table, quiet: bool = False) -> Iterator[tuple[slice, Cells]]:
        width = len(self.columns.encoding.groups) + len(self.student.features) + len(self.sizes)
        table = self.with_default_time(table, quiet)
        row_blocks = blocks(table.n_rows, rows_per_block(width))
        return self.columns.read(
            table, row_blocks, "CompactModel", quiet, self.profile, self.time_column
        )

    def predict(self, bins: Array, pool: ThreadPool) -> Array:
        """Return the trees' probabilities of the sorted classes, or their one estimate."""
        return self.target.as_predictions(self.student.predict(bins, pool))

    def predict_table(
        self, table: Table, pool: ThreadPool, coverage: float | None, with_novelty: bool
    ) -> tuple[Array, Array, None]:
        answers = [self._answer(cells, coverage, pool) for _, cells in self.read_blocks(table)]
        if self.ranges is not None and coverage is not None:
            warn_if_unsupported(self.ranges.n_rows, coverage)
        values, ends = map(np.concatenate, zip(*answers, strict=True))
        return values, ends, None

    def _answer(
        self, cells: Cells, coverage: float | None, pool: ThreadPool
    ) -> tuple[Array, Array]:
        """Return one block's predictions and ranges, with any forecast applied to later rows."""
        bins = self.student.bins(cells)
        values = self.predict(bins, pool)
        ends = reaches = values[:, :0]
        if self.ranges is not None and coverage is not None:
            reaches = self.ranges.reaches(bins, coverage, pool)
            ends = (values + reaches * [-1, 1]).clip(*self.ranges.limits)
        forecast = self.student.forecast
        if forecast is None:
            return values, ends

        times = cells.matrix.block(slice(None))[:, forecast.horizon.column]
        horizons = forecast.horizon.of(times)
        if isinstance(forecast, ClassForecast):
            return np.column_stack(forecast.probabilities(list(values.T), horizons)), ends
        if coverage is not None:
            later_ends = forecast.range_ends(values[:, 0], list(reaches.T), horizons, coverage)
            ends = np.where(horizons[:, None] > 0, np.column_stack(later_ends), ends)
        return forecast.estimates(values[:, 0], horizons)[:, None], ends

    def background_predictions(self, pool: ThreadPool) -> Array:
        """Predict the background rows without clipping, so that Shapley values stay exact."""
        student = self.student
        if student.limits is None:
            return self.predict(student.background, pool)
        return self.target.as_predictions(student.forests[0].predict(student.background, pool))

    def check(self) -> None:
        """Raise a ValueError that names the first field which does not fit the others."""
        self.target.check(len(self.sizes))
        if self.profile is not None:
            self.profile.check(self.columns.encoding.names, self.n_rows)
        self._check_student()
        if self.ranges is not None:
            self._check_ranges(self.ranges)

    def _check_student(self) -> None:
        student = self.student
        # A number counts as one class here.
        n_classes = len(self.target.values)
        student.check()
        if student.forecast is not None:
            student.forecast.check(len(student.encoding.names), n_classes)
        limits = student.limits
        limits_are_probabilities = limits is not None and (abs(limits - 0.5) < 0.5).all()
        require(
            student.encoding is self.columns.encoding
            and len(student.forests) == self.target.n_outputs
            and (limits is None) == (n_classes > 2)
            and (n_classes != 2 or limits_are_probabilities)
            and (self.ranges is not None) == self.target.has_ranges
            and are_indices(self.sizes, 2**62, n_classes),
            "the trees",
        )

    def _check_ranges(self, ranges: Ranges) -> None:
        self.student.check_forest(ranges.below)
        self.student.check_forest(ranges.above)
        n_quantiles = len(ranges.ranks)
        require(
            n_quantiles
            and is_finite(ranges.ranks, n_quantiles)
            and is_finite(ranges.residuals, n_quantiles)
            and is_finite(ranges.limits, 2),
            "the ranges",
        )
