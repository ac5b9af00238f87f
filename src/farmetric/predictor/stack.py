"""Weights over the terms of any number of parts, which make one prediction of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.numerics.links import softmax
from farmetric.predictor.parts.base import Evidence
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Classes, Numbers, Target

# The share of the targets that a range holds, unless the user asks for another.
COVERAGE = 0.9
# No probability is 0, so a log loss is always finite.
_LEAST = 1e-12
# An added class may have a few rows only, which a kernel tuned to the old classes would drown. So
# its probability is its share of a sharp vote, in which neighbours are about 1 apart.
_ADDED_NEIGHBOURS, _ADDED_TEMPERATURE = 16, 0.1


@dataclass(frozen=True, eq=False)
class Stack(ABC):
    """``weights`` has an array for each part, with an entry for each of its terms."""

    weights: tuple[Floats, ...]

    def scores(self, evidence: Sequence[Evidence]) -> Array:
        pairs = zip(evidence, self.weights, strict=True)
        return np.asarray(sum(each.terms @ weights for each, weights in pairs))

    def weighted(self, target: Target) -> "Stack":
        """With the target's class weights, which a fit leaves to the very end."""
        return self

    @abstractmethod
    def predict(self, evidence: Sequence[Evidence], target: Target, query: Query | None) -> Array:
        """Rows by the probabilities of the sorted classes, or by one estimate.

        The ``query`` is needed only for classes that were added after the fit.
        """

    @abstractmethod
    def ranges(self, evidence: Sequence[Evidence], target: Target, coverage: float) -> Array:
        """Rows by the two ends of a number's range. For classes it has no columns."""

    @abstractmethod
    def check(self, evidence: Sequence[Evidence], target: Target) -> None:
        """Raise a ValueError if, as loaded, it does not fit what the parts say of a row."""
        pairs = list(zip(evidence, self.weights, strict=False))
        require(
            len(evidence) == len(self.weights)
            and len({each.terms.shape[1] for each in evidence}) == 1
            and all(is_finite(weights, each.terms.shape[2]) for each, weights in pairs),
            "the weights of the stack",
        )


@dataclass(frozen=True, eq=False)
class ClassStack(Stack):
    """A softmax of the weighted terms plus ``biases``, with odds multiplied by ``class_weights``.

    Both count the classes of the fit in their order of appearance.
    """

    biases: Floats
    class_weights: Floats

    def weighted(self, target: Target) -> "Stack":
        assert isinstance(target, Classes)
        weights = target.in_own_order(target.class_weights[None])[0]
        return replace(self, class_weights=weights[: len(self.biases)])

    def predict(self, evidence: Sequence[Evidence], target: Target, query: Query | None) -> Array:
        assert isinstance(target, Classes)
        scores, count = self.scores(evidence), len(self.biases)
        scores[:, :count] += self.biases
        for variances in (drift for each in evidence for drift in each.drifts):
            # This approximates the mean probability over normal changes of the log odds (MacKay).
            scores /= np.sqrt(1 + np.pi * variances / 8)[:, None]
        odds, known = softmax(scores), scores.shape[1]
        if known < len(target.labels):
            assert query is not None
            votes = softmax(-(query.nearest_distances(_ADDED_NEIGHBOURS) ** 2) / _ADDED_TEMPERATURE)
            added = target.average(query.neighbours[:, :_ADDED_NEIGHBOURS], votes)[:, known:]
            odds = np.hstack([odds * np.maximum(1 - added.sum(axis=1, keepdims=True), 0), added])
        odds[:, :count] *= self.class_weights
        odds = odds[:, target.places] + _LEAST * (2 - target.places / len(target.places))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def ranges(self, evidence: Sequence[Evidence], target: Target, coverage: float) -> Array:
        return np.empty((len(evidence[0].terms), 0))

    def check(self, evidence: Sequence[Evidence], target: Target) -> None:
        super().check(evidence, target)
        count = len(self.biases)
        require(
            isinstance(target, Classes)
            and count in (0, evidence[0].terms.shape[1])
            and is_finite(self.biases, count)
            and is_finite(self.class_weights, count)
            and (self.class_weights >= 0).all(),
            "the weights of the stack",
        )


@dataclass(frozen=True, eq=False)
class NumberStack(Stack):
    """The weighted mean of the estimates.

    A row's range is its spread times quantiles of ``residuals``: the sorted errors of held-out
    rows, each over its own spread. ``ranks`` is the share of the weight up to each of those.
    """

    # The spread is a product of powers of the parts' signs of error and of the estimate's size.
    # There is a column of them for each end, or in the older formats one set for both.
    exponents: Floats
    residuals: Floats
    ranks: Floats
    # The ends that no range passes, which the older formats take from the stored targets.
    limits: Floats | None = None
    # Whether an estimate may pass the stored targets too, as far as those limits.
    is_forecast: bool = False

    def log_spreads(self, evidence: Sequence[Evidence]) -> Array:
        size = np.maximum(self.scores(evidence)[:, 0], 0)
        signs = [spread for each in evidence for spread in each.spreads]
        return np.asarray(np.log([*signs, size + 0.05]).T)

    def predict(self, evidence: Sequence[Evidence], target: Target, query: Query | None) -> Array:
        assert isinstance(target, Numbers)
        return target.restored(self.scores(evidence), self.limits if self.is_forecast else None)

    def ranges(self, evidence: Sequence[Evidence], target: Target, coverage: float) -> Array:
        assert isinstance(target, Numbers)
        tail = (1 - coverage) / 2
        # A range always holds its estimate, however narrow it is asked to be.
        below, above = np.interp([tail, 1 - tail], self.ranks, self.residuals)
        signs = self.log_spreads(evidence)
        spread = np.exp(signs @ self.exponents).reshape(len(signs), -1)
        reaches = spread * [-min(below, 0), max(above, 0)]
        for variances in (drift for each in evidence for drift in each.drifts):
            reaches = np.hypot(reaches, -NormalDist().inv_cdf(tail) * np.sqrt(variances)[:, None])
        ends = self.scores(evidence) + reaches * [-1, 1]
        if self.limits is None:
            return target.restored(ends)
        # Rows that were added after the fit can lie beyond its limits.
        limits = np.array([min(self.limits[0], target.low), max(self.limits[1], target.high)])
        ends, estimates = target.restored(ends, limits), self.predict(evidence, target, None)
        return np.hstack([np.minimum(ends[:, :1], estimates), np.maximum(ends[:, 1:], estimates)])

    def check(self, evidence: Sequence[Evidence], target: Target) -> None:
        super().check(evidence, target)
        count, n_signs = len(self.residuals), self.log_spreads(evidence).shape[1]
        require(
            isinstance(target, Numbers)
            and count > 0
            and is_finite(self.residuals, count)
            and is_finite(self.ranks, count)
            and (self.limits is None or (self.limits.shape == (2,) and np.diff(self.limits) > 0))
            and is_finite(self.exponents, n_signs, *[2] * (self.exponents.ndim > 1)),
            "the weights of the stack",
        )
