"""These records hold what a model remembers of its own fit."""

from dataclasses import dataclass, field

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.fit_arguments import FitArguments


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """This holds the out-of-fold predictions of some stored rows.

    Attributes
    ----------
    rows : ndarray of shape (n_held_out,)
        Their positions among the stored rows.
    predictions : ndarray of shape (n_held_out, n_columns)
        An estimate, or the probabilities before any class weights. The classes are those of the
        fit, in their order of appearance.
    """

    rows: Indices
    predictions: Floats


@dataclass(frozen=True, eq=False)
class Dependence:
    """The rows of a fit can depend on each other, and the folds must then prevent leakage.

    Attributes
    ----------
    groups : ndarray of shape (n_rows,) or None
        Each row's group. A group stays on one side of every fold.
    times : ndarray of shape (n_rows,) or None
        Each row's rank in time. A fold's held-out rows come after its training rows.
    time_source : int or None
        The position of the time column in the training table, if the times came from a column.
    """

    groups: Indices | None = None
    times: Indices | None = None
    time_source: int | None = None

    def check(self, n_rows: int) -> None:
        """Raise a ValueError if, as loaded, it does not describe ``n_rows`` rows."""
        has_valid_shapes = all(
            codes is None or codes.shape == (n_rows,) for codes in (self.groups, self.times)
        )
        has_times_if_needed = self.time_source is None or self.times is not None
        require(has_valid_shapes and has_times_if_needed, "the groups and times")

    def take(self, rows: Array) -> "Dependence":
        """Return the dependence among the rows at these positions."""
        groups = None if self.groups is None else self.groups[rows]
        times = None if self.times is None else self.times[rows]
        return Dependence(groups, times, self.time_source)

    def extended(self, count: int) -> "Dependence":
        """Append ``count`` rows, each in a group of its own and later than all before it."""
        groups = _with_new_codes(self.groups, count)
        times = _with_new_codes(self.times, count)
        return Dependence(groups, times, self.time_source)


def _with_new_codes(codes: Indices | None, count: int) -> Indices | None:
    """Append ``count`` ascending codes, all greater than the present ones."""
    if codes is None:
        return None
    return np.append(codes, codes.max() + 1 + np.arange(count))


@dataclass(frozen=True, eq=False)
class TrainingLog:
    """A model's log holds the settings and the arguments of its fit.

    Attributes
    ----------
    encoding : {"plain", "piecewise", "both"}
        How a numeric column is encoded for the metric.
    n_rows : int or None
        The number of training rows, if the table is long or is not stored whole.
    arguments : FitArguments
        What the fit was given beside the table and the target.
    """

    encoding: str
    n_rows: int | None = None
    arguments: FitArguments = field(default_factory=FitArguments)
