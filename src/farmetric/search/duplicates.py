"""Rows that are equal, or nearly so."""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.numerics.threads import SERIAL, Threads
from farmetric.search.exact import Request, all_but, search

# So many columns tell most tables without copies from the others.
_PROBED_COLUMNS = 64
# Where more rows than this have a twin of another class, the counts are the evidence.
_DISPUTED = 0.15
# A row's near twins end where the squared distance to its next neighbour jumps by this factor.
# Along one continuous column that befalls a tenth of the rows by chance, and among more hardly any.
_JUMP, _AROUND = 100.0, 32
# So many rows show whether a table has near twins, which this share of them must have.
_PROBES, _TWINNED = 48, 1 / 3


def first_equal(rows: Rows) -> Array:
    """For each row, the position of the first row that equals it."""
    if sparse.issparse(rows):
        keys = rows @ np.random.default_rng(0).random(rows.shape[1])
    else:
        # A dense product may round equal rows differently, so they are compared as bytes.
        rows = np.ascontiguousarray(rows + 0)
        keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    return first_same(keys)


def first_near(rows: Rows, pool: Threads = SERIAL) -> Array | None:
    """For each row, the first of those that nearly equal it, as a remeasured sample would.

    None unless many rows have such a twin.
    """
    own, count = np.arange(rows.shape[0]), min(_AROUND, rows.shape[0] // 4)

    def twins(some: Array) -> tuple[Array, Array]:
        [(squares, found)] = search(
            rows[some], rows, [Request(count, all_but(some, len(own)))], pool
        )
        jumps = squares[:, 1:] > _JUMP * squares[:, :-1]
        if jumps.any(axis=1).mean() >= _TWINNED or len(some) == len(own):
            # Equal rows are no sign of it, since few values make them by chance.
            first = first_equal(rows)
            jumps &= first[found[:, :-1]] != first[some, None]
        return np.logical_or.accumulate(jumps[:, ::-1], axis=1)[:, ::-1], found[:, :-1]

    if rows.shape[1] < 3 or count < 2:
        return None
    if twins(own[:: 1 + len(own) // _PROBES])[0][:, 0].mean() < _TWINNED:
        return None
    is_twin, found = twins(own)
    return first_linked(len(own), is_twin.nonzero()[0], found[is_twin])


def first_linked(n_rows: int, left: Array, right: Array) -> Array:
    """For each row, the first of those that these pairs tie it to, directly or through others."""
    from scipy.sparse.csgraph import connected_components

    ties = sparse.csr_array((np.ones(len(left)), (left, right)), (n_rows, n_rows))
    return first_same(connected_components(ties, directed=False)[1])


def first_same(keys: Array) -> Array:
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[places])


def first_copy(rows: Rows) -> Array | None:
    """Each row's first exact or near copy, or None unless most rows have one."""
    # Comparing a few columns first spares a wide table the work on its whole rows.
    first = None
    for part in rows[:, :: 1 + rows.shape[1] // _PROBED_COLUMNS], rows:
        weights = np.random.default_rng(0).random(part.shape[1]).astype(part.dtype)
        # Equal rows have equal sums, which are far quicker to compare. Where half of the rows have
        # a copy, at least a quarter of the sums repeat.
        sums = np.sort(
            part @ weights if sparse.issparse(part) else np.einsum("ij,j", part, weights)
        )
        first = first_equal(part) if np.mean(sums[1:] == sums[:-1]) >= 0.2 else None
        if first is None or not _are_mostly_copies(first):
            first = first_near(part)
            if first is None or not _are_mostly_copies(first):
                return None
    return first


def _are_mostly_copies(first: Array) -> bool:
    return bool(np.mean(np.bincount(first)[first] > 1) >= 0.5)


def originals(rows: Rows, labels: Array) -> Array | None:
    """A mask without the copies of earlier rows, or None unless most rows have a copy.

    A target that is a copy of its anchor teaches nothing. A table with a handful of distinct rows
    is left whole, since there would be too few neighbours to mine.
    """
    if (first := first_copy(rows)) is None:
        return None
    disputed = np.isin(first, first[labels[first] != labels])
    kept: Array = disputed | (first == np.arange(len(first)))
    enough = kept.sum() >= 8 * len(np.unique(labels))
    return kept if enough and disputed.mean() <= _DISPUTED else None
