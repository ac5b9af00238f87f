"""Which rows validate which, and how much each counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.predictor.parts.learner import Fold
from farmetric.predictor.targets import Target

# The rows that train, and those that validate.
Split = tuple[Array, Array]

# Tuning looks at about so many rows, so that it costs a small multiple of one large fit.
MOST_ROWS = 8000
# Validation rows that are enough to tell candidates apart; further folds are skipped.
_ENOUGH_ROWS = 800
_FOLDS = 5
# A sample keeps at least so many rows of a class.
QUOTA = 40
# From this ratio of the largest class to the smallest, every class counts the same in a score.
_IMBALANCE = 10
# Fewer rows than this say too little about a class to be given a whole class's say.
_TINY_CLASS = 5


def sample(codes: Array, size: int, rng: np.random.Generator, quota: int = QUOTA) -> Array:
    """About ``size`` ascending rows, each class in proportion but not below its quota."""
    if size >= len(codes):
        return np.arange(len(codes))
    sizes = np.bincount(codes)
    wanted = np.maximum(np.ceil(sizes * size / len(codes)), quota)
    if np.minimum(wanted, sizes).sum() > 2 * size:
        # Among very many classes, some of them with enough rows teach more than all with too few.
        order = rng.permutation(len(sizes))
        wanted[order[np.cumsum(np.minimum(wanted, sizes)[order]) > 2 * size]] = 0
    return np.flatnonzero(_ranks(codes, rng) < wanted[codes])


def automatic_folds(codes: Array, rng: np.random.Generator, count: int = _FOLDS) -> list[Split]:
    """Stratified folds, down to one hold-out where rows are many. Lone rows always train."""
    turns = _turns(codes, count, rng)
    turns[np.bincount(codes)[codes] == 1] = -1
    folds: list[Split] = []
    for turn in np.unique(turns[turns >= 0]):
        folds.append((np.flatnonzero(turns != turn), np.flatnonzero(turns == turn)))
        seen = np.bincount(codes[(turns >= 0) & (turns <= turn)])
        if seen.sum() >= _ENOUGH_ROWS and np.median(seen[seen > 0]) >= 8 and not _rare(seen):
            break
    return folds


def shuffled_folds(strata: Array, groups: Any, count: int, rng: np.random.Generator) -> list[Split]:
    """Up to ``count`` shuffled folds: stratified, or with each group's rows on one side."""
    if groups is None:
        turns = _turns(strata, count, rng)
        return [(np.flatnonzero(turns != k), np.flatnonzero(turns == k)) for k in np.unique(turns)]
    groups = np.unique(groups, return_inverse=True)[1]
    if not groups.any():
        raise InputError("Holding out a group takes at least two groups, but there is one.")
    seed = int(rng.integers(2**31))
    splitter = GroupKFold(min(count, groups.max() + 1), shuffle=True, random_state=seed)
    return list(splitter.split(strata, groups=groups))


def split_by(cv: Any, values: Array, groups: Any) -> list[Split]:
    """The folds of a scikit-learn splitter or a list of index pairs."""
    rows = np.arange(len(values))
    splits = check_cv(cv, values, classifier=True).split(rows[:, None], values, groups)
    try:
        return [(rows[train], rows[held_out]) for train, held_out in splits]
    except IndexError as error:
        raise InputError(f"cv gives indices that do not fit {len(rows)} rows: {error}.") from None


def given_folds(cv: Any, codes: Array, groups: Any) -> list[Split]:
    """The folds of a scikit-learn splitter, a number of folds or a list of index pairs."""
    if groups is not None and len(groups) != len(codes):
        raise InputError(f"X has {len(codes)} rows but groups has {len(groups)}; give one a row.")
    if groups is not None and (cv is None or isinstance(cv, int | np.integer)):
        if (n_groups := len(np.unique(groups))) < 2:
            raise InputError("Holding out a group takes at least two groups, but there is one.")
        cv = GroupKFold(min(_FOLDS, n_groups) if cv is None else cv)
    folds = split_by(cv, codes, groups)
    if not folds or not all(len(held) and len(np.unique(codes[t])) > 1 for t, held in folds):
        raise InputError(
            "cv must give at least one fold, each with rows to validate on and at least two "
            "classes to train on. Shuffle or stratify the splitter."
        )
    return folds


def held_out_rows(target: Target, folds: Sequence[Fold], most: int) -> tuple[list[Array], Target]:
    """Up to so many held-out rows of the first folds, by fold, and their weighted targets."""
    starts = np.cumsum([0, *(len(fold.held_out) for fold in folds)])
    cuts = [(fold, slice(most - at)) for fold, at in zip(folds, starts, strict=False) if at < most]
    rows = [fold.held_out[cut] for fold, cut in cuts]
    weights = np.concatenate([fold.weights[cut] for fold, cut in cuts])
    return rows, replace(target.take(np.concatenate(rows)), weights=weights)


def score_weights(codes: Array, class_weights: Array) -> Array:
    """What a row of each class counts in a validation score."""
    sizes = np.bincount(codes, minlength=len(class_weights))
    if np.ptp(class_weights) == 0 and _rare(sizes):
        return np.asarray(1 / np.maximum(sizes, _TINY_CLASS))
    return class_weights


def _rare(sizes: Array) -> bool:
    return bool(sizes.max() >= _IMBALANCE * max(sizes[sizes > 0].min(), _TINY_CLASS))


def _turns(codes: Array, count: int, rng: np.random.Generator) -> Array:
    """Each row's fold. StratifiedKFold would refuse a table of many small classes."""
    return np.asarray((_ranks(codes, rng) + np.searchsorted(np.sort(codes), codes)) % count)


def _ranks(codes: Array, rng: np.random.Generator) -> Array:
    """Each row's place in a shuffle of its class."""
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    ranks = np.empty(len(codes), np.int64)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks
