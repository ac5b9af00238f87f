"""The quarter of the rows that `assess` holds out, without leakage into the training rows."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.data.tables import Schema, Table, fit_encoding
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.folds import automatic_folds, sample
from farmetric.predictor.fitting.rows.frequency_weights import case_counts
from farmetric.predictor.fitting.rows.groups import GivenRowInfo, find_row_groups
from farmetric.predictor.fitting.rows.time_order import earlier
from farmetric.predictor.targets import Target

_ONE_IN = 4


@dataclass(frozen=True, eq=False)
class HoldOut:
    """The ascending positions of the rows that train and of those that are scored, with weights."""

    train: Array
    train_weights: Array
    held_out: Array
    held_out_weights: Array


def split_rows(
    table: Table,
    schema: Schema,
    target: Target,
    given: GivenRowInfo,
    rng: np.random.Generator,
    pool: ThreadPool,
    effort: Effort,
) -> HoldOut:
    """Hold out the latest rows if the times are given, and otherwise shuffled ones."""
    weights = target.weights
    rows = sample(target.strata, effort.assessment_rows * _ONE_IN // (_ONE_IN - 1), rng)
    part = table.take(rows) if len(rows) < table.n_rows else table
    strata, target, given = target.strata[rows], target.take(rows), given.take(rows)
    encoding = fit_encoding(part, schema)
    active = np.flatnonzero(target.weights)
    if given.groups is None and given.times is None and np.ptp(target.weights[active]):
        values = encoding.with_levels().transform(part.take(active), quiet=True)
        cases = case_counts(values, target.take(active), GivenRowInfo(), effort.training_rows)
        if cases is not None:
            return _split_cases(rows[active], cases, effort.scored_rows, rng)
    tied = find_row_groups(part, encoding, target, given, pool)
    for finding in tied.findings:
        warn(f"{finding}. For the held-out score, such rows stay on one side of the split.")
    family = tied.groups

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
    if not len(scored):
        raise InputError("No held-out score is possible: all the held-out rows have a weight of 0.")
    scored = rows[scored[sample(strata[scored], effort.scored_rows, rng, quota=1)]]
    return HoldOut(rows[train], weights[rows[train]], scored, weights[scored])


def _split_cases(rows: Array, cases: Array, most: int, rng: np.random.Generator) -> HoldOut:
    """Hold out a quarter of the cases that each row counts. A scored row comes once a case."""
    held_out = rng.binomial(cases, 1 / _ONE_IN)
    train = (cases - held_out).astype(float)
    scored = np.sort(rng.permutation(np.repeat(rows, held_out))[:most])
    return HoldOut(rows[train > 0], train[train > 0], scored, np.ones(len(scored)))
