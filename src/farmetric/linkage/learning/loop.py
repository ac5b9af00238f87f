"""Alternate between the distance and the probabilities, first without labels and then with them."""

from dataclasses import dataclass, field, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.linkage.candidates import Candidates
from farmetric.linkage.decisions import Decider
from farmetric.linkage.labels import PairLabels
from farmetric.linkage.learning.classifier import ClassifierLearner
from farmetric.linkage.learning.context import Context
from farmetric.linkage.learning.distance import ViewDistance
from farmetric.linkage.learning.examples import Examples, labelled_examples
from farmetric.linkage.learning.features import CandidateFeatures
from farmetric.linkage.learning.prior import Prior
from farmetric.linkage.learning.triplets import DistanceLearner
from farmetric.numerics.links import expit
from farmetric.numerics.threads import ThreadPool, blocks


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimate holds a distance, the prior under it, and the candidates' ``probabilities``."""

    distance: ViewDistance
    context: Context
    prior: Prior
    probabilities: Array


@dataclass(frozen=True, eq=False)
class PairLearner:
    """A learner estimates the probabilities of the ``candidates``, from their views' ``values``."""

    candidates: Candidates
    values: Array
    agreements: Array
    starting_distance: ViewDistance
    seed: int
    pool: ThreadPool
    distance_learner: DistanceLearner = field(default_factory=DistanceLearner)
    classifier_learner: ClassifierLearner = field(default_factory=ClassifierLearner)
    # One task of the pool classifies this many pairs.
    block_pairs: int = 30_000

    def without_labels(self, distance: ViewDistance) -> Estimate:
        """Learn from the matches under ``distance``, and take the prior's probabilities."""
        no_labels = PairLabels.none(self.candidates.n_records)
        return self._under(self._relearned_distance(self._under(distance), no_labels))

    def with_labels(self, estimate: Estimate, labels: PairLabels) -> Estimate:
        """Correct the result of `without_labels`, learn the distance again, and correct anew."""
        rng = np.random.default_rng(self.seed)
        examples = labelled_examples(self.candidates, labels, estimate.probabilities, rng)
        if len(examples.pairs) == 0:
            return estimate
        linear_learner = replace(self.classifier_learner, n_forests=0)
        estimate = self._corrected(estimate, examples, labels, linear_learner)
        estimate = self._under(self._relearned_distance(estimate, labels))
        return self._corrected(estimate, examples, labels, self.classifier_learner)

    def _under(self, distance: ViewDistance) -> Estimate:
        """Return the prior's estimate under this distance."""
        distances = distance.measure(self.values, self.pool)
        context = Context.of(self.candidates, distances, self.agreements)
        prior = Prior.fit(self.candidates, context)
        return Estimate(distance, context, prior, expit(prior.log_odds(context)))

    def _relearned_distance(self, estimate: Estimate, labels: PairLabels) -> ViewDistance:
        """Learn the distance from the matches that the estimate and the labels give."""
        candidates = self.candidates
        decisions = Decider().decide(candidates, estimate.probabilities, labels)
        is_match = decisions.are_matched(candidates.first, candidates.second, candidates.n_records)
        return self.distance_learner.learn(
            self.starting_distance,
            candidates,
            self.values,
            estimate.context.distances,
            is_match,
            is_non_match=~is_match & (estimate.probabilities < 0.5),
            rng=np.random.default_rng(self.seed),
        )

    def _corrected(
        self, estimate: Estimate, examples: Examples, labels: PairLabels, learner: ClassifierLearner
    ) -> Estimate:
        """Replace the prior's probabilities by those of a classifier."""
        log_odds = estimate.prior.log_odds(estimate.context)
        features = CandidateFeatures(self.candidates, self.values, estimate.context, log_odds)
        groups = labels.groups[self.candidates.first[examples.pairs]]
        classifier = learner.fit(features.of(examples.pairs), examples, groups, self.pool)
        corrected = self.pool.map(
            lambda block: classifier.log_odds(features.of(block)),
            blocks(len(self.candidates), self.block_pairs),
        )
        return replace(estimate, probabilities=expit(np.concatenate(corrected)))
