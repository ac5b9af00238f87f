"""Test which columns are useful.

A `ColumnScreen` holds the encoded rows, and can be run on any subset of them. Each run is a
`ColumnTests`, which has a method for each of the four tests. All masks and arrays over columns
follow the order of the usable columns, which is that of the plain encoding's ``sources``.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import false_discovery_control, rankdata

from farmetric._core.arrays import Array, Rows, dense
from farmetric._core.effort import Effort
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.learners import LikelihoodLearner, MetricData
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.interactions import InteractionTest
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.fitting.rows.sampling import normalise_within_classes
from farmetric.predictor.fitting.rows.training_set import TrainingSet, sample_metric_rows
from farmetric.predictor.fitting.selection.association import (
    conditional_p_values,
    effective_cluster_mates,
    leading_coordinates,
    marginal_p_values,
)
from farmetric.predictor.parts.effects.basis import Basis, fit_basis
from farmetric.predictor.parts.effects.fit import FittedEffects, fit_effects, unexplained_variance
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.targets import Target
from farmetric.search.exact import nearest


@dataclass(frozen=True)
class ScreeningSettings:
    """These are the levels and the budgets of the column tests.

    Attributes
    ----------
    false_discovery_rate : float
        That of the test of effects.
    embedding_level : float
        The level for a text or an embedding. It is stricter, since a useless one costs hundreds of
        inputs.
    spread_level : float
        The level for an effect on the size of the errors. One that matters to a range is far below.
    interactions : InteractionTest
        Its level is so strict that interactions add little to the false discovery rate.
    weight_margin : float
        A column passes if its weight in a metric is over this many times the best shuffled
        column's. In simulations useless columns seldom passed 2, and true pairs had 3 or more.
    min_shuffled, max_shuffled : int
        The bounds on the number of shuffled columns, which is otherwise that of the candidates.
    pair_rank, max_curved_columns : int
        The products of a number's ``pair_rank`` smoothest coordinates are tested. In a table of
        more than ``max_curved_columns`` columns, only its smoothest one counts.
    pair_rows, pair_neighbours : int
        The most rows in the test of pairs, and the neighbours whose mean residual it subtracts.
    min_cluster_mates : float
        Clusters are ignored if a row has fewer others in its own, on average. No statistic is then
        a tenth too large.
    """

    false_discovery_rate: float = 0.05
    embedding_level: float = 0.01
    spread_level: float = 1e-4
    interactions: InteractionTest = field(default_factory=InteractionTest)
    weight_margin: float = 2.0
    min_shuffled: int = 20
    max_shuffled: int = 1000
    pair_rank: int = 3
    max_curved_columns: int = 200
    pair_rows: int = 8000
    pair_neighbours: int = 10
    min_cluster_mates: float = 0.1


@dataclass(frozen=True, eq=False)
class Screening:
    """This is the outcome of the tests.

    Attributes
    ----------
    passed : ndarray of bool, of shape (n_columns,)
    evidence : ndarray of shape (n_columns,)
        A score that ranks the columns. For one run, it is minus the log p-value of their effects.
    """

    passed: Array
    evidence: Array

    def ranked(self) -> Array:
        """Return the columns from best to worst, with all that passed before all that failed."""
        return np.lexsort([-self.evidence, ~self.passed])


@dataclass(frozen=True, eq=False)
class ColumnScreen:
    """This holds all the usable columns of a sample of the examples, ready to be tested.

    Attributes
    ----------
    basis : Basis
    rows : EncodedRows
    target : Target
    embeddings : list of ndarray
        The columns of each text or embedding, which pass or fail together.
    effort : Effort
    clusters : ndarray of shape (n_rows,)
        Each row's code in `TrainingSet.clusters`.
    time_column : int or None
        The column that holds the time.
    settings : ScreeningSettings
    """

    basis: Basis
    rows: EncodedRows
    target: Target
    embeddings: list[Array]
    effort: Effort
    clusters: Array
    time_column: int | None
    settings: ScreeningSettings = field(default_factory=ScreeningSettings)

    @classmethod
    def of(cls, training_set: TrainingSet) -> "ColumnScreen":
        """Sample and encode the examples of a training set."""
        encoding = training_set.plain_encoding
        value_encoding = encoding.with_levels()
        target = normalise_within_classes(training_set.example_target).coarse()
        effort = training_set.effort
        all_examples = np.arange(len(training_set.rows))
        sampled = sample_metric_rows(target, all_examples, effort.metric_rows, training_set.seed)
        rows = EncodedRows.of(training_set.example_table.take(sampled), encoding, value_encoding)
        time_position = training_set.time_position(value_encoding)
        return cls(
            basis=fit_basis(rows.values, value_encoding, target.n_outputs, time_position),
            rows=rows,
            target=target.take(sampled),
            embeddings=[np.unique(rows.input_columns[inputs]) for inputs in encoding.embeddings],
            effort=effort,
            clusters=training_set.clusters[sampled],
            time_column=None if time_position is None else rows.value_columns[time_position],
        )

    @property
    def is_tabular(self) -> Array:
        """Return a mask of the columns that are not part of a text or an embedding."""
        is_tabular = np.ones(self.rows.n_columns, bool)
        for columns in self.embeddings:
            is_tabular[columns] = False
        return is_tabular

    def run(self, seed: int, rows: Array | None = None, max_tries: int = 1) -> Screening:
        """Test the columns on these rows, or on all. Each test sees only those that still fail.

        Texts and embeddings get only the first test. ``max_tries`` is that of
        `ColumnTests.test_metric_weights`.
        """
        tests = ColumnTests.of(self, np.arange(len(self.rows)) if rows is None else rows)
        is_tabular = self.is_tabular
        passed, p_values = tests.test_effects()
        if self.target.has_ranges and (is_tabular & ~passed).any():
            passed |= tests.test_spreads(is_tabular & ~passed)
        if (is_tabular & ~passed).any():
            has_weight, input_scales = tests.test_metric_weights(
                is_tabular & ~passed, seed, max_tries
            )
            passed |= has_weight
            n_pairs = (is_tabular & ~passed).sum() * is_tabular.sum()
            if 0 < n_pairs <= self.settings.interactions.max_pairs:
                passed_scales = input_scales * passed[self.rows.input_columns]
                passed |= tests.test_pairs(is_tabular & ~passed, passed_scales)
        return Screening(passed, -np.log(p_values + 1e-300))

    def fit_effects(self, rows: Array) -> FittedEffects:
        """Fit additive effects of all the columns to these rows."""
        return fit_effects(self.basis, self.target, rows, self.target.links[0], self.effort)

    def residuals(self, effects: Effects, rows: Array) -> Array:
        """Return what the effects leave unexplained of these rows' outputs."""
        predictions = effects.mean(effects.scores(self.basis.design[rows]))
        return np.asarray(self.target.take(rows).outputs - predictions)


class _Clustering(NamedTuple):
    """This measures how far correlated rows inflate each column's statistic.

    ``mates`` holds each column's `effective_cluster_mates`. The two covariances are those between
    two rows of one cluster.
    """

    mates: Array
    output_covariance: float
    residual_covariance: float


def _measure_clustering(screen: ColumnScreen, rows: Array, clusters: Clusters) -> _Clustering:
    """Measure the clustering of the columns, the outputs and the residuals in these rows."""
    if clusters.mean_cluster_mates < screen.settings.min_cluster_mates or len(clusters.sizes) < 2:
        return _Clustering(np.zeros(screen.rows.n_columns), 0.0, 0.0)
    mates = effective_cluster_mates(screen.basis, rows, clusters)
    if screen.time_column is not None:
        # Whether its trend holds is left to the forward folds.
        mates[screen.time_column] = 0

    # The effects could memorise a cluster, so the residuals are cross-fitted on two halves.
    outputs = screen.target.take(rows).outputs
    residuals = np.empty_like(outputs)
    for parity in (0, 1):
        is_held_out = clusters.codes % 2 == parity
        effects = screen.fit_effects(rows[~is_held_out]).effects
        residuals[is_held_out] = screen.residuals(effects, rows[is_held_out])
    output_covariance = clusters.covariance(outputs)
    residual_covariance = min(clusters.covariance(residuals), output_covariance)
    return _Clustering(mates, output_covariance, residual_covariance)


@dataclass(frozen=True, eq=False)
class ColumnTests:
    """These are the tests of a screen's columns, on some of its rows.

    A test takes a mask of the ``candidates``, and returns a mask of those among them that pass.

    Attributes
    ----------
    screen : ColumnScreen
    rows : ndarray
        The positions of the tested rows in the screen.
    target, clusters : Target, Clusters
        Those of the tested rows.
    fitted : FittedEffects
        The additive effects of all the columns, whose residuals the tests use.
    clustering : _Clustering
    """

    screen: ColumnScreen
    rows: Array
    target: Target
    clusters: Clusters
    fitted: FittedEffects
    clustering: _Clustering

    @classmethod
    def of(cls, screen: ColumnScreen, rows: Array) -> "ColumnTests":
        """Compute what the tests share."""
        clusters = Clusters.of(screen.clusters[rows])
        fitted = screen.fit_effects(rows)
        clustering = _measure_clustering(screen, rows, clusters)
        return cls(screen, rows, screen.target.take(rows), clusters, fitted, clustering)

    def test_effects(self) -> tuple[Array, Array]:
        """Test every column's effect, alone and given the others. Return the p-values too."""
        screen = self.screen
        settings = screen.settings
        p_values = self._effect_p_values()
        passed = np.zeros(len(p_values), bool)
        for columns in screen.embeddings:
            adjusted = false_discovery_control(p_values[columns])
            passed[columns] = adjusted.min() <= settings.embedding_level
        is_tabular = screen.is_tabular
        if is_tabular.any():
            passed[is_tabular] = _q_values(p_values[is_tabular]) <= settings.false_discovery_rate
        return passed, p_values

    def test_spreads(self, candidates: Array) -> Array:
        """Test for an effect on the size of a number's errors, which its ranges need."""
        errors = np.abs(self.screen.residuals(self.fitted.effects, self.rows))
        ranks = rankdata(errors, axis=0) / len(errors)
        cluster_variances = self.clustering.mates * self.clusters.covariance(ranks)
        p_values = marginal_p_values(self.screen.basis, self.rows, ranks, cluster_variances)
        bonferroni_p_values = p_values * candidates.sum()
        return np.asarray(candidates & (bonferroni_p_values <= self.screen.settings.spread_level))

    def test_metric_weights(
        self, candidates: Array, seed: int, max_tries: int = 1
    ) -> tuple[Array, Array]:
        """Test whether the candidates outweigh shuffled copies in a learned diagonal metric.

        One try can miss a weak column, whose ratio may be 1 in one try and 3 in the next. So the
        metric is learned up to ``max_tries`` times, while any candidate is within the margin of the
        best shuffled column, on either side. Return the first metric's scale of each input too.
        """
        margin = self.screen.settings.weight_margin
        ratios, input_scales = self._weight_ratios(candidates, seed)
        for retry in range(1, max_tries):
            is_borderline = candidates & (ratios > 1 / margin) & (ratios <= margin)
            if not is_borderline.any():
                break
            new_ratios, _ = self._weight_ratios(candidates, seed + retry)
            ratios = np.where(is_borderline, new_ratios, ratios)
        return candidates & (ratios > margin), input_scales

    def test_pairs(self, candidates: Array, input_scales: Array) -> Array:
        """Test whether the candidates interact with any other column.

        ``input_scales`` is a diagonal metric over the columns that have passed. The mean residual
        of a row's neighbours in it is subtracted, or their interactions would drown a faint pair.
        """
        screen = self.screen
        settings = screen.settings
        n_columns = int(screen.is_tabular.sum())
        rank = settings.pair_rank if n_columns <= settings.max_curved_columns else 1
        n_pairs = int(candidates.sum()) * n_columns * rank**2
        max_rows = min(settings.pair_rows, settings.interactions.affordable_rows(n_pairs))
        rows = self.rows[sample_rows(len(self.rows), max_rows)]
        predictions = self.fitted.effects.expected(screen.rows.values[rows])
        residuals = screen.target.take(rows).outputs - predictions
        if input_scales.any():
            is_used = input_scales > 0
            points = dense(screen.rows.inputs[rows][:, is_used]) * input_scales[is_used]
            n_neighbours = min(settings.pair_neighbours, len(rows) - 1)
            _, neighbours = nearest(points, points, n_neighbours, own=np.arange(len(rows)))
            neighbour_sums = sum(residuals[kth_nearest] for kth_nearest in neighbours.T)
            residuals = residuals - neighbour_sums / n_neighbours

        cluster_variances = self.clustering.mates * self.clustering.residual_covariance
        design_effects = 1 + cluster_variances / (residuals.var(axis=0).sum() or 1)
        tested = np.flatnonzero(candidates)
        coordinates, columns = leading_coordinates(screen.basis, rows, rank)
        partners = settings.interactions.find_partners(
            coordinates, columns, residuals, tested, design_effects
        )
        passed = np.zeros(len(candidates), bool)
        passed[tested] = partners >= 0
        return passed

    def _effect_p_values(self) -> Array:
        """Combine each column's marginal and conditional p-value by Simes's rule."""
        basis = self.screen.basis
        outputs = self.target.outputs
        mates, output_covariance, residual_covariance = self.clustering
        marginal = marginal_p_values(basis, self.rows, outputs, mates * output_covariance)
        conditional = conditional_p_values(
            basis, self.rows, outputs, self.fitted, mates * residual_covariance
        )
        smaller = np.minimum(marginal, conditional)
        larger = np.maximum(marginal, conditional)
        return np.asarray(np.minimum(2 * smaller, larger))

    def _weight_ratios(self, candidates: Array, seed: int) -> tuple[Array, Array]:
        """Learn a diagonal metric over the tabular columns and shuffled copies of the candidates.

        Return each column's weight over that of the best copy, and the scale of each real input.
        """
        screen = self.screen
        is_tabular_input = screen.is_tabular[screen.rows.input_columns]
        inputs, input_columns = self._with_shuffled_copies(is_tabular_input, candidates, seed)
        design = screen.basis.design[self.rows]
        noise = unexplained_variance(self.fitted.effects.tabular_only(), design, self.target)
        learner = LikelihoodLearner(screen.effort.metric_steps, rank=0)
        metric = learner.learn(MetricData(inputs, input_columns, self.target, noise, seed), SERIAL)

        variances = np.asarray((inputs * inputs).mean(axis=0) - inputs.mean(axis=0) ** 2).clip(0)
        weights = np.sqrt(np.bincount(input_columns, metric.metric_diagonal * variances))
        real_weights, shuffled_weights = np.split(weights, [len(candidates)])
        input_scales = np.zeros(len(is_tabular_input), np.float32)
        input_scales[is_tabular_input] = metric.diagonal[: is_tabular_input.sum()]
        return real_weights / (shuffled_weights.max() + 1e-12), input_scales

    def _with_shuffled_copies(
        self, is_kept_input: Array, candidates: Array, seed: int
    ) -> tuple[Rows, Array]:
        """Return the kept inputs followed by shuffled candidates, and the column of each input.

        The copies are numbered after all the real columns.
        """
        rng = np.random.default_rng(seed)
        settings = self.screen.settings
        inputs = self.screen.rows.inputs[self.rows]
        input_columns = self.screen.rows.input_columns
        n_copies = np.clip(candidates.sum(), settings.min_shuffled, settings.max_shuffled)
        copied_columns = np.resize(rng.permutation(np.flatnonzero(candidates)), n_copies)
        copies = [
            inputs[:, input_columns == column][self.clusters.draw_donor_rows(rng)]
            for column in copied_columns
        ]
        blocks = [inputs[:, is_kept_input], *copies]
        stacked = sparse.hstack(blocks, "csr") if sparse.issparse(inputs) else np.hstack(blocks)
        copy_numbers = np.repeat(range(n_copies), [copy.shape[1] for copy in copies])
        return stacked, np.append(input_columns[is_kept_input], len(candidates) + copy_numbers)


def _q_values(p_values: Array) -> Array:
    """Return Benjamini and Hochberg's adjusted p-values, times Storey's share of true nulls.

    Only useless columns can be false discoveries, and about half of those have a p-value above a
    half. Where they are few, the others need less evidence.
    """
    null_share = min(1, 2 * (1 + np.sum(p_values > 0.5)) / len(p_values))
    return np.asarray(null_share * false_discovery_control(p_values))
