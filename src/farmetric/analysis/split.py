"""The quarter of the rows that `assess` holds out, with nothing left behind to give them away."""

import numpy as np

from farmetric.arrays import Array
from farmetric.effort import current_effort
from farmetric.errors import InputError
from farmetric.model.targets import Target
from farmetric.notes import warn
from farmetric.search.threads import Threads
from farmetric.tables import Schema, Table, fit_encoding
from farmetric.training.dependence import Given, find_families
from farmetric.training.folds import automatic_folds, sample
from farmetric.training.timing import earlier

_ONE_IN = 4


def split_rows(
    table: Table,
    schema: Schema,
    target: Target,
    given: Given,
    rng: np.random.Generator,
    pool: Threads,
) -> tuple[Array, Array]:
    """The ascending positions of the rows that train, and of those that are scored."""
    effort = current_effort()
    rows = sample(target.strata, effort.assessment_rows * _ONE_IN // (_ONE_IN - 1), rng)
    part = table.take(rows) if len(rows) < table.n_rows else table
    strata, target, given = target.strata[rows], target.take(rows), given.take(rows)
    tied = find_families(part, fit_encoding(part, schema), target, given, pool)
    for finding in tied.findings:
        warn(f"{finding}. For the held-out score, such rows stay on one side of the split.")
    family = tied.families

    if given.times is None:
        leaders = np.unique(family)
        folds = automatic_folds(strata[leaders], rng, _ONE_IN)
        if not folds:
            raise InputError(
                "The table is too small for a held-out score: no two rows with a like target have "
                "different ids and values. Add rows."
            )
        held_out = np.isin(family, leaders[folds[0][1]])
        train = ~held_out
    else:
        train = earlier(given.times, 1 - 1 / _ONE_IN)
        held_out = ~train & ~np.isin(family, family[train])
        if not held_out.any():
            raise InputError(
                "The table is too small for a held-out score: each of its latest rows has a row "
                "of its group among the earlier ones. Split by time or by group alone."
            )
    is_original = tied.originals == np.arange(len(rows))
    scored = np.flatnonzero(held_out & is_original & (target.weights > 0))
    return rows[train], rows[scored[sample(strata[scored], effort.scored_rows, rng, quota=1)]]
