"""Make the folds of a training set, by the kind of split that suits its rows."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric.numerics.threads import ceil_divide
from farmetric.predictor.fitting.rows.folds import (
    Split,
    shuffled_splits,
    splits_from_cv,
    stratified_sample,
)
from farmetric.predictor.fitting.rows.time_order import FORWARD_FOLDS, forward_folds
from farmetric.predictor.parts.learner import Fold
from farmetric.predictor.provenance import Dependence
from farmetric.predictor.targets import Target


def is_explicit_cv(cv: Any) -> bool:
    """Tell whether ``cv`` is a splitter or a list of splits, and not a number or None."""
    return not (cv is None or isinstance(cv, Integral))


def make_folds(
    target: Target,
    rows: Array,
    cv: Any,
    dependence: Dependence,
    given_groups: Array | None,
    rng: np.random.Generator,
    effort: Effort,
    *,
    many_classes: int = 200,
) -> list[Fold]:
    """Split ``rows`` by the caller's splitter, or else forward in time, by group, or stratified.

    Parameters
    ----------
    target, dependence : Target, Dependence
        Those of all the table's rows.
    rows : ndarray
        The positions of the examples in the table. The folds hold positions in this array.
    cv : int, splitter, list of splits or None
        As in `FARMClassifier`.
    given_groups : ndarray or None
        The caller's groups. Those in ``dependence`` merge them with the duplicates.
    many_classes : int
        With more classes, fewer rows are held out, so that their probabilities fit in memory.
    """
    strata = target.strata[rows]
    dependence = dependence.take(rows)
    groups = np.arange(len(rows)) if dependence.groups is None else dependence.groups
    always_eligible = None
    if is_explicit_cv(cv):
        splits = _select_rows(splits_from_cv(cv, target.values, given_groups), rows)
    elif dependence.times is not None:
        splits = drop_leaking_rows(forward_folds(dependence.times, cv or FORWARD_FOLDS), groups)
    elif given_groups is not None:
        splits = shuffled_splits(strata, groups, cv or effort.folds, rng)
    else:
        splits, always_eligible = _stratified_splits(strata, groups, cv or effort.folds, rng)
    if not splits or not all(len(train) and len(held_out) for train, held_out in splits):
        raise InputError(
            "cv must give at least one fold, each with rows to train and to validate on."
        )

    max_held_out = effort.held_out_rows * many_classes // max(many_classes, target.n_outputs)
    if cv is None and dependence.times is None:
        splits = _first_sufficient_splits(splits, strata, max_held_out)
    return sample_folds(splits, target.take(rows), max_held_out, rng, always_eligible)


def _stratified_splits(
    strata: Array, groups: Array, n_folds: int, rng: np.random.Generator
) -> tuple[list[Split], Array]:
    """Split whole groups, stratified by the first row of each.

    Return the splits and the rows that are alone in their group. Such a row may be any other
    held-out row's neighbour, as it may in the saved model.
    """
    _, first_rows, group_codes, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    group_splits = shuffled_splits(strata[first_rows], None, n_folds, rng)
    singletons = np.flatnonzero(group_sizes[group_codes] == 1)
    return _select_rows(group_splits, group_codes), singletons


def _select_rows(splits: list[Split], keys: Array) -> list[Split]:
    """Turn splits of keys into splits of the rows, given each row's key."""
    return [
        (np.flatnonzero(np.isin(keys, train)), np.flatnonzero(np.isin(keys, held_out)))
        for train, held_out in splits
    ]


def _first_sufficient_splits(
    splits: list[Split], strata: Array, max_held_out: int, *, enough_per_class: int = 100
) -> list[Split]:
    """Keep only as many splits as it takes to hold out ``max_held_out`` rows.

    More are kept if the rarest class needs them to reach ``enough_per_class`` held-out rows, or its
    even share of ``max_held_out`` if that is less.
    """
    class_sizes = np.bincount(strata)
    wanted_per_class = min(enough_per_class, max_held_out / len(class_sizes))
    share_for_rarest = wanted_per_class / class_sizes[class_sizes > 0].min()
    share = max(max_held_out / len(strata), share_for_rarest)
    return splits[: int(np.ceil(share * len(splits)))]


def drop_leaking_rows(splits: list[Split], groups: Array) -> list[Split]:
    """Remove from forward splits the held-out rows whose group also has training rows.

    If that would empty a split, nothing is removed. The groups then go on through time, so new rows
    will belong to known groups too.
    """
    purged = [
        (train, held_out[~np.isin(groups[held_out], groups[train])]) for train, held_out in splits
    ]
    return purged if all(len(held_out) for _, held_out in purged) else splits


def sample_folds(
    splits: list[Split],
    target: Target,
    max_held_out: int,
    rng: np.random.Generator,
    always_eligible: Array | None = None,
) -> list[Fold]:
    """Turn splits into folds that hold out a stratified sample of about ``max_held_out`` in all.

    The weights undo the oversampling of rare classes. A held-out row's neighbours may be the
    training rows, and any of the rows that are ``always_eligible``.
    """
    if always_eligible is None:
        always_eligible = np.empty(0, np.intp)
    strata = target.strata
    rows_per_fold = max(1, ceil_divide(max_held_out, len(splits)))
    quota = max(1, rows_per_fold // (2 * (strata.max() + 1)))
    folds = []
    for train, held_out in splits:
        sampled = rng.permutation(
            held_out[stratified_sample(strata[held_out], rows_per_fold, rng, quota)]
        )
        sampled_strata = strata[sampled]
        sizes_in_split = np.bincount(strata[held_out])[sampled_strata]
        sizes_in_sample = np.bincount(sampled_strata)[sampled_strata]
        weights = target.weights[sampled] * sizes_in_split / sizes_in_sample
        eligible = rng.permutation(np.union1d(train, always_eligible))
        folds.append(Fold(train, sampled, weights / weights.mean(), eligible))
    return folds


def thin_neighbours(fold: Fold, share: float) -> Fold:
    """Keep a random share of the fold's eligible neighbours, for a model that stores that share.

    The held-out rows then find their neighbours among as few rows as new rows will.
    """
    n_eligible = max(2, round(share * len(fold.eligible)))
    return replace(fold, eligible=fold.eligible[:n_eligible])
