"""Split the notes on columns, which formats 1 to 3 stored as text, into clauses."""

import re
from functools import lru_cache

from farmetric.data.tables.column_note import Clause, ColumnNote, Topic

_LEFT_OUT_PREFIX = "left out: "
_ADVICE = re.compile(r"(?P<text>.*) \((?P<opening>[^()]+) set --kind or column_kinds\)", re.DOTALL)
_KIND = re.compile(r"number|boolean|date|category|vector|text|free text")
_KIND_WITH_COUNT = re.compile(r"[\d,]+ categories|vectors of [\d,]+ numbers")
# Any other remark may quote a cell.
_REMARK_PATTERNS: dict[Topic, re.Pattern[str]] = {
    "missing": re.compile(r"[\d,]+ missing"),
    "special_values": re.compile(r"special values: [-\d., e+]+"),
    "leakage": re.compile(r"may leak the target"),
}


# The cache lets the columns of a wide table share one note.
@lru_cache
def parse_note(note: str) -> ColumnNote:
    """Return the note that has this text."""
    description, *remarks = note.split("; ")
    return ColumnNote(_parse_description(description), tuple(map(_parse_remark, remarks)))


def _parse_description(clause: str) -> Clause:
    text, advice_opening = _split_advice(clause)
    if text.startswith(_LEFT_OUT_PREFIX):
        return Clause("left_out", text.removeprefix(_LEFT_OUT_PREFIX), advice_opening)
    if _KIND.fullmatch(text) or _KIND_WITH_COUNT.fullmatch(text):
        return Clause("kind", text, advice_opening)
    return Clause("encoding", text, advice_opening)


def _parse_remark(clause: str) -> Clause:
    for topic, pattern in _REMARK_PATTERNS.items():
        if pattern.fullmatch(clause):
            return Clause(topic, clause)
    return Clause("cells", *_split_advice(clause))


def _split_advice(clause: str) -> tuple[str, str]:
    """Return a clause's text without its advice, and the words that open the advice."""
    match = _ADVICE.fullmatch(clause)
    return (match["text"], match["opening"]) if match else (clause, "")
