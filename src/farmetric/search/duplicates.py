"""Group the rows that are duplicates or near-duplicates of each other.

A grouping is an array that holds, for each row, the index of the first row in its group. A row
without duplicates holds its own index.
"""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.search.exact import NeighbourRequest, search, spans_excluding


def first_occurrences(keys: Array) -> Array:
    """Return, for each key, the index of its first occurrence."""
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first_indices[inverse])


def group_equal_rows(rows: Rows) -> Array:
    """Return, for each row, the index of the first row that equals it."""
    if sparse.issparse(rows):
        # A random projection serves as a hash.
        keys = rows @ np.random.default_rng(0).random(rows.shape[1])
    else:
        # A dense product may round equal rows differently, so they are compared as bytes. Adding
        # zero turns -0.0 into 0.0.
        rows = np.ascontiguousarray(rows + 0)
        keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    return first_occurrences(keys)


def group_connected_rows(n_rows: int, left: Array, right: Array) -> Array:
    """Return, for each row, the first row of its connected component.

    The graph has an edge between ``left[i]`` and ``right[i]``, for every i.
    """
    from scipy.sparse.csgraph import connected_components

    graph = sparse.csr_array((np.ones(len(left)), (left, right)), (n_rows, n_rows))
    _, components = connected_components(graph, directed=False)
    return first_occurrences(components)


def group_near_duplicates(
    rows: Rows,
    pool: ThreadPool = SERIAL,
    *,
    jump_factor: float = 100.0,
    max_neighbours: int = 32,
    n_probes: int = 48,
    min_fraction: float = 1 / 3,
) -> Array | None:
    """Return, for each row, the first of its near-duplicates, or None if few rows have any.

    Near-duplicates are rows such as repeated measurements of one sample. They are the neighbours
    that come before a sudden jump in a row's sorted distances.

    Parameters
    ----------
    rows : dense or sparse array of shape (n_rows, n_columns)
        The rows to group. With fewer than three columns or eight rows, the result is None.
    pool : ThreadPool
        The threads for the search.
    jump_factor : float
        A jump multiplies the squared distance by more than this. Along one continuous column, a
        tenth of the rows have such a jump by chance, and among more columns hardly any do.
    max_neighbours : int
        The jump is sought among this many neighbours.
    n_probes, min_fraction : int, float
        About ``n_probes`` rows are tested first. Unless ``min_fraction`` of them have a
        near-duplicate, the result is None.
    """
    n_rows, n_columns = rows.shape
    n_neighbours = min(max_neighbours, n_rows // 4)
    if n_columns < 3 or n_neighbours < 2:
        return None

    def find_near_duplicates(query_rows: Array, squares: Array, neighbours: Array) -> Array:
        """Return a mask of the near-duplicates among these rows' neighbours, but for the last."""
        precedes_jump = squares[:, 1:] > jump_factor * squares[:, :-1]
        # A jump right after an exact duplicate does not count, since columns with few values give
        # those by chance. Finding them is skipped if the probe has failed already.
        if precedes_jump.any(axis=1).mean() >= min_fraction or len(query_rows) == n_rows:
            groups = group_equal_rows(rows)
            precedes_jump &= groups[neighbours[:, :-1]] != groups[query_rows, None]
        return np.logical_or.accumulate(precedes_jump[:, ::-1], axis=1)[:, ::-1]

    all_rows = np.arange(n_rows)
    probes = all_rows[:: 1 + n_rows // n_probes]
    is_duplicate = find_near_duplicates(probes, *_search_roughly(rows, probes, n_neighbours, pool))
    if is_duplicate[:, 0].mean() < min_fraction:
        return None
    request = NeighbourRequest(n_neighbours, spans_excluding(all_rows, n_rows))
    [(squares, neighbours)] = search(rows, rows, [request], pool)
    is_duplicate = find_near_duplicates(all_rows, squares, neighbours)
    return group_connected_rows(n_rows, is_duplicate.nonzero()[0], neighbours[:, :-1][is_duplicate])


def _search_roughly(
    rows: Rows, query_rows: Array, count: int, pool: ThreadPool
) -> tuple[Array, Array]:
    """Return the squared distances and the indices of a few rows' approximate neighbours.

    Most tables end with this search. `FARM` needs its kernels anyway, and is spared compiling those
    of the exact one.
    """
    from farmetric.search.lanes import approximate_neighbours

    # The search would lose small distances beside a large offset, and overflow small integers.
    rows = (rows if sparse.issparse(rows) else rows - rows.mean(axis=0)).astype(np.float32)
    request = NeighbourRequest(count, spans_excluding(query_rows, rows.shape[0]))
    [neighbours] = approximate_neighbours(rows[query_rows], rows, [request], pool)
    differences = rows[neighbours.ravel()] - rows[np.repeat(query_rows, count)]
    squares = (differences * differences).sum(axis=1).reshape(neighbours.shape)
    order = np.argsort(squares, axis=1)
    return np.take_along_axis(squares, order, 1), np.take_along_axis(neighbours, order, 1)


def deduplication_mask(
    rows: Rows,
    labels: Array,
    *,
    max_conflict_fraction: float = 0.15,
    min_rows_per_class: int = 8,
) -> Array | None:
    """Return a mask that drops the duplicates of earlier rows, or None to keep every row.

    A triplet whose target duplicates its anchor teaches nothing. Duplicates with conflicting labels
    are all kept. The whole table is kept in three cases:

    - Fewer than half of the rows have a duplicate.
    - More than ``max_conflict_fraction`` of the rows have a duplicate of another class. How often
      each label occurs is then the signal.
    - Fewer than ``min_rows_per_class`` rows per class would remain on average, which leaves too few
      neighbours to mine.
    """
    groups = _group_if_mostly_duplicated(rows)
    if groups is None:
        return None
    has_conflict = np.isin(groups, groups[labels[groups] != labels])
    is_first_of_group = groups == np.arange(len(groups))
    is_kept: Array = has_conflict | is_first_of_group
    leaves_enough = is_kept.sum() >= min_rows_per_class * len(np.unique(labels))
    if leaves_enough and has_conflict.mean() <= max_conflict_fraction:
        return is_kept
    return None


def _group_if_mostly_duplicated(rows: Rows, *, n_probed_columns: int = 64) -> Array | None:
    """Group exact or near-duplicates, or return None unless half of the rows have one.

    A few evenly spaced columns are tested first. That rules out most tables without duplicates, and
    spares a wide one the work on its whole rows.
    """
    probed_columns = rows[:, :: 1 + rows.shape[1] // n_probed_columns]
    if _group_duplicates(probed_columns) is None:
        return None
    return _group_duplicates(rows)


def _group_duplicates(rows: Rows) -> Array | None:
    """Return the exact groups, or else the near ones, provided that they cover half the rows."""
    if _may_be_mostly_equal(rows):
        groups = group_equal_rows(rows)
        if _is_mostly_duplicated(groups):
            return groups
    near_groups = group_near_duplicates(rows)
    if near_groups is not None and _is_mostly_duplicated(near_groups):
        return near_groups
    return None


def _may_be_mostly_equal(rows: Rows) -> bool:
    """Tell cheaply whether half of the rows could have an exact duplicate.

    Equal rows have equal projections, which are far quicker to compare. If half of the rows have a
    duplicate, at least a quarter of the sorted projections repeat their predecessor.
    """
    direction = np.random.default_rng(0).random(rows.shape[1]).astype(rows.dtype)
    projections = rows @ direction if sparse.issparse(rows) else np.einsum("ij,j", rows, direction)
    projections = np.sort(projections)
    return bool(np.mean(projections[1:] == projections[:-1]) >= 0.2)


def _is_mostly_duplicated(groups: Array) -> bool:
    """Tell whether at least half of the rows share their group with another row."""
    group_sizes = np.bincount(groups)[groups]
    return bool(np.mean(group_sizes > 1) >= 0.5)
