"""Read one column's cells as categories, numbers, booleans or dates, whatever their type.

Cells that are not already numbers or dates are converted to a canonical text, so that 1, 1.0 and
"1" agree, and are then parsed by the rules in `written`. The work in Python is per distinct value,
not per row. `format_cell` and `format_cell_in_words` go the other way, and format a cell for
display.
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
from farmetric.data.tables.written.dates import read_times
from farmetric.data.tables.written.durations import format_duration, format_time, read_durations
from farmetric.data.tables.written.interpreter import Interpreter
from farmetric.data.tables.written.numbers import clean_for_parsing
from farmetric.data.tables.written.text import STORED_NUMBER, null_where

# This matches a whole number with a needless fraction, such as "3.00", and captures the "3".
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
# These are the names that pandas' `infer_dtype` has for numbers with fractions.
_FRACTIONAL_DTYPES = ("floating", "mixed-integer-float", "decimal")


def canonical_text(cell: Any) -> str:
    """Return the canonical text of a cell; an empty text is a missing value."""
    if isinstance(cell, str):
        text = _normalise_text(cell)
        if text.lower() in ("true", "false"):
            return text.lower()
        whole_number = _WHOLE_NUMBER.fullmatch(text)
        return whole_number[1] if whole_number else text
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return canonical_text(pd.Timedelta(cell).total_seconds())
    if isinstance(cell, float | np.floating | Decimal):
        is_exact_integer = float(cell).is_integer() and abs(float(cell)) <= 2**53
        return str(int(cell)) if is_exact_integer else str(cell)
    if isinstance(cell, bytes):
        return canonical_text(cell.decode(errors="backslashreplace"))
    if isinstance(cell, complex | np.complexfloating):
        raise InputError(
            "Complex data not supported: pass the real and imaginary parts separately."
        )
    return str(cell)


def category_label(cell: Any) -> str:
    """Return a cell as a category. Unlike `canonical_text`, this keeps 250.0 and 250.00 apart."""
    text = canonical_text(cell)
    if isinstance(cell, str) and text not in ("true", "false"):
        return _normalise_text(cell)
    return text


def format_cell(cell: Any, missing: str = "", digits: int = 6) -> str:
    """Format a cell for display.

    A float is rounded to `digits` significant digits, but keeps its whole part up to 1e15. A date
    at midnight has no time, a vector shows only its length, and a missing value shows as `missing`.
    """
    if isinstance(cell, list | np.ndarray):
        return f"({len(cell):,} numbers)"
    if pd.isna(cell):
        return missing
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, pd.Timedelta):
        return format_duration(cell.total_seconds())
    if pd.api.types.is_float(cell):
        has_long_whole_part = 10 ** (digits - 1) <= abs(cell) < 1e15
        return f"{cell:.0f}" if has_long_whole_part else f"{cell:.{digits}g}"
    return str(cell)


def format_cell_in_words(cell: Any) -> str:
    """Format a cell for a sentence: as `format_cell` does, but with yes, no and (missing)."""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    return format_cell(cell, "(missing)")


def display_kind(column: pd.Series, kind: str, n_probed: int = 50) -> str:
    """Return the kind to show a column's values as: its own, or else "duration" or "time".

    To a model, both of those are numbers of seconds. Times of day are stored as their text.
    """
    if column.dtype.kind == "m":
        return "duration"
    if kind != "number" or native_kind(column.dtype):
        return kind
    texts = clean_for_parsing(as_text(column.dropna().iloc[:n_probed]))
    return "time" if 2 * read_times(texts).null_count < len(texts) else kind


def evident_kind(column: pd.Series) -> str:
    """Return the kind of a parsed column, whose text is a category unless it is times of day."""
    if display_kind(column, "number") == "time":
        return "number"
    return native_kind(column.dtype) or "category"


def format_parsed(value: float, kind: str) -> str:
    """Format the number that a cell of this `display_kind` was parsed to."""
    if kind == "date":
        return format_cell(pd.Timestamp(np.datetime64(int(value), "s")))
    if kind == "time":
        return format_time(value)
    if kind == "duration":
        return format_duration(value)
    return format_cell(value)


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
        # As Python floats they would gain digits.
        return codes, list(uniques.to_numpy())
    distinct = uniques.tolist()
    if column.dtype == object and not {0, 1}.isdisjoint(distinct):
        return _factorize_booleans_separately(column)
    return codes, distinct


def read_labels(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Return each row's index into the column's distinct labels (-1 if missing), and the labels.

    Cells with the same `category_label`, such as 1 and "1", share an index.
    """
    codes, distinct = distinct_cells(column)
    label_indices: dict[str, int] = {}
    merged_codes = [
        label_indices.setdefault(text, len(label_indices)) if text else -1
        for text in map(category_label, distinct)
    ]
    # The last entry is for the code -1 of a missing value.
    return np.array([*merged_codes, -1], dtype=np.intp)[codes], list(label_indices)


def declared_order(column: pd.Series) -> tuple[str, ...]:
    """Return the levels of an ordered categorical, and nothing for any other column."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return tuple(dict.fromkeys(map(category_label, column.dtype.categories)))
    return ()


def native_kind(dtype: Any) -> str | None:
    """Return the kind that a dtype determines by itself, or None if it depends on the cells."""
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return "date"
    if dtype.kind == "b":
        return "boolean"
    if dtype.kind in "iufm":
        return "number"
    return None


def time_zone_of(dtype: Any) -> str | None:
    """Return the name of the time zone that a dtype has, if any."""
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    zone = getattr(dtype, "tz", None)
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
    elif time_zone_of(column.dtype):
        column = column.dt.tz_convert("UTC").dt.tz_localize(None)
    return np.asarray(column.astype("datetime64[us]"))


def holds_floats(column: pd.Series) -> bool:
    """Tell whether a column of Python objects holds numbers only, and some with fractions."""
    return column.dtype == object and pd.api.types.infer_dtype(column) in _FRACTIONAL_DTYPES


def as_text(column: pd.Series) -> pa.Array:
    """Return a column as a file would hold it: text, and null for a missing value."""
    codes, distinct = distinct_cells(column)
    texts = [cell if isinstance(cell, str) else _as_file_text(cell) for cell in distinct]
    try:
        distinct_texts = pa.array(texts, pa.string())
    except UnicodeError:  # half of a surrogate pair
        distinct_texts = pa.array([text.encode(errors="replace") for text in texts], pa.string())
    return distinct_texts.take(pa.array(codes, mask=codes < 0))


def read_numbers(
    column: pd.Series, kind: str, order: Sequence[str] = ()
) -> tuple[Floats, list[str]]:
    """Read a column as `kind`: dates and durations in seconds, categories as ranks in `order`.

    Returns the numbers, with NaN for missing values, and the distinct texts that could not be read.
    """
    dtype_kind = "number" if holds_floats(column) else native_kind(column.dtype)
    if dtype_kind == kind or (dtype_kind == "boolean" and kind == "number"):
        if kind == "date" or column.dtype.kind == "m":
            return _as_seconds(as_times(column)), []
        return column.to_numpy(dtype=np.float64, na_value=np.nan), []
    if kind == "category":
        return _read_ranks(column, order)
    if dtype_kind == "date" and kind == "number":
        # `read_table` makes dates of numbers such as 20240131, which a model may take as numbers.
        days = pd.DatetimeIndex(as_times(column))
        return np.asarray(10_000 * days.year + 100 * days.month + days.day, np.float64), []
    values, unreadable, _ = parse_text_column(column, kind)
    numbers = values.to_numpy(zero_copy_only=False)
    if kind == "date":
        numbers = _as_seconds(numbers)
    return numbers, unreadable


def parse_text_column(
    column: pd.Series, kind: str, convention: str | None = None, zone: str | None = None
) -> tuple[pa.Array, list[str], Interpreter]:
    """Parse a column of text as dates, or for any other kind as floats.

    An ambiguous cell, such as 1,234 or 01/02/2024, follows the column's other cells, or else
    `convention`. If neither decides, it is unreadable. A time without an offset is in the `zone`.

    Returns the values, the distinct texts that could not be read, and the interpreter, which holds
    the unit and the notes that it found.
    """
    name = str(column.name)
    texts = as_text(column)
    interpreter = Interpreter.for_frame({name: kind}, convention)
    interpreter.zone = zone
    reading = interpreter.readings({name: texts})[name]
    assert reading is not None
    unreadable = interpreter.unparsed.get(name, texts[:0])
    try:
        values = interpreter.values(name, reading, texts)
    except AmbiguityError:
        is_ambiguous = reading.is_ambiguous()
        values = null_where(reading.first, is_ambiguous)
        unreadable = pa.concat_arrays([unreadable, texts.filter(is_ambiguous)])
    if kind != "date":
        values = values.cast(pa.float64(), safe=False)
    distinct = [text.removeprefix(STORED_NUMBER) for text in unreadable.unique().to_pylist()]
    return values, distinct, interpreter


def parse_durations(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Parse a column as durations, where a bare number is seconds.

    Returns the durations, and the distinct texts that could not be read.
    """
    texts = clean_for_parsing(as_text(column))
    bare_numbers = pd.to_numeric(texts.to_pandas().str.lstrip(STORED_NUMBER), errors="coerce")
    seconds = read_durations(texts).to_pandas().fillna(bare_numbers.astype(float))
    # pandas holds no duration over 292 years.
    seconds = seconds.where(seconds.abs() < pd.Timedelta.max.total_seconds() - 1)
    unreadable = texts.filter(seconds.isna().to_numpy()).drop_null().unique().to_pylist()
    return pd.to_timedelta(seconds, unit="s").dt.round("us"), unreadable


def _normalise_text(text: str) -> str:
    """Strip a text, and normalise its accents and spaces as those of a file are."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")
    return str(text).strip()


def _factorize_booleans_separately(column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """Factorize a column of objects without merging True with 1, as a hash table does."""
    is_boolean = np.array([isinstance(cell, bool | np.bool_) for cell in column])
    codes, others = pd.factorize(column.mask(is_boolean))
    boolean_codes, booleans = pd.factorize(column[is_boolean])
    codes[is_boolean] = boolean_codes + len(others)
    return codes, others.tolist() + booleans.tolist()


def _as_file_text(cell: Any) -> str:
    """Return the text of a cell, with a mark on a real number so that its point is not in doubt."""
    text = canonical_text(cell)
    is_number = isinstance(cell, float | np.floating | Decimal | datetime.timedelta)
    return STORED_NUMBER + text if is_number and "." in text else text


def _read_ranks(column: pd.Series, order: Sequence[str]) -> tuple[Floats, list[str]]:
    """Return each cell's rank among ordered levels (else NaN), and the labels that have none."""
    codes, labels = read_labels(column)
    # An exact match takes precedence over one of the canonical texts.
    rank_of = {canonical_text(level): rank for rank, level in enumerate(order)}
    rank_of |= {level: rank for rank, level in enumerate(order)}
    ranks = np.array(
        [rank_of.get(text, rank_of.get(canonical_text(text), math.nan)) for text in labels]
    )
    unseen = [labels[index] for index in np.flatnonzero(np.isnan(ranks))]
    return np.append(ranks, np.nan)[codes], unseen


def _as_seconds(times: NDArray[Any]) -> Floats:
    """Convert times in microseconds to seconds, with NaN for a missing one."""
    return np.where(np.isnat(times), np.nan, times.view(np.int64) / 1e6)
