"""Which rows go into which shard.

Mining is quadratic within a shard, so shards of a bounded size make a fit linear in the rows.
They are random, since files come sorted by class, and a class enters a shard only with enough
rows to be each other's neighbours.
"""

import numpy as np

from farmetric._core.arrays import Array

SHARD_ROWS = 12_500
# The fewest rows of a class worth putting in a shard.
_FEWEST_ROWS = 32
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
    fewest = np.minimum(sizes, _FEWEST_ROWS)
    n_pieces = np.clip(sizes // _FEWEST_ROWS, sizes > 0, count)
    # ``least`` is the fewest shards that any class is in, with its rows repeated if need be.
    if np.maximum(fewest * count - sizes, 0).sum() <= _MOST_REPEATED * n:
        least = count
    else:
        # A shard of one class has no triplet, so repeat just enough to give each a second.
        enough = (
            k for k in range(1, count) if np.maximum(n_pieces[sizes > 0], k).sum() >= 2 * count
        )
        least = next(enough, count)

    shards: list[list[Array]] = [[] for _ in range(count)]
    queue = np.empty(0, np.intp)
    for members, size, wanted in zip(classes, fewest, n_pieces, strict=True):
        if not wanted:
            continue
        if wanted < least:
            pieces = list(np.resize(members, (least, size)))
        else:
            pieces = np.array_split(members, wanted)
        # Pieces go to the shards in a queue, which is shuffled anew each time it runs out, so that
        # every two small classes are likely to share a shard. No class gets one shard twice.
        if len(queue) < len(pieces):
            fresh = rng.permutation(np.setdiff1d(np.arange(count), queue))
            queue = np.concatenate([queue, fresh, queue])
        for piece, shard in zip(pieces, queue, strict=False):
            shards[shard].append(np.sort(piece))
        queue = queue[len(pieces) :]
    return [np.concatenate(pieces) for pieces in shards if pieces]
