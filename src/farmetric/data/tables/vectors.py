"""Recognise and read columns of vectors: arrays, lists, or text such as ``[0.1, 0.2, 0.3]``."""

import re
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TWO_OR_MORE = rf"\s*{_NUMBER}(?:[,\s]+{_NUMBER})+\s*"
_THREE_OR_MORE = rf"\s*{_NUMBER}(?:[,\s]+{_NUMBER}){{2,}}\s*"
# Only braces may hold two numbers, since "[10, 20]" and "(10, 20]" are more often names of ranges.
_VECTOR_TEXT = re.compile(rf"\[{_THREE_OR_MORE}\]|\({_THREE_OR_MORE}\)|\{{{_TWO_OR_MORE}\}}")
# NumPy prints a long array with "..." in place of its middle.
_TRUNCATED_TEXT = re.compile(r"\[[-+\d.eE,\s]{5,200}[,\s]\.\.\.[,\s][-+\d.eE,\s]{5,200}\]")
CUT_SHORT = (
    "holds vectors that were cut short at '...' when they were written, so most of their numbers "
    "are lost. Save them as Parquet, or call tolist() on each first"
)


def holds_vectors(column: pd.Series, n_screened: int = 50) -> bool:
    """Tell whether a column's first `n_screened` filled cells are lists of numbers.

    As text they must also have one length and some fractions, unlike lists of tags or ids.
    """
    if column.dtype.kind != "O":
        return False
    cells = column.dropna().iloc[:n_screened].tolist()
    if cells and all(map(_is_vector_text, cells)):
        lengths = {len(_as_vector(cell)) for cell in cells}
        return len(lengths) == 1 and "." in "".join(cells)
    sequences: list[Any] = [cell for cell in cells if isinstance(cell, list | np.ndarray)]
    # A tuple must hold a float, since tuples of whole numbers or words serve as categories.
    sequences += [cell for cell in cells if isinstance(cell, tuple) and float in map(type, cell)]
    return bool(sequences) and all(map(_is_numeric, sequences))


def holds_truncated_vectors(column: pd.Series) -> bool:
    """Tell whether a column's first filled cell is an array that was printed with "..." in it."""
    if column.dtype.kind != "O":
        return False
    return any(map(_is_truncated_text, column.dropna().iloc[:1].tolist()))


def read_vectors(column: pd.Series, width: int | None = None) -> tuple[Array, Array]:
    """Return the cells as float32 rows, and a mask of the missing ones, whose rows are zero.

    Every vector must have `width` numbers, or by default as many as the first. A vector that is
    empty or all NaN is missing.
    """
    subject = f"Column {quote(column.name)}"
    cells = column.to_numpy(object)
    is_missing = column.isna().to_numpy(copy=True)
    vectors = []
    for row in np.flatnonzero(~is_missing).tolist():
        try:
            vector = _as_vector(cells[row])
        except (TypeError, ValueError):
            if _is_truncated_text(cells[row]):
                raise InputError(f"{subject} {CUT_SHORT}.") from None
            raise InputError(
                f"{subject} holds vectors, but {quote(cells[row])} is not a flat list of numbers."
            ) from None
        if not len(vector):
            is_missing[row] = True
            continue
        width = width or len(vector)
        if len(vector) != width:
            raise InputError(
                f"{subject} holds vectors of {width:,} numbers, but one has {len(vector):,}. "
                "Give them all one length, from one embedding model, or drop the column."
            )
        vectors.append(vector)

    rows = np.zeros((len(cells), width or 1), np.float32)
    if vectors:
        rows[~is_missing] = vectors
    if not np.isfinite(rows).all():
        is_all_nan = np.isnan(rows).all(axis=1)
        rows[is_all_nan] = 0
        is_missing |= is_all_nan
        if not np.isfinite(rows).all():
            raise InputError(
                f"{subject} has a vector with NaN or infinity in it. Correct or empty it."
            )
    return rows, is_missing


def _strip_wrappers(text: str) -> str:
    """Remove what NumPy and PyTorch print around an array, and around each of its numbers."""
    text = text.strip()
    wrapped_array = re.fullmatch(r"(?:array|tensor)\((\[[^\]]*\])[^\]]*\)", text)
    if wrapped_array:
        return wrapped_array[1]
    if "np." in text:
        return re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text)
    return text


def _is_vector_text(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_VECTOR_TEXT.fullmatch(_strip_wrappers(cell)))


def _is_truncated_text(cell: Any) -> bool:
    if not isinstance(cell, str) or "..." not in cell:
        return False
    return bool(_TRUNCATED_TEXT.fullmatch(_strip_wrappers(cell)))


def _as_vector(cell: Any) -> Array:
    """Convert a cell to a flat float32 array, or raise a ValueError or a TypeError."""
    if isinstance(cell, str):
        cell = _strip_wrappers(cell).strip("[]{}()").replace(",", " ").split()
    with np.errstate(over="ignore"):
        vector = np.asarray(cell, np.float32)
    if vector.ndim != 1:
        raise ValueError
    return vector


def _is_numeric(cell: Any) -> bool:
    try:
        return np.asarray(cell).dtype.kind in "biuf"
    except ValueError:
        return False
