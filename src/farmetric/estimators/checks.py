"""Checks of what the caller passes: parameters, labels, numbers and triplets."""

from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.row_order import check_row_order
from farmetric.metric.distance import VARIANTS
from farmetric.metric.triplets.losses import LOSSES, Loss
from farmetric.metric.triplets.penalties import PENALTIES, Penalty
from farmetric.predictor.targets import Classes, Numbers
from farmetric.predictor.targets.classes.labels import refuse_collections
from farmetric.predictor.targets.numbers.outliers import without_sentinels

Rule = tuple[str, Callable[[Any], bool]]


def _is(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _word(words: Collection[str]) -> Rule:
    return ", ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words


def _instance(kind: type) -> Rule:
    return f"a farmetric.{kind.__name__}", lambda value: isinstance(value, kind)


def _splits(value: Any) -> bool:
    return not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))


_AUTO = _word(["auto"])
_NONE: Rule = "None", lambda value: value is None
_FLAG: Rule = "True, False", lambda value: isinstance(value, bool | np.bool_)
_COUNT: Rule = "a positive integer", lambda value: _is(Integral, value) and value > 0
_AMOUNT: Rule = "a number from 0 up", lambda value: _is(Real, value) and 0 <= value < np.inf
_FOLDS: Rule = "a number of folds from 2 up", lambda value: _is(Integral, value) and value > 1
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
    "encoding": [_word(["auto", "plain", "piecewise", "both"])],
    "task": [_word(["auto", "classification", "regression"])],
    "metric": [_word(["auto", "triplets", "likelihood", "euclidean"])],
    "trees": [_FLAG],
    "remine": [_FLAG],
    "solver": [_word(["auto", "factored", "paper"])],
    "standardize": [_FLAG],
    "max_iter": [_COUNT],
    "tol": [_AMOUNT],
    "max_features": [_NONE, _COUNT],
    "max_rows": [_NONE, _COUNT],
    "n_resamples": [_NONE, _COUNT],
    "tune": [_FLAG],
    "class_weight": [_NONE, _word(["balanced"]), ("a dict", lambda value: isinstance(value, dict))],
    "column_kinds": [_NONE, ("a dict", lambda value: isinstance(value, dict))],
    "special_values": [_NONE, ("a dict", lambda value: isinstance(value, dict))],
    "text_encoder": [_NONE, ("a model's name or folder", lambda x: isinstance(x, str | PathLike))],
    "text_prefix": [("text", lambda value: isinstance(value, str))],
    "cv": [_NONE, _FOLDS, ("a splitter or a list of index pairs", _splits)],
    "n_jobs": [_NONE, _JOBS],
    "verbose": [_AUTO, _FLAG, _AMOUNT],
}


def check_parameters(parameters: dict[str, Any]) -> None:
    for name, value in parameters.items():
        rules = _RULES.get(name)
        if rules and not any(allows(value) for _, allows in rules):
            raise InputError(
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
        raise InputError(f"{owner} requires y to be passed, but the target y is None.")
    refuse_collections(y)
    labels = column_or_1d(_plain(y), warn=True)
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(labels)}; give one label a row.")
    if pd.isna(labels).any():
        raise InputError(
            f"Input y contains NaN or a missing label, first in row {pd.isna(labels).argmax()}. "
            "Leave out the rows without a label."
        )
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise InputError("Input y contains infinity, which is no class.")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError(
            "The labels mix text and numbers; make them all one or the other."
        ) from None
    if len(classes) == 1:
        what = "1 sample (one row), and so one class" if n_rows == 1 else "only one class"
        raise InputError(f"The target has {what}. Learning a metric takes at least two classes.")
    fractions = pd.api.types.infer_dtype(classes) in ("floating", "mixed-integer-float") and any(
        classes % 1
    )
    if fractions or len(classes) == n_rows or (n_rows > 20 and len(classes) > 0.7 * n_rows):
        why = "is continuous" if fractions else f"has {len(classes)} labels in {n_rows} rows"
        raise InputError(
            f"Unknown label type: the target {why}, so it does not look like classes. "
            "For a number, use FARMRegressor."
        )
    return classes, codes.astype(np.int32)


def as_numbers(y: Any, n_rows: int, owner: str) -> Array:
    """A target of finite numbers as float64, or an error that names the first cell that is none."""
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None.")
    refuse_collections(y)
    cells = column_or_1d(_plain(y), warn=True)
    if len(cells) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(cells)}; give one value a row.")
    if cells.dtype.kind in "mM":
        raise InputError(f"The target holds {cells.dtype}, not numbers. Convert it to days, say.")
    if (missing := pd.isna(cells)).any():
        raise InputError(
            f"Input y contains NaN or a missing value, first in row {missing.argmax()}. "
            "Leave out the rows without a target."
        )
    values = np.asarray(pd.to_numeric(cells, errors="coerce"), np.float64)
    if (text := np.isnan(values)).any():
        raise InputError(
            f"The target holds text, such as {quote(cells[text.argmax()])} in row {text.argmax()}. "
            "Make it numbers, or use FARMClassifier for classes."
        )
    if (infinite := np.isinf(values)).any():
        raise InputError(f"Input y contains infinity, first in row {infinite.argmax()}.")
    return values


def numeric_target(y: Any, weights: Array, owner: str) -> Numbers:
    values = as_numbers(y, len(weights), owner)
    weighted = values[weights > 0]
    if weighted.min() == weighted.max():
        what = (
            "has 1 sample (one row)" if len(weighted) == 1 else f"is {weighted[0]:g} in every row"
        )
        raise InputError(f"The target {what}, and a constant leaves nothing to learn.")
    return without_sentinels(values, weights, getattr(y, "name", None))


def class_target(y: Any, weights: Array, owner: str, class_weight: Any = None) -> Classes:
    labels, codes = encode_labels(y, len(weights), owner)
    totals = np.bincount(codes, weights)
    if np.count_nonzero(totals) < 2:
        raise InputError("sample_weight leaves only one class, and it takes at least two classes.")
    if isinstance(class_weight, dict):
        known = labels.tolist()
        if unknown := [str(label) for label in class_weight if label not in known]:
            raise InputError(f"class_weight names labels that y lacks: {quote_list(unknown)}.")
        given = [class_weight.get(label, 1) for label in known]
        factors = np.array([each if isinstance(each, Real) else np.nan for each in given], float)
    else:
        factors = (
            np.ones(len(labels)) if class_weight is None else 1 / np.where(totals, totals, np.inf)
        )
    if not (np.isfinite(factors).all() and factors.min() >= 0 and factors @ totals > 0):
        raise InputError("class_weight must hold finite weights from 0 up, and not only zeros.")
    return Classes.of(labels, codes, weights, factors / np.average(factors, weights=totals))


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """A weight for each row, at most 1."""
    weights = read_weights(sample_weight, n_rows)
    return np.asarray(weights / weights.max())


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers.") from None
    weights = weights if weights.ndim else np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows but sample_weight has the shape {weights.shape}.")
    if (bad := ~((weights >= 0) & (weights < np.inf))).any():
        raise InputError(
            f"sample_weight must be finite and not negative, but row {bad.argmax()} has "
            f"{weights[bad.argmax()]}."
        )
    if not weights.any():
        raise InputError("sample_weight is zero in every row; give some a non-zero weight.")
    return weights


def check_groups(groups: Any, n_rows: int) -> Array | None:
    """Each row's group as a number, in the order of the groups' own values."""
    if groups is None:
        return None
    cells = np.asarray(_plain(groups))
    if cells.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows but groups has the shape {cells.shape}.")
    try:
        codes = pd.factorize(cells, sort=True)[0]
    except TypeError as error:
        raise InputError(f"groups must hold one name or number a row: {error}.") from None
    if codes.min() < 0:
        raise InputError(f"groups has a missing value, first in row {codes.argmin()}.")
    return np.asarray(codes)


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
    return _check_indices(triplets, n_rows, "triplet", "ijk")


def check_pairs(pairs: Any, scores: Any, n_rows: int) -> tuple[Array, Array]:
    """An integer array of shape (n, 2), and how alike each pair is, from 0 to 1."""
    check_row_order(pairs, scores)
    array = _check_indices(pairs, n_rows, "pair", "ij")
    if (same := array[:, 0] == array[:, 1]).all():
        raise InputError("Every pair names one row twice, which teaches nothing.")
    try:
        alike = np.ones(len(array)) if scores is None else np.asarray(scores, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            "scores must hold numbers, higher for pairs that are more alike."
        ) from None
    if alike.shape != (len(array),):
        raise InputError(f"There are {len(array)} pairs but scores has the shape {alike.shape}.")
    if not np.isfinite(alike).all():
        raise InputError(f"The score of pair {np.isfinite(alike).argmin()} is missing or infinite.")
    array, alike = array[~same], alike[~same] - min(alike.min(), 0)
    if not alike.any():
        raise InputError("No pair has a score above 0, so none is alike. Add some that are.")
    return array, alike / alike.max()


def _check_indices(given: Any, n_rows: int, noun: str, letters: str) -> Array:
    size, title = len(letters), noun.capitalize()
    try:
        array = np.asarray(given)
    except ValueError:
        ragged = next(i for i, each in enumerate(given) if np.shape(each) != (size,))
        count = "three" if size == 3 else "two"
        raise InputError(
            f"{title} {ragged} is {given[ragged]}: it needs {count} indices."
        ) from None
    if array.ndim != 2 or array.shape[1] != size or not len(array):
        first = f"{title} 0 is {array[0].tolist()}. " if array.ndim in (1, 2) and len(array) else ""
        raise InputError(
            f"{first}{title}s must have the shape (n_{noun}s, {size}), each row holding indices "
            f"({', '.join(letters)}) into X, but the shape is {array.shape}."
        )

    def refuse(bad: Any, why: str) -> None:
        if bad.any():
            raise InputError(f"{title} {bad.argmax()} is {array[bad.argmax()].tolist()}: {why}.")

    if array.dtype.kind not in "iu":
        if array.dtype.kind == "f":
            inexact = (array != np.floor(array)).any(axis=1)
        else:
            inexact = np.array([not all(_is(Integral, i) for i in row) for row in array])
        why = f"indices must be integers, not {array.dtype}"
        refuse(inexact if inexact.any() else np.array([True]), why)
    refuse(((array < 0) | (array >= n_rows)).any(axis=1), f"indices run from 0 to {n_rows - 1}")
    return array
