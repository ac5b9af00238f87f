"""Check and convert the data that `fit` takes: targets, weights, groups, triplets and pairs.

An error names the first bad row where it can. ``caller`` is the estimator or the function that an
error should name.
"""

from numbers import Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list
from farmetric.data.row_order import check_row_order
from farmetric.estimators.parameters import is_integer
from farmetric.predictor.targets import Classes, Numbers, Target
from farmetric.predictor.targets.classes.labels import refuse_collections
from farmetric.predictor.targets.numbers.outliers import scoring_weights, without_sentinels
from farmetric.predictor.targets.numbers.reading import as_numbers, without_extension_types


def draw_seed(random_state: Any) -> int:
    """Draw the one integer seed from which all the randomness of a fit follows."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def encode_labels(y: Any, n_rows: int, caller: str) -> tuple[Array, Array]:
    """Return the sorted classes, in the labels' own type, and each row's index into them."""
    if y is None:
        raise InputError(f"{caller} requires y to be passed, but the target y is None.")
    refuse_collections(y)
    labels = column_or_1d(without_extension_types(y), warn=True)
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(labels)}; give one label a row.")
    if pd.isna(labels).any():
        raise InputError(
            f"Input y contains NaN or a missing label, first in row {pd.isna(labels).argmax()}. "
            "Leave out the rows without a label."
        )
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise InputError("Input y contains infinity, which is not a valid class.")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError(
            "The labels mix text and numbers; make them all one or the other."
        ) from None
    if len(classes) == 1:
        what = "1 sample (one row), and so one class" if n_rows == 1 else "only one class"
        raise InputError(f"The target has {what}. Learning a metric needs at least two classes.")
    _refuse_unless_classes(classes, n_rows)
    return classes, codes.astype(np.int32)


def _refuse_unless_classes(
    labels: Array, n_rows: int, *, max_distinct_share: float = 0.7, few_rows: int = 20
) -> None:
    """Refuse distinct labels that have fractions, or that are nearly as many as the rows.

    In a table of at most ``few_rows``, it is enough that any label repeats.
    """
    is_float = pd.api.types.infer_dtype(labels) in ("floating", "mixed-integer-float")
    seldom_repeat = n_rows > few_rows and len(labels) > max_distinct_share * n_rows
    if is_float and any(labels % 1):
        reason = "is continuous"
    elif len(labels) == n_rows or seldom_repeat:
        reason = f"has {len(labels)} labels in {n_rows} rows"
    else:
        return
    raise InputError(
        f"Unknown label type: the target {reason}, so it does not look like classes. For "
        "regression, use FARMRegressor."
    )


def numeric_target(y: Any, weights: Array, caller: str) -> Numbers:
    """Build the target of a regression, which does not learn from sentinel values such as -999."""
    values = as_numbers(y, len(weights), caller)
    learned_values = values[weights > 0]
    if learned_values.min() == learned_values.max():
        if len(learned_values) == 1:
            problem = "has 1 sample (one row)"
        else:
            problem = f"is {learned_values[0]:g} in every row"
        raise InputError(f"The target {problem}, and a constant leaves nothing to learn.")
    return without_sentinels(values, weights, getattr(y, "name", None))


def numbers_to_score(
    target: Target, y: Any, sample_weight: Any, n_rows: int
) -> tuple[Array, Array]:
    """Return the true values and the weights that a model of this numeric target is scored on.

    A row whose true value is a sentinel gets a weight of 0.
    """
    if not isinstance(target, Numbers):
        raise TypeError(f"R² needs a target of numbers, not {type(target).__name__}.")
    truth = as_numbers(y, n_rows, "score")
    return truth, scoring_weights(target, truth, read_weights(sample_weight, n_rows))


def class_target(y: Any, weights: Array, caller: str, class_weight: Any = None) -> Classes:
    """Build the target of a classification, with class weights that average 1 over the rows."""
    labels, codes = encode_labels(y, len(weights), caller)
    totals = np.bincount(codes, weights)
    if np.count_nonzero(totals) < 2:
        raise InputError(
            "sample_weight leaves only one class, and at least two classes are needed."
        )
    factors = _class_factors(class_weight, labels, totals)
    if not (np.isfinite(factors).all() and factors.min() >= 0 and factors @ totals > 0):
        raise InputError("class_weight must hold finite weights from 0 up, and not only zeros.")
    return Classes.of(labels, codes, weights, factors / np.average(factors, weights=totals))


def _class_factors(class_weight: Any, labels: Array, totals: Array) -> Array:
    """Return each class's weight, or NaN for a non-number. ``totals`` sum its rows' weights."""
    if class_weight is None:
        return np.ones(len(labels))
    if not isinstance(class_weight, dict):
        # This is "balanced". A class whose rows have no weight gets 0.
        return 1 / np.where(totals, totals, np.inf)
    label_list = labels.tolist()
    unknown = [str(label) for label in class_weight if label not in label_list]
    if unknown:
        raise InputError(f"class_weight names labels that y lacks: {quote_list(unknown)}.")
    factors = [class_weight.get(label, 1) for label in label_list]
    return np.array([factor if isinstance(factor, Real) else np.nan for factor in factors], float)


def normalised_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return a weight for each row, scaled so that the largest is 1."""
    weights = read_weights(sample_weight, n_rows)
    return np.asarray(weights / weights.max())


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return a weight for each row, in the caller's own unit. None gives ones."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers.") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows but sample_weight has the shape {weights.shape}.")
    is_valid = (weights >= 0) & (weights < np.inf)
    if not is_valid.all():
        row = is_valid.argmin()
        raise InputError(
            f"sample_weight must be finite and not negative, but row {row} has {weights[row]}."
        )
    if not weights.any():
        raise InputError("sample_weight is zero in every row; give some a non-zero weight.")
    return weights


def encode_groups(groups: Any, n_rows: int) -> Array | None:
    """Return each row's group as a code, in the order of the groups' own values."""
    if groups is None:
        return None
    cells = np.asarray(without_extension_types(groups))
    if cells.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows but groups has the shape {cells.shape}.")
    try:
        codes = pd.factorize(cells, sort=True)[0]
    except TypeError as error:
        raise InputError(f"groups must hold one name or number a row: {error}.") from None
    if codes.min() < 0:
        raise InputError(f"groups has a missing value, first in row {codes.argmin()}.")
    return np.asarray(codes)


def check_triplets(triplets: Any, n_rows: int) -> Array:
    """Return the triplets as an integer array of shape (n_triplets, 3)."""
    return _check_indices(triplets, n_rows, "triplet", "ijk")


def check_pairs(pairs: Any, scores: Any, n_rows: int) -> tuple[Array, Array]:
    """Return the pairs with shape (n_pairs, 2), and their similarities scaled from 0 to 1.

    Pairs of a row with itself are dropped.
    """
    check_row_order(pairs, scores)
    indices = _check_indices(pairs, n_rows, "pair", "ij")
    is_self_pair = indices[:, 0] == indices[:, 1]
    if is_self_pair.all():
        raise InputError("Every pair joins a row to itself, so there is nothing to learn.")
    similarities = _read_pair_scores(scores, len(indices))
    similarities = similarities[~is_self_pair] - min(similarities.min(), 0)
    if not similarities.any():
        raise InputError("No pair has a score above 0, so none is similar. Add some that are.")
    return indices[~is_self_pair], similarities / similarities.max()


def check_judgements(judgements: Any, n_queries: int, n_documents: int) -> tuple[Array, Array]:
    """Return the positions of each judgement's query and document, and its grade from 0 up."""
    try:
        matrix = np.asarray(judgements, np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim != 2 or matrix.shape[1] not in (2, 3) or not len(matrix):
        raise InputError(
            "judgements must be rows of two or three numbers: a query's position, a document's "
            "position, and optionally a grade. To turn ids into positions, use "
            "`frame.index.get_indexer(ids)`."
        )
    for name, positions, count in (
        ("query", matrix[:, 0], n_queries),
        ("document", matrix[:, 1], n_documents),
    ):
        is_valid = (positions >= 0) & (positions < count) & (positions == np.floor(positions))
        if not is_valid.all():
            first = is_valid.argmin()
            raise InputError(
                f"Judgement {first} names the {name} {positions[first]:.15g}, but their positions "
                f"are whole numbers from 0 to {count - 1}."
            )
    grades = matrix[:, 2] if matrix.shape[1] == 3 else np.ones(len(matrix))
    is_finite = np.isfinite(grades)
    if not is_finite.all():
        raise InputError(f"The grade of judgement {is_finite.argmin()} is missing or infinite.")
    if grades.max() <= 0:
        raise InputError("No judgement has a grade above 0, so no document is relevant.")
    # Some collections mark spam with a grade below 0.
    return matrix[:, :2].astype(np.intp), np.maximum(grades, 0)


def _read_pair_scores(scores: Any, n_pairs: int) -> Array:
    if scores is None:
        return np.ones(n_pairs)
    try:
        values = np.asarray(scores, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            "scores must hold numbers, higher for pairs that are more similar."
        ) from None
    if values.shape != (n_pairs,):
        raise InputError(f"There are {n_pairs} pairs but scores has the shape {values.shape}.")
    is_finite = np.isfinite(values)
    if not is_finite.all():
        raise InputError(f"The score of pair {is_finite.argmin()} is missing or infinite.")
    return values


def _check_indices(given: Any, n_rows: int, noun: str, letters: str) -> Array:
    """Return pairs or triplets of row indices as an array.

    An error calls one of them a ``noun``, and its indices by the ``letters``.
    """
    indices = _as_index_matrix(given, noun, letters)

    def refuse_first(is_bad: Any, reason: str) -> NoReturn:
        first = is_bad.argmax()
        raise InputError(f"{noun.capitalize()} {first} is {indices[first].tolist()}: {reason}.")

    if indices.dtype.kind not in "iu":
        if indices.dtype.kind == "f":
            has_non_integer = (indices != np.floor(indices)).any(axis=1)
        else:
            has_non_integer = np.array([not all(map(is_integer, row)) for row in indices])
        # Whole numbers of another dtype are refused too. The error then quotes the first row.
        refuse_first(has_non_integer, f"indices must be integers, not {indices.dtype}")
    is_out_of_range = ((indices < 0) | (indices >= n_rows)).any(axis=1)
    if is_out_of_range.any():
        refuse_first(is_out_of_range, f"indices run from 0 to {n_rows - 1}")
    return indices


def _as_index_matrix(given: Any, noun: str, letters: str) -> Array:
    """Return an array that has at least one row, and a column for each of the ``letters``."""
    width = len(letters)
    title = noun.capitalize()
    try:
        matrix = np.asarray(given)
    except ValueError:
        ragged = next(i for i, row in enumerate(given) if np.shape(row) != (width,))
        count = "three" if width == 3 else "two"
        raise InputError(
            f"{title} {ragged} is {given[ragged]}: it needs {count} indices."
        ) from None
    if matrix.ndim != 2 or matrix.shape[1] != width or not len(matrix):
        has_first_row = matrix.ndim in (1, 2) and len(matrix)
        example = f"{title} 0 is {matrix[0].tolist()}. " if has_first_row else ""
        raise InputError(
            f"{example}{title}s must have the shape (n_{noun}s, {width}), each row holding indices "
            f"({', '.join(letters)}) into X, but the shape is {matrix.shape}."
        )
    return matrix
