"""This package writes a model as one query for DuckDB, PostgreSQL and SQLite.

A `Formula` states the model's arithmetic once, on symbolic values. `as_sql`, below, is the
place to start: it runs that arithmetic on a `Query`, which records each operation as a SQL
expression. `SqlEngine` supplies the parts that SQL cannot share with ONNX: parsing the table's
cells, evaluating the trees, each of which becomes a nested CASE expression, and matrix products.

The same text must run in all three engines, so it uses only the functions that they share:

- `query` records expressions and decides which to inline. `steps` arranges the others in a chain
  of common table expressions.
- `text` builds string operations from TRIM, SUBSTR and REPLACE.
- `numbers`, `dates` and `words` use those to parse the spellings that `exports.grammar` allows.
- `vectors` reads embeddings, and multiplies them by a matrix.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list, unique_column_name
from farmetric.exports.formula import Engine, Formula, Splits
from farmetric.exports.grammar.dates import DateFields
from farmetric.exports.grammar.words import SpellingRules
from farmetric.exports.inputs import ExportInput
from farmetric.exports.sql.dates import parse_date_fields
from farmetric.exports.sql.numbers import parse_number
from farmetric.exports.sql.query import Query, escape_braces, identifier, literal
from farmetric.exports.sql.text import stripped_text
from farmetric.exports.sql.vectors import as_vector_text, multiply, parse_vector
from farmetric.exports.sql.words import look_up_word
from farmetric.exports.values import ParsedColumn, Value, balanced_reduce, where
from farmetric.questions.output_formats import VECTOR_COLUMN


def as_sql(formula: Formula, table: str, id_name: str | None, as_vector: bool = False) -> str:
    """Write the query that gives a formula's outputs for each row of a table.

    ``table`` is already quoted. The first output is the column ``id_name``, or else the row's
    number. The answers are NULL in a row that has an unreadable cell. With ``as_vector`` they are
    one text.
    """
    column_names = [source.name for source in formula.inputs]
    if id_name and id_name not in column_names:
        column_names.append(id_name)
    _check_distinct_ignoring_case(column_names)

    query = Query(table)
    row_number = query.row_number()
    scores = formula.record(SqlEngine(query))
    is_readable = scores.is_readable
    answers = {
        name: where(is_readable, column, float("nan")) for name, column in scores.columns.items()
    }
    if as_vector:
        answers = {VECTOR_COLUMN: as_vector_text(query, list(answers.values()))}
    elif formula.class_labels is not None:
        labels = formula.class_labels.tolist()
        prediction = _most_probable_label(query, labels, list(answers.values()))
        answers = {"prediction": prediction} | answers

    id_output_name = unique_column_name("row" if id_name is None else id_name, answers)
    _check_distinct_ignoring_case([id_output_name, *answers])
    row_id = row_number if id_name is None else query.column(id_name)
    outputs = {id_output_name: row_id} | answers
    return _header_comment(formula.inputs) + query.render(outputs, order_by=row_number)


def table_identifier(table: str) -> str:
    """Quote a table's name, in which a dot separates the schema from the table."""
    return ".".join(identifier(part) for part in table.split("."))


class SqlEngine(Engine):
    """This engine adds the parsing of columns and the evaluation of trees to a query.

    Parameters
    ----------
    query : Query
        The query to extend. Columns are read from its table by name.
    trees_per_sum : int, default=8
        The number of trees that are added up in one expression. DuckDB plans a long sum slowly.
    leaf_digits : int, default=13
        The significant digits to which a leaf's value is written.
    """

    def __init__(self, query: Query, *, trees_per_sum: int = 8, leaf_digits: int = 13) -> None:
        self._query = query
        self._trees_per_sum = trees_per_sum
        self._leaf_digits = leaf_digits

    def number(self, source: ExportInput) -> ParsedColumn:
        return parse_number(self._query, source)

    def word(self, source: ExportInput, words: SpellingRules) -> Value:
        cell = self._query.column(source.name)
        return look_up_word(self._query, cell, words)

    def date_fields(self, source: ExportInput) -> DateFields:
        cell = self._query.column(source.name)
        text = stripped_text(self._query, cell)
        return parse_date_fields(self._query, text)

    def vector(self, source: ExportInput) -> tuple[list[Value], Value]:
        return parse_vector(self._query, source)

    def product(self, row: Sequence[Value], matrix: Array) -> list[Value]:
        return multiply(self._query, row, matrix)

    def forest_sum(self, splits: Splits, amounts: Mapping[int, Value]) -> Value:
        """Add up the trees, a few in each expression. ``amounts`` holds the features by index."""
        query = self._query
        cast = "CAST({0} AS DOUBLE PRECISION)"
        features = [query.sql(cast, feature, is_column=True) for feature in amounts.values()]
        operand_positions = {index: position for position, index in enumerate(amounts)}
        trees = _tree_templates(splits, operand_positions, self._leaf_digits)
        partial_sums = []
        for start in range(0, len(trees), self._trees_per_sum):
            terms = "\n+ ".join(trees[start : start + self._trees_per_sum])
            partial_sums.append(query.sql(cast.format(terms), *features, is_column=True))
        return balanced_reduce("Add", partial_sums)


def _tree_templates(
    splits: Splits, operand_positions: Mapping[int, int], leaf_digits: int
) -> list[str]:
    """Write each tree as a template such as ``CASE WHEN {0}<=2e0 THEN 1e0 ELSE 3e0 END``.

    ``operand_positions`` maps a feature's index to the number of its placeholder.
    """
    forest = splits.forest
    children = forest.children.reshape(-1, 2).tolist()

    def subtree(node: int) -> str:
        if splits.is_split[node]:
            return f"CASE {case_clauses(node)} END"
        rounded_leaf = float(f"{forest.values[node]:.{leaf_digits}g}")
        return literal(rounded_leaf)

    def case_clauses(node: int) -> str:
        """Write a WHEN for the left child, and continue the same CASE with the right child."""
        if not splits.is_split[node]:
            return f"ELSE {subtree(node)}"
        left, right = children[node]
        position = operand_positions[forest.features[node]]
        threshold = literal(splits.edges[node])
        return f"WHEN {{{position}}}<={threshold} THEN {subtree(left)} {case_clauses(right)}"

    return [subtree(root) for root in forest.roots.tolist()]


def _most_probable_label(query: Query, labels: list[Any], probabilities: list[Value]) -> Value:
    """Choose the first label whose probability no later one exceeds, or NULL if they are NULL."""
    clauses = []
    for index, label in enumerate(labels):
        # Comparing a probability with itself gives the last label a test that fails for NULL.
        comparisons = [f"{{{index}}} >= {{{rival}}}" for rival in range(index, len(labels))]
        is_most_probable = " AND ".join(comparisons)
        clauses.append(f"WHEN {is_most_probable} THEN {escape_braces(_label_literal(label))}")
    return query.sql(f"CASE {' '.join(clauses)} END", *probabilities)


def _label_literal(label: Any) -> str:
    """Write a class label in SQL. Booleans and numbers keep their type, and others become text."""
    if isinstance(label, bool | int):
        return str(label).upper()
    if isinstance(label, float):
        return literal(label)
    return literal(str(label))


def _header_comment(inputs: list[ExportInput]) -> str:
    """Write the opening comment, which lists the type that each column needs."""
    lines = [
        "A farmetric model for DuckDB, PostgreSQL and SQLite. This file is in UTF-8.",
        "A row with a cell that cannot be parsed gets NULL. The columns need these types:",
    ]
    for source in inputs:
        # ascii() escapes anything that could end a comment. The slice drops the quotes it adds.
        lines.append(ascii(f"{source.name}: {source.describe_sql_type()}")[1:-1])
    return "".join(f"-- {line}\n" for line in lines)


def _check_distinct_ignoring_case(names: list[str]) -> None:
    counts = Counter(name.lower() for name in names)
    clashes = [name for name in names if counts[name.lower()] > 1]
    if clashes:
        raise InputError(
            f"SQL cannot tell {quote_list(clashes)} apart, since it ignores case in names."
        )
