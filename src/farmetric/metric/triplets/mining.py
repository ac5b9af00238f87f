"""Choosing each row's targets and impostors from the labels."""

from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric.metric.triplets.triplet_set import Triplets
from farmetric.numerics.threads import Threads
from farmetric.search.exact import Request, two_spans
from farmetric.search.lanes import near

# A smaller class may be a few mislabelled rows, so its rows weigh no more than at this size.
_FEW_ROWS = 20
# A sample of anchors finds as useful neighbours among so many rows as among all.
_ROWS_PER_ANCHOR, _ROWS_PER_CLASS = 3, 64


@dataclass(frozen=True)
class NeighbourCounts:
    """How many of the nearest rows of its own class, and of the others, each anchor gets."""

    n_targets: int
    n_impostors: int
    # A row has at most (the size of its class // this) targets, and at least one.
    members_per_target: int = 1

    @classmethod
    def suited_to(cls, class_sizes: Array, size: int = 6) -> "NeighbourCounts":
        """The default rule.

        With more impostors than targets, the impostors are the farther ones in *any* column, and
        so noise earns a weight. With many classes most rows are of another class, so up to half as
        many again are still near. A small class gets fewer targets, since its sixth is far away.
        """
        same_class = float(np.sum((class_sizes / class_sizes.sum()) ** 2))
        return cls(size, round(size * min(max((1 - same_class) / same_class, 1), 1.5)), 8)


def row_weights(labels: Array) -> Array:
    """A class weighs the root of its size, so that a rare one counts but does not dominate."""
    sizes = np.maximum(np.bincount(labels), _FEW_ROWS)
    return np.asarray(1 / np.sqrt(sizes)[labels])


def pick_anchors(weights: Array, most: int | None) -> tuple[Array, Array]:
    """About ``most`` rows or all, and the weight of each. Rare classes stay among them."""
    if most is None or most >= len(weights):
        return np.arange(len(weights)), weights
    running = np.cumsum(weights)
    picks = np.searchsorted(running, (np.arange(most) + 0.5) * running[-1] / most)
    return np.unique(picks, return_counts=True)


def sample_for(labels: Array, most: int | None) -> Array | None:
    """The rows among which so many anchors look for neighbours; None for all."""
    if most is None:
        return None
    n, sizes = len(labels), np.bincount(labels)
    wanted = np.clip(sizes * _ROWS_PER_ANCHOR * most // n, _ROWS_PER_CLASS, sizes)
    if wanted.sum() == n:
        return None
    # Evenly spaced in each class, since the rows are sorted by label.
    classes = np.repeat(np.arange(len(sizes)), wanted)
    ranks = np.arange(len(classes)) - (np.cumsum(wanted) - wanted)[classes]
    return np.asarray(
        (np.cumsum(sizes) - sizes)[classes] + ranks * sizes[classes] // wanted[classes]
    )


def mine(
    points: Rows,
    labels: Array,
    weights: Array,
    neighbourhood: NeighbourCounts,
    pool: Threads,
    most: int | None = None,
) -> Triplets:
    """Triplets among rows that are sorted by label, for about ``most`` anchors or for all."""
    n = len(labels)
    anchors, weights = pick_anchors(weights, most)
    queries = points[anchors] if len(anchors) < n else points
    start, stop = (np.searchsorted(labels, labels[anchors], side) for side in ("left", "right"))
    allowed = np.clip(
        (stop - start) // neighbourhood.members_per_target, 1, neighbourhood.n_targets
    )
    requests = [
        Request(int(allowed.max()), two_spans(start, anchors, anchors + 1, stop)),
        # An impostor equal to its anchor has no gradient, and would displace a useful one.
        Request(min(neighbourhood.n_impostors, n), two_spans(0, start, stop, n), floor=0.0),
    ]
    targets, impostors = near(queries, points, requests, pool)
    targets[np.arange(targets.shape[1]) >= allowed[:, None]] = -1
    counts = (targets >= 0).sum(axis=1) * (impostors >= 0).sum(axis=1)
    weights = np.where(counts > 0, weights, 0)
    others = np.hstack([targets, impostors])
    return Triplets(
        anchors=anchors.astype(np.uint32),
        others=np.where(others >= 0, others, anchors[:, None]).astype(np.uint32),
        filled=others >= 0,
        n_targets=targets.shape[1],
        shares=(weights / np.maximum(counts, 1)).astype(np.float32),
        mass=float(weights.sum()),
    )
