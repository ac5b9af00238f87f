"""The selector: the test of the columns over resamples."""

from functools import partial

import numpy as np

from farmetric._core.notes import warn
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.record import Selection
from farmetric.predictor.fitting.fit import describe, validate_best
from farmetric.predictor.fitting.options import Options
from farmetric.predictor.fitting.rows.folds import sample
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.selection.select import Screen, Screening

# A column that fits the target by luck does so less well in a part of the rows.
_SHARE_OF_ROWS = 0.8
# The share of the resamples that a column has to pass.
_ENOUGH = 0.5


def select(training_set: TrainingSet, n_resamples: int, options: Options) -> Selection:
    screen, n_columns = Screen.of(training_set), len(training_set.table.names)
    tasks = [partial(_resample, screen, training_set.seed + seed) for seed in range(n_resamples)]
    step = partial(options.advance, "resampling", 1 / n_resamples)
    verdicts = in_parallel(tasks, options.n_jobs, step)
    often = np.mean([verdict.passed for verdict in verdicts], axis=0)
    # A column that passes more often ranks higher, whatever the evidence for its own effect.
    evidence = np.mean([verdict.evidence for verdict in verdicts], axis=0)
    verdict = Screening(often >= _ENOUGH, np.argsort(np.lexsort([evidence, often])))
    if options.max_features is None and not verdict.passed.any():
        warn(
            "No column beats shuffled copies reliably, so only the strongest is kept. The "
            "columns may say nothing about the target, or the rows may be too few to tell."
        )
    count = options.max_features or max(1, int(verdict.passed.sum()))
    validation = validate_best(training_set, verdict, count, options)
    frequencies = np.zeros(n_columns)
    frequencies[training_set.plain.sources] = often
    return Selection(
        describe(training_set, validation, options),
        frequencies,
        validation.neighbours.mean_metric(),
    )


def _resample(screen: Screen, seed: int, pool: ThreadPool) -> Screening:
    strata = screen.target.strata
    size = round(_SHARE_OF_ROWS * len(strata))
    return screen.verdict(seed, sample(strata, size, np.random.default_rng(seed), quota=2))
