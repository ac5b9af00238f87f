"""Draw a stratified sample of a long table, and weight it to represent all the rows.

A row's priority depends only on its position and the seed. So the same rows are drawn however the
table is partitioned. A numeric target counts as one class.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.predictor.targets import Target

AnyTarget = TypeVar("AnyTarget", bound=Target)


def row_priorities(positions: Array, seed: int) -> Array:
    """Hash each row's position to a number from 0 to 1. The rows with the lowest are drawn."""
    hashes = pd.util.hash_array(positions.astype(np.int64) + (seed << 32))
    return np.asarray(hashes / 2.0**64)


def class_quota(total: int, n_classes: int, *, one_in: int = 4) -> int:
    """Return the number of rows that a sample of ``total`` reserves for each class.

    One in ``one_in`` of the sample's rows is reserved, and the classes share those evenly.
    """
    return max(1, total // (one_in * n_classes))


def allocate_sample(class_sizes: Array, total: int, *, n_bisections: int = 60) -> Array:
    """Return how many rows to draw from each class, for a sample of at most ``total``.

    All classes are sampled at one rate, which is found by bisection. But none gets less than its
    `class_quota` unless it has fewer rows, and each gets at least one.
    """
    if class_sizes.sum() <= total:
        return np.maximum(class_sizes, 1)
    quotas = np.clip(class_sizes, 1, class_quota(total, len(class_sizes)))

    def counts_at(rate: float) -> Array:
        return np.asarray(np.maximum(quotas, np.floor(rate * class_sizes)))

    low = 0.0
    high = 1.0
    for _ in range(n_bisections):
        rate = (low + high) / 2
        if counts_at(rate).sum() <= total:
            low = rate
        else:
            high = rate
    return counts_at(low).astype(np.intp)


def ranks_within_classes(sorted_classes: Array) -> Array:
    """Return each row's position among the rows of its class, given the sorted class codes."""
    return np.arange(len(sorted_classes)) - sorted_classes.searchsorted(sorted_classes)


@dataclass(frozen=True, eq=False)
class Sampler:
    """A sampler draws stratified samples from the rows that are in memory.

    Attributes
    ----------
    priorities : ndarray of shape (n_rows,)
        The rows' `row_priorities`.
    classes : ndarray of shape (n_rows,)
        The rows' class codes.
    class_sizes : ndarray of shape (n_classes,)
        Each class's number of rows of positive weight in the whole table, which may be longer.
    """

    priorities: Array
    classes: Array
    class_sizes: Array

    @classmethod
    def of(cls, target: Target, seed: int) -> "Sampler":
        """Build the sampler of a table that is all in memory."""
        priorities = row_priorities(np.arange(len(target.values)), seed)
        class_sizes = np.bincount(target.classes, target.weights > 0).astype(np.intp)
        return cls(priorities, target.classes, class_sizes)

    def sample(self, weights: Array, total: int) -> Array:
        """Return the ascending positions of up to ``total`` rows.

        A row of weight 0 is drawn only if its class has no other.
        """
        order = np.lexsort([self.priorities + (weights == 0), self.classes])
        classes = self.classes[order]
        ranks = ranks_within_classes(classes)
        is_candidate = (weights[order] > 0) | (ranks == 0)
        is_allotted = ranks < allocate_sample(self.class_sizes, total)[classes]
        return np.sort(order[is_candidate & is_allotted])


def scale_to_class_totals(
    weights: Array, classes: Array, totals: Array, rows: Array | slice = slice(None)
) -> Array:
    """Scale each class's weights so that, over ``rows``, they sum to its entry of ``totals``."""
    sums = np.bincount(classes[rows], weights[rows], len(totals))
    factors = totals / np.where(sums, sums, 1)
    return np.asarray(weights * factors[classes])


def post_stratified_weights(weights: Array, classes: Array, rows: Array) -> Array:
    """Rescale all the weights so that each class has its overall share among the sampled ``rows``.

    The positive weights of those rows then have a mean of 1.
    """
    weights = scale_to_class_totals(weights, classes, np.bincount(classes, weights), rows)
    return np.asarray(weights * np.count_nonzero(weights[rows]) / weights[rows].sum())


def post_stratify(target: AnyTarget, rows: Array) -> AnyTarget:
    """Return the whole target with the `post_stratified_weights` for a sample of ``rows``."""
    return replace(target, weights=post_stratified_weights(target.weights, target.classes, rows))


def normalise_within_classes(target: AnyTarget) -> AnyTarget:
    """Return the target with positive weights that have a mean of 1 in every class.

    What a class weighs as a whole says nothing about which columns predict it.
    """
    class_sizes = np.bincount(target.classes, target.weights > 0)
    weights = scale_to_class_totals(target.weights, target.classes, class_sizes)
    return replace(target, weights=weights)
