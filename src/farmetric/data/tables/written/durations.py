"""Parse and format durations, such as 2h 50m, and format times of day."""

import pyarrow as pa
import pyarrow.compute as pc

from farmetric.data.tables.written.dates import read_times
from farmetric.data.tables.written.text import null_where

# For each unit, from the longest down, these are its seconds and its spellings.
_UNITS = {
    "w": (604_800, "weeks?|wks?|w"),
    "d": (86_400, "days?|d"),
    "h": (3_600, "hours?|hrs?|h"),
    "m": (60, "minutes?|mins?|m"),
    "s": (1, "seconds?|secs?|s"),
}
_AMOUNTS = "".join(
    rf"(?:(?P<{unit}>\d+(?:\.\d+)?) ?(?:{spellings})\.?,? *)?"
    for unit, (_, spellings) in _UNITS.items()
)
_DURATION = rf"^(?P<sign>-?){_AMOUNTS}\+?(?P<clock>\d+:[\d:.]+)?$"
# These substitutions rewrite ISO 8601's PT2H50M, and 2h50, to fit _DURATION. In ISO 8601, an M
# before the T is months, which have no fixed length.
_REWRITES = (
    (r"^(-?)p((?:\d+w)?(?:\d+d)?)(?:t(.+))?$", r"\1\2\3"),
    (r"^(-?\d+ ?h ?[0-5]\d)$", r"\1m"),
)


def read_durations(cells: pa.Array) -> pa.Array:
    """Parse 2h 50m, 1 days 02:35:00, 2:50 or PT2H50M as seconds. Other cells become null."""
    encoded = cells.dictionary_encode()
    # A number with one capital letter, such as 3D or 5S, is a code.
    is_code = pc.match_substring_regex(encoded.dictionary, r"^\d+[A-Z]$")
    texts = pc.ascii_lower(null_where(encoded.dictionary, is_code))
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    has_digit = pc.match_substring_regex(texts, r"\d")
    fields = pc.extract_regex(null_where(texts, pc.invert(has_digit)), _DURATION)

    amounts = pa.repeat(0.0, len(texts))
    for unit, (unit_seconds, _) in _UNITS.items():
        count = _field(fields, unit, default="0").cast(pa.float64())
        amounts = pc.add(amounts, pc.multiply(count, unit_seconds))
    clock = read_times(_field(fields, "clock", default="0:00"))
    # Python writes minus one hour as "-1 day, 23:00:00", so the sign is not the clock time's.
    negative = pc.if_else(pc.equal(amounts, 0), pc.negate(clock), pc.subtract(clock, amounts))
    is_negative = pc.equal(pc.struct_field(fields, "sign"), "-")
    return pc.if_else(is_negative, negative, pc.add(amounts, clock)).take(encoded.indices)


def format_duration(seconds: float) -> str:
    """Write seconds as `read_durations` reads them back, such as 2h 50m."""
    rest = round(abs(seconds), 6)
    words = []
    for unit in "dhm":
        count, rest = divmod(rest, _UNITS[unit][0])
        if count:
            words.append(f"{count:.0f}{unit}")
    if rest or not words:
        words.append(f"{rest:.6f}".rstrip("0").rstrip(".") + "s")
    sign = "-" if seconds < 0 else ""
    return sign + " ".join(words)


def format_time(seconds: float) -> str:
    """Write the seconds since midnight as 21:00, or as 21:00:30 if there are any seconds."""
    minutes, second = divmod(round(abs(seconds), 6), 60)
    hour, minute = divmod(int(minutes), 60)
    sign = "-" if seconds < 0 else ""
    text = f"{sign}{hour:02}:{minute:02}"
    if second:
        text += f":{second:09.6f}".rstrip("0").rstrip(".")
    return text


def _field(fields: pa.Array, name: str, default: str) -> pa.Array:
    """Return a named group of the regex matches, with a default where the group is empty."""
    texts = pc.struct_field(fields, name)
    return pc.if_else(pc.equal(texts, ""), default, texts)
