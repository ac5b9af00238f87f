"""The linear standardisation of `FARM`, whose input is numbers already."""

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.numerics import input_formulas as formulas
from farmetric.numerics.threads import Threads, blocks

# A linear map cannot tame an outlier, but training can refuse to be led by it.
_TRAINING_LIMIT = 8.0
_BLOCK_CELLS = 1 << 17


def fit_scaling(
    sample: Rows, pool: Threads, *, low: Array, high: Array, standardize: bool, dtype: type
) -> Scaling:
    """Centre and scale the columns that vary, given a sample and the extremes of all rows.

    Without ``standardize`` the columns share one scale, which only keeps float32 in range.
    """
    inputs = np.flatnonzero(low < high)
    n = sample.shape[0]
    centre, scale = np.zeros(len(inputs)), np.zeros(len(inputs))
    dense = np.arange(len(inputs))
    if sparse.issparse(sample):
        sample = sample.tocsc().astype(np.float64)
        sample.eliminate_zeros()
        counts = np.diff(sample.indptr)[inputs]
        dense = np.flatnonzero(counts >= formulas.TAIL * n)
        rare = np.flatnonzero((counts > 0) & (counts < formulas.TAIL * n))
        values = sample[:, inputs[rare]]
        centre[rare], scale[rare] = formulas.summarise_rare(values.data, values.indptr, n)
        scale[counts == 0] = (high - low)[inputs[counts == 0]] / formulas.RARE_Z

    def summarise(block: slice) -> None:
        places, columns = dense[block], inputs[dense[block]]
        values = sample[:, columns].T
        values = np.array(values.toarray() if sparse.issparse(values) else values, float, order="C")
        summary = formulas.summarise(values, low[columns], high[columns])
        centre[places], scale[places] = summary.centre, summary.spread

    if len(dense):
        pool.map(summarise, blocks(len(dense), max(1, _BLOCK_CELLS // n)))
    if standardize:
        return Scaling(inputs, centre, scale, _TRAINING_LIMIT, dtype)
    return Scaling(inputs, centre, np.full_like(scale, scale.max()), np.inf, dtype)
