"""Make splits that hold out the latest rows, subjects, regions, or rows with duplicates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import kmeans_plusplus

from farmetric._core.arrays import Array
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.duplicates import count_groups
from farmetric.predictor.fitting.rows.folds import Split, hold_out
from farmetric.predictor.fitting.rows.time_order import assign_periods, forward_folds
from farmetric.predictor.fitting.rows.training_folds import drop_leaking_rows
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.parts.learner import Examples
from farmetric.predictor.query import DUPLICATE_DISTANCE
from farmetric.predictor.shifts import (
    AfterTraining,
    Condition,
    FarFromRows,
    HasDuplicate,
    UnseenValue,
)
from farmetric.search.duplicates import first_occurrences
from farmetric.search.index import Index


@dataclass(frozen=True, eq=False)
class ShiftFolds:
    """These ``splits`` of the examples hold out only rows that meet the ``condition``.

    ``groups`` holds each example's period, subject, region or set of duplicates. Errors are
    correlated within one.
    """

    condition: Condition
    splits: list[Split]
    groups: Array


@dataclass(frozen=True, eq=False)
class ShiftSplitter:
    """This makes the `ShiftFolds` of each kind of shift.

    Attributes
    ----------
    training_set : TrainingSet
    examples : Examples
    points : ndarray of shape (n_examples, n_dimensions)
        The examples under the finished model's metric.
    pool : ThreadPool
    n_folds : int
        The most splits of a shift, except by time.
    enough_rows, enough_groups : int
        Further splits are skipped once this many rows of this many groups are held out.
    far_quantiles : pair of float
        A row turns from near to far as the distance to its nearest neighbour passes these quantiles
        of the usual held-out rows' distances.
    quantile_rows : int
        About this many held-out rows estimate those quantiles.
    n_probes : int
        About this many of a split's held-out rows show whether they are mostly far.
    max_scored_rows : int
        A split of regions holds out at most this many rows.
    region_counts : tuple of int
        The numbers of regions that are tried, until one leaves the held-out rows far from the rest.
    centre_rows : int
        The regions' centres are chosen among about this many rows.
    """

    training_set: TrainingSet
    examples: Examples
    points: Array
    pool: ThreadPool
    n_folds: int = 3
    enough_rows: int = 300
    enough_groups: int = 50
    far_quantiles: tuple[float, float] = (0.96, 0.99)
    quantile_rows: int = 2000
    n_probes: int = 200
    max_scored_rows: int = 1200
    region_counts: tuple[int, ...] = (256, 96, 36, 12)
    centre_rows: int = 2000

    def by_time(self, condition: AfterTraining) -> ShiftFolds:
        """Hold out each of the latest periods, and train on the rows before it."""
        times = self.examples.rows.values[:, condition.axis.position]
        splits = drop_leaking_rows(forward_folds(times), self.training_set.groups)
        return ShiftFolds(condition, splits, assign_periods(times))

    def by_subject(self, position: int) -> ShiftFolds:
        """Hold out all the rows that share their value at ``position``."""
        training_set = self.training_set
        _, subjects = np.unique(self.examples.rows.values[:, position], return_inverse=True)
        fold_numbers = self._assign_to_folds(subjects)
        all_examples = np.arange(len(subjects))
        splits = []
        for number in range(self.n_folds):
            train = all_examples
            held_out = all_examples
            if training_set.dependence.times is not None:
                # The held-out subjects must come later than the training rows too.
                fold = training_set.folds[number % len(training_set.folds)]
                train = fold.train
                held_out = fold.held_out
            train = train[fold_numbers[train] != number]
            held_out = held_out[fold_numbers[held_out] == number]
            is_unseen = ~np.isin(subjects[held_out], subjects[train])
            splits.append((train, held_out[is_unseen]))
        condition = UnseenValue(position, self._seen_values(position))
        return ShiftFolds(condition, self._take_until_enough(splits, subjects), subjects)

    def by_region(self, subject_folds: Sequence[ShiftFolds]) -> ShiftFolds | None:
        """Hold out rows together with all their near neighbours.

        The result is None if some ``subject_folds`` do that already, or if not even large regions
        take a row farther from the others than the usual held-out rows often are.
        """
        condition = self._far_condition()
        for folds in subject_folds:
            if folds.splits and self._is_mostly_far(condition, *folds.splits[0]):
                return None
        for regions in self._ever_larger_regions():
            fold_numbers = self._assign_to_folds(regions)
            splits = [hold_out(fold_numbers == number) for number in np.unique(fold_numbers)]
            if len(splits) > 1 and self._is_mostly_far(condition, *splits[0]):
                far_splits = (
                    (train, self._far_rows(condition, train, held_out))
                    for train, held_out in splits
                )
                return ShiftFolds(condition, self._take_until_enough(far_splits, regions), regions)
        return None

    def by_duplicate(self, min_conflicts: int) -> ShiftFolds | None:
        """Hold out rows that have a duplicate among the training rows.

        The usual folds hide a row's duplicates from it. If those have other targets, a new row that
        equals them has a larger error than its distance of 0 suggests. The result is None if the
        table has fewer than ``min_conflicts`` such duplicates. Rows that are equal in their targets
        too still stay together, as do a subject's rows.
        """
        training_set = self.training_set
        groups = training_set.groups
        copy_groups = training_set.copy_groups
        if count_groups(copy_groups) - count_groups(groups) < min_conflicts:
            return None
        rng = np.random.default_rng(training_set.seed)
        fold_numbers = (rng.permutation(copy_groups.max() + 1) % self.n_folds)[copy_groups]
        splits = []
        for number in range(self.n_folds):
            train, held_out = hold_out(fold_numbers == number)
            has_duplicate = self._nearest_distances(train, held_out) < DUPLICATE_DISTANCE
            splits.append((train, held_out[has_duplicate]))
        return ShiftFolds(HasDuplicate(), self._take_until_enough(splits, groups), groups)

    def _seen_values(self, position: int) -> Array:
        """Return the sorted values at ``position`` that the model has seen.

        They come from all the rows in memory, since the trees learn from more than the examples.
        """
        training_set = self.training_set
        value_encoding = self.examples.value_encoding
        column_encoding = value_encoding.keep(value_encoding.groups[[position]])
        n_levels = value_encoding.level_counts[position]
        if n_levels:
            one_hot = column_encoding.reader.columns[0].one_hot
            assert one_hot is not None
            # Rows with a missing id do not belong to one subject.
            missing_level = one_hot.level_indices.get("", -1)
            return np.setdiff1d(np.arange(n_levels), missing_level).astype(np.float64)
        if training_set.long_sample is None:
            values = self.examples.rows.values[:, position]
        else:
            table = training_set.table.take(np.flatnonzero(training_set.target.weights))
            values = column_encoding.transform(table, quiet=True)[:, 0]
        return np.unique(values).astype(np.float64)

    def _far_condition(self) -> FarFromRows:
        """Define "far" by the distances of the usual held-out rows to their nearest neighbours."""
        folds = self.training_set.folds
        rows_per_fold = self.quantile_rows // len(folds) + 1
        distances = [
            self._nearest_distances(fold.eligible, fold.held_out[:rows_per_fold]) for fold in folds
        ]
        near, far = np.quantile(np.concatenate(distances), self.far_quantiles).tolist()
        near = max(near, DUPLICATE_DISTANCE)
        return FarFromRows(near, max(far, 1.1 * near))

    def _far_rows(self, condition: FarFromRows, train: Array, held_out: Array) -> Array:
        """Return those of a sample of the held-out rows that are far from all the training rows."""
        held_out = held_out[sample_rows(len(held_out), self.max_scored_rows)]
        is_far = condition.of_distances(self._nearest_distances(train, held_out)) >= 0.5
        # A class can be one region. Without its rows, a fold says nothing of that class's far rows.
        classes = self.training_set.example_target.classes
        class_sizes = np.bincount(classes)
        train_sizes = np.bincount(classes[train], minlength=len(class_sizes))
        is_learned = train_sizes / np.maximum(class_sizes, 1) >= 1 / self.n_folds
        return np.asarray(held_out[is_far & is_learned[classes[held_out]]])

    def _is_mostly_far(self, condition: FarFromRows, train: Array, held_out: Array) -> bool:
        """Tell whether at least half of a split's held-out rows are far from its training rows."""
        probes = held_out[sample_rows(len(held_out), self.n_probes)]
        return 2 * len(self._far_rows(condition, train, probes)) >= len(probes)

    def _nearest_distances(self, eligible: Array, queries: Array) -> Array:
        """Return the distance from each queried example to the nearest other eligible one."""
        index = Index(self.points, eligible)
        _, nearest = index.nearest(self.points[queries], 1, self.pool, queries)
        return index.distances(self.points[queries], nearest)[:, 0]

    def _ever_larger_regions(self) -> Iterator[Array]:
        """Yield each example's region, for each of the ``region_counts`` that the rows allow.

        The centres are those of k-means++, which seldom puts two into one tight cluster.
        """
        points = self.points
        counts = [count for count in self.region_counts if count <= len(points) // 4]
        if not counts:
            return
        candidates = points[sample_rows(len(points), self.centre_rows)].astype(np.float64)
        seed = self.training_set.seed % 2**32
        centres, _ = kmeans_plusplus(candidates, counts[0], random_state=seed, n_local_trials=1)
        centres = centres.astype(points.dtype)
        for count in counts:
            _, nearest_centres = Index.of(centres[:count]).nearest(points, 1, self.pool)
            yield nearest_centres[:, 0]

    def _assign_to_folds(self, groups: Array) -> Array:
        """Assign these groups to folds at random, and return each example's fold.

        An example follows the first of its `TrainingSet.groups`, so that those stay whole.
        """
        rng = np.random.default_rng(self.training_set.seed)
        group_folds = rng.permutation(groups.max() + 1) % self.n_folds
        return np.asarray(group_folds[groups][first_occurrences(self.training_set.groups)])

    def _take_until_enough(self, splits: Iterable[Split], groups: Array) -> list[Split]:
        """Take non-empty splits until their held-out rows are enough to calibrate on."""
        taken: list[Split] = []
        for train, held_out in splits:
            if not (len(train) and len(held_out)):
                continue
            taken.append((train, held_out))
            all_held_out = np.concatenate([rows for _, rows in taken])
            n_groups = len(np.unique(groups[all_held_out]))
            if len(all_held_out) >= self.enough_rows and n_groups >= self.enough_groups:
                break
        return taken
