"""Find columns that may leak the target. They stay in the model, with a warning beside every score.

Predicting well is not enough, since good measurements do that. A leak recodes the target, is the
very number that was thresholded to make the classes, or is filled in for one class only.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.kinds import USED_KINDS
from farmetric.data.tables.cells import read_labels
from farmetric.data.tables.matrix import Matrix, cache_sized_blocks, sample_rows
from farmetric.data.tables.table import Table


@dataclass(frozen=True)
class LeakDetector:
    """Test columns for target leakage, on a sample of the rows.

    Attributes
    ----------
    sample_size : int
        About how many rows are tested.
    screen_size : int
        The rows of a smaller sample, which cheaply rules out most columns of a wide table.
    min_rows : int
        The fewest rows on which anything is judged.
    min_class_rows : int
        Smaller classes are ignored, since they can line up with some column by chance.
    min_continuous_rows : int
        The fewest rows on which the gaps between the classes of a continuous column are judged.
    min_agreement : float
        The balanced accuracy that a recoding reaches. It leaves room for a few mistyped cells.
    min_rank_correlation : float
        The absolute Spearman correlation with a numeric target that a leak reaches. Rounding or a
        change of unit stays above it.
    max_values_per_class : int
        A number with more distinct values per class is a measurement, not a code.
    max_jitter : float
        If the classes' standard deviation is below this share of the gaps between them, the column
        is a code with noise added.
    max_threshold_gap : float
        If the gaps between the classes are below this many standard deviations, the classes were
        made by thresholding the column.
    max_log_p_value : float
        The limit on the log probability that all filled cells fall in one class by chance. The
        default is under one in a million.
    """

    sample_size: int = 2_000
    screen_size: int = 100
    min_rows: int = 20
    min_class_rows: int = 5
    min_continuous_rows: int = 100
    min_agreement: float = 0.99
    min_rank_correlation: float = 0.9995
    max_values_per_class: int = 2
    max_jitter: float = 0.02
    max_threshold_gap: float = 0.5
    max_log_p_value: float = -14.0

    def find_leaks(
        self,
        table: Table,
        kinds: list[str],
        matrix: Matrix,
        positions: Indices,
        classes: Indices,
        numbers: Floats | None,
    ) -> list[int]:
        """Return the ascending positions of the columns that may leak the target.

        `matrix` holds the table's numeric columns, which are at these `positions`. The target is
        `numbers`, or if that is None, `classes`.
        """
        used = np.flatnonzero([kinds[position] in USED_KINDS for position in positions.tolist()])
        if numbers is not None:
            return list(positions[self.find_rank_correlated(matrix, used, numbers)].tolist())
        rows = self.balanced_sample(classes, self.sample_size)
        if not len(rows):
            return []
        classes = classes[rows]
        leaks = positions[self._find_numeric_leaks(matrix.take(rows), used, classes)].tolist()
        for position, kind in enumerate(kinds):
            if kind not in ("category", "text", "id"):
                continue
            codes, _ = read_labels(table.column(position).iloc[rows])
            is_recoding = kind == "category" and self._is_recoding(codes, classes)
            if is_recoding or self._is_filled_for_one_class(codes >= 0, classes):
                leaks.append(position)
        return sorted(leaks)

    def has_enough_rows(self, classes: Indices) -> bool:
        """Tell whether two classes or more have enough rows to judge a column on."""
        class_sizes = np.bincount(classes)
        class_sizes = class_sizes[class_sizes >= self.min_class_rows]
        return len(class_sizes) >= 2 and bool(class_sizes.sum() >= self.min_rows)

    def balanced_sample(self, classes: Indices, size: int) -> Indices:
        """Draw about `size` rows in random order, with the same quota for each class.

        The sample is empty if there are too few rows to judge.
        """
        if not self.has_enough_rows(classes):
            return np.empty(0, np.intp)
        class_sizes = np.bincount(classes)
        is_large_enough = class_sizes >= self.min_class_rows
        quota = max(self.min_class_rows, size // int(is_large_enough.sum()))
        shuffled = np.random.default_rng(0).permutation(len(classes))
        by_class = np.argsort(classes[shuffled], kind="stable")
        class_starts = np.cumsum(class_sizes) - class_sizes
        rank_in_class = np.empty_like(by_class)
        rank_in_class[by_class] = np.arange(len(by_class)) - np.repeat(class_starts, class_sizes)
        return shuffled[(rank_in_class < quota) & is_large_enough[classes[shuffled]]]

    def find_rank_correlated(self, matrix: Matrix, columns: Indices, target: Floats) -> list[int]:
        """Return those of the matrix's `columns` that rank the rows as a numeric target does."""
        if len(target) < self.min_rows:
            return []
        # The screen has a looser threshold, since the correlation of few rows is noisier.
        stages = [
            (self.screen_size, self.min_agreement),
            (self.sample_size, self.min_rank_correlation),
        ]
        for n_rows, threshold in stages:
            rows = sample_rows(len(target), n_rows)
            correlations = self._rank_correlations(matrix.take(rows), columns, target[rows])
            columns = columns[correlations >= threshold]
        return list(columns.tolist())

    def _rank_correlations(self, matrix: Matrix, columns: Indices, target: Floats) -> Floats:
        """Return each column's absolute Spearman correlation, or 0 if it has too few values."""
        correlations = np.zeros(len(columns))
        for block in cache_sized_blocks(len(columns), len(target)):
            values = matrix.block(slice(None), columns[block])
            is_filled = ~np.isnan(values)
            # A copy can have missing values, so each column is compared on the rows that it has.
            targets = target[:, None]
            if not is_filled.all():
                targets = np.where(is_filled, targets, np.nan)
            correlation = np.sum(_normalised_ranks(targets) * _normalised_ranks(values), axis=0)
            has_enough_values = is_filled.sum(axis=0) >= self.min_rows
            correlations[block] = np.abs(correlation) * has_enough_values
        return correlations

    def _find_numeric_leaks(self, sample: Matrix, columns: Indices, classes: Indices) -> list[int]:
        """Return those of the sample's `columns` that leak the classes of its rows."""
        n_rows = len(classes)
        class_sizes = np.bincount(classes)
        n_classes = int(np.count_nonzero(class_sizes))
        if sparse.issparse(sample.values):
            # Zero can stand for one class only, so the count of non-zeros rules out most columns.
            csc = sample.to_csr().tocsc()
            n_nonzero = np.diff(csc.indptr)[columns]
            columns = columns[n_nonzero >= 0.9 * (n_rows - class_sizes.max())]
            sample = Matrix(csc, np.arange(csc.shape[1]), sample.names)

        # Along a leak's sorted values the class seldom changes; each wrong cell adds two changes.
        max_changes = self.max_values_per_class * n_classes + 2 * (1 - self.min_agreement) * n_rows
        leaks = []
        for block in cache_sized_blocks(len(columns), n_rows):
            # Each column is a row here, so that sorting runs along memory.
            values = np.ascontiguousarray(sample.block(slice(None), columns[block]).T)
            sorted_classes = classes[np.argsort(values, axis=1)]
            n_changes = (sorted_classes[:, 1:] != sorted_classes[:, :-1]).sum(axis=1)
            sorts_classes = n_changes <= max_changes
            is_missing = np.isnan(values)
            for index in np.flatnonzero(sorts_classes | is_missing.any(axis=1)):
                if self._is_filled_for_one_class(~is_missing[index], classes) or (
                    sorts_classes[index]
                    and self._defines_classes(values[index], classes, n_classes)
                ):
                    leaks.append(int(columns[block][index]))
        return leaks

    def _is_recoding(self, values: Array, classes: Indices) -> bool:
        """Tell whether most of the *other* rows with a row's value nearly always have its class.

        Leaving the row out stops a category with many rare values from passing by memorisation.
        """
        value_codes = np.unique(values, return_inverse=True)[1]
        pairs = value_codes * (classes.max() + 1) + classes
        _, pair_codes, pair_sizes = np.unique(pairs, return_inverse=True, return_counts=True)
        n_same_value = np.bincount(value_codes)[value_codes] - 1
        n_same_value_and_class = pair_sizes[pair_codes] - 1
        is_correct = 2 * n_same_value_and_class > n_same_value

        class_sizes = np.bincount(classes)
        is_present = class_sizes > 0
        recalls = np.bincount(classes, is_correct)[is_present] / class_sizes[is_present]
        return bool(np.mean(recalls) >= self.min_agreement)

    def _is_filled_for_one_class(self, is_filled: Array, classes: Indices) -> bool:
        """Tell whether a column has values for most rows of one class, and for hardly any other."""
        class_sizes = np.bincount(classes)
        n_filled = np.bincount(classes[is_filled], minlength=len(class_sizes))
        top_class = int(n_filled.argmax())
        if n_filled[top_class] < max(
            self.min_agreement * n_filled.sum(), class_sizes[top_class] / 2
        ):
            return False
        log_p_value = n_filled[top_class] * np.log(class_sizes[top_class] / len(classes))
        return bool(log_p_value < self.max_log_p_value)

    def _defines_classes(self, values: Floats, classes: Indices, n_classes: int) -> bool:
        """Tell whether the classes follow from a numeric column by a recoding or a simple rule."""
        if len(np.unique(values)) <= self.max_values_per_class * n_classes:
            return self._is_recoding(values, classes)
        is_missing = np.isnan(values)
        if is_missing.any() and self._is_recoding(is_missing, classes):
            return True
        if n_classes == 2 and _has_value_for_one_class(values, classes):
            return True
        # Missing values sort last.
        order = np.argsort(values)[: np.count_nonzero(~is_missing)]
        return self._is_thresholded_or_jittered(values[order], classes[order], n_classes)

    def _is_thresholded_or_jittered(self, values: Floats, classes: Indices, n_classes: int) -> bool:
        """Tell whether sorted values make one run per class, with very small or very wide gaps."""
        boundaries = np.flatnonzero(np.diff(classes)) + 1
        if len(boundaries) != n_classes - 1:
            return False
        runs = np.split(values, boundaries)

        # In a rule such as `stars >= 4`, the classes are one step of a discrete scale apart.
        steps = np.diff(np.unique(values))
        gaps = np.array([above[0] - below[-1] for below, above in pairwise(runs)])
        is_discrete = len(steps) < len(values) / 2
        if is_discrete and (np.abs(gaps / np.median(steps) - 1) < 0.01).all():
            return True

        if len(values) < self.min_continuous_rows:
            return False
        deviation = np.mean([run.std() for run in runs])
        # These gaps are measured a few rows into each run, so that no single row decides.
        depth = self.min_class_rows
        robust_gaps = [above[:depth][-1] - below[-depth:][0] for below, above in pairwise(runs)]
        is_thresholded = max(robust_gaps) < self.max_threshold_gap * deviation
        is_jittered = deviation < self.max_jitter * min(robust_gaps)
        return bool(is_thresholded or is_jittered)


def _has_value_for_one_class(values: Floats, classes: Indices) -> bool:
    """Tell whether a class has a single value that no other has, as in the rule `refund > 0`."""
    for class_code in np.unique(classes):
        is_in_class = classes == class_code
        first_value = values[np.argmax(is_in_class)]
        if np.array_equal(values == first_value, is_in_class):
            return True
    return False


def _normalised_ranks(values: Floats) -> Floats:
    """Return each column's ranks, centred and of length 1. A missing value has the middle rank."""
    ranks = pd.DataFrame(values).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12))
