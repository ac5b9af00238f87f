"""Read one column's cells as categories, numbers, booleans or dates, whatever their type.

Cells that are not already numbers or dates are spelled as text, so that 1, 1.0 and "1" agree, and
read by the rules in `written`. The work in Python is per distinct value, not per row.
"""

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from farmetric._core.arrays import Floats
from farmetric._core.errors import InputError
from farmetric.data.tables.written.conventions import AmbiguityError
from farmetric.data.tables.written.interpreter import Interpreter
from farmetric.data.tables.written.text import STORED_NUMBER, without

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_FRACTIONAL = ("floating", "mixed-integer-float", "decimal")


def spell(cell: Any) -> str:
    """Return the canonical text of a cell; an empty text is a missing value."""
    if isinstance(cell, str):
        text = _composed(cell)
        if text.lower() in ("true", "false"):
            return text.lower()
        whole = _WHOLE.fullmatch(text)
        return whole[1] if whole else text
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return spell(pd.Timedelta(cell).total_seconds())
    if isinstance(cell, float | np.floating | Decimal):
        is_exact_integer = float(cell).is_integer() and abs(float(cell)) <= 2**53
        return str(int(cell)) if is_exact_integer else str(cell)
    if isinstance(cell, bytes):
        return spell(cell.decode(errors="backslashreplace"))
    if isinstance(cell, complex | np.complexfloating):
        raise InputError("Complex data not supported: pass the real and imaginary parts apart.")
    return str(cell)


def label(cell: Any) -> str:
    """Return a cell as a category. Unlike `spell`, this keeps the codes 250.0 and 250.00 apart."""
    text = spell(cell)
    return _composed(cell) if isinstance(cell, str) and text not in ("true", "false") else text


def _composed(text: str) -> str:
    """With accents and spaces spelled one way, as those of a file are."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")
    return str(text).strip()


def shown(cell: Any, missing: str = "", digits: int = 6) -> str:
    """Return a cell as a person would write it: so many digits at most, and no time of midnight."""
    if isinstance(cell, list | np.ndarray):
        return f"({len(cell):,} numbers)"
    if pd.isna(cell):
        return missing
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    if pd.api.types.is_float(cell):
        return f"{cell:.0f}" if 10 ** (digits - 1) <= abs(cell) < 1e15 else f"{cell:.{digits}g}"
    return str(cell)


def readable(cell: Any) -> str:
    """Return a cell as `shown` does, for a sentence or a page, where none may look empty."""
    return (
        ("no", "yes")[int(cell)] if isinstance(cell, bool | np.bool_) else shown(cell, "(missing)")
    )


def distinct_cells(column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """Return each row's index into the column's distinct values (-1 if missing), and the values."""
    try:
        # Given a Series of objects, pandas 2 guesses their type, and fails on a huge integer.
        codes, uniques = pd.factorize(column.to_numpy() if column.dtype == object else column)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {column.name!r} holds lists or dicts, but each argument must be a string, "
            "a number, a boolean, a date or a vector of numbers. Drop the column, or "
            "give each item a column."
        ) from error
    if uniques.dtype == np.float32:
        return codes, list(uniques.to_numpy())  # as Python floats they would gain digits
    cells = uniques.tolist()
    if column.dtype == object and not {0, 1}.isdisjoint(cells):
        # True equals 1 to a hash table, so whichever came first would stand for both.
        is_bool = np.array([isinstance(cell, bool | np.bool_) for cell in column])
        codes, uniques = pd.factorize(column.mask(is_bool))
        bool_codes, bools = pd.factorize(column[is_bool])
        codes[is_bool] = bool_codes + len(uniques)
        cells = uniques.tolist() + bools.tolist()
    return codes, cells


def read_labels(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Return each row's index into the column's distinct texts (-1 if missing), and the texts."""
    codes, cells = distinct_cells(column)
    known: dict[str, int] = {}
    texts = map(label, cells)
    merged = [known.setdefault(text, len(known)) if text else -1 for text in texts]
    return np.array([*merged, -1], dtype=np.intp)[codes], list(known)


def declared_order(column: pd.Series) -> tuple[str, ...]:
    """Return the levels of an ordered categorical, and nothing for any other column."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return tuple(dict.fromkeys(map(label, column.dtype.categories)))
    return ()


def native_kind(dtype: Any) -> str | None:
    """Return the kind that a dtype settles by itself, if any."""
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return "date"
    if dtype.kind == "b":
        return "boolean"
    return "number" if dtype.kind in "iufm" else None


def zone_of(dtype: Any) -> str | None:
    """Return the name of the time zone that a dtype has, if any."""
    zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
    if zone is None:
        return None
    try:
        pd.Timestamp(0, tz=str(zone))
    except (KeyError, ValueError):  # a zone object whose text is not its name
        return "UTC"
    return str(zone)


def as_times(column: pd.Series) -> NDArray[Any]:
    """Return a column of dates (in UTC) or durations as a NumPy array of microseconds."""
    if column.dtype.kind == "m":
        return np.asarray(column.astype("timedelta64[us]"))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif zone_of(column.dtype):
        column = column.dt.tz_convert("UTC").dt.tz_localize(None)
    return np.asarray(column.astype("datetime64[us]"))


def holds_floats(column: pd.Series) -> bool:
    """Tell whether a column of Python objects holds numbers only, and some with fractions."""
    return column.dtype == object and pd.api.types.infer_dtype(column) in _FRACTIONAL


def as_cells(column: pd.Series) -> pa.Array:
    """Return a column as a file would hold it: text, and null for a missing value."""
    codes, cells = distinct_cells(column)
    texts = [cell if isinstance(cell, str) else _written(cell) for cell in cells]
    try:
        distinct = pa.array(texts, pa.string())
    except UnicodeError:  # half of a surrogate pair
        distinct = pa.array([text.encode(errors="replace") for text in texts], pa.string())
    return distinct.take(pa.array(codes, mask=codes < 0))


def read_numbers(
    column: pd.Series, kind: str, order: Sequence[str] = ()
) -> tuple[Floats, list[str]]:
    """Read a column as `kind`: dates and durations in seconds, ordered categories as ranks.

    Returns the numbers, with NaN for missing values, and the distinct texts that could not be read.
    """
    native = "number" if holds_floats(column) else native_kind(column.dtype)
    if native == kind or (native, kind) == ("boolean", "number"):
        if kind == "date" or column.dtype.kind == "m":
            return _seconds(as_times(column)), []
        return column.to_numpy(dtype=np.float64, na_value=np.nan), []
    if kind == "category":
        return _ranks(column, order)
    if (native, kind) == ("date", "number"):
        # `read_table` makes dates of numbers such as 20240131, which a model may take as numbers.
        days = pd.DatetimeIndex(as_times(column))
        return np.asarray(10_000 * days.year + 100 * days.month + days.day, np.float64), []
    values, strays, _ = read_written(column, kind)
    numbers = values.to_numpy(zero_copy_only=False)
    return _seconds(numbers) if kind == "date" else numbers, strays


def read_written(
    column: pd.Series, kind: str, convention: str | None = None, zone: str | None = None
) -> tuple[pa.Array, list[str], Interpreter]:
    """Read text as dates or floats. Also returns the distinct texts that could not be read.

    A cell that can mean two things follows the column's other cells, or else `convention`. A time
    without an offset is in the `zone`.
    """
    name, cells = str(column.name), as_cells(column)
    interpreter = Interpreter.for_frame({name: kind}, convention)
    interpreter.zone = zone
    reading = interpreter.readings({name: cells})[name]
    assert reading is not None
    strays = interpreter.strays.get(name, cells[:0])
    try:
        values = interpreter.values(name, reading, cells)
    except AmbiguityError:
        values = without(reading.first, reading.ambiguous())
        strays = pa.concat_arrays([strays, cells.filter(reading.ambiguous())])
    texts = [text.removeprefix(STORED_NUMBER) for text in strays.unique().to_pylist()]
    return values if kind == "date" else values.cast(pa.float64(), safe=False), texts, interpreter


def _written(cell: Any) -> str:
    text = spell(cell)
    is_number = isinstance(cell, float | np.floating | Decimal | datetime.timedelta)
    return STORED_NUMBER + text if is_number and "." in text else text


def _ranks(column: pd.Series, order: Sequence[str]) -> tuple[Floats, list[str]]:
    codes, texts = read_labels(column)
    known = {spell(level): rank for rank, level in enumerate(order)}
    known |= {level: rank for rank, level in enumerate(order)}
    ranks = np.array([known.get(text, known.get(spell(text), math.nan)) for text in texts])
    return np.append(ranks, np.nan)[codes], [texts[i] for i in np.flatnonzero(np.isnan(ranks))]


def _seconds(times: NDArray[Any]) -> Floats:
    return np.where(np.isnat(times), np.nan, times.view(np.int64) / 1e6)
