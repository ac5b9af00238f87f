"""This module fits and applies the linear standardisation of the rows that the shards hold."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.numerics import input_formulas as formulas
from farmetric.numerics.threads import ThreadPool, blocks


@dataclass(frozen=True)
class Scaling:
    """A scaling maps rows to ``(rows[:, inputs] - centre) / scale``, clipped to ±``limit``."""

    # The indices of the columns that are not constant.
    inputs: Array
    centre: Array
    scale: Array
    limit: float
    # The type of the result.
    dtype: type

    def apply(self, rows: Rows) -> Rows:
        """Standardise the rows. Sparse rows stay sparse.

        The arithmetic is float64, since float32 would lose a timestamp's seconds to its offset.
        """
        if len(self.inputs) < rows.shape[1]:
            rows = rows[:, self.inputs]
        if sparse.issparse(rows):
            return self._apply_to_sparse(rows)
        scores = np.subtract(rows, self.centre, dtype=np.float64)
        scores /= self.scale
        np.clip(scores, -self.limit, self.limit, out=scores)
        return scores.astype(self.dtype, "C")

    def _apply_to_sparse(self, rows: Rows) -> Rows:
        """Standardise, and shift each column that has zeros so that they stay zero.

        Shifting a column changes no distance.
        """
        rows = sparse.csr_array(rows, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        columns = rows.indices
        shifts = np.clip(-self.centre / self.scale, -self.limit, self.limit)
        has_no_zeros = np.bincount(columns, minlength=len(shifts)) == rows.shape[0]
        shifts[has_no_zeros] = 0
        scores = (rows.data - self.centre[columns]) / self.scale[columns]
        rows.data = np.clip(scores, -self.limit, self.limit) - shifts[columns]
        return rows.astype(self.dtype)


def fit_scaling(
    sample: Rows,
    pool: ThreadPool,
    *,
    low: Array,
    high: Array,
    standardize: bool,
    dtype: type,
    limit: float = 8.0,
    block_cells: int = 1 << 17,
) -> Scaling:
    """Estimate a robust centre and scale for each column that varies.

    ``low`` and ``high`` are the extremes of each column over all the rows, not just the sample.

    The fitted metric is linear and cannot tame an outlier. But z-scores are clipped to ±``limit``
    in training, so that no outlier leads the fit. Without ``standardize`` nothing is clipped, and
    the columns share one scale, which only keeps float32 in range.
    """
    inputs = np.flatnonzero(low < high)
    n_rows = sample.shape[0]
    centre = np.zeros(len(inputs))
    scale = np.zeros(len(inputs))
    # ``common`` and ``rare`` index the inputs that are often and seldom non-zero in the sample.
    common = np.arange(len(inputs))
    if sparse.issparse(sample):
        sample = sample.tocsc().astype(np.float64)
        sample.eliminate_zeros()
        n_nonzero = np.diff(sample.indptr)[inputs]
        common = np.flatnonzero(n_nonzero >= formulas.TAIL_QUANTILE * n_rows)
        rare = np.flatnonzero((n_nonzero > 0) & (n_nonzero < formulas.TAIL_QUANTILE * n_rows))
        rare_columns = sample[:, inputs[rare]]
        centre[rare], scale[rare] = formulas.summarise_rare(
            rare_columns.data, rare_columns.indptr, n_rows
        )
        # A column that is all zero in the sample is scaled by its range.
        is_unseen = n_nonzero == 0
        scale[is_unseen] = (high - low)[inputs[is_unseen]] / formulas.MAX_RARE_Z_SCORE

    def summarise_block(block: slice) -> None:
        positions = common[block]
        columns = inputs[positions]
        values = sample[:, columns].T
        if sparse.issparse(values):
            values = values.toarray()
        values = np.array(values, float, order="C")
        summary = formulas.summarise(values, low[columns], high[columns])
        centre[positions] = summary.centre
        scale[positions] = summary.spread

    if len(common):
        pool.map(summarise_block, blocks(len(common), max(1, block_cells // n_rows)))
    if standardize:
        return Scaling(inputs, centre, scale, limit, dtype)
    return Scaling(inputs, centre, np.full_like(scale, scale.max()), np.inf, dtype)
