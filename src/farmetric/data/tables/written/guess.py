"""Guessing what a column of text holds."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric.data.tables.notes import OVERRULE, Rank
from farmetric.data.tables.written.conventions import Reading
from farmetric.data.tables.written.dates import TIMESTAMP, compact_dates, read_dates, read_times
from farmetric.data.tables.written.numbers import (
    MIXED_UNITS,
    plain_numbers,
    read_numbers,
    with_accounting_zeros,
)
from farmetric.data.tables.written.periods import are_seasons, has_period_form
from farmetric.data.tables.written.text import skipping_clean, try_cast, without, without_missing

# Each pair of words is less sure to mean a boolean than the one before.
_TRUE = ("true", "yes", "1", "1.0", "t", "y")
_FALSE = ("false", "no", "0", "0.0", "f", "n")
BOOLEANS = dict.fromkeys(_TRUE, 1.0) | dict.fromkeys(_FALSE, 0.0)
EXACT_IN_FLOAT = 2**53
_SAMPLE_CELLS = 200
FEW_VALUES = 12  # with no more, a recurring word is a category: 1, 2, 3, "4 or more"

_CODES = f"Digits are kept as text, since they look like codes: {{columns}}. If not, {OVERRULE}."
COMPACT_DATES = f"Numbers such as 20240131 are read as dates in {{columns}}. If not, {OVERRULE}."


class Guess(NamedTuple):
    """A kind, the cells without missing values, and their reading if that is done already.

    Besides a schema's kinds there are "time" for times of day, which are numbers to a model,
    "answer" for yes and no, which are booleans to it, "period" for months and quarters, which are
    dates to it, and "string" for any other text.
    """

    kind: str
    cells: pa.Array
    reading: Reading | None = None
    remarks: tuple[tuple[str, str, Rank], ...] = ()


def guess(cells: pa.Array) -> Guess:
    """Choose the kind of a column of text."""
    if reading := plain_numbers(cells):
        return _numbers(cells, reading)
    # Most columns of words show in a sample that they hold nothing else.
    sample = without_missing(_sample(cells)).drop_null()
    has_digits = 3 * pc.match_substring_regex(sample, r"\p{Nd}").true_count >= len(sample)
    if len(sample) > FEW_VALUES and not has_digits and read_booleans(sample).null_count:
        return Guess("string", cells)

    if (iso := try_cast(cells, TIMESTAMP)) is not None and iso.null_count < len(iso):
        return Guess("date", cells, Reading({"dmy": iso}, unit=""))

    values = cleaned(cells)
    if values.null_count == len(values):
        return Guess("string", cells)
    if reading := plain_numbers(values):
        return _numbers(values, reading)
    sample = _sample(values)
    for kind, spellings in ("boolean", 1), ("answer", 3):
        if not read_booleans(sample, spellings).null_count and not (
            read_booleans(values.unique().drop_null(), spellings).null_count
        ):
            return Guess(kind, values)

    if 2 * has_period_form(sample).true_count >= len(sample):
        return Guess("period", values) if _are_periods(values) else Guess("string", cells)

    mixed: tuple[tuple[str, str, Rank], ...] = ()
    for kind, read in (("number", read_numbers), ("date", read_dates), ("time", _as_times)):
        if read(sample).first.null_count > 0.7 * len(sample):
            continue
        reading = read(values)
        if _mostly_read(values, reading.first):
            return _numbers(values, reading) if kind == "number" else Guess(kind, values, reading)
        mixed += tuple(each for each in reading.remarks if each[0] == MIXED_UNITS)
    return Guess("string", cells, remarks=mixed)


@skipping_clean
def cleaned(cells: pa.Array) -> pa.Array:
    """Prepare cells to be read as values: stripped, and null where they say that there is none."""
    padded = pc.match_substring_regex(cells, r"[-–—]\s*\D{0,3}$")
    return without_missing(with_accounting_zeros(cells) if padded.true_count else cells)


def read_booleans(cells: pa.Array, spellings: int = len(_TRUE)) -> pa.Array:
    """Read the first so many spellings of true and false. Other cells become null."""
    words = pc.ascii_lower(cells)
    known = pc.is_in(words, pa.array(_TRUE[:spellings] + _FALSE[:spellings]))
    return without(pc.is_in(words, pa.array(_TRUE)), pc.invert(known))


def are_dates(numbers: pa.Array) -> bool:
    """Tell whether every number is a date such as 20240131, as under 4% of such numbers are."""
    filled = numbers.drop_null()
    return len(filled) > 1 and not any(
        np.isnat(compact_dates(part.to_numpy())).any() for part in (filled[:2], filled)
    )


def find_strays(cells: pa.Array, values: pa.Array) -> pa.Array:
    """The cells that hold something, but gave no value."""
    return cells.filter(values.is_null()).drop_null()


def _numbers(cells: pa.Array, reading: Reading) -> Guess:
    if (code := _first_code(cells, reading.first)) is not None:
        return Guess("string", cells, remarks=((_CODES, code, Rank.DETAIL),))
    if (
        reading.unit is None
        and pa.types.is_integer(reading.first.type)
        and are_dates(reading.first)
    ):
        dates = compact_dates(reading.first.to_numpy(zero_copy_only=False))
        remarks = [(COMPACT_DATES, "", Rank.CHANGE)]
        return Guess("date", cells, Reading({"dmy": pa.array(dates)}, unit="", remarks=remarks))
    return Guess("number", cells, reading)


def _first_code(cells: pa.Array, numbers: pa.Array) -> str | None:
    """Find a cell that a number would spoil: 007, 12E3, or the end of a long id."""
    if not pa.types.is_floating(numbers.type):
        suspects, pattern = cells.filter(pc.starts_with(cells, "0")), r"^0\d+$"
    elif pc.match_substring_regex(cells[:_SAMPLE_CELLS], "[.,]").true_count:
        return None
    else:
        # No program writes a number with an exponent after several digits and no sign.
        suspects, pattern = cells, r"^\d{2,}[eE]\d+$"
        is_long = (pc.max(pc.abs(numbers)).as_py() or 0) >= EXACT_IN_FLOAT
        if is_long and not pc.match_substring_regex(cells, r"[.,eE]|(?i)inf").true_count:
            pattern = r"\d{16}"
    codes = suspects.filter(pc.match_substring_regex(suspects, pattern))
    return str(codes[0].as_py()[:20]) if len(codes) else None


def _are_periods(cells: pa.Array) -> bool:
    """Tell months and quarters from the seasons, week numbers and codes that look like them."""
    candidates = cells.filter(has_period_form(cells)).unique()
    if are_seasons(candidates) or read_dates(candidates).first.null_count:
        return False
    return _mostly_read(cells, read_dates(cells).first)


def _as_times(cells: pa.Array) -> Reading:
    return Reading({".": read_times(cells)})


def _sample(cells: pa.Array) -> pa.Array:
    filled = cells.drop_null() if cells.null_count else cells
    return filled.take(np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE_CELLS), dtype=int))


def _mostly_read(cells: pa.Array, values: pa.Array) -> bool:
    """Tell slips among values from categories such as 2, 3, 4 and 5more."""
    n_strays, read = values.null_count - cells.null_count, len(values) - values.null_count
    share = n_strays / (n_strays + read)
    if share <= 0.02 or (n_strays == 1 and read >= 3):
        return True
    if len(values.unique()) <= FEW_VALUES:
        return False
    return share <= 0.1 or (share <= 0.5 and len(find_strays(cells, values).unique()) <= 3)
