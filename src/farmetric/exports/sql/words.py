"""Look up a column of categories or booleans in SQL."""

from farmetric.exports.grammar.words import RARE_SPACES, UNREADABLE, SpellingRules
from farmetric.exports.sql.query import Query
from farmetric.exports.sql.text import IS_SQLITE, as_text, carriage_return, stripped_text
from farmetric.exports.values import Value, balanced_reduce, where

_SQLITE_BOOLEANS = {"1": "true", "0": "false"}


def look_up_word(query: Query, cell: Value, rules: SpellingRules) -> Value:
    """Map each cell to its number by the rules of `SpellingRules`.

    The rules are applied from the last to the first, so that each overrides those after it.
    """
    text = stripped_text(query, cell)
    number = _look_up_case_folded(query, text, rules)
    number = where(_is_doubtful(query, text, rules), UNREADABLE, number)
    number = _look_up_integer(query, text, rules, default=number)
    number = _look_up_sqlite_boolean(query, cell, rules, default=number)
    number = query.lookup(text, rules.exact, default=number)
    return query.to_double(number)


def _look_up_case_folded(query: Query, text: Value, rules: SpellingRules) -> Value:
    for character, folded in rules.character_folding.items():
        text = query.sql("REPLACE({0}, {1}, {2})", text, character, folded)
    lowered = query.sql("LOWER({0})", text)
    return query.lookup(lowered, rules.case_folded, rules.default)


def _is_doubtful(query: Query, text: Value, rules: SpellingRules) -> Value:
    """Tell whether a text is still padded, or contains a doubtful substring."""
    is_padded = query.sql("(TRIM({0}, {1}) <> {0})", text, RARE_SPACES)
    conditions = [is_padded]
    for substring in rules.doubtful_substrings:
        operand = carriage_return(query) if substring == "\r" else substring
        conditions.append(query.sql("(REPLACE({0}, {1}, '') <> {0})", text, operand))
    return balanced_reduce("Or", conditions)


def _look_up_integer(query: Query, text: Value, rules: SpellingRules, default: Value) -> Value:
    """Look up a text such as 10.00, after trimming the zeros that follow its point."""
    without_zeros = query.sql("CASE WHEN {0} LIKE '%0' THEN RTRIM({0}, '0') END", text)
    table = {f"{integer}.": number for integer, number in rules.integers.items()}
    return query.lookup(without_zeros, table, default)


def _look_up_sqlite_boolean(
    query: Query, cell: Value, rules: SpellingRules, default: Value
) -> Value:
    """Match the levels true and false in SQLite, which stores them as the numbers 1 and 0."""
    table = {
        digit: rules.exact[word] for digit, word in _SQLITE_BOOLEANS.items() if word in rules.exact
    }
    if not table:
        return default
    # SQLite sorts numbers before all text, which tells the number 1 from the text '1'.
    is_sqlite_number = query.sql(f"({IS_SQLITE} AND COALESCE({{0}}, {{0}}) < '0')", cell)
    digit = query.sql("CASE WHEN {0} THEN {1} END", is_sqlite_number, as_text(query, cell))
    return query.lookup(digit, table, default)
