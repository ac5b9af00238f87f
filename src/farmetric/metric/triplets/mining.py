"""This module mines triplets from class labels, which the paper leaves open.

An anchor's targets are its nearest rows of the same class, and its impostors are its nearest rows
of the other classes.
"""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric.metric.triplets.triplet_set import Triplets
from farmetric.numerics.threads import ThreadPool
from farmetric.search.exact import NeighbourRequest, two_spans
from farmetric.search.lanes import approximate_neighbours


@dataclass(frozen=True)
class NeighbourCounts:
    """These counts say how many targets and impostors each anchor gets."""

    n_targets: int
    n_impostors: int
    # An anchor gets at most one target for every so many rows of its class, but at least one.
    members_per_target: int = 1
    # The search may ignore the faintest directions of a projection, up to this share of variance.
    ignored_variance: float = 0.08

    @classmethod
    def for_classes(cls, class_sizes: Array, n_targets: int = 6) -> "NeighbourCounts":
        """Choose the counts by the default rule.

        With more impostors than targets, the impostors are the farther ones in *any* column, and
        so noise earns a weight. But with many classes most rows are of another class, so up to 1.5
        times as many impostors are still near. A small class gets fewer targets, since its sixth
        nearest member is far away.
        """
        p_same_class = float(np.sum((class_sizes / class_sizes.sum()) ** 2))
        odds_of_other_class = (1 - p_same_class) / p_same_class
        impostors_per_target = min(max(odds_of_other_class, 1), 1.5)
        return cls(n_targets, round(n_targets * impostors_per_target), members_per_target=8)


def mine(
    points: Rows,
    labels: Array,
    weights: Array,
    counts: NeighbourCounts,
    pool: ThreadPool,
    max_anchors: int | None = None,
) -> Triplets:
    """Mine triplets by an approximate Euclidean search among points that are sorted by label.

    Every row is an anchor, unless ``max_anchors`` asks for a sample. An anchor's weight is split
    evenly among its triplets.
    """
    n_rows = len(labels)
    anchors, anchor_weights = sample_anchors(weights, max_anchors)
    queries = points[anchors] if len(anchors) < n_rows else points
    class_starts = np.searchsorted(labels, labels[anchors], "left")
    class_stops = np.searchsorted(labels, labels[anchors], "right")
    class_sizes = class_stops - class_starts
    max_targets = np.clip(class_sizes // counts.members_per_target, 1, counts.n_targets)

    same_class = two_spans(class_starts, anchors, anchors + 1, class_stops)
    other_classes = two_spans(0, class_starts, class_stops, n_rows)
    requests = [
        NeighbourRequest(int(max_targets.max()), same_class),
        # An impostor equal to its anchor has no gradient, and would displace a useful one.
        NeighbourRequest(min(counts.n_impostors, n_rows), other_classes, floor=0.0),
    ]
    # An index of -1 marks an empty slot.
    targets, impostors = approximate_neighbours(queries, points, requests, pool)
    targets[np.arange(targets.shape[1]) >= max_targets[:, None]] = -1

    n_triplets = (targets >= 0).sum(axis=1) * (impostors >= 0).sum(axis=1)
    anchor_weights = np.where(n_triplets > 0, anchor_weights, 0)
    others = np.hstack([targets, impostors])
    filled = others >= 0
    return Triplets(
        anchors=anchors.astype(np.uint32),
        others=np.where(filled, others, anchors[:, None]).astype(np.uint32),
        filled=filled,
        n_targets=targets.shape[1],
        triplet_weights=(anchor_weights / np.maximum(n_triplets, 1)).astype(np.float32),
        total_weight=float(anchor_weights.sum()),
    )


def row_weights(labels: Array, *, min_class_size: int = 20) -> Array:
    """Weight the rows so that a class counts by the square root of its size.

    A rare class then matters but does not dominate. A class below ``min_class_size`` may be a few
    mislabelled rows, so its rows weigh no more than they would at that size.
    """
    class_sizes = np.maximum(np.bincount(labels), min_class_size)
    return np.asarray(1 / np.sqrt(class_sizes)[labels])


def sample_anchors(weights: Array, max_anchors: int | None) -> tuple[Array, Array]:
    """Return the indices of at most ``max_anchors`` rows, and the weight of each.

    The sample is systematic and proportional to ``weights``, so rare classes stay in it. A sampled
    row's weight is the number of times that it was drawn.
    """
    if max_anchors is None or max_anchors >= len(weights):
        return np.arange(len(weights)), weights
    cumulative = np.cumsum(weights)
    midpoints = (np.arange(max_anchors) + 0.5) * cumulative[-1] / max_anchors
    return np.unique(np.searchsorted(cumulative, midpoints), return_counts=True)


def sample_candidates(
    labels: Array, max_anchors: int | None, *, rows_per_anchor: int = 3, min_class_rows: int = 64
) -> Array | None:
    """Return a stratified sample of the rows to search for neighbours, or None for all rows.

    A sample of anchors finds neighbours that are as useful among ``rows_per_anchor`` times as many
    rows as among all. Each class keeps at least ``min_class_rows`` rows, if it has them. The labels
    must be sorted.
    """
    if max_anchors is None:
        return None
    n_rows = len(labels)
    class_sizes = np.bincount(labels)
    proportional_sizes = class_sizes * rows_per_anchor * max_anchors // n_rows
    sample_sizes = np.clip(proportional_sizes, min_class_rows, class_sizes)
    if sample_sizes.sum() == n_rows:
        return None
    # Take evenly spaced rows from each class.
    class_starts = np.cumsum(class_sizes) - class_sizes
    sample_starts = np.cumsum(sample_sizes) - sample_sizes
    classes = np.repeat(np.arange(len(class_sizes)), sample_sizes)
    ranks_in_class = np.arange(len(classes)) - sample_starts[classes]
    offsets = ranks_in_class * class_sizes[classes] // sample_sizes[classes]
    return np.asarray(class_starts[classes] + offsets)
