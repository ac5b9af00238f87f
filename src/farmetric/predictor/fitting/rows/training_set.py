"""Prepare a labelled table for a fit: choose the rows to learn from, their weights and folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.data.tables import Encoding, Schema, Table, fit_encoding
from farmetric.data.tables.sentences import SentenceModel
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.duplicates import count_groups
from farmetric.predictor.fitting.rows.folds import DEFAULT_QUOTA, Split, stratified_sample
from farmetric.predictor.fitting.rows.frequency_weights import observation_counts
from farmetric.predictor.fitting.rows.groups import GivenRowInfo, RowGroups, find_row_groups
from farmetric.predictor.fitting.rows.long_table import LongSample
from farmetric.predictor.fitting.rows.sampling import (
    AnyTarget,
    Sampler,
    class_quota,
    normalise_within_classes,
    post_stratify,
)
from farmetric.predictor.fitting.rows.time_order import assign_periods, find_time_column
from farmetric.predictor.fitting.rows.training_folds import (
    is_explicit_cv,
    make_folds,
    sample_folds,
    thin_neighbours,
)
from farmetric.predictor.parts.learner import Fold
from farmetric.predictor.provenance import Dependence
from farmetric.predictor.targets import MAX_CLASSES, Target


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A training set is a labelled table, with the decisions about its rows that a fit needs.

    The rows that are learned from are called the *examples*. Build it with `prepare_training_set`.

    Attributes
    ----------
    table : Table
    schema : Schema
    plain_encoding : Encoding
        The plain encoding of all the usable columns.
    target : Target
        That of all the table's rows. An original carries the weight of its duplicates, which have
        a weight of 0, as outliers do.
    rows : ndarray of shape (n_examples,)
        The ascending positions of the examples in the table. With frequency weights, a row is
        listed once for each of its cases.
    folds : list of Fold
        They name the examples by their positions in ``rows``.
    seed : int
    effort : Effort
    dependence : Dependence
        The groups and times of all the table's rows.
    copy_groups : ndarray of shape (n_examples,)
        Each example's group, if duplicates with different targets are not linked.
    duplicate_counts : ndarray of shape (n_rows,)
        How many rows each row represents: an original counts its duplicates too, and they have 0.
    stored_positions : ndarray or None
        The ascending positions of the rows that the model stores, or None if it stores all.
    long_sample : LongSample or None
        The access to all the rows of a table that is too long for all of them to be examples.
    has_given_folds : bool
        Whether the caller chose the folds.
    """

    table: Table
    schema: Schema
    plain_encoding: Encoding
    target: Target
    rows: Array
    folds: list[Fold]
    seed: int
    effort: Effort
    dependence: Dependence
    copy_groups: Array
    duplicate_counts: Array
    stored_positions: Array | None = None
    long_sample: LongSample | None = None
    has_given_folds: bool = False

    @cached_property
    def groups(self) -> Array:
        """Return each example's group. The examples of one group leak each other's target."""
        if self.dependence.groups is None:
            return np.arange(len(self.rows))
        return np.asarray(self.dependence.groups[self.rows])

    @cached_property
    def clusters(self) -> Array:
        """Return each example's cluster of correlated errors: its period, or else its group."""
        times = self.dependence.times
        labels = self.groups if times is None else assign_periods(times[self.rows])
        _, codes = np.unique(labels, return_inverse=True)
        return codes

    @property
    def has_counts(self) -> bool:
        """Tell whether the weights are counts of cases."""
        return bool((np.diff(self.rows) == 0).any())

    @cached_property
    def example_table(self) -> Table:
        """Return the table of the examples."""
        return _take_rows(self.table, self.rows)

    @cached_property
    def example_target(self) -> Target:
        """Return the examples' target. It has no class weights, which apply only after the fit."""
        target = _with_example_weights(self.target, self.rows)
        return target.take(self.rows).without_class_weights()

    @cached_property
    def stored_target(self) -> Target:
        """Return the stored rows' target, weighted to represent the whole table."""
        if self.stored_positions is None:
            return self.target
        return post_stratify(self.target, self.stored_positions).take(self.stored_positions)

    def find_stored(self, rows: Array) -> tuple[Array, Array]:
        """Return a mask of which table ``rows`` are stored, and their positions in the store."""
        if self.stored_positions is None:
            return np.ones(len(rows), bool), rows
        is_stored = np.isin(rows, self.stored_positions)
        return is_stored, self.stored_positions.searchsorted(rows[is_stored])

    def time_position(self, value_encoding: Encoding) -> int | None:
        """Return the position of the encoded value that holds the time, if there is one."""
        positions = np.flatnonzero(value_encoding.groups == self.dependence.time_source)
        return int(positions[0]) if len(positions) else None

    def folds_from_splits(self, splits: list[Split], max_held_out: int) -> list[Fold]:
        """Turn further splits of the examples into folds, with about so many held-out rows."""
        rng = np.random.default_rng(self.seed)
        folds = sample_folds(splits, self.example_target, max_held_out, rng)
        if self.stored_positions is None:
            return folds
        return [
            thin_neighbours(fold, len(self.stored_positions) / len(self.rows)) for fold in folds
        ]

    def metric_encoding(
        self, style: str, n_kept: int, *, max_piecewise_columns: int = 200
    ) -> Encoding:
        """Return the encoding of all usable columns as the metric's inputs.

        The style "auto" is "both" if at most ``max_piecewise_columns`` will be kept, and otherwise
        "plain". Piecewise ramps multiply the inputs by five, which among more only adds noise.
        """
        if style in ("piecewise", "both") and self.table.is_sparse:
            raise InputError(f"encoding={style!r} would make a sparse matrix dense; use 'plain'.")
        if style == "auto":
            style = "both" if n_kept <= max_piecewise_columns else "plain"
        if style == "plain" or self.table.is_sparse:
            return self.plain_encoding
        table = _take_rows(self.table, np.flatnonzero(self.target.weights))
        return fit_encoding(table, self.schema, style, known=self.plain_encoding)


def sample_metric_rows(target: Target, rows: Array, max_rows: int, seed: int) -> Array:
    """Sample about ``max_rows`` of these rows for a metric to learn from.

    A row that is lighter than the median is kept with a probability in proportion to its weight.
    Rare classes are oversampled.
    """
    rng = np.random.default_rng(seed)
    weights = normalise_within_classes(target.take(rows)).weights
    rows = rows[rng.random(len(rows)) * np.median(weights) <= weights]
    quota = max(DEFAULT_QUOTA, class_quota(max_rows, target.strata.max() + 1))
    return np.asarray(rows[stratified_sample(target.strata[rows], max_rows, rng, quota)])


class _RowChoice(NamedTuple):
    """These fields of a `TrainingSet` are revised from one step of its preparation to the next."""

    rows: Array
    target: Target
    groups: Array | None
    copy_groups: Array
    duplicate_counts: Array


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
    """Sample the examples, account for repeated rows and outliers, and make the folds.

    Parameters
    ----------
    table, schema, target, given
        The rows, how their columns are used, their target, and what else the caller said of them.
    cv : int, splitter, list of splits or None
        As in `FARMClassifier`. A splitter or a list turns off the search for repeated rows.
    whole : LongSample or None
        The long table that ``table`` was drawn from, if it was.
    max_rows : int or None
        The most rows that the model may store.
    """
    _check_limits(target, max_rows)
    for sentence in schema.fit_warnings():
        warn(sentence)

    level_counts = None
    if whole is not None and not whole.is_whole:
        schema, level_counts = whole.recount(table, schema)
    active = np.flatnonzero(target.weights)
    plain = fit_encoding(
        _take_rows(table, active), schema, text_encoder=text_encoder, counts=level_counts
    )

    sampler = Sampler.of(target, seed) if whole is None else whole.sampler
    sampled = sampler.sample(target.weights, effort.training_rows)
    if sampler.class_sizes.sum() <= effort.training_rows:
        whole = None
    choice = _RowChoice(
        rows=np.intersect1d(sampled, active, assume_unique=True),
        target=target,
        groups=given.groups,
        copy_groups=np.arange(table.n_rows) if given.groups is None else given.groups,
        duplicate_counts=np.ones(table.n_rows, np.intp),
    )
    if not is_explicit_cv(cv):
        max_cases = effort.training_rows if whole is None else None
        choice = _account_for_repeats(choice, table, plain, given, max_cases, pool)
    rows, target, groups, copy_groups, duplicate_counts = _drop_outliers(choice)

    time_column = None if given.times is None else find_time_column(table, schema, given.times)
    dependence = Dependence(groups, given.times, time_column)
    rng = np.random.default_rng(seed)
    weighted_target = _with_example_weights(target, rows)
    folds = make_folds(weighted_target, rows, cv, dependence, given.groups, rng, effort)

    stored = None
    if max_rows is not None and max_rows < table.n_rows:
        stored = sampler.sample(target.weights, max_rows)
        folds = [thin_neighbours(fold, len(stored) / len(rows)) for fold in folds]
    return TrainingSet(
        table=table,
        schema=schema,
        plain_encoding=plain,
        target=target,
        rows=rows,
        folds=folds,
        seed=seed,
        effort=effort,
        dependence=dependence,
        copy_groups=copy_groups[rows],
        duplicate_counts=duplicate_counts,
        stored_positions=stored,
        long_sample=whole,
        has_given_folds=is_explicit_cv(cv),
    )


def _check_limits(target: Target, max_rows: int | None) -> None:
    """Raise an InputError if the classes are too many, or ``max_rows`` cannot hold one of each."""
    if target.n_outputs > MAX_CLASSES:
        raise InputError(
            f"The target has {target.n_outputs:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Merge rare ones. To search embeddings by class, use the adapter."
        )
    min_rows = max(2, target.n_outputs)
    if max_rows is not None and max_rows < min_rows:
        raise InputError(f"max_rows must be at least {min_rows:,} for this target, not {max_rows}.")


def _account_for_repeats(
    choice: _RowChoice,
    table: Table,
    encoding: Encoding,
    given: GivenRowInfo,
    max_cases: int | None,
    pool: ThreadPool,
) -> _RowChoice:
    """Expand frequency weights into up to about ``max_cases`` cases, or else collapse duplicates.

    If ``max_cases`` is None, the weights are never read as counts.
    """
    table = _take_rows(table, choice.rows)
    target = choice.target.take(choice.rows)
    given = given.take(choice.rows)
    if max_cases is not None and np.ptp(target.weights):
        values = encoding.with_levels().transform(table, quiet=True)
        cases = observation_counts(values, target, given, max_cases)
        if cases is not None:
            return choice._replace(rows=np.repeat(choice.rows, cases))
    return _collapse_duplicates(choice, find_row_groups(table, encoding, target, given, pool))


def _collapse_duplicates(choice: _RowChoice, row_groups: RowGroups) -> _RowChoice:
    """Record the groups of the chosen rows, and move each duplicate's weight to its original."""
    rows = choice.rows
    n_table_rows = len(choice.target.values)
    groups = choice.groups
    if count_groups(row_groups.groups) < len(rows):
        groups = np.arange(n_table_rows)
        groups[rows] = rows[row_groups.groups]
    copy_groups = np.arange(n_table_rows)
    copy_groups[rows] = rows[row_groups.copy_groups]
    duplicate_counts = np.ones(n_table_rows, np.intp)
    duplicate_counts[rows] = np.bincount(row_groups.originals, minlength=len(rows))

    # Where rows recur by nature, many have occurred only once so far, and each duplicate should
    # count. Where all were copied, a set of duplicates should count as its effective size.
    # The share of rows that are alone in their group interpolates between the two. The whole set
    # has one factor, which keeps the proportions of its targets.
    singleton_share = np.mean(np.bincount(row_groups.groups)[row_groups.groups] == 1)
    effective_shares = row_groups.effective_set_sizes / row_groups.set_sizes
    factors = singleton_share + (1 - singleton_share) * effective_shares
    weights = choice.target.weights.copy()
    weights[rows] = np.bincount(row_groups.originals, weights[rows], len(rows)) * factors
    target = replace(choice.target, weights=weights)
    return _RowChoice(rows, target, groups, copy_groups, duplicate_counts)


def _drop_outliers(choice: _RowChoice) -> _RowChoice:
    """Drop the outliers and all other rows of weight 0, and scale the mean example weight to 1."""
    target = choice.target.without_outliers()
    rows = choice.rows[target.weights[choice.rows] > 0]
    mean_weight = target.weights[np.unique(rows)].sum() / len(rows)
    return choice._replace(rows=rows, target=replace(target, weights=target.weights / mean_weight))


def _with_example_weights(target: AnyTarget, rows: Array) -> AnyTarget:
    """Return the whole target, with the weight that each of these rows has as one example.

    A row that is listed several times divides its weight among its cases.
    """
    distinct, n_cases = np.unique(rows, return_counts=True)
    weights = post_stratify(target, distinct).weights
    weights[distinct] *= len(rows) / len(distinct) / n_cases
    return replace(target, weights=weights)


def _take_rows(table: Table, rows: Array) -> Table:
    """Return these rows of the table, without a copy if they are all of them in order."""
    return table if np.array_equal(rows, np.arange(table.n_rows)) else table.take(rows)
