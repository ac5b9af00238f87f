"""Estimate the log-odds that a pair is a match, with no labels.

There are three kinds of evidence, and the tables decide how much each counts.

- A record with at most one match in another table is judged by its *margin*.
- A record that is likely to have several matches is judged by its *contrast*.
- Where matches are rare, most near pairs are chance, so a pair needs *agreement* on several
  informative columns. That evidence stands by itself: no pair gets lower log-odds than it gives.

The odds also rise with the share of records that seem to have a match, so tables with no entity in
common get few matches.

The numbers in this module were fitted to the development pairs of the benchmark's sets, to versions
of those with little overlap, unequal lengths or several matches for a record, and to short tables
with planted duplicates.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from farmetric._core.arrays import Array
from farmetric.linkage.candidates import Candidates
from farmetric.linkage.learning.context import Context
from farmetric.numerics.links import expit


@dataclass(frozen=True)
class Prior:
    """The prior's log-odds are a weighted sum of the evidence of a pair's two records.

    ``margin_weights`` and ``contrast_weights`` have one entry for the pair's first record, and one
    for its second. Beyond ``max_usual_distance``, the log-odds fall with the slope ``excess_cost``.
    """

    margin_weights: tuple[float, float]
    contrast_weights: tuple[float, float]
    agreement_weight: float = 0.0
    intercept: float = 0.0
    max_usual_distance: float = 1.0
    excess_cost: float = 0.0

    @classmethod
    def fit(cls, candidates: Candidates, context: Context) -> Self:
        """Adapt the prior to these tables."""
        if candidates.are_within_table:
            return cls._for_duplicates(candidates, context)
        return cls._for_two_tables(candidates, context)

    @classmethod
    def _for_duplicates(cls, candidates: Candidates, context: Context) -> Self:
        """Go by agreement, and change over to contrast as records have more duplicates each."""
        strict = cls(margin_weights=(0.0, 0.0), contrast_weights=(0.0, 0.0), agreement_weight=1.0)
        shift = 1.9 * float(np.log1p(strict._matched_share(candidates, context) / 0.05))
        strict = strict._shifted(shift)
        n_duplicates = 2 * expit(strict.log_odds(context)).sum() / candidates.n_records
        n_beyond_first = n_duplicates - strict._matched_share(candidates, context)
        share = float(np.clip((n_beyond_first - 0.6) / 0.6, 0, 1))
        return replace(
            strict,
            contrast_weights=(share / 2, share / 2),
            agreement_weight=1 - share,
            intercept=(1 - share) * shift + share * 2.7,
        )

    @classmethod
    def _for_two_tables(cls, candidates: Candidates, context: Context) -> Self:
        """Judge each table's records by their margins, or by contrast if they match several."""
        uniqueness = _uniqueness(context)
        prior = cls(
            margin_weights=_as_pair(uniqueness / 2),
            contrast_weights=_as_pair((1 - uniqueness) / 4),
            intercept=float(np.mean(1 - uniqueness)),
        )
        # A record in a long table has few rivals from a short one, so being its best says less.
        n_right = candidates.n_records - candidates.n_left
        imbalance = abs(np.log(candidates.n_left / n_right)) * uniqueness.min()
        log_share = np.log(0.01 + prior._matched_share(candidates, context))
        shift = float(5.6 * log_share - 0.9 * imbalance)
        return prior._shifted(shift)._with_usual_distance(context)._shifted(3.3)

    def log_odds(self, context: Context) -> Array:
        """Return the log-odds that each pair is a match."""
        excess = np.maximum(context.distances - self.max_usual_distance, 0)
        log_odds = self.intercept - self.excess_cost * excess
        log_odds += np.array(self.contrast_weights, np.float32) @ _contrast_evidence(context)
        log_odds += np.array(self.margin_weights, np.float32) @ _margin_evidence(context)
        agreement = _agreement_evidence(context)
        return np.asarray(np.maximum(log_odds + self.agreement_weight * agreement, agreement))

    def _shifted(self, shift: float) -> Self:
        return replace(self, intercept=self.intercept + shift)

    def _matched_share(self, candidates: Candidates, context: Context) -> float:
        """Return the expected share of records with a match, in the table that has the larger."""
        best = candidates.largest(expit(self.log_odds(context)))
        tables = [best[: candidates.n_left], best[candidates.n_left :]]
        return float(max(table.mean() for table in tables if len(table)))

    def _with_usual_distance(self, context: Context, *, min_spread: float = 0.05) -> Self:
        """Measure how far apart the sure matches of these tables are, which no fixed number says.

        A pair that is several standard deviations farther then fails, even with a margin.
        """
        weights = expit(self.log_odds(context)).astype(np.float64) ** 2
        weights /= weights.sum() + 1e-30
        mean = float(weights @ context.distances)
        spread = float(np.sqrt(weights @ (context.distances - mean) ** 2 + min_spread**2))
        return replace(self, max_usual_distance=mean + 2.2 * spread, excess_cost=1.25 / spread)


def _margin_evidence(context: Context) -> Array:
    """Return each record's log-odds if it has one match at most. Being its best counts extra."""
    return np.asarray(13.6 * context.margins + 1.2 * context.is_best_smoothed - 2.1)


def _contrast_evidence(context: Context) -> Array:
    """Return each record's log-odds if it may have several matches."""
    return np.asarray(15 * context.contrasts - 12 * context.distances + 2)


def _agreement_evidence(context: Context) -> Array:
    """Return the pair's log-odds if hardly any record has a match. Equal records always pass."""
    shared_margins = np.maximum(context.margins.min(axis=0), 0)
    equality = np.maximum(1 - context.distances / 0.15, 0)
    log_odds = 2.9 * np.minimum(context.agreements, 3) + 8.8 * context.contrasts.mean(axis=0)
    return np.asarray(log_odds + 6.3 * shared_margins + 6 * equality - 12.2)


def _uniqueness(context: Context, *, low: float = 0.5, high: float = 0.7) -> Array:
    """Tell for each table how far its records have one match at most, from 0 to 1.

    If they do, a likely pair that is the best of the other record is mostly the best of both. The
    result rises as that share goes from ``low`` to ``high``.
    """
    likely = expit(_contrast_evidence(context).mean(axis=0))
    is_best = context.margins >= 0
    shares = (likely @ is_best.all(axis=0) + 1) / (is_best[::-1] @ likely + 1)
    return np.asarray(np.clip((shares - low) / (high - low), 0, 1))


def _as_pair(values: Array) -> tuple[float, float]:
    return float(values[0]), float(values[1])
