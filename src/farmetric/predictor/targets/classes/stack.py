"""The stack for classes is a softmax of the parts' weighted log probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.numerics.links import softmax
from farmetric.predictor.parts.base import NEIGHBOURS, PartOutputs
from farmetric.predictor.query import Query
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Classes

# No probability is 0, so a log loss is always finite.
_LEAST = 1e-12
# An added class may have a few rows only, which a kernel tuned to the old classes would drown. So
# its probability is its share of a sharp vote, in which neighbours are about 1 apart.
_ADDED_NEIGHBOURS, _ADDED_TEMPERATURE = 16, 0.1


@dataclass(frozen=True, eq=False)
class ClassStack(Stack):
    """A softmax of the weighted terms plus ``biases``, with odds multiplied by ``class_weights``.

    Both count the classes of the fit in their order of appearance.
    """

    biases: Floats
    class_weights: Floats

    def weighted(self, target: Classes) -> "Stack":
        weights = target.in_own_order(target.class_weights[None])[0]
        return replace(self, class_weights=weights[: len(self.biases)])

    def predict(self, evidence: PartOutputs, target: Classes, query: Query | None) -> Array:
        scores, count = self.scores(evidence), len(self.biases)
        scores[:, :count] += self.biases
        for variances in (drift for each in evidence.values() for drift in each.drifts):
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

    def check(self, evidence: PartOutputs, target: Classes) -> None:
        super().check(evidence, target)
        count = len(self.biases)
        require(
            isinstance(target, Classes)
            and count in (0, evidence[NEIGHBOURS].terms.shape[1])
            and is_finite(self.biases, count)
            and is_finite(self.class_weights, count)
            and (self.class_weights >= 0).all(),
            "the weights of the stack",
        )
