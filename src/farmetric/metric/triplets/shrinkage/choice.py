"""Choose how far to shrink a metric, and whether its dropped columns return."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.fit import (
    NothingToLearnError,
    PreparedFit,
    TripletOptions,
    prepare_fit,
)
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.shards.sources import LocalSource
from farmetric.metric.triplets.shrinkage.mixture import (
    euclidean_metric,
    mix_metrics,
)
from farmetric.metric.triplets.shrinkage.scores import Mixtures, Ranking
from farmetric.metric.triplets.supervision import GivenTriplets, Labels
from farmetric.numerics.significance import exceeds_zero
from farmetric.numerics.threads import ThreadPool
from farmetric.search.duplicates import deduplication_mask

NOTHING_LEARNED_WARNING = (
    "Held-out rows do not show that the learned metric has better neighbours than the Euclidean "
    "distance, so the result is the Euclidean distance. Give more pairs or triplets."
)


def shrink(prepared: PreparedFit, metric: Metric) -> tuple[Metric, float]:
    """Return the metric after the shrinkage that the options ask for, and its share."""
    options = prepared.options
    if options.shrinkage == 0 or (options.shrinkage == "auto" and not _needs_validation(prepared)):
        return metric, 0.0
    plan = prepared.problem.plan
    rows = np.sort(plan.shard_rows[0])
    supervision = plan.supervision
    if isinstance(supervision, Labels):
        supervision = Labels(supervision.codes[rows])
    settings = prepared.settings
    strength = settings.weight_alpha / prepared.safe_alpha
    shrinker = _Shrinker(
        supervision, plan.scaling, options, settings.seed, prepared.groups, strength
    )
    return plan.source.call_on_rows(partial(shrinker.shrink, metric), rows)


def _needs_validation(prepared: PreparedFit, *, min_rows_per_dimension: float = 2.0) -> bool:
    """Tell whether "auto" chooses a share, which takes up to five more fits.

    It leaves alone a fit whose penalty or rank the caller has set. Labels do not overfit where they
    fill a shard, or where a class has ``min_rows_per_dimension`` rows for each effective dimension.
    """
    options = prepared.options
    if options.weight_alpha != "auto" or isinstance(options.n_components, int):
        return False
    plan = prepared.problem.plan
    if not isinstance(plan.supervision, Labels):
        return True
    [n_distinct_rows] = prepared.problem.shards.map(1, Shard.n_rows)
    rows_per_class = n_distinct_rows / (plan.supervision.codes.max() + 1)
    has_few_rows = rows_per_class < min_rows_per_dimension * prepared.effective_dimension
    return len(plan) == 1 and bool(has_few_rows)


@dataclass(frozen=True, eq=False)
class _Shrinker:
    """It validates and applies the shrinkage where the rows live, which may be on a worker.

    Attributes
    ----------
    supervision, scaling, options, seed, groups
        Those of the fit.
    strength : float
        The fit's penalty over the automatic one.
    shares : tuple of float
        The shares to try, from 0 to 1.
    n_folds, max_fold_queries, enough_queries : int
        The folds split the rows, since a metric can memorise a row that several pairs name. Only as
        many run as it takes to have ``enough_queries``.
    min_queries : int
        Fewer held-out rows show nothing.
    max_sample_rows : int
        The variances and principal directions come from so many rows.
    """

    supervision: Labels | GivenTriplets
    scaling: Scaling
    options: TripletOptions
    seed: int
    groups: Array | None
    strength: float
    shares: tuple[float, ...] = (0.0, 0.1, 0.25, 0.5, 0.7, 0.85, 1.0)
    n_folds: int = 5
    max_fold_queries: int = 500
    enough_queries: int = 1000
    min_queries: int = 20
    max_sample_rows: int = 2000

    def shrink(self, metric: Metric, rows: Rows, pool: ThreadPool) -> tuple[Metric, float]:
        """Return the shrunk metric, and its share of the Euclidean distance."""
        if isinstance(self.options.shrinkage, str):
            shrinker, distinct_rows = self._without_duplicates(rows)
            share, revives = shrinker._choose(metric, distinct_rows, pool)
        else:
            share = self.options.shrinkage
            revives = False
        if not share:
            return metric, 0.0
        sample = self._sample(rows)
        euclidean = self._euclidean(sample, self.scaling.inputs if revives else metric.inputs)
        mixed = mix_metrics(metric, euclidean, share, sample)
        return mixed.on_principal_axes(self.options.n_components), float(share)

    def _without_duplicates(self, rows: Rows) -> tuple["_Shrinker", Rows]:
        """Drop the labelled duplicates that the fit dropped, which would leak between the folds."""
        if not isinstance(self.supervision, Labels):
            return self, rows
        codes = self.supervision.codes
        is_kept = deduplication_mask(self.scaling.apply(rows), codes)
        if is_kept is None:
            return self, rows
        return replace(self, supervision=Labels(codes[is_kept])), rows[is_kept]

    def _choose(self, metric: Metric, rows: Rows, pool: ThreadPool) -> tuple[float, bool]:
        """Return the share, and whether the Euclidean part has the dropped columns too."""
        revives = self._dropped_columns_inform(metric, rows)
        supervision = self.supervision
        if isinstance(supervision, Labels):
            if not revives:
                return 0.0, False
            scores, _ = self._cross_validate(rows, revives, pool)
            is_tested = scores.shape[1] >= self.min_queries
            return self.shares[_choose_for_labels(scores) if is_tested else 0], True

        scores, order_errors = self._cross_validate(rows, revives, pool)
        if scores.shape[1] < self.min_queries:
            return 1.0, True
        # Random pairs that are in truth alike add errors to every share, and lower the ratio.
        max_error_ratio = 1.1 if supervision.lacks_dissimilar_pairs else 1.5
        share = self.shares[_choose_for_comparisons(scores, order_errors, max_error_ratio)]
        return share, revives or share == 1

    def _dropped_columns_inform(
        self, metric: Metric, rows: Rows, *, n_standard_errors: float = 2.5
    ) -> bool:
        """Tell whether the dropped columns, by themselves, rank the rows better than chance."""
        is_dropped = ~np.isin(self.scaling.inputs, metric.inputs)
        if not is_dropped.any():
            return True
        rng = np.random.default_rng(self.seed)
        queries = rng.permutation(self.supervision.named_rows())[: self.max_fold_queries]
        ranking = Ranking.of(self.supervision, queries, rows.shape[0], rng)
        points = self.scaling.apply(rows[ranking.rows])[:, is_dropped]
        scores = ranking.overall_scores(ranking.squared_distances(points))
        return bool(exceeds_zero(scores, n_standard_errors))

    def _cross_validate(self, rows: Rows, revives: bool, pool: ThreadPool) -> tuple[Array, Array]:
        """Return the held-out rows' scores, and the held-out comparisons' errors, for each share.

        Both have a first axis over the shares. Labels have no comparisons.
        """
        rng = np.random.default_rng(self.seed)
        supervision = self.supervision
        sample = self._sample(rows)
        on_all_inputs = self._euclidean(sample, self.scaling.inputs)
        named_rows = rng.permutation(supervision.named_rows())
        scores = np.empty((len(self.shares), 0))
        errors = np.empty((len(self.shares), 0))
        for held_out in np.array_split(named_rows, min(self.n_folds, len(named_rows))):
            try:
                learned = self._learn_without(held_out, rows, pool)
            except NothingToLearnError:
                continue
            target = on_all_inputs if revives else self._euclidean(sample, learned.inputs)
            mixtures = Mixtures(self.shares, learned, target, on_all_inputs, rows, pool)
            queries = held_out[: self.max_fold_queries]
            ranking = Ranking.of(supervision, queries, rows.shape[0], rng)
            scores = np.hstack(
                [scores, mixtures.near_scores(ranking, supervision.ranking_sharpness)]
            )
            if isinstance(supervision, GivenTriplets):
                errors = np.hstack([errors, mixtures.order_errors(supervision.naming(queries))])
            if scores.shape[1] >= self.enough_queries:
                break
        return scores, errors

    def _learn_without(self, held_out: Array, rows: Rows, pool: ThreadPool) -> Metric:
        """Repeat the fit, without anything that the supervision says of the held-out rows."""
        train_rows, supervision = self.supervision.without_rows(held_out, rows)
        if not supervision.has_triplets(train_rows.shape[0]):
            raise NothingToLearnError("The fold has no triplet.")
        source = LocalSource(train_rows, pool)
        prepared = prepare_fit(source, supervision, self.options, self.seed, groups=self.groups)
        [solution] = prepared.path([self.strength * prepared.safe_alpha])
        return prepared.to_metric(solution)

    def _sample(self, rows: Rows) -> Rows:
        return rows[:: 1 + rows.shape[0] // self.max_sample_rows]

    def _euclidean(self, sample: Rows, inputs: Array) -> Metric:
        return euclidean_metric(sample, self.scaling, inputs, self.options.standardize)


def _choose_for_labels(scores: Array, *, n_standard_errors: float = 1.0) -> int:
    """Return the position of the best share, or of 0 if the learned metric leads the Euclidean one.

    Shrinkage costs labels their selection of columns, so it is only a remedy for being no better.
    """
    if exceeds_zero(scores[0] - scores[-1], n_standard_errors):
        return 0
    return int(scores[:-1].mean(axis=1).argmax())


def _choose_for_comparisons(
    scores: Array,
    order_errors: Array,
    max_error_ratio: float,
    *,
    score_standard_errors: float = 3.0,
    error_standard_errors: float = 2.0,
) -> int:
    """Return the position of the largest share that held-out pairs or triplets do not rule out.

    Most pairs are far apart, and favour a metric that separates the classes at the cost of the
    nearest rows. So a share is ruled out only if its score trails by more standard errors than
    usual, or if it clearly misorders ``max_error_ratio`` times as many comparisons as the best.

    A metric whose neighbours are that clearly better than the Euclidean ones, and which halves the
    misordered comparisons, needs no such care. It is shrunk no further than helps the order.
    """
    deficits = scores[scores.mean(axis=1).argmax()] - scores
    largest = int(np.flatnonzero(~exceeds_zero(deficits, score_standard_errors))[-1])
    if not order_errors.size:
        return largest
    best = int(order_errors.mean(axis=1).argmin())
    halves_errors = 2 * order_errors[0].mean() < order_errors[-1].mean()
    if halves_errors and exceeds_zero(scores[0] - scores[-1], score_standard_errors):
        return min(largest, best)
    excess = order_errors - max_error_ratio * order_errors[best]
    return min(largest, int(np.flatnonzero(~exceeds_zero(excess, error_standard_errors))[-1]))
