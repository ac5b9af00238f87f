"""Which columns stay. This is decided once, before the fits."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.stats import false_discovery_control, rankdata

from farmetric._core.arrays import Array, dense
from farmetric._core.effort import Effort
from farmetric.data.tables.encoded import EncodedRows
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.learners import LikelihoodLearner, MetricData
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.threads import SERIAL
from farmetric.predictor.fitting.rows.sampling import within_classes
from farmetric.predictor.fitting.rows.training_set import TrainingSet, metric_rows
from farmetric.predictor.fitting.selection.association import (
    crowding,
    p_values_alone,
    p_values_beside,
    p_values_in_pairs,
)
from farmetric.predictor.parts.effects.basis import Basis, fit_basis
from farmetric.predictor.parts.effects.fit import fit_effects, unexplained
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.targets import Target
from farmetric.search.exact import nearest

FALSE_DISCOVERIES = 0.05
# For the test of pairs, which then adds little to that rate, and for an embedding, since a useless
# one costs hundreds of inputs.
_STRICT_LEVEL = 0.01
# A column with no effect of its own stays if its weight in a metric is so many times that of the
# best shuffled column. In simulations useless columns seldom passed 2, and pairs had 3 or more.
_MARGIN = 2.0
# The most is also that of the columns whose pairs are tested, which takes their square in time.
_FEWEST_SHUFFLED, _MOST_SHUFFLED = 20, 200
# For a column's effect on the size of the errors. One that matters to a range is far below this.
_SPREAD_LEVEL = 1e-4
# With fewer others in a row's cluster, no statistic is a tenth too large.
_FEW_OTHERS = 0.1
_PAIRED_ROWS, _PAIRED_NEIGHBOURS = 8000, 10


@dataclass(frozen=True, eq=False)
class Screening:
    """For each usable column: whether it passed, and the evidence for an effect of its own."""

    passed: Array
    evidence: Array

    def ranked(self) -> Array:
        """Those that passed come first."""
        return np.lexsort([-self.evidence, ~self.passed])


@dataclass(frozen=True, eq=False)
class Screen:
    """All the usable columns of some rows, ready to be tested."""

    basis: Basis
    rows: EncodedRows
    target: Target
    # The columns of each text or embedding, which pass or fail together.
    embeddings: list[Array]
    effort: Effort
    # Each row's code in `TrainingSet.clusters`, and the column that tells the time.
    clusters: Array
    clock: int | None

    @classmethod
    def of(cls, training_set: TrainingSet) -> "Screen":
        plain, levels, target = (
            training_set.plain,
            training_set.plain.with_levels(),
            within_classes(training_set.sample_target).coarse(),
        )
        some = metric_rows(
            target,
            np.arange(len(training_set.rows)),
            training_set.effort.metric_rows,
            training_set.seed,
        )
        rows = EncodedRows.of(training_set.sample.take(some), plain, levels)
        clock = training_set.time_position(levels)
        basis = fit_basis(rows.values, levels, target.n_outputs, clock)
        embeddings = [np.unique(rows.input_columns[inputs]) for inputs in plain.embeddings]
        return cls(
            basis,
            rows,
            target.take(some),
            embeddings,
            training_set.effort,
            training_set.clusters[some],
            None if clock is None else rows.value_columns[clock],
        )

    def verdict(self, seed: int, rows: Array | None = None, tries: int = 1) -> Screening:
        """A column passes by its effect, by its weight in a metric, or as one of a pair.

        The metric is learned up to ``tries`` times, while a column is within the margin of the best
        shuffled one, on either side. A true column's lead can be 1 in one try and 3 in the next.
        """
        rows = np.arange(len(self.rows)) if rows is None else rows
        basis, target = self.basis, self.target.take(rows)
        fitted = fit_effects(basis, self.target, rows, target.links[0], self.effort)
        clusters = Clusters.of(self.clusters[rows])
        of_outputs, of_errors, crowds = self._shared(rows, clusters)
        alone = p_values_alone(basis, rows, target.outputs, crowds * of_outputs)
        beside = p_values_beside(basis, rows, target.outputs, fitted, crowds * of_errors)
        # Simes's rule makes one p-value of the two.
        p_values = np.minimum(2 * np.minimum(alone, beside), np.maximum(alone, beside))
        passed, ordinary = np.zeros(len(p_values), bool), np.ones(len(p_values), bool)
        for columns in self.embeddings:
            ordinary[columns] = False
            passed[columns] = false_discovery_control(p_values[columns]).min() <= _STRICT_LEVEL
        if ordinary.any():
            # Only useless columns can be false discoveries, and about half of those have a p-value
            # above a half (Storey's estimate). Where they are few, the others need less evidence.
            own = p_values[ordinary]
            useless = min(1, 2 * (1 + np.sum(own > 0.5)) / len(own))
            passed[ordinary] = useless * false_discovery_control(own) <= FALSE_DISCOVERIES
        if target.has_ranges and (left := ordinary & ~passed).any():
            # A column that only tells how far off an estimate is belongs in the ranges.
            sizes = np.abs(
                target.outputs - fitted.effects.mean(fitted.effects.scores(basis.design[rows]))
            )
            sizes = rankdata(sizes, axis=0) / len(sizes)
            spreads = p_values_alone(basis, rows, sizes, crowds * clusters.covariance(sizes))
            passed |= left & (spreads * left.sum() <= _SPREAD_LEVEL)
        if (ordinary & ~passed).any():
            learn = partial(
                self._leads, rows, clusters, ordinary, ordinary & ~passed, fitted.effects
            )
            leads, scales = learn(seed)
            for again in range(1, tries):
                if (close := ~passed & (leads > 1 / _MARGIN) & (leads <= _MARGIN)).any():
                    leads = np.where(close, learn(seed + again)[0], leads)
            passed |= leads > _MARGIN
            failed = np.flatnonzero(ordinary & ~passed)
            if len(failed) and ordinary.sum() <= _MOST_SHUFFLED:
                scales = scales * passed[self.rows.input_columns]
                passed[failed] = self._in_pairs(
                    rows, failed, fitted.effects, scales, crowds * of_errors
                )
        return Screening(passed, -np.log(p_values + 1e-300))

    def _shared(self, rows: Array, clusters: Clusters) -> tuple[float, float, Array]:
        """The covariance within a cluster of the outputs and of the errors, and the `crowding`.

        The errors are of clusters that the effects have not seen, which they could learn by heart.
        """
        crowds, outputs = np.zeros(self.rows.n_columns), self.target.take(rows).outputs
        if clusters.mean_cluster_mates < _FEW_OTHERS or len(clusters.sizes) < 2:
            return 0.0, 0.0, crowds
        crowds, errors = crowding(self.basis, rows, clusters), np.empty_like(outputs)
        for half in clusters.codes % 2 == 0, clusters.codes % 2 == 1:
            effects = fit_effects(
                self.basis, self.target, rows[~half], self.target.links[0], self.effort
            ).effects
            errors[half] = outputs[half] - effects.mean(
                effects.scores(self.basis.design[rows[half]])
            )
        if self.clock is not None:
            # Whether its trend holds is for the latest rows to say.
            crowds[self.clock] = 0
        of_outputs = clusters.covariance(outputs)
        return of_outputs, min(clusters.covariance(errors), of_outputs), crowds

    def _leads(
        self,
        rows: Array,
        clusters: Clusters,
        ordinary: Array,
        failed: Array,
        effects: Effects,
        seed: int,
    ) -> tuple[Array, Array]:
        """Each column's weight in a metric, over that of the best shuffled copy of a failed one.

        With the scale of each input in that metric, which is diagonal.
        """
        rng = np.random.default_rng(seed)
        columns = self.rows.input_columns
        target = self.target.take(rows)
        count = np.clip(failed.sum(), _FEWEST_SHUFFLED, _MOST_SHUFFLED)
        inputs, is_seen = self.rows.inputs[rows], ordinary[columns]
        copied = np.resize(rng.permutation(np.flatnonzero(failed)), count)
        copies = [inputs[:, columns == column][clusters.draw_donor_rows(rng)] for column in copied]
        parts = [inputs[:, is_seen], *copies]
        inputs = sparse.hstack(parts, "csr") if sparse.issparse(inputs) else np.hstack(parts)
        shuffled = len(failed) + np.repeat(range(count), [each.shape[1] for each in copies])
        groups = np.append(columns[is_seen], shuffled)
        noise = unexplained(effects.ordinary(), self.basis.design[rows], target)
        learner = LikelihoodLearner(self.effort.metric_steps, rank=0)
        metric = learner.learn(MetricData(inputs, groups, target, noise, seed), SERIAL)
        variances = np.asarray((inputs * inputs).mean(axis=0) - inputs.mean(axis=0) ** 2).clip(0)
        spreads = np.sqrt(np.bincount(groups, metric.metric_diagonal * variances))
        scales = np.zeros(len(columns), np.float32)
        scales[is_seen] = metric.diagonal[: is_seen.sum()]
        return spreads[: len(failed)] / (spreads[len(failed) :].max() + 1e-12), scales

    def _in_pairs(
        self, rows: Array, failed: Array, effects: Effects, scales: Array, shared: Array
    ) -> Array:
        """Which failed columns act with another, on what the passed ones leave unexplained.

        That is a row's residual less its neighbours', so that a faint pair is not drowned.
        """
        rows = rows[sample_rows(len(rows), _PAIRED_ROWS)]
        residuals = self.target.take(rows).outputs - effects.expected(self.rows.values[rows])
        if scales.any():
            points = dense(self.rows.inputs[rows][:, scales > 0]) * scales[scales > 0]
            count = min(_PAIRED_NEIGHBOURS, len(rows) - 1)
            near = nearest(points, points, count, own=np.arange(len(rows)))[1]
            residuals = residuals - sum(residuals[each] for each in near.T) / count
        factors = 1 + shared / (residuals.var(axis=0).sum() or 1)
        p_values = p_values_in_pairs(self.basis, rows, residuals, failed, factors)
        return p_values * len(failed) <= _STRICT_LEVEL
