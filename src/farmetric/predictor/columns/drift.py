"""Detect data drift in new rows, such as a changed unit, a code for missing, or an empty column.

A `Profile`, in `profile`, summarises each kept column of the training rows. A
`DriftComparison` counts how new rows depart from it, block by block, and words the findings. Each
rule is set so that ordinary rows pass it, however heavy a column's tails are.

A cell is *outside* if it lies beyond its column's training extremes, which matters only if many
cells do. It is *far* if it also lies beyond the column's fences, and then one cell is enough.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Floats, Indices
from farmetric._core.notes import TableWarning
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.data.tables import Schema, Table
from farmetric.data.tables.cells import canonical_text, format_parsed, read_labels
from farmetric.data.tables.matrix import cache_sized_blocks
from farmetric.data.tables.reader import Cells
from farmetric.predictor.columns.profile import Profile

if TYPE_CHECKING:
    from farmetric.predictor.columns.record import Columns

# A warning names at most this many rows.
MAX_NAMED_ROWS = 5


class DriftWarning(TableWarning):
    """New rows are unlike the training rows.

    A command silences these warnings for each chunk, and compares the whole file instead.

    Attributes
    ----------
    columns : tuple of str
        The names of the columns that have drifted.
    """

    def __init__(self, message: str, columns: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


@dataclass(frozen=True)
class DriftThresholds:
    """These thresholds say when a batch of new rows is worth a warning.

    Attributes
    ----------
    significance : float
        A finding must be less likely than this among rows like the training rows.
    min_outside_rows, min_outside_share : int, float
        This many cells, and this share of them, must be outside the training range. A large batch
        would otherwise show any slight change.
    min_missing_rise : float
        For the same reason, the share of missing cells must rise by this much, or reach 1.
    min_importance : float
        From this importance up, even one missing cell is reported if training had none.
    min_rows : int
        A column is not called constant or rescaled on fewer new values, or fewer training values.
    max_scale : float
        Values that are all below this share of the training rows' magnitude are in a larger unit.
    min_filter_share : float
        If the mode has this share of the training rows, as a month has, then a batch with a single
        value was probably filtered by the column.
    max_described : int
        This many columns get a sentence each, and the others are only named.
    """

    significance: float = 1e-7
    min_outside_rows: int = 3
    min_outside_share: float = 0.1
    min_missing_rise: float = 0.5
    min_importance: float = 0.05
    min_rows: int = 10
    max_scale: float = 0.1
    min_filter_share: float = 0.05
    max_described: int = 3


@dataclass(eq=False)
class DriftCounts:
    """These running counts over new rows are small enough to send back from a worker.

    Attributes
    ----------
    n_rows : int
    n_missing, n_outside, n_far : ndarray of shape (n_columns,)
        The number of such cells in each kept column.
    extremes : ndarray of shape (2, n_columns)
        The least and the greatest new value.
    n_changed : Counter
        By the name of a column that was constant in training, the rows with another value.
    """

    n_rows: int
    n_missing: Indices
    n_outside: Indices
    n_far: Indices
    extremes: Floats
    n_changed: Counter[str]


class DriftComparison:
    """A comparison observes blocks of new rows, and then reports how they differ from a profile."""

    thresholds = DriftThresholds()

    def __init__(self, profile: Profile, columns: "Columns", time_column: str | None) -> None:
        self._profile = profile
        self._time_column = time_column
        self._importances = columns.importances[columns.encoding.sources]
        self._constants = columns.constants or {}
        n_columns = len(profile.names)
        self._counts = DriftCounts(
            n_rows=0,
            n_missing=np.zeros(n_columns, np.intp),
            n_outside=np.zeros(n_columns, np.intp),
            n_far=np.zeros(n_columns, np.intp),
            extremes=np.full((2, n_columns), np.nan),
            n_changed=Counter(),
        )

    def observe(self, cells: Cells) -> None:
        """Count the missing, outside and far cells in the kept columns of some new rows."""
        profile = self._profile
        counts = self._counts
        matrix = cells.matrix
        counts.n_rows += matrix.n_rows
        # A cell that could not be read is NaN too, but was not empty.
        counts.n_missing -= cells.n_unread
        for rows in cache_sized_blocks(matrix.n_rows, len(profile.names)):
            block = matrix.block(rows)
            counts.n_missing += np.isnan(block).sum(axis=0)
            is_outside = (block < profile.extremes[0]) | (block > profile.extremes[1])
            if np.count_nonzero(is_outside):
                counts.n_outside += is_outside.sum(axis=0)
                counts.n_far += profile.is_far(block).sum(axis=0)
            np.fmin(counts.extremes[0], np.fmin.reduce(block), out=counts.extremes[0])
            np.fmax(counts.extremes[1], np.fmax.reduce(block), out=counts.extremes[1])

    def observe_constants(self, table: Table) -> None:
        """Count the changes in the columns that were constant in training, and so were not kept."""
        if not self._constants:
            return
        for name in self._constants.keys() & set(table.names):
            codes, labels = read_labels(table.column(table.names.index(name)))
            differs = _differs_from(self._constants[name], pd.Series(labels, dtype=object))
            # A missing cell has the code -1, and is no change.
            self._counts.n_changed[name] += int(np.append(differs, False)[codes].sum())

    @property
    def has_far_cells(self) -> bool:
        """Tell whether any cell so far was far outside its training range."""
        return bool(self._counts.n_far.any())

    def counts(self) -> DriftCounts:
        """Return what it has observed, for another comparison to `absorb`."""
        return self._counts

    def absorb(self, other: DriftCounts) -> None:
        """Add the counts of another comparison with the same profile."""
        counts = self._counts
        counts.n_rows += other.n_rows
        counts.n_missing += other.n_missing
        counts.n_outside += other.n_outside
        counts.n_far += other.n_far
        counts.extremes[0] = np.fmin(counts.extremes[0], other.extremes[0])
        counts.extremes[1] = np.fmax(counts.extremes[1], other.extremes[1])
        counts.n_changed.update(other.n_changed)

    def finding(self) -> str:
        """Describe the columns that have drifted, the most important first, if there are any."""
        return self.describe(self.column_findings())

    def column_findings(self) -> list[tuple[str, str]]:
        """Return the name of each column that has drifted, with a clause that says how."""
        return self._kept_column_findings() + self._constant_column_findings()

    def describe(self, findings: list[tuple[str, str]]) -> str:
        """Join the `column_findings` into sentences."""
        n_described = self.thresholds.max_described
        sentences = [f"Column {quote(name)} {text}." for name, text in findings[:n_described]]
        other_names = [name for name, _ in findings[n_described:]]
        if other_names:
            listed = quote_list(other_names, 10)
            sentences.append(f"More columns show drift: {listed}.")
        return " ".join(sentences)

    def _kept_column_findings(self) -> list[tuple[str, str]]:
        """Return the name of each kept column that has drifted, with the first rule it breaks."""
        counts = self._counts
        # In a small batch, only a column with a missing or an outside cell can break a rule.
        is_large_batch = counts.n_rows >= self.thresholds.min_rows
        suspects = np.flatnonzero(counts.n_missing + counts.n_outside + is_large_batch)
        suspects = suspects[np.argsort(-self._importances[suspects], kind="stable")]
        findings = []
        for column in suspects.tolist():
            text = self._missing_finding(column) or self._value_finding(column)
            if text:
                findings.append((self._profile.names[column], text))
        return findings

    def _constant_column_findings(self) -> list[tuple[str, str]]:
        """Return the name and the finding of each constant that has changed in most rows."""
        n_rows = self._counts.n_rows
        findings = []
        for name, n_changed in sorted(self._counts.n_changed.items()):
            if 2 * n_changed > n_rows:
                text = (
                    f"was {quote(self._constants[name])} in every training row, and is not in "
                    f"{_format_rows(n_changed, n_rows)}. The model has not learned its effect"
                )
                findings.append((name, text))
        return findings

    def _missing_finding(self, column: int) -> str | None:
        """Report a column that is much emptier than before, or is important and was never empty."""
        n_missing = int(self._counts.n_missing[column])
        if not n_missing:
            return None
        thresholds = self.thresholds
        n_rows = self._counts.n_rows
        n_train = self._profile.n_rows
        n_train_missing = int(self._profile.n_missing[column])
        max_share = n_train_missing / n_train + thresholds.min_missing_rise
        if n_missing == n_rows or n_missing > max_share * n_rows:
            n_train_present = n_train - n_train_missing
            p_value = _beta_binomial_tail(
                n_missing, n_rows, n_train_missing + 1, n_train_present + 1
            )
            if p_value < thresholds.significance:
                return (
                    f"is empty in {_format_rows(n_missing, n_rows)}, against {n_train_missing:,} "
                    f"of {n_train:,} in training. Check the export"
                )
        if not n_train_missing and self._importances[column] >= thresholds.min_importance:
            return (
                f"lacks a value in {_format_rows(n_missing, n_rows)}, and never did in training. "
                "It is an important column, so those predictions are less certain"
            )
        return None

    def _value_finding(self, column: int) -> str | None:
        """Report a column whose values are out of range, constant, or in another unit."""
        profile = self._profile
        counts = self._counts
        n_present = counts.n_rows - int(counts.n_missing[column])
        n_train_present = profile.n_rows - int(profile.n_missing[column])
        # New rows are expected to have later times, which may all be of one day.
        is_time = profile.names[column] == self._time_column
        is_amount = profile.kinds[column] == "number" and not is_time

        n_outside = int(counts.n_outside[column])
        if is_amount and self._are_many_outside(n_outside, n_present, n_train_present):
            return self._describe_range(column, "outside", n_outside)
        if counts.n_far[column]:
            return self._describe_range(column, "far outside", int(counts.n_far[column]))
        if not is_amount or min(n_present, n_train_present) < self.thresholds.min_rows:
            return None

        least, greatest = counts.extremes[:, column].tolist()
        if least == greatest:
            if self._is_plausible_constant(column, least, n_present, n_train_present):
                return None
            return (
                f"is {self._format_span(column, [least])} in "
                f"{_format_rows(n_present, counts.n_rows)}, but varied in training. Check the "
                "export, unless the rows were chosen so"
            )
        if self._is_rescaled(column, max(-least, greatest), n_present):
            return (
                f"runs only from {self._format_span(column, [least, greatest])} in "
                f"{_format_rows(n_present, counts.n_rows)}, but from "
                f"{self._format_span(column, profile.extremes[:, column])} in training. "
                "Check its unit"
            )
        return None

    def _are_many_outside(self, n_outside: int, n_present: int, n_train_present: int) -> bool:
        """Tell whether too many values lie beyond the training extremes for it to be chance."""
        thresholds = self.thresholds
        if n_outside < max(thresholds.min_outside_rows, thresholds.min_outside_share * n_present):
            return False
        # Of the n + 1 gaps that n training values leave, two lie beyond the extremes.
        p_value = _beta_binomial_tail(n_outside, n_present, 2, max(n_train_present - 1, 1))
        return p_value < thresholds.significance

    def _is_plausible_constant(
        self, column: int, value: float, n_present: int, n_train_present: int
    ) -> bool:
        """Tell whether a filter, or chance, could explain that every new row has this value."""
        mode_share = self._profile.mode_shares[column]
        # Rows are often filtered by a value that many share, such as their year. A 0 is less
        # plausible, since it can also stand for a value that the export lost.
        is_year = value.is_integer() and 1900 <= value <= 2100 and mode_share > 1 / n_train_present
        min_share = max(self.thresholds.min_filter_share, 3 / n_train_present)
        is_filterable = value != 0 and mode_share >= min_share
        if mode_share > 0.5 or is_year or is_filterable:
            return True
        share_bound = mode_share + 2 / (n_train_present + 1) ** 0.5
        return bool(share_bound ** (n_present - 1) > self.thresholds.significance)

    def _is_rescaled(self, column: int, max_magnitude: float, n_present: int) -> bool:
        """Tell whether the new values are all too small to be in the training rows' unit."""
        profile = self._profile
        if not 0 < max_magnitude < self.thresholds.max_scale * profile.magnitudes[column]:
            return False
        # An ordinary value is below the median magnitude with at most this probability.
        share_of_small = (1 + profile.mode_shares[column]) / 2
        return bool(share_of_small**n_present < self.thresholds.significance)

    def _describe_range(self, column: int, how_far: str, count: int) -> str:
        training_span = self._format_span(column, self._profile.extremes[:, column])
        new_span = self._format_span(column, self._counts.extremes[:, column].tolist())
        return (
            f"is {how_far} its training range, {training_span}, in "
            f"{_format_rows(count, self._counts.n_rows)}: the new rows have {new_span}. Check its "
            "unit, its header and how it marks missing values"
        )

    def _format_span(self, column: int, ends: Iterable[float]) -> str:
        """Return such as "3 to 7", or only "3" if both ends read the same."""
        profile = self._profile
        kind = profile.display_kinds.get(profile.names[column], profile.kinds[column])
        texts = [format_parsed(end, kind) for end in ends]
        return " to ".join(dict.fromkeys(texts))


def find_constants(table: Table, schema: Schema, max_columns: int = 100) -> dict[str, str]:
    """Return the one value of each constant column of words or numbers, by the column's name.

    A constant date is left out, since it moves with the export.
    """
    if table.is_sparse or not table.named:
        return {}
    constants = {}
    positions = [i for i, kind in enumerate(schema.kinds) if kind == "constant"]
    for position in positions[:max_columns]:
        first_row = table.column(position).iloc[:1]
        if pd.api.types.infer_dtype(first_row) in ("string", "categorical", "integer", "floating"):
            constants[table.names[position]] = canonical_text(first_row.iloc[0])
    return constants


def name_far_rows(rows: Sequence[Any], columns: Sequence[str]) -> str:
    """List the first few rows with their far columns, such as ``7 ('minutes'), 9 ('fee')``."""
    pairs = zip(rows[:MAX_NAMED_ROWS], columns, strict=False)
    return ", ".join(f"{quote(row)} ({quote(column)})" for row, column in pairs)


def _differs_from(constant: str, labels: pd.Series) -> pd.Series:
    """Tell for each label whether it differs from a constant by more than case or rounding."""
    number = pd.to_numeric(constant, errors="coerce")
    if np.isnan(number):
        return labels.str.casefold() != constant.casefold()
    return (pd.to_numeric(labels, errors="coerce") - number).abs() > 1e-6 * abs(number)


def _beta_binomial_tail(count: int, n_rows: int, alpha: float, beta: float) -> float:
    """Return the probability of at least ``count`` hits in ``n_rows`` rows, at a Beta rate."""
    from scipy.special import betaln

    k: Array = np.arange(count, n_rows + 1)
    log_sequences = betaln(k + alpha, n_rows - k + beta) - betaln(alpha, beta)
    # The last two terms are the logarithm of the binomial coefficient.
    log_probabilities = log_sequences - np.log(n_rows + 1) - betaln(k + 1, n_rows - k + 1)
    return float(np.exp(log_probabilities).sum())


def _format_rows(count: int, n_rows: int) -> str:
    """Return such as "3 of 20 rows", or "all 20 rows"."""
    if count < n_rows:
        return f"{count:,} of {format_count(n_rows, 'row')}"
    return "the one row" if n_rows == 1 else f"all {n_rows:,} rows"
