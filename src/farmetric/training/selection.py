"""The selector: the test of the columns over resamples."""

from functools import partial

import numpy as np

from farmetric.arrays import Array
from farmetric.model.fitted import Selection
from farmetric.notes import warn
from farmetric.search.threads import Threads
from farmetric.training.columns import Screen, Verdict
from farmetric.training.folds import sample
from farmetric.training.parallel import in_parallel
from farmetric.training.study import Study
from farmetric.training.table import Options, describe, validate_best

# A column that fits the target by luck does so less well in a part of the rows.
_SHARE_OF_ROWS = 0.8
# The share of the resamples that a column has to pass.
_ENOUGH = 0.5
# After so many resamples, only a column that a second chance has rescued gets further ones.
_SCOUTS = 4


def select(study: Study, n_resamples: int, options: Options) -> Selection:
    screen, n_columns = Screen.of(study), len(study.table.names)

    def run(seeds: range, hopeful: Array | None) -> list[Verdict]:
        tasks = [partial(_resample, screen, study.seed + seed, hopeful) for seed in seeds]
        step = partial(options.advance, "resampling", 1 / n_resamples)
        return in_parallel(tasks, options.n_jobs, step) if tasks else []

    verdicts = run(range(min(_SCOUTS, n_resamples)), None)
    hopeful = np.any([verdict.rescued for verdict in verdicts], axis=0)
    verdicts += run(range(_SCOUTS, n_resamples), hopeful)
    often = np.mean([verdict.passed for verdict in verdicts], axis=0)
    merits = np.mean([verdict.merits for verdict in verdicts], axis=0)
    verdict = Verdict(often >= _ENOUGH, hopeful, merits + 2000 * (often >= _ENOUGH))
    if options.max_features is None and not verdict.passed.any():
        warn(
            "No column beats shuffled copies reliably, so only the strongest is kept. The "
            "columns may say nothing about the target, or the rows may be too few to tell."
        )
    count = options.max_features or max(1, int(verdict.passed.sum()))
    columns = describe(study, validate_best(study, verdict, count, options), options)
    frequencies = np.zeros(n_columns)
    frequencies[study.plain.sources] = often
    return Selection(columns, frequencies)


def _resample(screen: Screen, seed: int, hopeful: Array | None, pool: Threads) -> Verdict:
    strata = screen.target.strata
    size = round(_SHARE_OF_ROWS * len(strata))
    return screen.verdict(sample(strata, size, np.random.default_rng(seed), quota=2), seed, hopeful)
