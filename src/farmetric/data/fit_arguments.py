"""A model stores the arguments of its fit besides X and y, so that the fit can be repeated."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.tables.stored_rows import StoredColumn


@dataclass(frozen=True, eq=False)
class FitArguments:
    """Hold the arguments of a fit as they were given. Per-row arrays follow the stored rows.

    Attributes
    ----------
    seed : int or None
        The seed of the fit. It is None for a model file of formats 1 to 3, whose seed is drawn
        from ``random_state`` again.
    has_all_rows : bool
        Whether the model stores every row that it learned from. Only then can it be refitted.
    weights : ndarray of shape (n_rows,) or None
        The sample weights.
    has_counts : bool
        Whether the weights are counts of cases. The kept columns alone may not show that.
    groups : StoredColumn or None
        The group label of each row.
    group_column, time_column : str or None
        The columns in which new rows have their group and their time, if those are known.
    is_recovered : bool
        Whether the groups and weights were worked out from a file of formats 1 to 3. Its groups
        are then codes, which no new row's label can match.
    times : ndarray of shape (n_rows,) or None
        The time of each row.
    time_kind : {"number", "date", "rank"}
        Whether the times are plain numbers, dates in seconds, or ranks.
    checksums : ndarray of int32, of shape (n_rows,), or None
        For each row, a hash of its cells in the `checksum_columns`, or 0 if it lacked them.
    checksum_columns : ndarray of int
        The positions of the columns that the fit was given and does not store.
    checksum_kinds : tuple of str
        The kind that each of the `checksum_columns` is read as.
    next_number : int or None
        If rows were removed or not stored, the lowest row number that is certainly unused.
    """

    seed: int | None = None
    has_all_rows: bool = True
    weights: Floats | None = None
    groups: StoredColumn | None = None
    group_column: str | None = None
    is_recovered: bool = False
    times: Floats | None = None
    time_column: str | None = None
    time_kind: Literal["number", "date", "rank"] = "number"
    checksums: Array | None = None
    checksum_columns: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    checksum_kinds: tuple[str, ...] = ()
    next_number: int | None = None
    has_counts: bool = False

    def check(self, n_rows: int) -> None:
        """Raise a ValueError unless the arguments are consistent and describe ``n_rows`` rows."""
        for values in self.weights, self.times, self.checksums:
            require(values is None or is_finite(values, n_rows), "the arguments of the fit")
        require(len(self.checksum_kinds) == len(self.checksum_columns), "the checksums")
        if self.groups is not None:
            self.groups.check(n_rows)

    def take(self, rows: Array) -> "FitArguments":
        """Return the arguments of the rows at these positions."""
        return replace(
            self,
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else StoredColumn.of(self.groups.take(rows)),
            times=None if self.times is None else self.times[rows],
            checksums=None if self.checksums is None else self.checksums[rows],
        )
