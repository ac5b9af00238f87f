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
    spans = np.clip(sizes // _QUORUM, sizes > 0, count)
    if np.maximum(quorums * count - sizes, 0).sum() <= _MOST_REPEATED * n:
        least = count
    else:
        # A shard of one class has no triplet, so repeat just enough to give each a second.
        enough = (k for k in range(1, count) if np.maximum(spans[sizes > 0], k).sum() >= 2 * count)
        least = next(enough, count)

    hands: list[list[Array]] = [[] for _ in range(count)]
    turns = np.empty(0, np.intp)
    for members, quorum, span in zip(classes, quorums, spans, strict=True):
        if not span:
            continue
        if span < least:
            pieces = list(np.resize(members, (least, quorum)))
        else:
            pieces = np.array_split(members, span)
        # Small classes take the shards in turn, in fresh orders, so that all pairs of them meet.
        # The shards still waiting from the last order come last in the next.
        if len(turns) < len(pieces):
            fresh = rng.permutation(np.setdiff1d(np.arange(count), turns))
            turns = np.concatenate([turns, fresh, turns])
        for piece, shard in zip(pieces, turns, strict=False):
            hands[shard].append(np.sort(piece))
        turns = turns[len(pieces) :]
    return [np.concatenate(hand) for hand in hands if hand]
