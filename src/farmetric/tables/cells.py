"""Read one column's cells as categories, numbers, booleans or dates, whatever their type.

Cells that are not already numbers or dates go through one canonical spelling, so that 1, 1.0
and "1" agree. The work in Python is per distinct value, not per row.
"""

import datetime
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# These mean "no value" among numbers, booleans and dates. Among categories they are text.
MISSING_WORDS = frozenset({
    *("?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat"),
    *("null", "(null)", "none", "nil", "missing", "0000-00-00", "0000-00-00 00:00:00"),
})  # fmt: skip
TRUTH = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_CLOCK = re.compile(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def spell(cell: Any) -> str:
    """Return the canonical text of a cell; an empty text is a gap."""
    if isinstance(cell, str):
        text = str(cell).strip()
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
        raise ValueError("Complex data not supported: pass the real and imaginary parts apart.")
    return str(cell)


def shown(cell: Any, gap: str = "") -> str:
    """Return a cell as a person would write it: six digits at most, and no time of midnight."""
    if isinstance(cell, list | np.ndarray):
        return f"({len(cell):,} numbers)"
    if pd.isna(cell):
        return gap
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    if pd.api.types.is_float(cell):
        return f"{cell:.0f}" if 1e5 <= abs(cell) < 1e15 else f"{cell:.6g}"
    return str(cell)


def distinct_cells(column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """Return each row's index into the column's distinct values (-1 for a gap), and the values."""
    try:
        codes, uniques = pd.factorize(column)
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
    """Return each row's index into the column's distinct texts (-1 for a gap), and the texts."""
    codes, cells = distinct_cells(column)
    known: dict[str, int] = {}
    texts = map(spell, cells)
    merged = [known.setdefault(text, len(known)) if text else -1 for text in texts]
    return np.array([*merged, -1], dtype=np.intp)[codes], list(known)


def declared_order(column: pd.Series) -> tuple[str, ...]:
    """Return the levels of an ordered categorical, and nothing for any other column."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return tuple(dict.fromkeys(map(spell, column.dtype.categories)))
    return ()


def native_kind(dtype: Any) -> str | None:
    """Return the kind that a dtype settles by itself, if any."""
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return "date"
    if dtype.kind == "b":
        return "boolean"
    return "number" if dtype.kind in "iufm" else None


def as_times(column: pd.Series) -> NDArray[Any]:
    """Return a column of dates (in UTC) or durations as a NumPy array of microseconds."""
    if column.dtype.kind == "m":
        return np.asarray(column.astype("timedelta64[us]"))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None) is not None:
        column = column.dt.tz_convert("UTC").dt.tz_localize(None)
    return np.asarray(column.astype("datetime64[us]"))


def parse(texts: Sequence[str], kind: str, order: Sequence[str] = ()) -> Floats:
    """Return the number that each canonical text stands for, or NaN where it has none."""
    if kind == "date":
        dates = pd.Series([text if _ISO_DATE.match(text) else None for text in texts], dtype=object)
        dates = pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce")
        return _seconds(as_times(dates))
    if kind == "category":
        ranks = {level: rank for rank, level in enumerate(order)}
        return np.array([ranks.get(text, math.nan) for text in texts], dtype=np.float64)
    if kind == "boolean":
        return np.array([TRUTH.get(text.lower(), math.nan) for text in texts], dtype=np.float64)
    return np.array([_number(text) for text in texts], dtype=np.float64)


def read_numbers(
    column: pd.Series, kind: str, order: Sequence[str] = ()
) -> tuple[Floats, list[str]]:
    """Read a column as `kind`: dates and durations in seconds, ordered categories as ranks.

    Returns the numbers, with NaN for gaps, and the distinct texts that could not be read.
    """
    native = native_kind(column.dtype)
    if native == kind or (native, kind) == ("boolean", "number"):
        if kind == "date" or column.dtype.kind == "m":
            return _seconds(as_times(column)), []
        return column.to_numpy(dtype=np.float64, na_value=np.nan), []
    codes, texts = read_labels(column)
    numbers = parse(texts, kind, order)
    unread = (texts[i] for i in np.flatnonzero(np.isnan(numbers)))
    strays = [text for text in unread if kind == "category" or text.lower() not in MISSING_WORDS]
    return np.append(numbers, np.nan)[codes], strays


def _seconds(times: NDArray[Any]) -> Floats:
    return np.where(np.isnat(times), np.nan, times.view(np.int64) / 1e6)


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)  # Python reads "1_2" as 12
    except ValueError:
        if clock := _CLOCK.fullmatch(text):
            return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3] or 0)
        return {"true": 1.0, "false": 0.0}.get(text, math.nan)
