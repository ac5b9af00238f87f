"""This module assigns the rows to shards.

Mining is quadratic within a shard, so shards of a bounded size make a fit linear in the rows.
They are random, since files come sorted by class. A class enters a shard only with enough rows to
be each other's neighbours.
"""

import numpy as np

from farmetric._core.arrays import Array

# The mean size of a shard is at most this, apart from the repeated rows of rare classes.
SHARD_ROWS = 12_500


def assign_to_shards(
    labels: Array,
    rng: np.random.Generator,
    *,
    min_piece_rows: int = 32,
    max_repeated_share: float = 0.1,
    min_used_shards: int = 4,
    max_rare_piece_rows: int = 128,
) -> list[Array]:
    """Return the row indices of each shard, sorted by label and then by index.

    Each class is split into pieces of at least ``min_piece_rows`` rows, if it has that many, and
    each piece goes to a different shard. Rare classes are repeated in every shard, as long as that
    adds no more than ``max_repeated_share`` of the rows.

    A fit may stop after the first ``min_used_shards`` shards. So where there is room, a rare class
    has all its rows in those, up to ``max_rare_piece_rows`` in each.
    """
    n_rows = len(labels)
    n_shards = -(-n_rows // SHARD_ROWS)
    if n_shards == 1:
        return [np.argsort(labels, kind="stable")]
    # An even number of shards keeps an even number of cores busy to the end.
    n_shards += n_shards % 2

    class_sizes = np.bincount(labels)
    shuffled = rng.permutation(n_rows)
    sorted_by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    rows_by_class = np.split(sorted_by_class, np.cumsum(class_sizes)[:-1])
    piece_sizes = np.minimum(class_sizes, min_piece_rows)
    piece_counts = np.clip(class_sizes // min_piece_rows, class_sizes > 0, n_shards)

    def can_repeat(sizes: Array) -> bool:
        """Tell whether there is room for a piece of each class, of these sizes, in every shard."""
        n_repeated_rows = np.maximum(sizes * n_shards - class_sizes, 0).sum()
        return bool(n_repeated_rows <= max_repeated_share * n_rows)

    larger_sizes = np.clip(class_sizes // min_used_shards, piece_sizes, max_rare_piece_rows)
    if can_repeat(larger_sizes):
        piece_sizes = larger_sizes
        piece_counts = np.minimum(class_sizes // np.maximum(piece_sizes, 1), n_shards)
    # Every class is in at least ``min_pieces`` shards, with its rows repeated if need be.
    if can_repeat(piece_sizes):
        min_pieces = n_shards
    else:
        min_pieces = _min_pieces_for_two_classes(piece_counts[class_sizes > 0], n_shards)

    pieces_by_class = []
    for rows, piece_size, n_pieces in zip(rows_by_class, piece_sizes, piece_counts, strict=True):
        if n_pieces >= min_pieces:
            pieces_by_class.append(np.array_split(rows, n_pieces))
        elif n_pieces > 0:
            pieces_by_class.append(list(np.resize(rows, (min_pieces, piece_size))))
    return _distribute_pieces(pieces_by_class, n_shards, rng)


def _min_pieces_for_two_classes(piece_counts: Array, n_shards: int) -> int:
    """Return the fewest pieces per class that give each shard two classes, and so a triplet."""
    for min_pieces in range(1, n_shards):
        if np.maximum(piece_counts, min_pieces).sum() >= 2 * n_shards:
            return min_pieces
    return n_shards


def _distribute_pieces(
    pieces_by_class: list[list[Array]], n_shards: int, rng: np.random.Generator
) -> list[Array]:
    """Hand the pieces to the shards in turn, and never two of one class to the same shard.

    The shards wait in a queue, which is shuffled anew each time it runs out, so that any two small
    classes are likely to share a shard.
    """
    pieces_by_shard: list[list[Array]] = [[] for _ in range(n_shards)]
    queue = np.empty(0, np.intp)
    for pieces in pieces_by_class:
        if len(pieces) == n_shards:
            # In this order, the first shards have different rows of a class that is repeated.
            for piece, shard_pieces in zip(pieces, pieces_by_shard, strict=True):
                shard_pieces.append(np.sort(piece))
            continue
        if len(queue) < len(pieces):
            # The shards that are still waiting take their next turn last.
            not_waiting = rng.permutation(np.setdiff1d(np.arange(n_shards), queue))
            queue = np.concatenate([queue, not_waiting, queue])
        for piece, shard in zip(pieces, queue, strict=False):
            pieces_by_shard[shard].append(np.sort(piece))
        queue = queue[len(pieces) :]
    return [np.concatenate(pieces) for pieces in pieces_by_shard if pieces]
