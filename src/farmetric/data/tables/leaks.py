"""Find columns that may leak the target. They stay, with a warning beside every score.

Predicting well is not enough, since good measurements do that. A leak recodes the target,
is the very number that was cut to make the classes, or is filled in for one class only.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from farmetric._core.arrays import Array, Floats, Indices
from farmetric.data.kinds import USED_KINDS
from farmetric.data.tables.cells import read_labels
from farmetric.data.tables.matrix import Matrix, cached_blocks, sample_rows
from farmetric.data.tables.table import Table

SAMPLE_ROWS = 2_000
MIN_CLASS_ROWS = 5  # a smaller class can line up with some column by chance
MIN_ROWS = 20
MIN_CONTINUOUS_ROWS = 100
AGREEMENT = 0.99  # balanced over the classes; leaves room for a few mistyped cells
VALUES_PER_CLASS = 2  # a number with more distinct values is a measurement, not a code
JITTER = 0.02  # a class this narrow, against the gap to the next, is a code with noise added
TOUCHING = 0.5  # classes whose nearest rows lie within this many deviations were cut apart
LOG_CHANCE = -14.0  # that all the filled cells fall in one class: under one in a million
RANK_AGREEMENT = 0.9995  # with a numeric target; rounding or a change of unit stays above it
SCREEN_ROWS = 100


def balanced_rows(codes: Indices, size: int = SAMPLE_ROWS) -> Indices:
    """Sample each class alike, in random order; give no rows if there are too few to judge."""
    sizes = np.bincount(codes)
    judged = sizes >= MIN_CLASS_ROWS
    if judged.sum() < 2 or sizes[judged].sum() < MIN_ROWS:
        return np.empty(0, np.intp)
    shuffled = np.random.default_rng(0).permutation(len(codes))
    quota = max(MIN_CLASS_ROWS, size // int(judged.sum()))
    order = np.argsort(codes[shuffled], kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return shuffled[(rank < quota) & judged[codes[shuffled]]]


def recodes(values: np.ndarray, codes: Indices) -> bool:
    """Tell whether the *other* rows with a row's value nearly always vote for its class.

    Leaving the row out stops a category with many rare values from passing by memory.
    """
    value = np.unique(values, return_inverse=True)[1]
    _, pair, pair_sizes = np.unique(
        value * (codes.max() + 1) + codes, return_inverse=True, return_counts=True
    )
    right = 2 * (pair_sizes[pair] - 1) > np.bincount(value)[value] - 1
    sizes = np.bincount(codes)
    return bool(np.mean(np.bincount(codes, right)[sizes > 0] / sizes[sizes > 0]) >= AGREEMENT)


def marks_one_class(filled: Array, codes: Indices) -> bool:
    """Tell whether a column has values for most rows of one class, and for no other."""
    sizes = np.bincount(codes)
    counts = np.bincount(codes[filled], minlength=len(sizes))
    top = int(counts.argmax())
    return bool(
        counts[top] >= max(AGREEMENT * counts.sum(), sizes[top] / 2)
        and counts[top] * np.log(sizes[top] / len(codes)) < LOG_CHANCE
    )


def ranked_like_target(matrix: Matrix, columns: Indices, target: Floats) -> list[int]:
    """Return those of the matrix's `columns` that put the rows in a numeric target's order."""
    if len(target) < MIN_ROWS:
        return []
    # Few rows rule out most columns of a wide table, but show a looser agreement.
    for n_rows, least in (SCREEN_ROWS, AGREEMENT), (SAMPLE_ROWS, RANK_AGREEMENT):
        rows = sample_rows(len(target), n_rows)
        sample, agreement = (
            Matrix(matrix.values[rows], matrix.columns, matrix.names),
            np.zeros(len(columns)),
        )
        for part in cached_blocks(len(columns), len(target[rows])):
            block = sample.block(slice(None), columns[part])
            filled = ~np.isnan(block)
            # A copy can have gaps, so each column is compared on the rows that it has.
            ranks = _ranks(
                target[rows, None] if filled.all() else np.where(filled, target[rows, None], np.nan)
            )
            enough = filled.sum(axis=0) >= MIN_ROWS
            agreement[part] = np.abs(np.sum(ranks * _ranks(block), axis=0)) * enough
        columns = columns[agreement >= least]
    return list(columns.tolist())


def _ranks(values: Floats) -> Floats:
    """Each column's ranks, centred and of length 1. A missing value has the middle rank."""
    ranks = pd.DataFrame(values).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12))


def numeric_leaks(matrix: Matrix, columns: Indices, rows: Indices, codes: Indices) -> list[int]:
    """Return those of the matrix's `columns` that give away `codes`, the classes of `rows`."""
    sizes = np.bincount(codes)
    n_classes = int(np.count_nonzero(sizes))
    sample = Matrix(matrix.values[rows], matrix.columns, matrix.names)
    if sparse.issparse(sample.values):
        # Zero can stand for one class only, which rules out most sparse columns unseen.
        stored = sample.compressed().tocsc()
        columns = columns[np.diff(stored.indptr)[columns] >= 0.9 * (len(rows) - sizes.max())]
        sample = Matrix(stored, np.arange(stored.shape[1]), matrix.names)
    # Along a leak's sorted values the class seldom changes; each wrong cell adds two changes.
    most_changes = VALUES_PER_CLASS * n_classes + 2 * (1 - AGREEMENT) * len(rows)
    found = []
    for part in cached_blocks(len(columns), len(rows)):
        block = np.ascontiguousarray(sample.block(slice(None), columns[part]).T)
        classes = codes[np.argsort(block, axis=1)]
        changes = (classes[:, 1:] != classes[:, :-1]).sum(axis=1)
        for i in np.flatnonzero((changes <= most_changes) | np.isnan(block).any(axis=1)):
            if marks_one_class(~np.isnan(block[i]), codes) or (
                changes[i] <= most_changes and _gives_away(block[i], codes, n_classes)
            ):
                found.append(int(columns[part][i]))
    return found


def _gives_away(values: Floats, codes: Indices, n_classes: int) -> bool:
    if len(np.unique(values)) <= VALUES_PER_CLASS * n_classes:
        return recodes(values, codes)
    missing = np.isnan(values)
    if missing.any() and recodes(missing, codes):
        return True
    order = np.argsort(values)[: np.count_nonzero(~missing)]
    cuts = np.flatnonzero(np.diff(codes[order])) + 1
    # Such as `refund > 0`: one of two classes has a single value, and the other never has it.
    for code in np.unique(codes) if n_classes == 2 else ():
        if np.array_equal(values == values[np.argmax(codes == code)], codes == code):
            return True
    if len(cuts) != n_classes - 1:
        return False
    runs = np.split(values[order], cuts)
    # Such as `stars >= 4`: the classes are one step of the column's scale apart.
    steps = np.diff(np.unique(values[order]))
    apart = np.array([above[0] - below[-1] for below, above in pairwise(runs)])
    if len(steps) < len(order) / 2 and (np.abs(apart / np.median(steps) - 1) < 0.01).all():
        return True
    if len(order) < MIN_CONTINUOUS_ROWS:
        return False
    deviation = np.mean([run.std() for run in runs])
    near = MIN_CLASS_ROWS
    gaps = [above[:near][-1] - below[-near:][0] for below, above in pairwise(runs)]
    return bool(max(gaps) < TOUCHING * deviation or deviation < JITTER * min(gaps))


def find_leaks(
    table: Table,
    kinds: list[str],
    matrix: Matrix,
    numeric: Indices,
    classes: Indices,
    numbers: Floats | None,
) -> tuple[int, ...]:
    used = np.flatnonzero([kinds[i] in USED_KINDS for i in numeric.tolist()])
    if numbers is not None:
        return tuple(numeric[ranked_like_target(matrix, used, numbers)].tolist())
    rows = balanced_rows(classes)
    if not len(rows):
        return ()
    found = numeric[numeric_leaks(matrix, used, rows, classes[rows])].tolist()
    for position in (i for i, kind in enumerate(kinds) if kind in ("category", "text", "id")):
        values = read_labels(table.column(position).iloc[rows])[0]
        is_recoded = kinds[position] == "category" and recodes(values, classes[rows])
        if is_recoded or marks_one_class(values >= 0, classes[rows]):
            found.append(position)
    return tuple(sorted(found))
