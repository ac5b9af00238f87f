"""Target values that are slips, such as 9999999 for unknown. One would rule a squared error."""

import numpy as np

from farmetric.arrays import Array
from farmetric.model.targets import Numbers
from farmetric.notes import warn
from farmetric.tables import Encoding, Table
from farmetric.training.association import chances_alone
from farmetric.training.basis import fit_basis
from farmetric.wording import counted

# Wild values are among this share of the rows, and so many times as far out as all the others.
_OUTER_SHARE = 0.05
_BREAK = 3.0
# So many far values that a column tells apart at this level are a real kind of row.
_FEWEST_REAL, _REAL_CHANCE = 4, 1e-6


def without_wild_values(target: Numbers, table: Table, plain: Encoding, rows: Array) -> Numbers:
    """Give no weight to values beyond a wide break, unless the columns foretell them."""
    values, active = target.values, target.weights > 0
    distances = np.abs(values - np.median(values[active]))
    # Where most rows share one value, such as 0, the others set the scale.
    ordered = np.sort(distances[active & (distances > 0)])
    outer = ordered[int((1 - _OUTER_SHARE) * len(ordered)) - 1 :]
    if not len(breaks := np.flatnonzero(outer[1:] > _BREAK * outer[:-1])) or len(ordered) < 20:
        return target
    wild = active & (distances > outer[breaks[0]])
    if wild[rows].sum() >= _FEWEST_REAL:
        basis = fit_basis(table.take(rows), plain, 1)
        chances = chances_alone(basis, np.arange(len(rows)), wild[rows, None].astype(float))
        if chances.min() * len(chances) < _REAL_CHANCE:
            return target
    tame = Numbers.of(values, np.where(wild, 0, target.weights))
    warn(
        f"The target is far out in {counted(int(wild.sum()), 'row')}, such as "
        f"{values[wild][0]:,.6g} where the others run from {tame.low:,.6g} to {tame.high:,.6g}. "
        "Such rows are not learned from."
    )
    return tame
