"""Look up a column of categories or booleans in SQL."""

from farmetric.exports.grammar.words import RARE_SPACES, UNREADABLE, Words
from farmetric.exports.sql.query import Query
from farmetric.exports.sql.text import IS_SQLITE, as_text, carriage_return, stripped
from farmetric.exports.values import Value, pairwise, where


def look_up(query: Query, cell: Value, words: Words) -> Value:
    """Apply the rules of `Words`, from the last to the first."""
    text = stripped(query, cell)

    folded = text
    for character, lowered in words.folding.items():
        folded = query.sql("REPLACE({0}, {1}, {2})", folded, character, lowered)
    number = query.lookup(query.sql("LOWER({0})", folded), words.folded, words.other)

    doubts = [query.sql("(TRIM({0}, {1}) <> {0})", text, RARE_SPACES)]
    for piece in words.doubtful:
        operand = carriage_return(query) if piece == "\r" else piece
        doubts.append(query.sql("(REPLACE({0}, {1}, '') <> {0})", text, operand))
    number = where(pairwise("Or", doubts), UNREADABLE, number)

    up_to_point = query.sql("CASE WHEN {0} LIKE '%0' THEN RTRIM({0}, '0') END", text)
    wholes = {f"{whole}.": value for whole, value in words.whole.items()}
    number = query.lookup(up_to_point, wholes, number)

    # SQLite stores true and false as the numbers 1 and 0, which it sorts before all text.
    booleans = {"1": "true", "0": "false"}
    stored = {digit: words.exact[word] for digit, word in booleans.items() if word in words.exact}
    if stored:
        is_number = query.sql(f"({IS_SQLITE} AND COALESCE({{0}}, {{0}}) < '0')", cell)
        digit = query.sql("CASE WHEN {0} THEN {1} END", is_number, as_text(query, cell))
        number = query.lookup(digit, stored, number)

    return query.double(query.lookup(text, words.exact, number))
