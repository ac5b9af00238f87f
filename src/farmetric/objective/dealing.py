"""Which rows go into which shard.

Mining is quadratic within a shard, so shards of a bounded size make a fit linear in the rows.
They are random, since files come sorted by class, and a class enters a shard only with enough
rows to be each other's neighbours.
"""

import numpy as np

from farmetric.arrays import Array

SHARD_ROWS = 12_500
# The fewest rows of a class worth putting in a shard.
_QUORUM = 32
# Rare classes are repeated in every shard as long as that adds no more than this share of rows.
_MOST_REPEATED = 0.1


def deal(labels: Array, rng: np.random.Generator) -> list[Array]:
    """The row indices of each shard, sorted by label and then by index."""
    n = len(labels)
    count = -(-n // SHARD_ROWS)
    if count == 1:
        return [np.argsort(labels, kind="stable")]
    count += count % 2  # keeps an even number of cores busy to the end
    sizes = np.bincount(labels)
    shuffled = rng.permutation(n)
    classes = np.split(shuffled[np.argsort(labels[shuffled], kind="stable")], np.cumsum(sizes)[:-1])
    quorums = np.minimum(sizes, _QUORUM)
    repeat = np.maximum(quorums * count - sizes, 0).sum() <= _MOST_REPEATED * n

    hands: list[list[Array]] = [[] for _ in range(count)]
    turns = np.empty(0, np.intp)
    for members, quorum in zip(classes, quorums, strict=True):
        if repeat and len(members) < quorum * count:
            pieces = list(np.resize(members, (count, quorum)))
        else:
            pieces = np.array_split(members, min(count, max(1, len(members) // _QUORUM)))
        # Small classes take the shards in turn, in fresh orders, so that all pairs of them meet.
        if len(turns) < len(pieces):
            turns = np.concatenate([turns, rng.permutation(np.setdiff1d(np.arange(count), turns))])
        for piece, shard in zip(pieces, turns, strict=False):
            hands[shard].append(np.sort(piece))
        turns = turns[len(pieces) :]
    return [np.concatenate(hand) for hand in hands if hand]
