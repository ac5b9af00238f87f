"""What every part of a model offers, and what one that learns itself is given."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric.data.tables import Encoding
from farmetric.data.tables.encoded import Encoded
from farmetric.numerics.threads import Threads
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a part says of some rows.

    ``expected`` is rows by outputs. ``terms`` is what the stack weighs: rows by classes by terms on
    the scale of log probabilities, or rows by 1 by estimates. ``spreads`` are signs of a large
    error, each a positive number a row, from which a number's range is made. ``drifts`` are
    variances, on the scale of the terms, of errors that held-out rows are too recent to show.
    """

    expected: Array
    terms: Array
    spreads: tuple[Array, ...] = ()
    drifts: tuple[Array, ...] = ()

    @classmethod
    def of(cls, expected: Array, target: Target) -> "Evidence":
        """With the expected outputs as its one term."""
        return cls(expected, target.on_stack_scale(expected)[..., None])

    def take(self, rows: Array) -> "Evidence":
        """Return what it says of the rows at these positions."""
        spreads = tuple(each[rows] for each in self.spreads)
        drifts = tuple(each[rows] for each in self.drifts)
        return Evidence(self.expected[rows], self.terms[rows], spreads, drifts)

    @classmethod
    def joined(cls, blocks: Sequence["Evidence"]) -> "Evidence":
        return cls(
            np.concatenate([each.expected for each in blocks]),
            np.concatenate([each.terms for each in blocks]),
            tuple(map(np.concatenate, zip(*(each.spreads for each in blocks), strict=True))),
            tuple(map(np.concatenate, zip(*(each.drifts for each in blocks), strict=True))),
        )


class Part(ABC):
    """A frozen dataclass of plain arrays, which a model file stores field by field."""

    # What a person is told that it is.
    name: ClassVar[str]
    # False if it only corrects what the others predict, and so has no share of their weight.
    predicts: ClassVar[bool] = True

    @abstractmethod
    def predict(self, query: Query) -> Evidence: ...

    @abstractmethod
    def check(self, target: Target, levels: Encoding | None) -> None:
        """Raise a ValueError if, as loaded, it does not fit these stored rows and their values."""

    def prior(self, target: Target) -> Array:
        """For each of its terms, the weight that the stack starts from, beside other parts'."""
        return np.ones(1)

    def extended(self, rows: Encoded, target: Target) -> Self:
        """For a model that stores these further rows. ``target`` is that of all its rows."""
        return self


class Voter(Part):
    """The one part of a model that predicts from stored rows, which an explanation lists."""

    name = "neighbours"
    n_neighbors: int
    # A neighbour's say falls by e over about this squared distance.
    temperature: float

    @abstractmethod
    def only(self, rows: Array) -> Self:
        """For a model that keeps only these of its stored rows."""

    @abstractmethod
    def weights(self, query: Query) -> Array:
        """Rows by their neighbours. Each row's add up to 1."""

    @abstractmethod
    def standings(self, query: Query, probabilities: Array) -> Array:
        """Rows by classes, ranked as the model does, with 0 for a class that nothing speaks for."""

    @abstractmethod
    def overruled_by(
        self, target: Target, probabilities: Array, runner_up: Array, outnumbered: Array
    ) -> Array:
        """For each row, what gave it its class if the distances did not."""

    def ranking(self, target: Target) -> Array:
        """Keys that sort the stored rows by about what the model answers for them."""
        return target.strata


@dataclass(frozen=True, eq=False)
class Examples:
    """The rows that a fit learns from. ``levels`` is the encoding of their values.

    Rows of one of the ``families`` give each other away. The ``clock`` is the value that tells the
    time, if the folds run forward in it.
    """

    rows: Encoded
    target: Target
    levels: Encoding
    seed: int
    effort: Effort
    families: Array
    clock: int | None = None


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions among the examples. ``held_out`` is shuffled, and counts by ``weights``."""

    train: Array
    held_out: Array
    weights: Array
    # The rows that may be a held-out row's neighbours, shuffled so that ties favour no class.
    eligible: Array


class Learner(Part):
    """A part that is learned without regard to the others."""

    @classmethod
    def suits(cls, examples: Examples, folds: Sequence[Fold]) -> bool:
        """Whether it is worth its time on this table."""
        return True

    @classmethod
    @abstractmethod
    def fit(cls, examples: Examples, fold: Fold) -> Self:
        """From the fold's training rows. Its held-out rows may only say when to stop."""

    @classmethod
    @abstractmethod
    def refit(cls, examples: Examples, folds: Sequence[Self], pool: Threads) -> Self:
        """From all the rows, given what the folds learned."""
