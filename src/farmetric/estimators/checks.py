"""Checks of what the caller passes: parameters, labels, numbers and triplets."""

from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d

from farmetric.arrays import Array
from farmetric.model.metric import VARIANTS
from farmetric.objective.losses import LOSSES, Loss
from farmetric.objective.penalties import PENALTIES, Penalty

Rule = tuple[str, Callable[[Any], bool]]


def _is(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _word(words: Collection[str]) -> Rule:
    return ", ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words


def _instance(kind: type) -> Rule:
    return f"a farmetric.{kind.__name__}", lambda value: isinstance(value, kind)


_AUTO = _word(["auto"])
_NONE: Rule = "None", lambda value: value is None
_FLAG: Rule = "True, False", lambda value: isinstance(value, bool | np.bool_)
_COUNT: Rule = "a positive integer", lambda value: _is(Integral, value) and value > 0
_AMOUNT: Rule = "a number from 0 up", lambda value: _is(Real, value) and 0 <= value < np.inf
_JOBS: Rule = "a non-zero integer", lambda value: _is(Integral, value) and value != 0

# A name means the same in every estimator that has it.
_RULES: dict[str, list[Rule]] = {
    "weight_alpha": [_AUTO, _AMOUNT],
    "metric_alpha": [_AUTO, _AMOUNT],
    "loss": [_word(LOSSES), _instance(Loss)],
    "metric_penalty": [_word(PENALTIES), _instance(Penalty)],
    "variant": [_word(VARIANTS)],
    "n_components": [_AUTO, _NONE, _COUNT],
    "n_targets": [_AUTO, _COUNT],
    "n_impostors": [_AUTO, _COUNT],
    "n_neighbors": [_AUTO, _COUNT],
    "encoding": [_word(["auto", "plain", "piecewise"])],
    "remine": [_FLAG],
    "solver": [_word(["auto", "factored", "paper"])],
    "standardize": [_FLAG],
    "max_iter": [_COUNT],
    "tol": [_AMOUNT],
    "max_features": [_NONE, _COUNT],
    "n_resamples": [_COUNT],
    "class_weight": [_NONE, _word(["balanced"]), ("a dict", lambda value: isinstance(value, dict))],
    "n_jobs": [_NONE, _JOBS],
    "verbose": [_AUTO, _FLAG, _AMOUNT],
}


def check_parameters(parameters: dict[str, Any]) -> None:
    for name, value in parameters.items():
        rules = _RULES.get(name)
        if rules and not any(allows(value) for _, allows in rules):
            raise ValueError(
                f"{name} must be {' or '.join(say for say, _ in rules)}, not {value!r}."
            )


def checked_parameters(estimator: Any) -> dict[str, Any]:
    """An estimator's parameters, or an error that names the first bad one."""
    parameters = estimator.get_params(deep=False)
    check_parameters(parameters)
    return {name: unboxed(value) for name, value in parameters.items()}


def unboxed(value: Any) -> Any:
    """A NumPy scalar, as from a grid of parameters, as the Python number that cannot overflow."""
    return value.item() if isinstance(value, np.generic) else value


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def encode_labels(y: Any, n_rows: int, owner: str) -> tuple[Array, Array]:
    """The sorted classes, in the labels' own type, and each row's index into them."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    labels = column_or_1d(_plain(y), warn=True)
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(labels)}; give one label a row.")
    if pd.isna(labels).any():
        raise ValueError(
            f"Input y contains NaN or a missing label, first in row {pd.isna(labels).argmax()}. "
            "Leave out the rows without a label."
        )
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("Input y contains infinity, which is no class.")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise ValueError(
            "The labels mix text and numbers; make them all one or the other."
        ) from None
    if len(classes) == 1:
        what = "1 sample (one row), and so one class" if n_rows == 1 else "only one class"
        raise ValueError(f"The target has {what}. Learning a metric takes at least two classes.")
    fractions = pd.api.types.infer_dtype(classes) in ("floating", "mixed-integer-float") and any(
        classes % 1
    )
    if fractions or len(classes) == n_rows or (n_rows > 20 and len(classes) > 0.7 * n_rows):
        why = "is continuous" if fractions else f"has {len(classes)} labels in {n_rows} rows"
        raise ValueError(
            f"Unknown label type: the target {why}, so it does not look like classes. "
            "Choose another column, or bin it into classes."
        )
    return classes, codes.astype(np.int32)


def _plain(y: Any) -> Any:
    """Labels as NumPy holds them. scikit-learn would turn nullable integers into floats."""
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return np.asarray(y.to_numpy())
    if isinstance(y, list | tuple) and pd.isna(objects := np.array(y, dtype=object)).any():
        return objects  # among text, NumPy would spell a missing label as "nan"
    return y


def check_triplets(triplets: Any, n_rows: int) -> Array:
    """An integer array of shape (n, 3), or an error that names the first bad triplet."""
    try:
        array = np.asarray(triplets)
    except ValueError:
        ragged = next(i for i, triplet in enumerate(triplets) if np.shape(triplet) != (3,))
        raise ValueError(
            f"Triplet {ragged} is {triplets[ragged]}: it needs three indices."
        ) from None
    if array.ndim != 2 or array.shape[1] != 3 or not len(array):
        first = f"Triplet 0 is {array[0].tolist()}. " if array.ndim in (1, 2) and len(array) else ""
        raise ValueError(
            f"{first}Triplets must have the shape (n_triplets, 3), each row holding indices "
            f"(i, j, k) into X, but the shape is {array.shape}."
        )

    def refuse(bad: Any, why: str) -> None:
        if bad.any():
            raise ValueError(f"Triplet {bad.argmax()} is {array[bad.argmax()].tolist()}: {why}.")

    if array.dtype.kind not in "iu":
        if array.dtype.kind == "f":
            inexact = (array != np.floor(array)).any(axis=1)
        else:
            inexact = np.array([not all(_is(Integral, i) for i in row) for row in array])
        why = f"indices must be integers, not {array.dtype}"
        refuse(inexact if inexact.any() else np.array([True]), why)
    refuse(((array < 0) | (array >= n_rows)).any(axis=1), f"indices run from 0 to {n_rows - 1}")
    return array
