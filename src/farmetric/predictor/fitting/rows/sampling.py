"""Which rows of a long table are learned from, and which are stored.

A row's chance follows from its position and the seed alone, so that the same rows are drawn
however the table is cut into partitions.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric.predictor.targets import Target

AnyTarget = TypeVar("AnyTarget", bound=Target)

# One part in so many of a sample is shared evenly by the classes.
_EVEN_PART = 4


def priorities(positions: Array, seed: int) -> Array:
    """For each row a number from 0 to 1. Those with the least are drawn."""
    return np.asarray(pd.util.hash_array(positions.astype(np.int64) + (seed << 32)) / 2.0**64)


def least_of_a_class(total: int, n_classes: int) -> int:
    return max(1, total // (_EVEN_PART * n_classes))


def allot(sizes: Array, total: int) -> Array:
    """How many rows of each class make a sample of at most ``total``, with more of rare ones."""
    if sizes.sum() <= total:
        return np.maximum(sizes, 1)
    floors, low, high = np.clip(sizes, 1, least_of_a_class(total, len(sizes))), 0.0, 1.0
    for _ in range(60):
        rate = (low + high) / 2
        fits = np.maximum(floors, np.floor(rate * sizes)).sum() <= total
        low, high = (rate, high) if fits else (low, rate)
    return np.asarray(np.maximum(floors, np.floor(low * sizes)), np.intp)


@dataclass(frozen=True, eq=False)
class Sampler:
    """The priorities and classes of the rows at hand, and each class's size in the whole table."""

    priorities: Array
    classes: Array
    sizes: Array

    @classmethod
    def of(cls, target: Target, seed: int) -> "Sampler":
        """For a table that is all at hand."""
        sizes = np.bincount(target.classes, target.weights > 0).astype(np.intp)
        return cls(priorities(np.arange(len(target.values)), seed), target.classes, sizes)

    def sample(self, weights: Array, total: int) -> Array:
        """The ascending rows. One of weight 0 is drawn only if its class has no other."""
        order = np.lexsort([self.priorities + (weights == 0), self.classes])
        classes = self.classes[order]
        ranks = np.arange(len(order)) - classes.searchsorted(classes)
        is_wanted = (weights[order] > 0) | (ranks == 0)
        return np.sort(order[is_wanted & (ranks < allot(self.sizes, total)[classes])])


def standing_for_all(target: AnyTarget, rows: Array) -> AnyTarget:
    """With weights that give each class its true share among these rows, and a mean of 1 there."""
    return replace(target, weights=reweighted(target.weights, target.classes, rows))


def with_totals(
    weights: Array, classes: Array, totals: Array, rows: Array | slice = slice(None)
) -> Array:
    """Scaled so that each class has its total among these rows."""
    found = np.bincount(classes[rows], weights[rows], len(totals))
    return np.asarray(weights * (totals / np.where(found, found, 1))[classes])


def reweighted(weights: Array, classes: Array, rows: Array) -> Array:
    weights = with_totals(weights, classes, np.bincount(classes, weights), rows)
    return np.asarray(weights * np.count_nonzero(weights[rows]) / weights[rows].sum())


def within_classes(target: AnyTarget) -> AnyTarget:
    """Without what a class weighs as a whole, which says nothing of the columns that tell it."""
    counts = np.bincount(target.classes, target.weights > 0)
    return replace(target, weights=with_totals(target.weights, target.classes, counts))
