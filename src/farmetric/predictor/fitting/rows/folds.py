"""Draw stratified samples, and split rows for cross-validation.

``codes`` and ``strata`` hold one integer from 0 for each row: its class, or its quantile bin.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.predictor.fitting.rows.sampling import ranks_within_classes
from farmetric.predictor.parts.learner import Fold
from farmetric.predictor.targets import Target

# A split holds the positions of the training rows, and those of the held-out rows.
Split = tuple[Array, Array]

# A search for penalties uses about this many rows, so it costs a small multiple of one large fit.
MAX_TUNING_ROWS = 8000
# By default, a stratified sample keeps at least this many rows of a class.
DEFAULT_QUOTA = 40
_DEFAULT_FOLDS = 5
# A smaller class counts as if it had this many rows, since fewer say too little about it.
_MIN_CLASS_SIZE = 5

_SINGLE_GROUP_MESSAGE = "Holding out a group takes at least two groups, but there is one."


def stratified_sample(
    codes: Array, size: int, rng: np.random.Generator, quota: int = DEFAULT_QUOTA
) -> Array:
    """Return the ascending positions of a stratified sample of about ``size`` rows.

    Each class is drawn in proportion, but gets at least ``quota`` rows if it has them. If that
    would more than double the sample, random classes are left out.
    """
    if size >= len(codes):
        return np.arange(len(codes))
    class_sizes = np.bincount(codes)
    wanted = np.maximum(np.ceil(class_sizes * size / len(codes)), quota)
    available = np.minimum(wanted, class_sizes)
    if available.sum() > 2 * size:
        # Among very many classes, some of them with enough rows teach more than all with too few.
        order = rng.permutation(len(class_sizes))
        is_over_budget = np.cumsum(available[order]) > 2 * size
        wanted[order[is_over_budget]] = 0
    return np.flatnonzero(_random_ranks(codes, rng) < wanted[codes])


def automatic_splits(
    codes: Array,
    rng: np.random.Generator,
    count: int = _DEFAULT_FOLDS,
    *,
    enough_rows: int = 800,
    enough_per_class: int = 8,
) -> list[Split]:
    """Return as many of ``count`` stratified splits as it takes to compare candidates.

    Further splits are skipped once ``enough_rows`` are held out, with ``enough_per_class`` of the
    median class, unless the classes are imbalanced. A class's only row is never held out.
    """
    fold_numbers = _stratified_fold_numbers(codes, count, rng)
    is_only_row = np.bincount(codes)[codes] == 1
    fold_numbers[is_only_row] = -1
    splits: list[Split] = []
    for number in np.unique(fold_numbers[~is_only_row]):
        splits.append(hold_out(fold_numbers == number))
        held_out_sizes = np.bincount(codes[~is_only_row & (fold_numbers <= number)])
        if (
            held_out_sizes.sum() >= enough_rows
            and np.median(held_out_sizes[held_out_sizes > 0]) >= enough_per_class
            and not _is_imbalanced(held_out_sizes)
        ):
            break
    return splits


def shuffled_splits(
    strata: Array, groups: Any, count: int, rng: np.random.Generator
) -> list[Split]:
    """Return up to ``count`` shuffled splits: grouped if there are ``groups``, else stratified."""
    if groups is None:
        fold_numbers = _stratified_fold_numbers(strata, count, rng)
        return [hold_out(fold_numbers == number) for number in np.unique(fold_numbers)]
    _, group_codes = np.unique(groups, return_inverse=True)
    if not group_codes.any():
        raise InputError(_SINGLE_GROUP_MESSAGE)
    seed = int(rng.integers(2**31))
    splitter = GroupKFold(min(count, group_codes.max() + 1), shuffle=True, random_state=seed)
    return list(splitter.split(strata, groups=group_codes))


def hold_out(is_held_out: Array) -> Split:
    """Return the split that holds out the rows of this mask, and trains on all the others."""
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def splits_from_cv(cv: Any, y: Array, groups: Any) -> list[Split]:
    """Return the splits of a scikit-learn splitter, a number of folds or a list of index pairs."""
    rows = np.arange(len(y))
    splits = check_cv(cv, y, classifier=True).split(rows[:, None], y, groups)
    try:
        return [(rows[train], rows[held_out]) for train, held_out in splits]
    except IndexError as error:
        raise InputError(f"cv gives indices that do not fit {len(rows)} rows: {error}.") from None


def given_splits(cv: Any, codes: Array, groups: Any) -> list[Split]:
    """Return the splits that the caller's ``cv`` and ``groups`` ask for, after checking them.

    With ``groups``, a number of folds or None means grouped folds.
    """
    if groups is not None and len(groups) != len(codes):
        raise InputError(f"X has {len(codes)} rows but groups has {len(groups)}; give one a row.")
    if groups is not None and (cv is None or isinstance(cv, int | np.integer)):
        n_groups = len(np.unique(groups))
        if n_groups < 2:
            raise InputError(_SINGLE_GROUP_MESSAGE)
        cv = GroupKFold(min(_DEFAULT_FOLDS, n_groups) if cv is None else cv)
    splits = splits_from_cv(cv, codes, groups)
    are_usable = all(
        len(held_out) and len(np.unique(codes[train])) > 1 for train, held_out in splits
    )
    if not splits or not are_usable:
        raise InputError(
            "cv must give at least one fold, each with rows to validate on and at least two "
            "classes to train on. Shuffle or stratify the splitter."
        )
    return splits


def take_held_out_rows(
    target: Target, folds: Sequence[Fold], max_rows: int
) -> tuple[list[Array], Target]:
    """Take the first ``max_rows`` held-out rows, fold after fold.

    Return their positions for each fold that is reached, and the target of all of them, which has
    the folds' weights.
    """
    rows_by_fold = []
    weights_by_fold = []
    n_missing = max_rows
    for fold in folds:
        if n_missing <= 0:
            break
        rows_by_fold.append(fold.held_out[:n_missing])
        weights_by_fold.append(fold.weights[:n_missing])
        n_missing -= len(fold.held_out)
    truth = target.take(np.concatenate(rows_by_fold))
    return rows_by_fold, replace(truth, weights=np.concatenate(weights_by_fold))


def score_weights(codes: Array, class_weights: Array) -> Array:
    """Return the weight that a row of each class has in a validation score.

    Imbalanced classes get equal total weights, unless the caller's class weights are uneven.
    """
    class_sizes = np.bincount(codes, minlength=len(class_weights))
    if np.ptp(class_weights) == 0 and _is_imbalanced(class_sizes):
        return np.asarray(1 / np.maximum(class_sizes, _MIN_CLASS_SIZE))
    return class_weights


def _is_imbalanced(class_sizes: Array, *, min_ratio: int = 10) -> bool:
    """Tell whether the largest class has at least ``min_ratio`` times the rows of the smallest."""
    smallest = max(class_sizes[class_sizes > 0].min(), _MIN_CLASS_SIZE)
    return bool(class_sizes.max() >= min_ratio * smallest)


def _stratified_fold_numbers(codes: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Assign the rows to the folds round-robin, class after class.

    scikit-learn's StratifiedKFold would refuse a table of many small classes.
    """
    class_starts = np.searchsorted(np.sort(codes), codes)
    return np.asarray((_random_ranks(codes, rng) + class_starts) % n_folds)


def _random_ranks(codes: Array, rng: np.random.Generator) -> Array:
    """Return each row's position in a random permutation of its class."""
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    ranks = np.empty(len(codes), np.int64)
    ranks[order] = ranks_within_classes(codes[order])
    return ranks
