"""Steps on text, made of the few string functions that all three engines have.

They share no regular expressions, no search for a position and no way to ask for a value's type.
Every cell is therefore cast to text, and cut up with TRIM, SUBSTR and REPLACE.
"""

from string import digits

from farmetric.exports.grammar.dates import HALVES, Clock
from farmetric.exports.grammar.words import MISSING, NO_BREAK_SPACES
from farmetric.exports.sql.query import Query
from farmetric.exports.values import Value

# SQLite alone does not convert the text for this comparison.
IS_SQLITE = "('1' <> 1)"


def carriage_return(query: Query) -> Value:
    """Spell the character without writing it, since reading the file as text would change it."""
    # DuckDB and PostgreSQL read an escape string. SQLite reads the column e, and an alias.
    return query.sql(
        r"(SELECT E'\r' FROM (SELECT CAST(X'0D' AS TEXT) AS e) AS letters)", is_column=True
    )


def as_text(query: Query, cell: Value) -> Value:
    return query.sql("CAST({0} AS TEXT)", cell)


def stripped(query: Query, cell: Value) -> Value:
    """Return a cell's text without padding. NULL becomes the empty text."""
    text = query.sql("COALESCE(CAST({0} AS TEXT), '')", cell)
    for space in NO_BREAK_SPACES:
        text = query.sql("REPLACE({0}, {1}, ' ')", text, space)
    return query.sql("TRIM({0}, {1} || {2})", text, " \t\n", carriage_return(query))


def is_among(query: Query, text: Value, choices: list[str]) -> Value:
    """Test for one of some texts that hold no bar. DuckDB would plan a join for each IN list."""
    joined = f"|{'|'.join(choices)}|"
    without_text = "REPLACE({1}, '|' || REPLACE({0}, '|', '||') || '|', '')"
    return query.sql(f"(LENGTH({without_text}) < LENGTH({{1}}))", text, joined)


def is_missing_word(query: Query, text: Value) -> Value:
    return is_among(query, query.sql("LOWER({0})", text), list(MISSING))


def split_leading(query: Query, text: Value, characters: Value | str) -> tuple[Value, Value]:
    """Split a text after its leading run of these characters."""
    rest = query.sql("LTRIM({0}, {1})", text, characters)
    return query.sql("SUBSTR({0}, 1, LENGTH({0}) - LENGTH({1}))", text, rest), rest


def split_trailing(query: Query, text: Value, characters: str) -> tuple[Value, Value]:
    """Split a text before its trailing run of these characters."""
    rest = query.sql("RTRIM({0}, {1})", text, characters)
    return rest, query.sql("SUBSTR({0}, LENGTH({1}) + 1)", text, rest)


def to_number(query: Query, text: Value, is_number: Value) -> Value:
    """Cast the texts that are numbers. SQLite would cast any other too, and the others fail."""
    return query.sql("CAST(CASE WHEN {1} THEN {0} END AS DOUBLE PRECISION)", text, is_number)


def read_clock(query: Query, text: Value) -> tuple[Clock, Value]:
    """Read 15:53, 15:53:10.5 or 3:53 PM, and tell which texts are such. The others give NULL."""
    hour, rest = split_leading(query, text, digits)
    time, half = split_leading(query, rest, f"{digits}:.")
    is_clock = query.sql(
        "(LENGTH({0}) BETWEEN 1 AND 3"
        " AND REPLACE(REPLACE(SUBSTR({1}, 1, 7), ':', ''), '.', '') = SUBSTR({1}, 2, 2)"
        " || SUBSTR({1}, 5, 2) AND LTRIM(SUBSTR({1}, 8), {2}) = ''"
        " AND ({1} LIKE ':__' OR {1} LIKE ':__:__' OR {1} LIKE ':__:__._%')"
        " AND LTRIM(SUBSTR({1}, 2, 1) || SUBSTR({1}, 5, 1), '012345') = '' AND {3})",
        hour,
        time,
        digits,
        is_among(query, half, ["", *HALVES, *(f" {each}" for each in HALVES)]),
    )
    clock = Clock(
        hour=to_number(query, hour, is_clock),
        minute=to_number(query, query.sql("SUBSTR({0}, 2, 2)", time), is_clock),
        second=to_number(query, query.sql("('0' || SUBSTR({0}, 5))", time), is_clock),
        is_am=query.sql("(LOWER({0}) LIKE '%am')", half),
        is_pm=query.sql("(LOWER({0}) LIKE '%pm')", half),
    )
    return clock, is_clock
