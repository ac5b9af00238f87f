"""A `Learner` fits one part: on each fold, and then on all the rows.

Cross-validation asks every learner for its `tasks`, runs them in parallel, and gives the results
back to `combine`. That returns a `PartFit`, which holds each fold's part and can fit the part
again. A learner that builds on other parts names their keys in ``needs``, and runs after them.

Most parts need no other. For those, subclass `IndependentLearner` and write `fit` and `refit`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any, ClassVar

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric.data.tables import Encoding
from farmetric.data.tables.encoded import EncodedRows
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.parts.base import Part
from farmetric.predictor.targets import Target

if TYPE_CHECKING:
    from farmetric.predictor.ensemble import Ensemble

# Work that can run beside other work, given its own threads.
Task = Callable[[ThreadPool], Any]


@dataclass(frozen=True, eq=False)
class Examples:
    """A fit learns from these encoded rows.

    Attributes
    ----------
    rows : EncodedRows
    target : Target
    value_encoding : Encoding
        The encoding of the rows' values.
    seed : int
    effort : Effort
    groups : ndarray
        Each row's group. Rows of one group leak each other's target.
    time_position : int or None
        The position of the value that holds the time, if the folds run forward in it.
    """

    rows: EncodedRows
    target: Target
    value_encoding: Encoding
    seed: int
    effort: Effort
    groups: Array
    time_position: int | None = None

    def take(self, rows: Array) -> "Examples":
        """Return the examples at these positions."""
        return replace(
            self,
            rows=self.rows.take(rows),
            target=self.target.take(rows),
            groups=self.groups[rows],
        )


@dataclass(frozen=True, eq=False)
class Fold:
    """A fold splits the examples, which it names by their positions.

    Attributes
    ----------
    train : ndarray
    held_out : ndarray
        In a random order, so that any first few are a fair sample.
    weights : ndarray
        The weight of each held-out row.
    eligible : ndarray
        The rows that may be a held-out row's neighbours, shuffled so that ties favour no class.
    """

    train: Array
    held_out: Array
    weights: Array
    eligible: Array


class PartFit(ABC):
    """This is what cross-validation has learned of one part.

    Attributes
    ----------
    fold_parts : sequence of Part
        One for each fold.
    needs : tuple of str
        The keys of the parts that its own is built on, which its methods find in ``earlier``.
    is_optional : bool
        Whether the model leaves the part out if the stack gives it no weight.
    """

    needs: ClassVar[tuple[str, ...]] = ()
    is_optional: ClassVar[bool] = False
    fold_parts: Sequence[Part]

    @abstractmethod
    def on_all_rows(self, earlier: Mapping[str, Part], pool: ThreadPool) -> Part:
        """Return the part for the finished model."""

    @abstractmethod
    def on_some_rows(
        self, train: Array, finished: "Ensemble", earlier: Mapping[str, Part], pool: ThreadPool
    ) -> Part:
        """Return the part of the ``finished`` model as it would be with only these examples.

        The folds of a distribution shift need this.
        """


@dataclass(frozen=True, eq=False)
class LearningContext:
    """Every learner is given the examples, their folds, and the ``fits`` that it needs, by key."""

    examples: Examples
    folds: Sequence[Fold]
    fits: Mapping[str, PartFit]


class Learner(ABC):
    """A learner is a frozen dataclass of the settings with which one part is fitted.

    Attributes
    ----------
    key : str
        The name of its part in the ensemble and in the stack.
    needs : tuple of str
        The keys of the learners that must run first.
    """

    key: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()

    def suits(self, examples: Examples, folds: Sequence[Fold]) -> bool:
        """Tell whether the part is worth its time on this table."""
        return True

    def tasks(self, context: LearningContext) -> Mapping[Hashable, Task]:
        """Return the work that can run in parallel, under keys of the learner's own choice."""
        return {}

    @abstractmethod
    def combine(
        self, context: LearningContext, results: Mapping[Hashable, Any], pool: ThreadPool
    ) -> PartFit:
        """Make each fold's part from the results of the `tasks`, which come under the same keys."""


class IndependentLearner(Learner):
    """Such a learner fits its part without regard to the others."""

    @abstractmethod
    def fit(self, examples: Examples, fold: Fold) -> Part:
        """Fit the part to a fold's training rows. Its held-out rows may only say when to stop."""

    @abstractmethod
    def refit(self, examples: Examples, fold_parts: Sequence[Any], pool: ThreadPool) -> Part:
        """Fit the part to all these examples, given what the folds learned."""

    def quicker(self) -> "IndependentLearner":
        """Return the learner for refits that only calibrate the model, and are not kept."""
        return self

    def tasks(self, context: LearningContext) -> Mapping[Hashable, Task]:
        folds = enumerate(context.folds)
        return {number: partial(self._fit_fold, context.examples, fold) for number, fold in folds}

    def combine(
        self, context: LearningContext, results: Mapping[Hashable, Any], pool: ThreadPool
    ) -> PartFit:
        return IndependentFit(self, context.examples, list(results.values()))

    def _fit_fold(self, examples: Examples, fold: Fold, pool: ThreadPool) -> Part:
        return self.fit(examples, fold)


@dataclass(frozen=True, eq=False)
class IndependentFit(PartFit):
    """This holds an `IndependentLearner`'s parts, and the ``final`` one if it is known."""

    is_optional = True

    learner: IndependentLearner
    examples: Examples
    fold_parts: Sequence[Part]
    final: Part | None = None

    def on_all_rows(self, earlier: Mapping[str, Part], pool: ThreadPool) -> Part:
        return self.final or self.learner.refit(self.examples, self.fold_parts, pool)

    def on_some_rows(
        self, train: Array, finished: "Ensemble", earlier: Mapping[str, Part], pool: ThreadPool
    ) -> Part:
        return self.learner.quicker().refit(self.examples.take(train), self.fold_parts, pool)


def in_waves(needs: Mapping[str, Sequence[str]]) -> Iterator[Sequence[str]]:
    """Yield the keys in groups, each of which needs only the keys of earlier groups."""
    sorter = TopologicalSorter(needs)
    sorter.prepare()
    while sorter.is_active():
        wave = sorter.get_ready()
        yield wave
        sorter.done(*wave)


def fit_in_order(
    fits: Mapping[str, PartFit], fit_part: Callable[[PartFit, Mapping[str, Part]], Part]
) -> dict[str, Part]:
    """Make each part after those that it needs, and return them in the order of ``fits``."""
    parts: dict[str, Part] = {}
    for wave in in_waves({key: fit.needs for key, fit in fits.items()}):
        for key in wave:
            parts[key] = fit_part(fits[key], parts)
    return {key: parts[key] for key in fits}
