"""Every way to learn a distance has one signature: `MetricLearner.learn`.

The table model runs several learners on each fold and takes a weighted mean of their distances.
To add one, subclass `MetricLearner` as a frozen dataclass whose fields are its settings.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric._core.effort import Effort
from farmetric.metric.adapter.fit import learn_correction
from farmetric.metric.adapter.supervision import AdapterSupervision
from farmetric.metric.likelihood.fit import Embedding, LikelihoodOptions, fit_by_likelihood
from farmetric.metric.triplets.fit import NothingToLearnError, TripletOptions, prepare_fit
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.supervision import Labels
from farmetric.numerics.threads import ThreadPool, ceil_divide


class MetricTarget(Protocol):
    """A metric learner may ask this much of a target, whatever its kind."""

    has_classes: ClassVar[bool]
    block_share: ClassVar[float]

    @property
    def n_outputs(self) -> int: ...

    @property
    def outputs(self) -> Array: ...

    @property
    def strata(self) -> Array: ...

    @property
    def sampling_weights(self) -> Array: ...

    def coarse(self) -> "MetricTarget": ...

    def adapter_supervision(self) -> AdapterSupervision: ...


@dataclass(frozen=True, eq=False)
class MetricData:
    """A metric is learned from these rows.

    Attributes
    ----------
    inputs : array or sparse matrix of shape (n_rows, n_inputs)
        Centred, and scaled so that each column of the table has a variance of about 1.
    groups : ndarray of shape (n_inputs,)
        Inputs of one group encode one column, and share a weight.
    target : MetricTarget
    unexplained : float
        The share of the target's variance that an additive model leaves unexplained.
    seed : int
    """

    inputs: Rows
    groups: Array
    target: MetricTarget
    unexplained: float
    seed: int


class MetricLearner(ABC):
    """A metric learner finds a linear map under which near rows have similar targets."""

    def suits(self, target: MetricTarget) -> bool:
        """Tell whether it can learn from this kind of target."""
        return True

    def useful_rows(self, target: MetricTarget, n_folds: int) -> int | None:
        """Return the number of rows beyond which one of so many folds gains nothing, if any."""
        return None

    @abstractmethod
    def learn(self, data: MetricData, pool: ThreadPool) -> Embedding:
        """Return the map. Its overall scale does not matter."""


@dataclass(frozen=True)
class TripletLearner(MetricLearner):
    """The paper's method learns from triplets, which suit many well-separated classes.

    Attributes
    ----------
    rows_per_class : int
        The rows of a class for all the folds together. The time grows with them, and more are no
        more accurate.
    """

    rows_per_class: int = 7500

    def suits(self, target: MetricTarget) -> bool:
        return target.has_classes

    def useful_rows(self, target: MetricTarget, n_folds: int) -> int:
        return self.rows_per_class * max(2, target.n_outputs) // n_folds

    def learn(self, data: MetricData, pool: ThreadPool) -> Embedding:
        """Return the map, which is zero if the rows give no triplet."""
        width = len(data.groups)
        labels = Labels(np.unique(data.target.strata, return_inverse=True)[1])
        # The encoder has scaled each column as a whole, which its inputs must not undo. The columns
        # have been selected already.
        options = TripletOptions(standardize=False, tests_columns=False)
        source = LocalSource(data.inputs, pool)
        try:
            prepared = prepare_fit(source, labels, options, data.seed, groups=data.groups)
        except NothingToLearnError:
            return Embedding(np.zeros(width), np.zeros((width, 0)))
        [solution] = prepared.path([prepared.settings.weight_alpha])
        metric = prepared.to_metric(solution)
        return Embedding(np.zeros(width), metric.expand_to_all_inputs(metric.projection()))


@dataclass(frozen=True)
class LikelihoodLearner(MetricLearner):
    """The likelihood of a Gaussian process on blocks of near rows suits numbers and noisy classes.

    Attributes
    ----------
    steps : int
        The steps of Adam, each on one block.
    rank : int
        The rank of U in M = diag(s²) + UUᵀ. With 0 the metric is diagonal.
    short_rows : int
        Fewer rows than this are each seen many times, and `_schedule` spends less on them.
    """

    steps: int
    rank: int = 8
    short_rows: int = 1000

    def learn(self, data: MetricData, pool: ThreadPool) -> Embedding:
        target = data.target
        outputs = target.coarse().outputs
        outputs = outputs - outputs.mean(axis=0)
        outputs = (outputs / (outputs.std() or 1)).astype(np.float32)
        # A noise that starts too low is made up for by stretching a useless column. One that
        # starts too high hides the faint columns of an exact function.
        initial_noise = min(data.unexplained, 1) ** 2 / 2
        steps, options = self._schedule(len(outputs))
        embedding, _ = fit_by_likelihood(
            data.inputs,
            data.groups,
            outputs,
            target.sampling_weights,
            target.block_share,
            initial_noise,
            self.rank,
            steps,
            np.random.default_rng(data.seed),
            options,
        )
        return embedding

    def _schedule(
        self, n_rows: int, *, short_rate: float = 0.22, min_block_rows: int = 64
    ) -> tuple[int, LikelihoodOptions]:
        """Return the steps and the options. A short table takes half as many, longer steps.

        Its blocks hold at most half of its rows. Smaller ones would cost a target without noise up
        to a fifth of its accuracy.
        """
        options = LikelihoodOptions()
        if n_rows >= self.short_rows:
            return self.steps, options
        block_rows = min(options.block_rows, max(min_block_rows, n_rows // 2))
        steps = ceil_divide(self.steps, 2)
        return steps, replace(options, block_rows=block_rows, learning_rate=short_rate)


@dataclass(frozen=True)
class AdapterLearner(MetricLearner):
    """A softmax loss learns a small correction to the coordinates of a text or a vector.

    Attributes
    ----------
    effort : Effort
    prior : float
        How firmly the correction is held near zero. Prediction from few rows a class needs four
        times the prior of a search.
    """

    effort: Effort
    prior: float = 20.0

    def learn(self, data: MetricData, pool: ThreadPool) -> Embedding:
        width = data.inputs.shape[1]
        rng = np.random.default_rng(data.seed)
        correction, _ = learn_correction(
            data.inputs.__getitem__,
            width,
            data.target.adapter_supervision(),
            self.prior,
            rng,
            self.effort,
        )
        return Embedding(np.zeros(width), np.eye(width) + correction)


@dataclass(frozen=True)
class EuclideanLearner(MetricLearner):
    """The Euclidean distance learns nothing, and shows what the other learners add."""

    def learn(self, data: MetricData, pool: ThreadPool) -> Embedding:
        width = len(data.groups)
        return Embedding(np.ones(width), np.zeros((width, 0)))


@dataclass(frozen=True)
class MetricLearners:
    """A table's distance is learned by these.

    Attributes
    ----------
    for_columns : tuple of MetricLearner
        Each learns from all the numbers, dates and categories together, if it suits the target.
    for_embeddings : MetricLearner
        It learns from the coordinates of each text or vector by themselves.
    """

    for_columns: tuple[MetricLearner, ...]
    for_embeddings: MetricLearner

    @classmethod
    def named(cls, name: str, effort: Effort) -> "MetricLearners":
        """Return the learners for a value of the predictors' parameter ``metric``."""
        if name == "euclidean":
            return cls((EuclideanLearner(),), EuclideanLearner())
        triplets = TripletLearner()
        likelihood = LikelihoodLearner(effort.metric_steps)
        by_name: dict[str, tuple[MetricLearner, ...]] = {
            "auto": (triplets, likelihood),
            "triplets": (triplets,),
            "likelihood": (likelihood,),
        }
        return cls(by_name[name], AdapterLearner(effort))
