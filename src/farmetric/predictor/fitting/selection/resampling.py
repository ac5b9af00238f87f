"""Select columns by resampling: keep those that pass the screening in most subsamples."""

from functools import partial

import numpy as np

from farmetric._core.notes import warn
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.columns.record import Selection
from farmetric.predictor.fitting.fit import describe_columns, validate_best_columns
from farmetric.predictor.fitting.options import FitOptions
from farmetric.predictor.fitting.rows.folds import stratified_sample
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.selection.screening import ColumnScreen, Screening


def select_by_resampling(
    training_set: TrainingSet, n_resamples: int, options: FitOptions, *, min_frequency: float = 0.5
) -> Selection:
    """Select the columns that pass in at least ``min_frequency`` of the subsamples.

    If ``options.max_features`` is a number, that many are kept instead. The parts are then
    cross-validated on the selected columns, for their importances and their metric.
    """
    screen = ColumnScreen.of(training_set)
    seeds = [training_set.seed + number for number in range(n_resamples)]
    tasks = [partial(_screen_subsample, screen, seed) for seed in seeds]
    report_progress = partial(options.advance, "resampling", 1 / n_resamples)
    screenings = in_parallel(tasks, options.n_jobs, report_progress)

    pass_rates = np.mean([screening.passed for screening in screenings], axis=0)
    mean_evidence = np.mean([screening.evidence for screening in screenings], axis=0)
    # A column that passes more often ranks higher. The evidence for its effect only breaks ties.
    ranks = np.argsort(np.lexsort([mean_evidence, pass_rates]))
    stable = Screening(pass_rates >= min_frequency, ranks)
    n_kept = max(1, int(stable.passed.sum()))
    if isinstance(options.max_features, int):
        n_kept = options.max_features
    elif not stable.passed.any():
        warn(
            "No column beats shuffled copies reliably, so only the strongest is kept. The "
            "columns may say nothing about the target, or the rows may be too few to tell."
        )

    validation = validate_best_columns(training_set, stable, n_kept, options)
    frequencies = np.zeros(len(training_set.table.names))
    frequencies[training_set.plain_encoding.sources] = pass_rates
    columns = describe_columns(training_set, validation, options)
    return Selection(columns, frequencies, validation.neighbours.mean_metric())


def _screen_subsample(
    screen: ColumnScreen, seed: int, pool: ThreadPool, *, row_share: float = 0.8
) -> Screening:
    """Screen a stratified share of the rows, in which a column's lucky fit is less likely."""
    strata = screen.target.strata
    size = round(row_share * len(strata))
    rows = stratified_sample(strata, size, np.random.default_rng(seed), quota=2)
    return screen.run(seed, rows)
