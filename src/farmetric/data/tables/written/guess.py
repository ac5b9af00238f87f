"""Guess whether a column of text holds numbers, dates, booleans or just text."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import Message
from farmetric.data.tables.notes import SET_KIND_ADVICE, NoteRank
from farmetric.data.tables.written.conventions import Reading, Remark
from farmetric.data.tables.written.dates import TIMESTAMP, compact_dates, read_dates, read_times
from farmetric.data.tables.written.durations import read_durations
from farmetric.data.tables.written.numbers import (
    clean_for_parsing,
    read_numbers,
    read_plain_numbers,
)
from farmetric.data.tables.written.periods import are_seasons, has_period_form
from farmetric.data.tables.written.text import null_where, try_cast, without_missing

# The spellings pair up by position. Each pair is less sure to mean a boolean than the one before.
_TRUE = ("true", "yes", "1", "1.0", "t", "y")
_FALSE = ("false", "no", "0", "0.0", "f", "n")
BOOLEANS = dict.fromkeys(_TRUE, 1.0) | dict.fromkeys(_FALSE, 0.0)
# A float64 represents every integer up to this one exactly.
MAX_EXACT_INTEGER = 2**53
# With no more distinct values than this, a recurring word is a category: 1, 2, 3, "4 or more".
FEW_VALUES = 12

_CODES_NOTE = Message(
    "Digits are kept as text, since they look like codes: {columns}. If not, ", SET_KIND_ADVICE, "."
)
_COMPACT_DATES_NOTE = Message(
    "Numbers such as 20240131 are read as dates in {columns}. If not, ", SET_KIND_ADVICE, "."
)


class Guess(NamedTuple):
    """Hold the kind that was guessed for a column, and the work that guessing has already done.

    Attributes
    ----------
    kind : str
        "number", "date" or "boolean", or one of five kinds that a schema does not have. To a
        model, "time" (a time of day) and "duration" are numbers, "answer" (yes or no) is a
        boolean, and "period" (a month or quarter) a date. "string" is any other text.
    cells : pyarrow.Array
        The cells, after `clean_for_parsing` if they needed it to parse.
    reading : Reading or None
        The parsed cells, if guessing had to parse them.
    remarks : tuple of Remark
        The reasons why cells that look like numbers stay text.
    """

    kind: str
    cells: pa.Array
    reading: Reading | None = None
    remarks: tuple[Remark, ...] = ()


def guess_kind(cells: pa.Array) -> Guess:
    """Guess the kind of a column of text, trying the cheapest tests first."""
    if reading := read_plain_numbers(cells):
        return _guess_from_numbers(cells, reading)
    if _is_clearly_text(cells):
        return Guess("string", cells)
    iso_dates = try_cast(cells, TIMESTAMP)
    if iso_dates is not None and iso_dates.null_count < len(iso_dates):
        return Guess("date", cells, Reading({"dmy": iso_dates}, unit=""))

    cleaned = clean_for_parsing(cells)
    if cleaned.null_count == len(cleaned):
        return Guess("string", cells)
    if reading := read_plain_numbers(cleaned):
        return _guess_from_numbers(cleaned, reading)

    sample = _sample(cleaned)
    if _are_booleans(cleaned, sample, n_spellings=1):
        return Guess("boolean", cleaned)
    if _are_booleans(cleaned, sample, n_spellings=3):
        return Guess("answer", cleaned)
    if 2 * has_period_form(sample).true_count >= len(sample):
        return Guess("period", cleaned) if _are_periods(cleaned) else Guess("string", cells)
    return _guess_by_parsing(cells, cleaned, sample)


def read_booleans(cells: pa.Array, n_spellings: int = len(_TRUE)) -> pa.Array:
    """Parse the first ``n_spellings`` spellings of true and false. Other cells become null."""
    words = pc.ascii_lower(cells)
    is_boolean = pc.is_in(words, pa.array(_TRUE[:n_spellings] + _FALSE[:n_spellings]))
    return null_where(pc.is_in(words, pa.array(_TRUE)), pc.invert(is_boolean))


def are_compact_dates(numbers: pa.Array) -> bool:
    """Tell whether there are at least two numbers, and all are dates such as 20240131.

    Under 4% of the numbers in that range are valid dates, so this rarely happens by chance.
    """
    present = numbers.drop_null()
    if len(present) < 2:
        return False
    # The first two numbers rule out most columns cheaply.
    return not any(
        np.isnat(compact_dates(part.to_numpy())).any() for part in (present[:2], present)
    )


def unparsed_cells(cells: pa.Array, values: pa.Array) -> pa.Array:
    """Return the cells that are not missing, but whose parsed value is null."""
    return cells.filter(values.is_null()).drop_null()


def _is_clearly_text(cells: pa.Array) -> bool:
    """Tell whether a sample is enough to show that a column holds words, as it is for most."""
    sample = without_missing(_sample(cells)).drop_null()
    has_digits = 3 * pc.match_substring_regex(sample, r"\p{Nd}").true_count >= len(sample)
    return len(sample) > FEW_VALUES and not has_digits and read_booleans(sample).null_count > 0


def _are_booleans(cells: pa.Array, sample: pa.Array, n_spellings: int) -> bool:
    """Tell whether every cell spells a boolean, trying the sample first."""
    if read_booleans(sample, n_spellings).null_count:
        return False
    return not read_booleans(cells.unique().drop_null(), n_spellings).null_count


def _are_periods(cells: pa.Array) -> bool:
    """Tell whether cells are months or quarters, and not seasons, week numbers or codes."""
    candidates = cells.filter(has_period_form(cells)).unique()
    if are_seasons(candidates) or read_dates(candidates).first.null_count:
        return False
    return _is_mostly_parsed(cells, read_dates(cells).first)


def _guess_by_parsing(
    cells: pa.Array, cleaned: pa.Array, sample: pa.Array, max_unparsed_share: float = 0.7
) -> Guess:
    """Try the full parsers, and take the one that leaves the fewest cells unparsed.

    A parser that fails on more than ``max_unparsed_share`` of the sample is not run on the rest.
    """
    # Ties go to the earlier parser, so a column that has only cells like 45m is read as metres.
    parsers: dict[str, Callable[[pa.Array], Reading]] = {
        "number": read_numbers,
        "date": read_dates,
        "time": lambda texts: Reading({".": read_times(texts)}),
        "duration": lambda texts: Reading({".": read_durations(texts)}),
    }
    readings: dict[str, Reading] = {}
    remarks: list[Remark] = []
    for kind, parse in parsers.items():
        if parse(sample).first.null_count > max_unparsed_share * len(sample):
            continue
        reading = parse(cleaned)
        if _is_mostly_parsed(cleaned, reading.first):
            readings[kind] = reading
        remarks += [remark for remark in reading.remarks if remark.explains_failure]
        if reading.first.null_count == cleaned.null_count:
            break
    if not readings:
        return Guess("string", cells, remarks=tuple(remarks))
    kind = min(readings, key=lambda kind: readings[kind].first.null_count)
    if kind == "number":
        return _guess_from_numbers(cleaned, readings[kind])
    return Guess(kind, cleaned, readings[kind])


def _guess_from_numbers(cells: pa.Array, reading: Reading) -> Guess:
    """Decide whether cells that parse as numbers are codes, dates or really numbers."""
    numbers = reading.first
    code = _first_code(cells, numbers)
    if code is not None:
        return Guess("string", cells, remarks=(Remark(_CODES_NOTE, NoteRank.DETAIL, code),))
    if reading.unit is None and pa.types.is_integer(numbers.type) and are_compact_dates(numbers):
        dates = compact_dates(numbers.to_numpy(zero_copy_only=False))
        remarks = [Remark(_COMPACT_DATES_NOTE, NoteRank.CHANGE)]
        return Guess("date", cells, Reading({"dmy": pa.array(dates)}, unit="", remarks=remarks))
    return Guess("number", cells, reading)


def _first_code(cells: pa.Array, numbers: pa.Array, n_probed: int = 200) -> str | None:
    """Return the first cell that would lose information as a number: 007, 12E3 or a long id.

    A decimal mark among the first ``n_probed`` cells shows that a column of floats has no codes.
    """
    if not pa.types.is_floating(numbers.type):
        suspects = cells.filter(pc.starts_with(cells, "0"))
        pattern = r"^0\d+$"
    elif pc.match_substring_regex(cells[:n_probed], "[.,]").true_count:
        return None
    else:
        suspects = cells
        # No program writes a number with an exponent after several digits and no sign.
        pattern = r"^\d{2,}[eE]\d+$"
        is_long = (pc.max(pc.abs(numbers)).as_py() or 0) >= MAX_EXACT_INTEGER
        if is_long and not pc.match_substring_regex(cells, r"[.,eE]|(?i)inf").true_count:
            pattern = r"\d{16}"
    codes = suspects.filter(pc.match_substring_regex(suspects, pattern))
    return str(codes[0].as_py()[:20]) if len(codes) else None


def _sample(cells: pa.Array, size: int = 200) -> pa.Array:
    """Return up to ``size`` evenly spaced cells that are not null."""
    present = cells.drop_null() if cells.null_count else cells
    return present.take(np.linspace(0, len(present) - 1, min(len(present), size), dtype=int))


def _is_mostly_parsed(cells: pa.Array, values: pa.Array) -> bool:
    """Tell whether the unparsed cells are typos among values, and not categories like "5more"."""
    n_unparsed = values.null_count - cells.null_count
    n_parsed = len(values) - values.null_count
    unparsed_share = n_unparsed / (n_unparsed + n_parsed)
    if unparsed_share <= 0.02 or (n_unparsed == 1 and n_parsed >= 3):
        return True
    if len(values.unique()) <= FEW_VALUES:
        return False
    if unparsed_share <= 0.1:
        return True
    # A few words that recur often are placeholders, such as "unknown".
    return unparsed_share <= 0.5 and len(unparsed_cells(cells, values).unique()) <= 3
