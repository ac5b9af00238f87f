"""A part is one fitted predictor among those that a model stacks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.data.tables.encoded import EncodedRows
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target

# The keys of the parts that other code asks for by name.
NEIGHBOURS = "neighbours"
EFFECTS = "effects"
TREND = "trend"


@dataclass(frozen=True, eq=False)
class PartOutput:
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
    def of(cls, expected: Array, target: Target) -> "PartOutput":
        """With the expected outputs as its one term."""
        return cls(expected, target.on_stack_scale(expected)[..., None])

    def take(self, rows: Array) -> "PartOutput":
        """Return what it says of the rows at these positions."""
        spreads = tuple(each[rows] for each in self.spreads)
        drifts = tuple(each[rows] for each in self.drifts)
        return PartOutput(self.expected[rows], self.terms[rows], spreads, drifts)

    @classmethod
    def joined(cls, blocks: Sequence["PartOutput"]) -> "PartOutput":
        return cls(
            np.concatenate([each.expected for each in blocks]),
            np.concatenate([each.terms for each in blocks]),
            tuple(map(np.concatenate, zip(*(each.spreads for each in blocks), strict=True))),
            tuple(map(np.concatenate, zip(*(each.drifts for each in blocks), strict=True))),
        )


# What each part says of the same rows, by the part's key in the ensemble.
PartOutputs = dict[str, PartOutput]


def ask_all(parts: Mapping[str, "Part"], query: Query) -> PartOutputs:
    """Return what each part says of the rows of a query."""
    return {key: query.ask(part) for key, part in parts.items()}


def join_outputs(blocks: Sequence[PartOutputs]) -> PartOutputs:
    """Concatenate the parts' outputs for consecutive blocks of rows."""
    return {key: PartOutput.joined([block[key] for block in blocks]) for key in blocks[0]}


class Part(ABC):
    """A frozen dataclass of plain arrays, which a model file stores field by field."""

    # What a person is told that it is.
    name: ClassVar[str]
    # False if it only corrects what the others predict, and so has no share of their weight.
    predicts: ClassVar[bool] = True

    @abstractmethod
    def predict(self, query: Query) -> PartOutput: ...

    @abstractmethod
    def check(self, target: Target, levels: Encoding) -> None:
        """Raise a ValueError if, as loaded, it does not fit these stored rows and their values."""

    def prior(self, target: Target) -> Array:
        """For each of its terms, the weight that the stack starts from, beside other parts'."""
        return np.ones(1)

    def extended(self, rows: EncodedRows, target: Target) -> Self:
        """For a model that stores these further rows. ``target`` is that of all its rows."""
        return self


class NeighbourPart(Part):
    """The one part of a model that predicts from stored rows, which an explanation lists."""

    name = "neighbours"
    n_neighbors: int

    @abstractmethod
    def only(self, rows: Array) -> Self:
        """For a model that keeps only these of its stored rows."""

    @abstractmethod
    def weights(self, query: Query) -> Array:
        """Rows by their neighbours. Each row's add up to 1."""

    def ranking(self, target: Target) -> Array:
        """Keys that sort the stored rows by about what the model answers for them."""
        return target.strata
