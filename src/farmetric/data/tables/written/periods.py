"""Recognise months and quarters, such as 2022-12 and 2022Q4, which stand for their first day."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# Four digits outside these years are more likely part of a code, as in 1234-05.
FIRST_YEAR = 1700
LAST_YEAR = 2099
# Arrow and Python's `re` both read these patterns.
_FORMS = (
    r"(?P<year>[0-9]{4})[-/](?P<month>[0-9]{2})",
    r"(?P<month>[0-9]{1,2})[-/](?P<year>[0-9]{4})",
    r"(?P<month>[A-Za-z]{3,9})\.?,?[- ](?P<year>[0-9]{4})",
    r"(?P<year>[0-9]{4})[- ]?[Qq](?P<quarter>[1-4])",
    r"[Qq](?P<quarter>[1-4])[-/ ]?(?P<year>[0-9]{4})",
)
_ANY_FORM = "^(?:" + re.sub(r"P<\w+>", ":", "|".join(_FORMS)) + ")$"


def has_period_form(cells: pa.Array) -> pa.Array:
    """Mark the cells that are written like a period, including impossible ones such as 2012-13."""
    return pc.match_substring_regex(cells, _ANY_FORM).fill_null(False)


def with_first_days(cells: pa.Array) -> pa.Array:
    """Write each period as its first day, and leave the other cells as they are."""
    is_period = has_period_form(cells)
    days = [_first_day(text) for text in cells.filter(is_period).to_pylist()]
    return pc.replace_with_mask(cells, is_period, pa.array(days, cells.type))


def are_seasons(cells: pa.Array) -> bool:
    """Tell whether each cell names a year and the next one, as 2010-11 and 2011-12 do."""
    seasons = [re.fullmatch(r"(\d{4})[-/](\d\d)", text) for text in cells.to_pylist()]
    return all(season and (int(season[1]) + 1) % 100 == int(season[2]) for season in seasons)


def _first_day(period: str) -> str:
    """Write a period as year-month-01, or leave it as it is if its year is implausible."""
    matches = (re.fullmatch(form, period) for form in _FORMS)
    fields = next(match for match in matches if match).groupdict()
    if not FIRST_YEAR <= int(fields["year"]) <= LAST_YEAR:
        return period
    month = fields.get("month") or 3 * int(fields["quarter"]) - 2
    return f"{fields['year']}-{month}-01"
