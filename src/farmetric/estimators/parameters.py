"""Check the estimators' parameters, and try out a loss or a penalty that the user wrote."""

from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from farmetric._core.errors import InputError, Message, Option
from farmetric.metric.distance import VARIANTS
from farmetric.metric.triplets.losses import LOSSES, Loss
from farmetric.metric.triplets.penalties import PENALTIES, Penalty


class _Rule(NamedTuple):
    """A rule allows some values of a parameter, and describes them for an error message."""

    description: str
    allows: Callable[[Any], bool]


def is_integer(value: Any) -> bool:
    """Tell whether a value is an integer and not a boolean."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_non_negative(value: Any) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return bool(is_number and 0 <= value < np.inf)


def _gives_splits(value: Any) -> bool:
    return not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))


def _one_of(words: Collection[str]) -> _Rule:
    description = ", ".join(map(repr, words))
    return _Rule(description, lambda value: isinstance(value, str) and value in words)


def _instance_of(kind: Any, description: str) -> _Rule:
    return _Rule(description, lambda value: isinstance(value, kind))


_AUTO = _one_of(["auto"])
_NONE = _Rule("None", lambda value: value is None)
_BOOLEAN = _instance_of(bool | np.bool_, "True, False")
_DICT = _instance_of(dict, "a dict")
_POSITIVE_INTEGER = _Rule("a positive integer", lambda value: is_integer(value) and value > 0)
_NON_ZERO_INTEGER = _Rule("a non-zero integer", lambda value: is_integer(value) and value != 0)
_NON_NEGATIVE = _Rule("a number from 0 up", _is_non_negative)
_SHARE = _Rule("a number from 0 to 1", lambda value: _is_non_negative(value) and value <= 1)
_N_FOLDS = _Rule("a number of folds from 2 up", lambda value: is_integer(value) and value > 1)

# A value must pass one of its parameter's rules. A name means the same in every estimator.
_RULES: dict[str, list[_Rule]] = {
    "weight_alpha": [_AUTO, _NON_NEGATIVE],
    "metric_alpha": [_AUTO, _NON_NEGATIVE],
    "loss": [_one_of(LOSSES), _instance_of(Loss, "a farmetric.Loss")],
    "metric_penalty": [_one_of(PENALTIES), _instance_of(Penalty, "a farmetric.Penalty")],
    "variant": [_one_of(VARIANTS)],
    "n_components": [_AUTO, _NONE, _POSITIVE_INTEGER],
    "n_targets": [_AUTO, _POSITIVE_INTEGER],
    "n_impostors": [_AUTO, _POSITIVE_INTEGER],
    "n_neighbors": [_AUTO, _POSITIVE_INTEGER],
    "encoding": [_one_of(["auto", "plain", "piecewise", "both"])],
    "task": [_one_of(["auto", "classification", "regression"])],
    "metric": [_one_of(["auto", "triplets", "likelihood", "euclidean"])],
    "trees": [_BOOLEAN],
    "remine": [_BOOLEAN],
    "solver": [_one_of(["auto", "factored", "paper"])],
    "standardize": [_BOOLEAN],
    "shrinkage": [_AUTO, _SHARE],
    "max_iter": [_POSITIVE_INTEGER],
    "tol": [_NON_NEGATIVE],
    "max_features": [_NONE, _AUTO, _POSITIVE_INTEGER],
    "max_rows": [_NONE, _POSITIVE_INTEGER],
    "n_resamples": [_NONE, _POSITIVE_INTEGER],
    "tune": [_BOOLEAN],
    "class_weight": [_NONE, _one_of(["balanced"]), _DICT],
    "column_kinds": [_NONE, _DICT],
    "special_values": [_NONE, _DICT],
    "text_encoder": [_NONE, _instance_of(str | PathLike, "a model's name or folder")],
    "text_prefix": [_instance_of(str, "text")],
    "compare": [_NONE, _DICT],
    "threshold": [
        _Rule("a number above 0 and at most 1", lambda value: _SHARE.allows(value) and value)
    ],
    "one_to_one": [_BOOLEAN],
    "cv": [_NONE, _N_FOLDS, _Rule("a splitter or a list of index pairs", _gives_splits)],
    "n_jobs": [_NONE, _NON_ZERO_INTEGER],
    "verbose": [_AUTO, _BOOLEAN, _NON_NEGATIVE],
}


def check_parameters(parameters: dict[str, Any]) -> None:
    """Raise an error that names the first parameter with a bad value."""
    for name, value in parameters.items():
        rules = _RULES.get(name)
        if rules and not any(rule.allows(value) for rule in rules):
            allowed = " or ".join(rule.description for rule in rules)
            raise InputError(f"{name} must be {allowed}, not {value!r}.")


def refuse_automatic_count(estimator: Any) -> None:
    """Refuse ``max_features="auto"`` in a metric alone, which has no held-out loss to go by."""
    if isinstance(estimator.max_features, str):
        raise InputError(
            Message(
                "A metric alone takes only a number as ",
                Option("max_features"),
                ". 'auto' is for selecting columns and for predicting.",
            )
        )


def checked_parameters(estimator: Any) -> dict[str, Any]:
    """Check an estimator's parameters, and return them with NumPy's scalars converted."""
    parameters = estimator.get_params(deep=False)
    check_parameters(parameters)
    return {name: as_python_scalar(value) for name, value in parameters.items()}


def as_python_scalar(value: Any) -> Any:
    """Convert a NumPy scalar, as a grid search passes, to a Python one, which cannot overflow."""
    return value.item() if isinstance(value, np.generic) else value


def check_plugins(parameters: dict[str, Any]) -> None:
    """Try out any `Loss` or `Penalty` object, since a mistake in one would silently spoil a fit."""
    loss = parameters.get("loss")
    if isinstance(loss, Loss):
        _check_loss(loss)
    penalty = parameters.get("metric_penalty")
    if isinstance(penalty, Penalty):
        _check_penalty(penalty)


def _check_loss(loss: Loss, *, step: float = 1e-3) -> None:
    """Compare the slopes of a loss with central differences of its values."""
    # These have the shape that the solver passes, and avoid round numbers, where losses have kinks.
    margins = np.array([[[-1.37, 0.41, 1.73]]])
    method = f"loss: {type(loss).__name__}.value_and_slope"
    result = loss.value_and_slope(margins.copy())
    shapes = [np.shape(array) for array in result]
    if shapes != [margins.shape] * 2 or not np.isfinite(result).all():
        raise InputError(f"{method} must return two finite arrays in the shape of its margins.")
    _, slopes = result
    above, _ = loss.value_and_slope(margins + step)
    below, _ = loss.value_and_slope(margins - step)
    derivatives = (above - below) / (2 * step)
    if not np.allclose(slopes, derivatives, rtol=0.02, atol=0.01 * np.abs(derivatives).max()):
        raise InputError(
            f"{method} gives the slopes {np.ravel(slopes)} at the margins {margins.ravel()}, "
            f"where the derivatives of its values are {derivatives.ravel()}."
        )


def _check_penalty(penalty: Penalty) -> None:
    """Check that a penalty is a number, and that its proximal step ends in the PSD cone."""
    name = f"metric_penalty: {type(penalty).__name__}"
    value = penalty.value(np.eye(2))
    if np.ndim(value) or not np.isfinite(value):
        raise InputError(f"{name}.value must return one finite number, not {value!r}.")
    indefinite = np.array([[1.0, 3.0], [3.0, 1.0]])
    point = penalty.prox(indefinite, 0.01)
    if (
        np.shape(point) != (2, 2)
        or not np.isfinite(point).all()
        or np.linalg.eigvalsh(point)[0] < -1e-3
    ):
        raise InputError(
            f"{name}.prox must return a positive semi-definite matrix of the size that it is "
            "given. Set the negative eigenvalues to zero."
        )
