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
    """This is one part's output for some rows.

    Attributes
    ----------
    expected : ndarray of shape (n_rows, n_outputs)
        The part's own estimate of `Target.outputs`.
    terms : ndarray of shape (n_rows, n_predicted, n_terms)
        What the stack weighs, for each column of the prediction: estimates of a number, or scores
        of each class, which are mostly log probabilities.
    spreads : tuple of ndarray of shape (n_rows,)
        Positive predictors of the error's size, from which a number's range is made.
    drifts : tuple of ndarray of shape (n_rows,)
        The variances, on the scale of the terms, of errors that only arise at longer horizons than
        the held-out rows had.
    """

    expected: Array
    terms: Array
    spreads: tuple[Array, ...] = ()
    drifts: tuple[Array, ...] = ()

    @classmethod
    def of(cls, expected: Array, target: Target) -> "PartOutput":
        """Return the output whose only term is ``expected``, on the stack's scale."""
        return cls(expected, target.on_stack_scale(expected)[..., None])

    def take(self, rows: Array) -> "PartOutput":
        """Return the output for the rows at these positions."""
        spreads = tuple(spread[rows] for spread in self.spreads)
        drifts = tuple(drift[rows] for drift in self.drifts)
        return PartOutput(self.expected[rows], self.terms[rows], spreads, drifts)

    @classmethod
    def joined(cls, blocks: Sequence["PartOutput"]) -> "PartOutput":
        """Concatenate one part's outputs for consecutive blocks of rows."""
        spreads = zip(*(block.spreads for block in blocks), strict=True)
        drifts = zip(*(block.drifts for block in blocks), strict=True)
        return cls(
            np.concatenate([block.expected for block in blocks]),
            np.concatenate([block.terms for block in blocks]),
            tuple(map(np.concatenate, spreads)),
            tuple(map(np.concatenate, drifts)),
        )


# The parts' outputs for the same rows, by each part's key in the ensemble.
PartOutputs = dict[str, PartOutput]


def compute_outputs(parts: Mapping[str, "Part"], query: Query) -> PartOutputs:
    """Return each part's output for the rows of a query."""
    return {key: query.part_output(part) for key, part in parts.items()}


def join_outputs(blocks: Sequence[PartOutputs]) -> PartOutputs:
    """Concatenate the parts' outputs for consecutive blocks of rows."""
    return {key: PartOutput.joined([block[key] for block in blocks]) for key in blocks[0]}


class Part(ABC):
    """A part is a frozen dataclass of plain arrays, which a model file stores field by field.

    Attributes
    ----------
    name : str
        What reports call the part.
    predicts : bool
        False if the part only corrects the others' predictions, and so has no share of the weight.
    """

    name: ClassVar[str]
    predicts: ClassVar[bool] = True

    @abstractmethod
    def predict(self, query: Query) -> PartOutput:
        """Return the rows' outputs. Call it through `Query.part_output`, which caches them."""

    @abstractmethod
    def check(self, target: Target, value_encoding: Encoding) -> None:
        """Raise a ValueError if, as loaded, it does not fit the stored rows and their encoding."""

    def prior(self, target: Target) -> Array:
        """Return, for each term, the relative weight that the stack shrinks its weight towards."""
        return np.ones(1)

    def extended(self, rows: EncodedRows, target: Target) -> Self:
        """Return the part for a model that also stores ``rows``. ``target`` covers all rows."""
        return self


class NeighbourPart(Part):
    """Each model has one part that predicts from stored rows, which an explanation can list."""

    name = "neighbours"
    n_neighbors: int

    @abstractmethod
    def keeping_rows(self, rows: Array) -> Self:
        """Return the part for a model that keeps only these of its stored rows."""

    @abstractmethod
    def weights(self, query: Query) -> Array:
        """Return the neighbours' weights, of shape (n_rows, n_neighbors). Each row sums to 1."""

    def ranking(self, target: Target) -> Array:
        """Return keys that sort the stored rows roughly by the model's predictions for them."""
        return target.strata
