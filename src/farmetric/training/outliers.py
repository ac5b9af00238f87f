"""Target values that are slips, such as 9999999 for unknown. One would rule a squared error."""

import numpy as np

from farmetric.arrays import Array
from farmetric.model.targets import Numbers
from farmetric.notes import warn
from farmetric.tables import Encoding, Table
from farmetric.training.association import p_values_alone
from farmetric.training.basis import fit_basis
from farmetric.wording import counted

# Outliers are among this share of the rows, and so many times as far out as all the others.
_OUTER_SHARE = 0.05
_BREAK = 3.0
# So many far values that a column tells apart at this level are a real kind of row.
_FEWEST_REAL, _REAL_CHANCE = 4, 1e-6


def without_outliers(target: Numbers, table: Table, plain: Encoding, rows: Array) -> Numbers:
    """Give no weight to values beyond a wide break, unless the columns foretell them."""
    values, active = target.values, target.weights > 0
    distances = np.abs(values - np.median(values[active]))
    # Where most rows share one value, such as 0, the others set the scale.
    ordered = np.sort(distances[active & (distances > 0)])
    outer = ordered[int((1 - _OUTER_SHARE) * len(ordered)) - 1 :]
    if not len(breaks := np.flatnonzero(outer[1:] > _BREAK * outer[:-1])) or len(ordered) < 20:
        return target
    is_outlier = active & (distances > outer[breaks[0]])
    if is_outlier[rows].sum() >= _FEWEST_REAL:
        levels = plain.with_levels()
        basis = fit_basis(levels.transform(table.take(rows), quiet=True), levels, 1)
        p_values = p_values_alone(basis, np.arange(len(rows)), is_outlier[rows, None].astype(float))
        if p_values.min() * len(p_values) < _REAL_CHANCE:
            return target
    usual = Numbers.of(values, np.where(is_outlier, 0, target.weights))
    warn(
        f"The target is far out in {counted(int(is_outlier.sum()), 'row')}, such as "
        f"{values[is_outlier][0]:,.6g} where the others run from {usual.low:,.6g} to "
        f"{usual.high:,.6g}. Such rows are not learned from."
    )
    return usual
