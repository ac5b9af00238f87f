"""Learn the weights of the views from triplets, with the paper's solver.

This is its Equation 4 at M = I, where a view stands for a column's squared difference. A triplet is
a record, its match, and one of its nearest candidates that is no match.
"""

from dataclasses import dataclass, field

import numpy as np

from farmetric._core.arrays import Array
from farmetric.linkage.candidates import Candidates
from farmetric.linkage.learning.distance import ViewDistance
from farmetric.metric.triplets.losses import SmoothHinge
from farmetric.metric.triplets.solver.steps import minimise_with_l1
from farmetric.numerics.fista import StoppingRule


@dataclass(frozen=True)
class DistanceLearner:
    """A learner fits the weights to triplets, and shrinks them towards the starting weights."""

    # At most so many matches are used, each against so many of its record's nearest non-matches.
    max_matches: int = 6000
    n_impostors: int = 5
    # This is λ₂, the ℓ1 penalty on w.
    weight_alpha: float = 0.001
    stopping: StoppingRule = field(default_factory=lambda: StoppingRule(steps=60, tol=1e-4))
    # A few views often suffice to rank the candidates, but not to tell that a record has no match.
    # So the start keeps this share. The rest is shrunk by n / (n + prior_matches), for n hard ones.
    shrinkage: float = 0.25
    prior_matches: int = 50

    def learn(
        self,
        start: ViewDistance,
        candidates: Candidates,
        values: Array,
        distances: Array,
        is_match: Array,
        is_non_match: Array,
        rng: np.random.Generator,
    ) -> ViewDistance:
        """Return the distance that puts the matches nearer than the non-matches.

        The impostors are the nearest under the current ``distances``.
        """
        matches, impostors = self._mine(candidates, distances, is_match, is_non_match, rng)
        if len(matches) == 0:
            return start
        differences = start.filled(values[impostors]) - start.filled(values[matches])
        learned = self.solve(differences)
        if not learned.any():
            return start
        # Only the triplets inside the margin hold the weights in place. If those are few, they may
        # well be wrong matches, from which self-training would go on to find more.
        n_matches = len(np.unique(matches[differences @ learned < 1]))
        learned_share = (1 - self.shrinkage) * n_matches / (n_matches + self.prior_matches)
        weights = learned_share * learned / learned.sum() + (1 - learned_share) * start.weights
        return ViewDistance(weights.astype(np.float32), start.neutral)

    def solve(self, differences: Array) -> Array:
        """Minimise the triplet loss plus the ℓ1 penalty on w, and return w².

        ``differences`` holds the impostor's views minus the match's, with shape (triplets, views).
        """
        loss = SmoothHinge()

        def loss_and_gradient(weights: Array, with_gradient: bool) -> tuple[float, Array]:
            losses, slopes = loss.value_and_slope(differences @ weights**2)
            return float(losses.mean()), 2 * weights * (slopes @ differences) / len(slopes)

        n_views = differences.shape[1]
        # The margin of 1 is then a quarter of the largest distance.
        start = np.full(n_views, 2 / np.sqrt(n_views), differences.dtype)
        curvatures = np.mean(differences**2, axis=0) + 1e-3
        descent = minimise_with_l1(
            loss_and_gradient, start, self.weight_alpha, curvatures, self.stopping
        )
        return np.asarray(descent.point**2)

    def _mine(
        self,
        candidates: Candidates,
        distances: Array,
        is_match: Array,
        is_non_match: Array,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """Return the two candidate pairs of each triplet, which have its anchor in common."""
        sides, matches = np.nonzero(np.tile(is_match, (2, 1)))
        chosen = rng.permutation(len(matches))[: self.max_matches]
        matches = matches[chosen]
        anchors = candidates.ends[sides[chosen], matches]

        is_anchor = np.bincount(anchors, minlength=candidates.n_records) > 0
        sides, others = np.nonzero(is_anchor[candidates.ends] & is_non_match)
        owners = candidates.ends[sides, others]
        order = np.lexsort((distances[others], owners))
        owners = owners[order]
        positions = owners.searchsorted(anchors)[:, None] + np.arange(self.n_impostors)
        exists = positions < owners.searchsorted(anchors, "right")[:, None]
        return np.repeat(matches, exists.sum(axis=1)), others[order][positions[exists]]
