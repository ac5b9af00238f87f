"""Folds whose held-out rows have less support than shuffled ones.

They hold out the latest rows, whole subjects, or whole regions of the learned space.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import kmeans_plusplus

from farmetric._core.arrays import Array
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.duplicates import SAME_PLACE
from farmetric.predictor.fitting.rows.folds import Split
from farmetric.predictor.fitting.rows.time_order import forward_folds, periods
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.parts.learner import Examples
from farmetric.predictor.shifts import AfterTraining, Condition, FarFromRows, UnseenValue
from farmetric.search.duplicates import first_occurrences
from farmetric.search.index import Index

_FOLDS = 3
# Further folds are skipped once so many rows of so many groups are held out.
_ENOUGH_ROWS = 300
_ENOUGH_GROUPS = 50
# A row is far from the stored ones as its distance passes these quantiles of the held-out rows'.
_FAR_QUANTILES = 0.96, 0.99
# Held-out rows that set those quantiles, and that show whether a fold's rows are far.
_USUAL_ROWS = 2000
_PROBES = 200
# The most rows that a fold of regions holds out to be scored.
_SCORED_ROWS = 1200
# The learned space is cut into the most regions that leave held-out rows far from all others.
_REGIONS = 256, 96, 36, 12
_REGION_ROWS = 2000


@dataclass(frozen=True, eq=False)
class ShiftFolds:
    """Splits of the examples in which every held-out row meets the ``condition``.

    Examples with the same code in ``groups`` tend to be missed alike.
    """

    condition: Condition
    splits: list[Split]
    groups: Array


def later_folds(
    training_set: TrainingSet, examples: Examples, condition: AfterTraining
) -> ShiftFolds:
    """Predict each of the latest periods from the rows before it."""
    times = examples.rows.values[:, condition.axis.position]
    return ShiftFolds(condition, training_set.apart(forward_folds(times)), periods(times))


def subject_folds(training_set: TrainingSet, examples: Examples, position: int) -> ShiftFolds:
    """Hold out all the rows that share a value, which is the one at ``position``."""
    codes = np.unique(examples.rows.values[:, position], return_inverse=True)[1]
    fold_numbers = _fold_numbers(training_set, codes)
    everything = np.arange(len(codes))
    splits = []
    for number in range(_FOLDS):
        train = held_out = everything
        if training_set.dependence.times is not None:
            fold = training_set.folds[number % len(training_set.folds)]
            train = fold.train
            held_out = fold.held_out
        train = train[fold_numbers[train] != number]
        held_out = held_out[fold_numbers[held_out] == number]
        splits.append((train, held_out[~np.isin(codes[held_out], codes[train])]))
    condition = UnseenValue(position, _seen_values(training_set, examples, position))
    return ShiftFolds(condition, _until_enough(splits, codes), codes)


def _seen_values(training_set: TrainingSet, examples: Examples, position: int) -> Array:
    """Return the values of the whole table, since the trees learn from more than the examples."""
    levels = examples.value_encoding
    if count := levels.level_counts[position]:
        # Rows without an id are no one subject's.
        one_hot = levels.keep(levels.groups[[position]]).reader.columns[0].one_hot
        assert one_hot is not None
        return np.setdiff1d(np.arange(count), one_hot.level_indices.get("", -1)).astype(np.float64)
    if training_set.whole is None:
        return np.unique(examples.rows.values[:, position]).astype(np.float64)
    column = levels.keep(levels.groups[[position]])
    table = training_set.table.take(np.flatnonzero(training_set.target.weights))
    return np.unique(column.transform(table, quiet=True)[:, 0]).astype(np.float64)


def region_folds(
    training_set: TrainingSet, points: Array, subjects: Sequence[ShiftFolds], pool: ThreadPool
) -> ShiftFolds | None:
    """Hold out rows together with all their near neighbours.

    The result is None if folds of whole ``subjects`` do that already, or if not even large regions
    take a row farther from the others than shuffled rows often are.
    """
    count = _USUAL_ROWS // len(training_set.folds) + 1
    probes = ((fold.eligible, fold.held_out[:count]) for fold in training_set.folds)
    usual = np.concatenate([_distances(points, split, pool) for split in probes])
    near, far = np.quantile(usual, _FAR_QUANTILES).tolist()
    near = max(near, SAME_PLACE)
    condition = FarFromRows(near, max(far, 1.1 * near))
    classes = training_set.sample_target.classes
    sizes = np.bincount(classes)

    def far_rows(train: Array, held_out: Array) -> Array:
        held_out = held_out[sample_rows(len(held_out), _SCORED_ROWS)]
        is_far = condition.of_distances(_distances(points, (train, held_out), pool)) >= 0.5
        # A class can be one region. Without its rows, a fold says nothing of that class's far rows.
        shares = np.bincount(classes[train], minlength=len(sizes)) / np.maximum(sizes, 1)
        return np.asarray(held_out[is_far & (shares[classes[held_out]] >= 1 / _FOLDS)])

    def are_mostly_far(train: Array, held_out: Array) -> bool:
        some = held_out[sample_rows(len(held_out), _PROBES)]
        return 2 * len(far_rows(train, some)) >= len(some)

    if any(are_mostly_far(*folds.splits[0]) for folds in subjects if folds.splits):
        return None
    for regions in _regions(points, training_set.seed, pool):
        fold_numbers = _fold_numbers(training_set, regions)
        masks = (fold_numbers == number for number in np.unique(fold_numbers))
        splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
        if len(splits) > 1 and are_mostly_far(*splits[0]):
            far_splits = ((train, far_rows(train, held_out)) for train, held_out in splits)
            return ShiftFolds(condition, _until_enough(far_splits, regions), regions)
    return None


def _fold_numbers(training_set: TrainingSet, groups: Array) -> Array:
    """Deal groups of rows to the folds. Duplicates and the caller's groups stay together too."""
    fold_numbers = np.random.default_rng(training_set.seed).permutation(groups.max() + 1) % _FOLDS
    return np.asarray(fold_numbers[groups][first_occurrences(training_set.groups)])


def _until_enough(splits: Iterable[Split], groups: Array) -> list[Split]:
    """Take splits until their held-out rows are enough to calibrate on."""
    taken: list[Split] = []
    for train, held_out in splits:
        if len(train) and len(held_out):
            taken.append((train, held_out))
            rows = np.concatenate([each for _, each in taken])
            n_groups = len(np.unique(groups[rows]))
            if len(rows) >= _ENOUGH_ROWS and n_groups >= _ENOUGH_GROUPS:
                break
    return taken


def _regions(points: Array, seed: int, pool: ThreadPool) -> Iterator[Array]:
    """Cut the points into ever larger regions, and give each point's region.

    The centres are those of k-means++, which seldom puts two into one tight cluster.
    """
    counts = [count for count in _REGIONS if count <= len(points) // 4]
    if not counts:
        return
    some = points[sample_rows(len(points), _REGION_ROWS)].astype(np.float64)
    centres = kmeans_plusplus(some, counts[0], random_state=seed % 2**32, n_local_trials=1)[0]
    centres = centres.astype(points.dtype)
    for count in counts:
        yield Index.of(centres[:count]).nearest(points, 1, pool)[1][:, 0]


def _distances(points: Array, split: Split, pool: ThreadPool) -> Array:
    """Return the distance from each held-out row to the nearest other row that may be found."""
    eligible, held_out = split
    index = Index(points, eligible)
    nearest = index.nearest(points[held_out], 1, pool, held_out)[1]
    return index.distances(points[held_out], nearest)[:, 0]
