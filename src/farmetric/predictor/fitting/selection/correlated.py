"""Find the kept column that explains another, so that "dropped" is not read as "irrelevant"."""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, dense
from farmetric.data.tables import Encoding, Table
from farmetric.data.tables.matrix import sample_rows
from farmetric.numerics.threads import blocks


def find_correlated_columns(
    table: Table,
    encoding: Encoding,
    ranked: Array,
    *,
    min_r_squared: float = 0.5,
    max_candidates: int = 200,
    max_rows: int = 5000,
    block_cells: int = 1_000_000,
) -> Array:
    """Return, for each column of the table, the other kept column that explains it best, or -1.

    Each of a column's inputs is regressed on the one input of the candidate that explains it best.

    Parameters
    ----------
    ranked : ndarray
        The positions of the kept columns, the most important first.
    min_r_squared : float
        A candidate must explain at least this share of the column's variance.
    max_candidates : int
        Among thousands of kept columns, only this many leading ones are worth naming.
    max_rows : int
        The covariances are estimated from about this many rows.
    block_cells : int
        About this many covariances are held at a time.
    """
    inputs = encoding.transform(table.take(sample_rows(table.n_rows, max_rows)), quiet=True)
    if sparse.issparse(inputs):
        inputs = inputs.tocsc()
    inputs = inputs.astype(np.float64)
    means = np.asarray(inputs.mean(axis=0))
    variances = np.maximum(np.asarray((inputs * inputs).mean(axis=0)) - means**2, 1e-12)

    input_columns = encoding.groups
    columns, starts = np.unique(input_columns, return_index=True)
    starts = np.append(starts, len(input_columns))
    candidates = np.sort(ranked[:max_candidates])
    candidate_positions = np.flatnonzero(np.isin(input_columns, candidates))
    candidate_starts = np.searchsorted(input_columns[candidate_positions], candidates)
    candidate_inputs = inputs[:, candidate_positions]

    best_candidates = np.full(encoding.n_columns, -1)
    for block in blocks(len(columns), block_cells // len(candidate_positions)):
        span = slice(starts[block.start], starts[block.stop])
        mean_products = dense(inputs[:, span].T @ candidate_inputs / inputs.shape[0])
        covariances = mean_products - np.outer(means[span], means[candidate_positions])
        explained = covariances**2 / variances[candidate_positions]
        explained = np.maximum.reduceat(explained, candidate_starts, axis=1)

        offsets = starts[block] - span.start
        column_variances = np.add.reduceat(variances[span], offsets)
        r_squared = np.add.reduceat(explained, offsets) / column_variances[:, None]
        r_squared[columns[block, None] == candidates] = 0
        is_explained = r_squared.max(axis=1) >= min_r_squared
        best = candidates[r_squared.argmax(axis=1)]
        best_candidates[columns[block]] = np.where(is_explained, best, -1)
    return best_candidates
