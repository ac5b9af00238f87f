"""Target values that are slips, such as 9999999 for unknown. One would rule a squared error."""

import numpy as np

from farmetric.model.targets import Numbers
from farmetric.notes import warn
from farmetric.wording import counted

# A slip is so many times as far out as all the others. Even Pareto's tail of index 1.5 does that
# in only one table of thirty.
_BREAK = 10.0
# Far values that are more than so many, or than this share of the rows, are a kind of row.
_MOST_SLIPS, _MOST_SHARE = 4, 0.01
_FEWEST_ROWS = 20


def without_outliers(target: Numbers) -> Numbers:
    """Give no weight to a very few values beyond a wide break, or to a code of nines there."""
    values, active = target.values, target.weights > 0
    distances = np.abs(values - np.median(values[active]))
    # Where most rows share one value, such as 0, the others set the scale.
    ordered = np.sort(distances[active & (distances > 0)])
    if len(ordered) < _FEWEST_ROWS:
        return target
    outer = ordered[len(ordered) // 2 :]
    for last in outer[:-1][outer[1:] > _BREAK * outer[:-1]]:
        far = np.abs(values[is_outlier := active & (distances > last)])
        is_code = (10 ** np.round(np.log10(far + 1)) == far + 1).all() and far.min() > 9
        if is_code or len(far) <= np.clip(_MOST_SHARE * active.sum(), 1, _MOST_SLIPS):
            usual = Numbers.of(values, np.where(is_outlier, 0, target.weights))
            warn(
                f"The target is far out in {counted(len(far), 'row')}, such as "
                f"{values[is_outlier][0]:,.6g} where the others run from {usual.low:,.6g} to "
                f"{usual.high:,.6g}. Such rows are not learned from."
            )
            return usual
    return target
