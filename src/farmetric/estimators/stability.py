"""Columns against shuffled copies of columns, over resamples; and what stands in for what."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.search.threads import blocks, threads
from farmetric.training.folds import sample
from farmetric.training.trials import Candidate
from farmetric.training.triplets import NothingToLearnError, Recipe

# The strongest of only a few copies would be too easy to beat.
_FEWEST_COPIES = 20
# A column that fits the labels by luck does so less well in a part of the rows.
_SHARE_OF_ROWS = 0.8
_MOST_ROWS = 3000
# A stand-in explains at least this share of the dropped column's variance.
_STANDS_IN = 0.5


def contest(
    candidate: Candidate, entrants: Array, strength: float, seed: int, n_jobs: int | None
) -> Array:
    """Each entrant's importance in one resample, or 0 unless it beats every shuffled copy.

    The entrants were picked from all the columns, so all the columns have copies.
    """
    rng = np.random.default_rng(seed)
    size = min(round(_SHARE_OF_ROWS * len(candidate.codes)), _MOST_ROWS)
    part = candidate.take(sample(candidate.codes, size, rng, quota=10))
    real = np.flatnonzero(np.isin(part.groups, entrants))
    columns = np.unique(part.groups, return_inverse=True)[1]
    inputs, groups = [part.rows[:, real]], [np.searchsorted(entrants, part.groups[real])]
    for _ in range(-(-_FEWEST_COPIES // (columns[-1] + 1))):
        inputs.append(_shuffled(part.rows, columns, rng))
        groups.append(groups[-1][-1] + 1 + columns)
    rows = sparse.hstack(inputs, "csr") if sparse.issparse(part.rows) else np.hstack(inputs)
    part = replace(part, rows=rows, groups=np.concatenate(groups), max_features=None, seed=seed)
    # Pruning would remove the copies, and leave nothing to beat. A wide neighbourhood would make
    # do with fewer of the columns that overlap.
    part = replace(part, recipe=replace(part.recipe, prunes=False, neighbours=Recipe.neighbours))
    with threads(n_jobs) as pool:
        try:
            [(training, solution)] = part.path([strength], pool)
        except NothingToLearnError:
            return np.zeros(len(entrants))
    importances = training.metric(solution).importances(part.groups)
    ours, copies = np.split(importances, [len(entrants)])
    return np.where((ours > copies.max()) & (not solution.emptied), ours, 0)


def stand_ins(rows: Rows, groups: Array, kept: Array, n_columns: int) -> Array:
    """For each column, the kept one that explains most of it, if enough; otherwise -1."""
    rows = (rows.tocsc() if sparse.issparse(rows) else rows).astype(np.float64)
    mean = np.asarray(rows.mean(axis=0))
    variance = np.maximum(np.asarray((rows * rows).mean(axis=0)) - mean**2, 1e-12)
    theirs = np.flatnonzero(np.isin(groups, kept))
    starts = np.searchsorted(groups[theirs], kept)
    columns, firsts = np.unique(groups, return_index=True)
    firsts, found = np.append(firsts, len(groups)), np.full(n_columns, -1)
    right = rows[:, theirs]
    for block in blocks(len(columns), 1_000_000 // len(theirs)):
        ours = slice(firsts[block.start], firsts[block.stop])
        products = rows[:, ours].T @ right / rows.shape[0]
        products = products.toarray() if sparse.issparse(products) else products
        explained = (products - np.outer(mean[ours], mean[theirs])) ** 2 / variance[theirs]
        explained = np.maximum.reduceat(explained, starts, axis=1)
        cuts = firsts[block] - ours.start
        shares = np.add.reduceat(explained, cuts) / np.add.reduceat(variance[ours], cuts)[:, None]
        best = kept[shares.argmax(axis=1)]
        found[columns[block]] = np.where(shares.max(axis=1) >= _STANDS_IN, best, -1)
    found[kept] = -1
    return found


def plain_merits(candidate: Candidate, leaders: Array, n_columns: int) -> Array:
    """An order for the columns that no fit has kept, better than their positions.

    Those that echo a leader come first, and otherwise those whose mean differs most by class.
    """
    rows, codes = candidate.rows.astype(np.float64), candidate.codes
    members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
    sums, sizes, mean = members @ rows, np.maximum(np.bincount(codes), 1), rows.mean(axis=0)
    # Every column is encoded with a variance of about 1, so this is the share that is explained.
    between = (1 / sizes) @ (sums * sums) / len(codes) - mean**2
    echoes = stand_ins(rows, candidate.groups, leaders, n_columns) >= 0
    return np.asarray(echoes + np.bincount(candidate.groups, between, n_columns))


def _shuffled(rows: Rows, columns: Array, rng: np.random.Generator) -> Rows:
    """Each column in an order of its own, which the inputs that encode it share."""
    n = rows.shape[0]
    order, shifts = rng.permutation(n), rng.integers(n, size=columns[-1] + 1)[columns]
    if sparse.issparse(rows):
        cells = rows[order].tocoo()
        moved = (cells.row + shifts[cells.col]) % n
        return sparse.csr_array((cells.data, (moved, cells.col)), rows.shape)
    return np.take_along_axis(rows, order[(np.arange(n)[:, None] + shifts) % n], axis=0)
