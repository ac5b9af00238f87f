"""What a model remembers of its own fit."""

from dataclasses import dataclass, field

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.fit_arguments import FitArguments


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Some stored rows, and what a model that had not learned from each predicted for it.

    That is an estimate, or the probabilities before any class weights, with the classes of the fit
    in their order of appearance.
    """

    rows: Indices
    predictions: Floats


@dataclass(frozen=True, eq=False)
class Dependence:
    """How the rows of a fit depend on each other, which says who may validate whom.

    Rows of one of the ``groups`` stay on one side of a fold. With ``times``, which are ranks, the
    held-out rows come after the others. ``time_source`` is the position of a column that tells the
    time.
    """

    groups: Indices | None = None
    times: Indices | None = None
    time_source: int | None = None

    def check(self, n_rows: int) -> None:
        fits = all(x is None or x.shape == (n_rows,) for x in (self.groups, self.times))
        require(
            fits and (self.time_source is None or self.times is not None), "the groups and times"
        )

    def take(self, rows: Array) -> "Dependence":
        families, times = (None if x is None else x[rows] for x in (self.groups, self.times))
        return Dependence(families, times, self.time_source)

    def extended(self, count: int) -> "Dependence":
        """With so many more rows, each later than the last and a family of its own."""
        families, times = (
            None if x is None else np.append(x, x.max() + 1 + np.arange(count))
            for x in (self.groups, self.times)
        )
        return Dependence(families, times, self.time_source)


@dataclass(frozen=True, eq=False)
class TrainingLog:
    """A model's log holds the settings and the arguments of its fit.

    Attributes
    ----------
    encoding : {"plain", "piecewise", "both"}
        What the metric sees of a number.
    n_rows : int or None
        The number of training rows, if the table is long or is not stored whole.
    arguments : FitArguments
    """

    encoding: str
    n_rows: int | None = None
    arguments: FitArguments = field(default_factory=FitArguments)
