"""Build string operations from the few functions that DuckDB, PostgreSQL and SQLite all have.

The three share no regular expressions, no search for a substring's position, and no way to ask for
a value's type. Every cell is therefore cast to text, and taken apart with TRIM, SUBSTR and REPLACE.

One idiom recurs: ``LTRIM(text, characters) = ''`` tests that a text has only those characters.
"""

from string import digits

from farmetric.exports.grammar.dates import AM_PM, TimeFields
from farmetric.exports.grammar.words import MISSING_MARKERS, NO_BREAK_SPACES
from farmetric.exports.sql.query import Query
from farmetric.exports.values import Value

# This holds only in SQLite, because the other engines convert the text before they compare.
IS_SQLITE = "('1' <> 1)"


def carriage_return(query: Query) -> Value:
    """Compute a carriage return, since a literal one would change when the file is read as text."""
    # DuckDB and PostgreSQL read E'\r' as an escape string. SQLite reads it as the column e,
    # followed by an alias.
    return query.sql(
        r"(SELECT E'\r' FROM (SELECT CAST(X'0D' AS TEXT) AS e) AS letters)", is_column=True
    )


def as_text(query: Query, cell: Value) -> Value:
    return query.sql("CAST({0} AS TEXT)", cell)


def stripped_text(query: Query, cell: Value) -> Value:
    """Return a cell's text without padding. NULL becomes '', and a no-break space a plain one."""
    text = query.sql("COALESCE(CAST({0} AS TEXT), '')", cell)
    for space in NO_BREAK_SPACES:
        text = query.sql("REPLACE({0}, {1}, ' ')", text, space)
    return query.sql("TRIM({0}, {1} || {2})", text, " \t\n", carriage_return(query))


def is_one_of(query: Query, text: Value, choices: list[str]) -> Value:
    """Tell whether a text is one of the choices, none of which may contain a vertical bar.

    DuckDB would plan a join for each IN list. So this instead tests whether removing "|text|"
    shortens the string "|first|second|...|".
    """
    joined_choices = f"|{'|'.join(choices)}|"
    # Bars within the text are doubled, so that it cannot match two neighbouring choices.
    without_text = "REPLACE({1}, '|' || REPLACE({0}, '|', '||') || '|', '')"
    return query.sql(f"(LENGTH({without_text}) < LENGTH({{1}}))", text, joined_choices)


def is_missing_marker(query: Query, text: Value) -> Value:
    """Tell whether a text means a missing value, as NA does in any case."""
    lowered = query.sql("LOWER({0})", text)
    return is_one_of(query, lowered, list(MISSING_MARKERS))


def split_leading(query: Query, text: Value, characters: Value | str) -> tuple[Value, Value]:
    """Split a text into its leading run of these characters, and the rest."""
    rest = query.sql("LTRIM({0}, {1})", text, characters)
    leading = query.sql("SUBSTR({0}, 1, LENGTH({0}) - LENGTH({1}))", text, rest)
    return leading, rest


def split_trailing(query: Query, text: Value, characters: str) -> tuple[Value, Value]:
    """Split a text into what precedes its trailing run of these characters, and that run."""
    rest = query.sql("RTRIM({0}, {1})", text, characters)
    trailing = query.sql("SUBSTR({0}, LENGTH({1}) + 1)", text, rest)
    return rest, trailing


def to_number(query: Query, text: Value, is_number: Value) -> Value:
    """Cast a text to a double where ``is_number`` holds, and give NULL elsewhere.

    Without the guard, SQLite would make a number of any text, and the other engines would fail.
    """
    return query.sql("CAST(CASE WHEN {1} THEN {0} END AS DOUBLE PRECISION)", text, is_number)


def parse_time(query: Query, text: Value) -> tuple[TimeFields, Value]:
    """Parse a time such as 15:53, 15:53:10.5 or 3:53 PM.

    Return its fields and a mask of the texts that are times. The numbers of any other are NULL.
    """
    hour, after_hour = split_leading(query, text, digits)
    minute_and_second, suffix = split_leading(query, after_hour, f"{digits}:.")
    spaced_am_pm = [f" {marker}" for marker in AM_PM]
    has_valid_suffix = is_one_of(query, suffix, ["", *AM_PM, *spaced_am_pm])
    is_time = query.sql(
        "(LENGTH({0}) BETWEEN 1 AND 3"
        # The minute, the second and its fraction have only digits.
        " AND REPLACE(REPLACE(SUBSTR({1}, 1, 7), ':', ''), '.', '') = SUBSTR({1}, 2, 2)"
        " || SUBSTR({1}, 5, 2) AND LTRIM(SUBSTR({1}, 8), {2}) = ''"
        " AND ({1} LIKE ':__' OR {1} LIKE ':__:__' OR {1} LIKE ':__:__._%')"
        # The minute and the second are below 60.
        " AND LTRIM(SUBSTR({1}, 2, 1) || SUBSTR({1}, 5, 1), '012345') = ''"
        " AND {3})",
        hour,
        minute_and_second,
        digits,
        has_valid_suffix,
    )
    fields = TimeFields(
        hour=to_number(query, hour, is_time),
        minute=to_number(query, query.sql("SUBSTR({0}, 2, 2)", minute_and_second), is_time),
        second=to_number(query, query.sql("('0' || SUBSTR({0}, 5))", minute_and_second), is_time),
        is_am=query.sql("(LOWER({0}) LIKE '%am')", suffix),
        is_pm=query.sql("(LOWER({0}) LIKE '%pm')", suffix),
    )
    return fields, is_time
