"""Turn labels into the classifier's examples. Users often label matches alone.

A classifier needs non-matches too, and as far as the labels lack them, it has two more sources.

1. The other candidates of a record that has a labelled match are probably none, if the user tends
   to list all of a record's matches. How far they do is estimated from the labels.
2. Records with no match at all have no labelled match either. So the remaining pairs count a
   little, with the probabilities that the prior gives them.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric.linkage.candidates import Candidates
from farmetric.linkage.labels import PairLabels


@dataclass(frozen=True, eq=False)
class Examples:
    """These candidate pairs, by position, each have a target from 0 to 1 and a weight."""

    pairs: Array
    targets: Array
    weights: Array


def known_targets(candidates: Candidates, labels: PairLabels) -> Array:
    """Return each candidate's label or NaN. Within a table, matches are transitive."""
    targets = np.full(len(candidates), np.nan, np.float32)
    positions = candidates.find(labels.first, labels.second)
    targets[positions[positions >= 0]] = labels.is_match[positions >= 0]
    if candidates.are_within_table:
        targets[labels.groups[candidates.first] == labels.groups[candidates.second]] = 1
    return targets


def labelled_examples(
    candidates: Candidates,
    labels: PairLabels,
    probabilities: Array,
    rng: np.random.Generator,
    *,
    background_weight: float = 0.5,
    max_examples: int = 40_000,
) -> Examples:
    """Return the labelled candidates, and the others as the prior's ``probabilities`` suggest."""
    known = known_targets(candidates, labels)
    is_known = ~np.isnan(known)
    n_matches = int(np.sum(known == 1))
    n_lacking = max(0, n_matches - int(np.sum(known == 0)))
    targets = np.where(is_known, known, probabilities)
    n_expected = max(1, n_matches, probabilities.sum())
    weights = np.where(is_known, 1, background_weight * n_lacking / n_expected)

    labelled_ends = labels.has_match[candidates.ends].mean(axis=0)
    is_implied = (labelled_ends > 0) & ~is_known
    completeness, targets[is_implied] = _given_unlisted(probabilities[is_implied], n_matches)
    # If the list is far from complete, these targets only repeat the prior, so they count little.
    weights[is_implied] = completeness**2 * n_lacking / max(1, n_matches)
    if candidates.are_within_table:
        # A non-match gets in if either record is labelled, and a match only if both are. Half the
        # weight for each labelled record keeps the two in proportion.
        weights[is_implied] *= labelled_ends[is_implied]
    interest = np.where(is_known, 1, np.maximum(probabilities, targets))
    return sample_examples(targets, weights, interest, max_examples, rng)


def sample_examples(
    targets: Array,
    weights: Array,
    probabilities: Array,
    max_examples: int,
    rng: np.random.Generator,
    *,
    min_rate: float = 0.03,
) -> Examples:
    """Sample the pairs, the light and the improbable ones thinly, and weight them to make up."""
    rates = np.clip(4 * probabilities, min_rate, 1) * np.minimum(weights, 1)
    rates *= min(1, max_examples / max(1, rates.sum()))
    pairs = np.flatnonzero(rng.random(len(rates)) < rates)
    return Examples(pairs, targets[pairs], weights[pairs] / rates[pairs])


def _given_unlisted(
    probabilities: Array, n_listed: int, *, n_steps: int = 10
) -> tuple[float, Array]:
    """Estimate by EM what share of the labelled records' matches the user listed.

    Also return the probability of each of their other pairs, given that it was not listed.
    """
    posteriors = probabilities
    completeness = 0.0
    for _ in range(n_steps):
        completeness = n_listed / (n_listed + float(posteriors.sum()) + 1e-3)
        unlisted_matches = probabilities * (1 - completeness)
        posteriors = unlisted_matches / (unlisted_matches + (1 - probabilities) + 1e-12)
    return completeness, posteriors
