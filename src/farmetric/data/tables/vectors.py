"""Columns whose cells are vectors: arrays, lists, or text such as ``[0.1, 0.2]``."""

import re
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Three numbers or more, since "[10, 20]" and "(10, 20]" are more often the names of ranges.
_LIST = rf"\s*{_NUMBER}(?:[,\s]+{_NUMBER}){{2,}}\s*"
_WRITTEN = re.compile(rf"\[{_LIST}\]|\({_LIST}\)|\{{\s*{_NUMBER}(?:[,\s]+{_NUMBER})+\s*\}}")
_CUT = re.compile(r"\[[-+\d.eE,\s]{5,200}[,\s]\.\.\.[,\s][-+\d.eE,\s]{5,200}\]")
CUT_SHORT = (
    "holds vectors that were cut short at '...' when they were written, so most of their numbers "
    "are lost. Save them as Parquet, or call tolist() on each first"
)
_SCREENED_CELLS = 50


def holds_vectors(column: pd.Series) -> bool:
    """Tell whether a column's first cells are lists of numbers.

    As text they must also have one length and some fractions, unlike lists of tags or ids.
    """
    if column.dtype.kind != "O":
        return False
    cells = column.dropna().iloc[:_SCREENED_CELLS].tolist()
    if cells and all(isinstance(cell, str) and _WRITTEN.fullmatch(_bare(cell)) for cell in cells):
        return len({len(_vector(cell)) for cell in cells}) == 1 and "." in "".join(cells)
    lists: list[Any] = [cell for cell in cells if isinstance(cell, list | np.ndarray)]
    # Tuples of whole numbers or words serve as categories.
    lists += [cell for cell in cells if isinstance(cell, tuple) and float in map(type, cell)]
    return bool(lists) and all(map(_is_numeric, lists))


def is_cut_short(column: pd.Series) -> bool:
    """Tell whether its cells are long arrays as NumPy prints them."""
    first = column.dropna().iloc[:1].tolist() if column.dtype.kind == "O" else []
    return any(map(_is_cut, first))


def read_vectors(column: pd.Series, width: int | None = None) -> tuple[Array, Array]:
    """The cells as float32 rows, and a mask of the missing ones, whose rows are zero."""
    subject, cells = f"Column {quote(column.name)}", column.to_numpy(object)
    missing, vectors = column.isna().to_numpy(copy=True), []
    for row in np.flatnonzero(~missing).tolist():
        try:
            vector = _vector(cells[row])
        except (TypeError, ValueError):
            if _is_cut(cells[row]):
                raise InputError(f"{subject} {CUT_SHORT}.") from None
            raise InputError(
                f"{subject} holds vectors, but {quote(cells[row])} is no flat list of numbers."
            ) from None
        if not len(vector):
            missing[row] = True
            continue
        if len(vector) != (width := width or len(vector)):
            raise InputError(
                f"{subject} holds vectors of {width:,} numbers, but one has {len(vector):,}. "
                "Give them all one length, from one embedding model, or drop the column."
            )
        vectors.append(vector)
    rows = np.zeros((len(cells), width or 1), np.float32)
    if vectors:
        rows[~missing] = vectors
    if not np.isfinite(rows).all():
        blank = np.isnan(rows).all(axis=1)
        rows[blank], missing = 0, missing | blank
        if not np.isfinite(rows).all():
            raise InputError(
                f"{subject} has a vector with NaN or infinity in it. Mend or empty it."
            )
    return rows, missing


def _bare(text: str) -> str:
    """Without what NumPy and PyTorch print around an array, and around each of its numbers."""
    text = text.strip()
    if whole := re.fullmatch(r"(?:array|tensor)\((\[[^\]]*\])[^\]]*\)", text):
        return whole[1]
    return re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text) if "np." in text else text


def _is_cut(cell: Any) -> bool:
    return isinstance(cell, str) and "..." in cell and bool(_CUT.fullmatch(_bare(cell)))


def _vector(cell: Any) -> Array:
    if isinstance(cell, str):
        cell = _bare(cell).strip("[]{}()").replace(",", " ").split()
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
