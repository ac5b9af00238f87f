"""A labelled table made ready for a fit: its columns, the rows to learn from, and their folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.data.tables import Encoding, Schema, Table, fit_encoding
from farmetric.data.tables.sentences import SentenceModel
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.folds import QUOTA, Split, sample, shuffled_folds, split_by
from farmetric.predictor.fitting.rows.frequency_weights import case_counts
from farmetric.predictor.fitting.rows.groups import GivenRowInfo, find_row_groups
from farmetric.predictor.fitting.rows.long_table import LongSample
from farmetric.predictor.fitting.rows.sampling import (
    AnyTarget,
    Sampler,
    least_of_a_class,
    standing_for_all,
    within_classes,
)
from farmetric.predictor.fitting.rows.time_order import (
    FORWARD_FOLDS,
    find_clock,
    forward_folds,
    periods,
)
from farmetric.predictor.parts.learner import Fold
from farmetric.predictor.provenance import Dependence
from farmetric.predictor.targets import MOST_CLASSES, Target

# However long the table, folds are run until so many rows of each class are held out.
_ENOUGH_OF_A_CLASS = 100
# Past so many, fewer rows are held out, so that their probabilities fit in memory.
_MANY_CLASSES = 200
# Ramps multiply the inputs by five, and among so many columns they only add noise.
_MOST_PIECEWISE_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """``rows`` are the positions of the rows that are learned from.

    A row that is a count of cases is among them once for each case.
    A row's copies hand it their say in training. ``counts`` is how many rows each one stands for.
    ``stored`` are the rows that a model keeps, unless it keeps all.
    """

    table: Table
    schema: Schema
    plain: Encoding
    target: Target
    rows: Array
    folds: list[Fold]
    seed: int
    effort: Effort
    dependence: Dependence
    counts: Array
    stored: Array | None = None
    # All the rows of a table that is longer than ``rows``.
    whole: LongSample | None = None
    # Whether the caller chose the folds.
    has_given_folds: bool = False

    @cached_property
    def groups(self) -> Array:
        """For each of the ``rows``, a code that it shares with those that give it away."""
        families = self.dependence.groups
        return np.arange(len(self.rows)) if families is None else families[self.rows]

    @cached_property
    def clusters(self) -> Array:
        """The same for rows whose errors go together, as those of one period do too."""
        times = self.dependence.times
        codes = self.groups if times is None else periods(times[self.rows])
        return np.unique(codes, return_inverse=True)[1]

    @property
    def has_counts(self) -> bool:
        """Tell whether the weights are counts of cases."""
        return bool((np.diff(self.rows) == 0).any())

    def time_position(self, levels: Encoding) -> int | None:
        """The value of this encoding that tells the time."""
        found = np.flatnonzero(levels.groups == self.dependence.time_source)
        return int(found[0]) if len(found) else None

    @cached_property
    def sample(self) -> Table:
        return _take(self.table, self.rows)

    @cached_property
    def sample_target(self) -> Target:
        """Class weights apply only to the finished probabilities, so it has none."""
        return _by_example(self.target, self.rows).take(self.rows).without_class_weights()

    @cached_property
    def stored_target(self) -> Target:
        if self.stored is None:
            return self.target
        return standing_for_all(self.target, self.stored).take(self.stored)

    def apart(self, splits: list[Split]) -> list[Split]:
        """Return forward splits without the later rows that an earlier one gives away."""
        return _apart(splits, self.groups)

    def sampled_folds(self, splits: list[Split], most: int) -> list[Fold]:
        """Turn further splits of the ``rows`` into folds, with about so many held-out rows."""
        rng = np.random.default_rng(self.seed)
        folds = _sampled(splits, self.sample_target, most, np.empty(0, np.intp), rng)
        if self.stored is None:
            return folds
        return [_thinned(fold, len(self.stored) / len(self.rows)) for fold in folds]

    def encoding(self, style: str, n_kept: int) -> Encoding:
        """What the metric sees of each column, if so many are kept."""
        if style in ("piecewise", "both") and self.table.is_sparse:
            raise InputError(f"encoding={style!r} would fill a sparse matrix; use 'plain'.")
        if style == "auto":
            style = "both" if n_kept <= _MOST_PIECEWISE_COLUMNS else "plain"
        if style == "plain" or self.table.is_sparse:
            return self.plain
        table = _take(self.table, np.flatnonzero(self.target.weights))
        return fit_encoding(table, self.schema, style, known=self.plain)


def metric_rows(target: Target, rows: Array, most: int, seed: int) -> Array:
    """Those of some rows that a metric sees. A light row is seen less often, a rare class more."""
    rng, weights = np.random.default_rng(seed), within_classes(target.take(rows)).weights
    rows = rows[rng.random(len(rows)) * np.median(weights) <= weights]
    quota = max(QUOTA, least_of_a_class(most, target.strata.max() + 1))
    return np.asarray(rows[sample(target.strata[rows], most, rng, quota)])


def prepare_training_set(
    table: Table,
    schema: Schema,
    target: Target,
    seed: int,
    given: GivenRowInfo,
    pool: ThreadPool,
    effort: Effort,
    cv: Any = None,
    text_encoder: SentenceModel | None = None,
    whole: LongSample | None = None,
    max_rows: int | None = None,
) -> TrainingSet:
    """The table can be the rows that were drawn from a ``whole`` one."""
    if target.n_outputs > MOST_CLASSES:
        raise InputError(
            f"The target has {target.n_outputs:,} classes, and the limit is {MOST_CLASSES:,}. "
            "Merge rare ones. To search embeddings by class, use the adapter."
        )
    if max_rows is not None and max_rows < max(2, target.n_outputs):
        least = max(2, target.n_outputs)
        raise InputError(f"max_rows must be at least {least:,} for this target, not {max_rows}.")
    rng = np.random.default_rng(seed)
    active = np.flatnonzero(target.weights)
    for sentence in schema.fit_warnings():
        warn(sentence)
    sampler, levels = Sampler.of(target, seed) if whole is None else whole.sampler, None
    if whole is not None and not whole.is_whole:
        schema, levels = whole.recount(table, schema)
    rows = np.intersect1d(sampler.sample(target.weights, effort.training_rows), active, True)
    if sampler.sizes.sum() <= effort.training_rows:
        whole = None
    plain = fit_encoding(_take(table, active), schema, text_encoder=text_encoder, counts=levels)
    families = given.groups
    counts = np.ones(table.n_rows, np.intp)
    part = _take(table, rows)
    own = target.take(rows)
    cases = None
    if _is_dealt(cv) and whole is None and np.ptp(own.weights):
        values = plain.with_levels().transform(part, quiet=True)
        cases = case_counts(values, own, given.take(rows), effort.training_rows)
    if cases is not None:
        rows = np.repeat(rows, cases)
    elif _is_dealt(cv):
        tied = find_row_groups(part, plain, own, given.take(rows), pool)
        if len(np.unique(tied.groups)) < len(rows):
            families = np.arange(table.n_rows)
            families[rows] = rows[tied.groups]
        counts[rows] = np.bincount(tied.originals, minlength=len(rows))
        totals = np.bincount(tied.originals, own.weights, len(rows))
        weights = target.weights.copy()
        # Repeats count as far as they come by nature, which leaves many rows without any.
        lone = np.mean(np.bincount(tied.groups)[tied.groups] == 1)
        weights[rows] = totals * (lone + (1 - lone) / np.maximum(counts[rows], 1))
        target = replace(target, weights=weights)
    target = target.without_outliers()
    rows = rows[target.weights[rows] > 0]
    mean_weight = target.weights[np.unique(rows)].sum() / len(rows)
    target = replace(target, weights=target.weights / mean_weight)
    clock = None if given.times is None else find_clock(table, schema, given.times)
    dependence = Dependence(families, given.times, clock)
    folds = make_folds(_by_example(target, rows), rows, cv, dependence, given.groups, rng, effort)
    stored = None
    if max_rows is not None and max_rows < table.n_rows:
        stored = sampler.sample(target.weights, max_rows)
        folds = [_thinned(fold, len(stored) / len(rows)) for fold in folds]
    known = table, schema, plain, target, rows, folds, seed, effort, dependence, counts
    return TrainingSet(*known, stored, whole, not _is_dealt(cv))


def _by_example(target: AnyTarget, rows: Array) -> AnyTarget:
    """Return the target with the weights of these rows. One that repeats shares its weight out."""
    distinct, repeats = np.unique(rows, return_counts=True)
    weights = standing_for_all(target, distinct).weights
    weights[distinct] *= len(rows) / len(distinct) / repeats
    return replace(target, weights=weights)


def _thinned(fold: Fold, share: float) -> Fold:
    """Its held-out rows must find their neighbours among as few rows as new ones will."""
    return replace(fold, eligible=fold.eligible[: max(2, round(share * len(fold.eligible)))])


def make_folds(
    target: Target,
    rows: Array,
    cv: Any,
    dependence: Dependence,
    groups: Array | None,
    rng: np.random.Generator,
    effort: Effort,
) -> list[Fold]:
    """Among these rows. ``groups`` are the caller's own, which the families hold too."""
    strata, own = target.strata[rows], dependence.take(rows)
    families = np.arange(len(rows)) if own.groups is None else own.groups
    _, leaders, places, members = np.unique(
        families, return_index=True, return_inverse=True, return_counts=True
    )
    # A row without kin may be any held-out row's neighbour, as in the saved model.
    free = np.empty(0, np.intp)
    if not _is_dealt(cv):
        given = split_by(cv, target.values, groups)
        folds = [
            (np.flatnonzero(np.isin(rows, a)), np.flatnonzero(np.isin(rows, b))) for a, b in given
        ]
    elif own.times is not None:
        folds = _apart(forward_folds(own.times, cv or FORWARD_FOLDS), families)
    elif groups is not None:
        folds = shuffled_folds(strata, families, cv or effort.folds, rng)
    else:
        dealt, free = (
            shuffled_folds(strata[leaders], None, cv or effort.folds, rng),
            np.flatnonzero(members[places] == 1),
        )
        folds = [
            (np.flatnonzero(np.isin(places, a)), np.flatnonzero(np.isin(places, b)))
            for a, b in dealt
        ]
    if not folds or not all(len(train) and len(held_out) for train, held_out in folds):
        raise InputError(
            "cv must give at least one fold, each with rows to train and to validate on."
        )
    most = effort.held_out_rows * _MANY_CLASSES // max(_MANY_CLASSES, target.n_outputs)
    if cv is None and own.times is None:
        sizes = np.bincount(strata)
        enough = min(_ENOUGH_OF_A_CLASS, most / len(sizes))
        share = max(most / len(rows), enough / sizes[sizes > 0].min())
        folds = folds[: int(np.ceil(share * len(folds)))]
    return _sampled(folds, target.take(rows), most, free, rng)


def _apart(splits: list[Split], families: Array) -> list[Split]:
    """Leave out the later rows whose family is among the earlier ones.

    Where every family goes on through time, new rows will be of the same families, and all stay.
    """
    apart = [(a, b[~np.isin(families[b], families[a])]) for a, b in splits]
    return apart if all(len(held_out) for _, held_out in apart) else splits


def _sampled(
    splits: list[Split], target: Target, most: int, free: Array, rng: np.random.Generator
) -> list[Fold]:
    """Make folds with about ``most`` held-out rows in all. Any ``free`` row may be a neighbour."""
    strata = target.strata
    most = max(1, -(-most // len(splits)))
    found = []
    for train, held_out in splits:
        quota = max(1, most // (2 * (strata.max() + 1)))
        chosen = rng.permutation(held_out[sample(strata[held_out], most, rng, quota)])
        totals, taken = (np.bincount(strata[each]) for each in (held_out, chosen))
        weights = target.weights[chosen] * totals[strata[chosen]] / taken[strata[chosen]]
        eligible = np.union1d(train, free)
        found.append(Fold(train, chosen, weights / weights.mean(), rng.permutation(eligible)))
    return found


def _is_dealt(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def _take(table: Table, rows: Array) -> Table:
    return table if np.array_equal(rows, np.arange(table.n_rows)) else table.take(rows)
