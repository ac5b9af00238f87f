"""Score the candidates of new records, each record by itself.

A fit judges a pair by the other candidates of both its records. A new record's result must not
depend on which others arrive with it, so only its own candidates count. A classifier learns to give
the fit's probabilities from that half of the context.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric.linkage.learning.classifier import ClassifierLearner, PairClassifier
from farmetric.linkage.learning.context import Context
from farmetric.linkage.learning.examples import sample_examples
from farmetric.linkage.learning.features import pair_features
from farmetric.linkage.learning.prior import Prior
from farmetric.numerics.links import expit

if TYPE_CHECKING:
    from farmetric.linkage.learning.loop import Estimate, PairLearner


@dataclass(frozen=True, eq=False)
class NewRecordScorer:
    """A scorer gives the probabilities of pairs whose first record is new."""

    prior: Prior
    classifier: PairClassifier

    @classmethod
    def fit(
        cls, learner: "PairLearner", estimate: "Estimate", *, max_examples: int = 15_000
    ) -> Self:
        """Learn from a fit's candidates, with their first records standing in for new ones."""
        rng = np.random.default_rng(learner.seed)
        targets = estimate.probabilities
        # Pairs that look good to their first record, but are not, are the ones to learn from.
        apparent = expit(estimate.prior.log_odds(estimate.context.of_first_records()))
        interest = np.maximum(targets, apparent)
        examples = sample_examples(targets, np.ones(len(targets)), interest, max_examples, rng)
        context = estimate.context.take(examples.pairs)
        features = _features(estimate.prior, context, learner.values[examples.pairs])
        groups = learner.candidates.first[examples.pairs]
        classifier_learner = ClassifierLearner(n_forests=1, max_rounds=60)
        return cls(estimate.prior, classifier_learner.fit(features, examples, groups, learner.pool))

    def probabilities(self, context: Context, values: Array) -> Array:
        """Return each pair's probability, given its context and its views' values."""
        return expit(self.classifier.log_odds(_features(self.prior, context, values)))


def _features(prior: Prior, context: Context, values: Array) -> Array:
    context = context.of_first_records()
    return pair_features(prior.log_odds(context), context, values)
