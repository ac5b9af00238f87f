"""A trial of a user's own loss or penalty. A slip in either would give a wrong fit in silence."""

from typing import Any

import numpy as np

from farmetric._core.errors import InputError
from farmetric.metric.triplets.losses import Loss
from farmetric.metric.triplets.penalties import Penalty

# In the shape that the solver passes, and away from the round numbers where losses have corners.
_MARGINS = np.array([[[-1.37, 0.41, 1.73]]])
_NUDGE = 1e-3
_INDEFINITE = np.array([[1.0, 3.0], [3.0, 1.0]])


def check_plugins(parameters: dict[str, Any]) -> None:
    if isinstance(loss := parameters.get("loss"), Loss):
        _check_loss(loss)
    if isinstance(penalty := parameters.get("metric_penalty"), Penalty):
        _check_penalty(penalty)


def _check_loss(loss: Loss) -> None:
    owner = f"loss: {type(loss).__name__}.value_and_slope"
    result = loss.value_and_slope(_MARGINS.copy())
    if [np.shape(part) for part in result] != [_MARGINS.shape] * 2 or not np.isfinite(result).all():
        raise InputError(f"{owner} must return two finite arrays in the shape of its margins.")
    above, below = (loss.value_and_slope(_MARGINS + step)[0] for step in (_NUDGE, -_NUDGE))
    slopes = (above - below) / (2 * _NUDGE)
    if not np.allclose(result[1], slopes, rtol=0.02, atol=0.01 * np.abs(slopes).max()):
        raise InputError(
            f"{owner} gives the slopes {np.ravel(result[1])} at the margins {_MARGINS.ravel()}, "
            f"where the derivatives of its values are {slopes.ravel()}."
        )


def _check_penalty(penalty: Penalty) -> None:
    owner = f"metric_penalty: {type(penalty).__name__}"
    value = penalty.value(np.eye(2))
    if np.ndim(value) or not np.isfinite(value):
        raise InputError(f"{owner}.value must return one finite number, not {value!r}.")
    point = penalty.prox(_INDEFINITE.copy(), 0.01)
    if (
        np.shape(point) != (2, 2)
        or not np.isfinite(point).all()
        or np.linalg.eigvalsh(point)[0] < -1e-3
    ):
        raise InputError(
            f"{owner}.prox must return a positive semi-definite matrix of the size that it is "
            "given. Set the negative eigenvalues to zero."
        )
