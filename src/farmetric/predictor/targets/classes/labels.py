"""Match the labels that a user gives to a model's classes, whatever their type or spelling."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables.cells import canonical_text

MULTILABEL_ADVICE = (
    "Multilabel data is not supported: choose one value a row, or fit one model for each label."
)


def refuse_collections(values: Any) -> None:
    """Raise an InputError if a row has a list, or another collection, in place of one value."""
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if isinstance(values, pd.DataFrame):
        values = values.squeeze(axis="columns")
    if isinstance(values, list | tuple):
        # Lists of one value each are a column vector.
        if all(isinstance(cell, list | np.ndarray) and np.size(cell) == 1 for cell in values):
            return
    elif getattr(values, "ndim", 0) != 1 or values.dtype.kind != "O":
        return
    cells = pd.Series(values, dtype=object)
    if pd.api.types.infer_dtype(cells) not in ("mixed", "mixed-integer", "unknown-array"):
        return
    for row, cell in enumerate(cells):
        if pd.api.types.is_list_like(cell):
            raise InputError(
                f"y holds a list of values in row {row} ({type(cell).__name__}), and must "
                f"hold one value a row. {MULTILABEL_ADVICE}"
            )


def distinct_labels(y: Any, n_rows: int, sort: bool = False) -> tuple[Array, pd.Index]:
    """Return each row's code, and the distinct labels. Unlike in training, one label is enough."""
    refuse_collections(y)
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    # Among text in a list, NumPy would spell a missing label as "nan".
    dtype = object if isinstance(y, list | tuple) else None
    given = np.asarray([] if y is None else y, dtype)
    if given.shape[1:] == (1,):
        given = given[:, 0]
    if given.ndim != 1:
        raise InputError(f"y should be a 1d array, but it has the shape {given.shape}.")
    if len(given) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(given)}; give one label a row.")
    codes, distinct = pd.factorize(pd.Index(given).infer_objects(), sort=sort)
    if codes.min() < 0:
        raise InputError(
            f"y has a missing label, first in row {codes.argmin()}. "
            "Leave out the rows without a label."
        )
    return codes, distinct


def match_labels(classes: Array, y: Any, n_rows: int) -> tuple[pd.Index, Array]:
    """Return the classes followed by the labels that they lack, and each row's index into those.

    A label matches a class that equals it, or else has the same text, or else is the only one to
    have that text in another case.
    """
    codes, distinct = distinct_labels(y, n_rows)
    labels = pd.Index(classes)
    by_value = {label: position for position, label in enumerate(labels)}
    by_text = {canonical_text(label): position for label, position in by_value.items()}
    n_spellings = Counter(text.casefold() for text in by_text)
    by_folded_text = {
        text.casefold(): position
        for text, position in by_text.items()
        if n_spellings[text.casefold()] == 1
    }

    def position_of(label: Any) -> int:
        if label in by_value:
            return by_value[label]
        text = canonical_text(label)
        return by_text.get(text, by_folded_text.get(text.casefold(), -1))

    positions = np.array([position_of(label) for label in distinct])
    is_new = positions < 0
    if is_new.any():
        positions[is_new] = len(labels) + np.arange(is_new.sum())
        labels = labels.append(distinct[is_new])
    return labels, positions[codes]


def find_class(classes: Array, label: Any) -> int:
    """Return the position of a label that a user has typed, or raise an InputError."""
    _, [position] = match_labels(classes, [label], 1)
    if position >= len(classes):
        raise InputError(
            f"There is no class {quote(label)}. The classes are {quote_list(classes)}."
        )
    return int(position)


def extend_classes(classes: Array, y: Any, n_rows: int) -> tuple[Array, Array]:
    """Return the classes followed by any new ones, and each row's index into those.

    Unlike in `match_labels`, new labels take the type of the old ones, so that all can be sorted.
    """
    matched, codes = match_labels(classes, y, n_rows)
    if len(matched) == len(classes):
        return classes, codes
    labels = _as_one_type(classes, matched)
    if labels is None or len(set(labels.tolist())) < len(labels):
        raise InputError(
            f"The labels {quote_list(matched[len(classes) :].tolist())} are not of the type of the "
            f"model's classes, such as {quote_list(classes[:2])}. Correct them, or fit again on "
            "all the rows."
        )
    return labels, codes


def _as_one_type(classes: Array, labels: pd.Index) -> Array | None:
    """Convert ``labels``, which start with the classes, to the classes' type, or return None."""
    new = labels[len(classes) :].tolist()
    if isinstance(classes[0], str):
        texts = [label if isinstance(label, str) else canonical_text(label) for label in new]
        return np.array([*classes, *texts], object if classes.dtype == object else str)
    if classes.dtype.kind in "iuf":
        numbers = pd.to_numeric(pd.Series(new), errors="coerce").to_numpy()
        if not np.isfinite(numbers).all():
            return None
        if classes.dtype.kind != "f" and np.any(numbers % 1):
            return None
        return np.asarray(np.r_[classes, numbers])
    if all(type(label) is type(labels[0]) for label in new):
        return np.asarray(labels.to_numpy())
    return None
