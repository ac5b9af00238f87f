"""Finding a model's classes by labels that a person gives, however those are typed."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables.cells import canonical_text

MULTILABEL = (
    "Multilabel data is not supported: choose one value a row, or fit one model for each label."
)


def refuse_collections(values: Any) -> None:
    """Raise an InputError if a row has a list, or another collection, in place of one value."""
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if isinstance(values, pd.DataFrame):
        values = values.squeeze(axis="columns")
    if isinstance(values, list | tuple):
        # Lists of one value each are a column vector.
        if all(isinstance(each, list | np.ndarray) and np.size(each) == 1 for each in values):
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
                f"hold one value a row. {MULTILABEL}"
            )


def distinct_labels(y: Any, n_rows: int, sort: bool = False) -> tuple[Array, pd.Index]:
    """Each row's index into the distinct labels, and those. Unlike in training, one is enough."""
    refuse_collections(y)
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    # Among text in a list, NumPy would spell a missing label as "nan".
    given = np.asarray([] if y is None else y, object if isinstance(y, list | tuple) else None)
    given = given[:, 0] if given.shape[1:] == (1,) else given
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
    """The classes followed by the labels that they lack, and each row's index into those."""
    codes, distinct = distinct_labels(y, n_rows)
    known = pd.Index(classes)
    exact = {label: code for code, label in enumerate(known)}
    spelled = {canonical_text(label): code for label, code in exact.items()}
    folded = Counter(text.casefold() for text in spelled)
    loose = {
        text.casefold(): code for text, code in spelled.items() if folded[text.casefold()] == 1
    }

    def place(label: Any) -> int:
        text = canonical_text(label)
        return exact.get(label, spelled.get(text, loose.get(text.casefold(), -1)))

    places = np.array([place(label) for label in distinct])
    unseen = places < 0
    places[unseen] = len(known) + np.arange(unseen.sum())
    return (known.append(distinct[unseen]) if unseen.any() else known), places[codes]


def find_class(classes: Array, label: Any) -> int:
    """The position of a label that a person has typed."""
    [place] = match_labels(classes, [label], 1)[1]
    if place >= len(classes):
        raise InputError(
            f"There is no class {quote(label)}. The classes are {quote_list(classes)}."
        )
    return int(place)
