"""A compact model as one query, which runs unchanged in DuckDB, PostgreSQL and SQLite."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from farmetric._core.errors import InputError
from farmetric._core.wording import free_name, quoted
from farmetric.distillation.model import Compact
from farmetric.exports.grammar.dates import DateFields
from farmetric.exports.grammar.words import Words
from farmetric.exports.inputs import Input
from farmetric.exports.scoring import Engine, Splits, score
from farmetric.exports.sql.dates import read_date_fields
from farmetric.exports.sql.numbers import read_number
from farmetric.exports.sql.query import Query, identifier, literal
from farmetric.exports.sql.text import stripped
from farmetric.exports.sql.words import look_up
from farmetric.exports.values import Cell, Value, pairwise, where
from farmetric.predictor.targets import Classes

# The trees that are added up in one expression. DuckDB plans a long sum slowly.
_TREES_IN_A_SUM = 8
_LEAF_DIGITS = 13


class SqlEngine(Engine):
    """Reads the columns of the query's table by their names."""

    def __init__(self, query: Query) -> None:
        self._query = query

    def number(self, source: Input) -> Cell:
        return read_number(self._query, source)

    def word(self, source: Input, words: Words) -> Value:
        return look_up(self._query, self._query.column(source.name), words)

    def date_fields(self, source: Input) -> DateFields:
        text = stripped(self._query, self._query.column(source.name))
        return read_date_fields(self._query, text)

    def forest_sum(self, splits: Splits, amounts: Mapping[int, Value]) -> Value:
        """Write each tree as a CASE expression."""
        query = self._query
        template = "CAST({0} AS DOUBLE PRECISION)"
        operands = [query.sql(template, each, is_column=True) for each in amounts.values()]
        positions = {feature: position for position, feature in enumerate(amounts)}
        trees = _trees(splits, positions)
        sums = []
        for start in range(0, len(trees), _TREES_IN_A_SUM):
            terms = "\n+ ".join(trees[start : start + _TREES_IN_A_SUM])
            sums.append(query.sql(template.format(terms), *operands, is_column=True))
        return pairwise("Add", sums)


def as_sql(model: Compact, inputs: list[Input], table: str, id_name: str | None) -> str:
    """Write the query for a quoted ``table``. Its rows are numbered if there is no id column."""
    _check_distinct([*(each.name for each in inputs), *filter(None, [id_name])])
    query = Query(table)
    position = query.sql("ROW_NUMBER() OVER ()", is_column=True)
    scores = score(model, inputs, SqlEngine(query))
    is_readable = scores.is_readable
    answers = {name: where(is_readable, x, float("nan")) for name, x in scores.columns.items()}
    if isinstance(model.target, Classes):
        labels = model.target.labels.tolist()
        answers = {"prediction": _likeliest(query, labels, list(answers.values()))} | answers
    id_output = free_name("row" if id_name is None else id_name, answers)
    _check_distinct([id_output, *answers])
    row_id = position if id_name is None else query.column(id_name)
    return _header(inputs) + query.text({id_output: row_id} | answers, order=position)


def _header(inputs: list[Input]) -> str:
    """Describe the query's input in comments."""
    lines = [
        "A farmetric model for DuckDB, PostgreSQL and SQLite. This file is in UTF-8.",
        "A row with a cell that cannot be parsed gets NULL. The columns need these types:",
        # ascii() escapes whatever could end a comment.
        *(ascii(f"{source.name}: {source.sql_type()}")[1:-1] for source in inputs),
    ]
    return "".join(f"-- {line}\n" for line in lines)


def table_identifier(table: str) -> str:
    """Quote a table's name. A dot sets its schema's name apart."""
    return ".".join(map(identifier, table.split(".")))


def _trees(splits: Splits, positions: Mapping[int, int]) -> list[str]:
    """Write each tree as a template, in which ``positions`` are those of the features."""
    forest = splits.forest
    children = forest.children.reshape(-1, 2).tolist()

    def branches(node: int) -> str:
        """The right-hand side goes on in the same CASE."""
        if not splits.is_split[node]:
            return f"ELSE {tree(node)}"
        left, right = children[node]
        test = f"{{{positions[forest.features[node]]}}}<={literal(splits.edges[node])}"
        return f"WHEN {test} THEN {tree(left)} {branches(right)}"

    def tree(node: int) -> str:
        if splits.is_split[node]:
            return f"CASE {branches(node)} END"
        return literal(float(f"{forest.values[node]:.{_LEAF_DIGITS}g}"))

    return [tree(root) for root in forest.roots.tolist()]


def _likeliest(query: Query, labels: list[Any], probabilities: list[Value]) -> Value:
    """Choose the first label whose probability no later one exceeds, or NULL if they are NULL."""
    cases = []
    for first, label in enumerate(labels):
        tests = " AND ".join(f"{{{first}}} >= {{{later}}}" for later in range(first, len(labels)))
        escaped = _label(label).replace("{", "{{").replace("}", "}}")
        cases.append(f"WHEN {tests} THEN {escaped}")
    return query.sql(f"CASE {' '.join(cases)} END", *probabilities)


def _label(label: Any) -> str:
    if isinstance(label, bool | int):
        return str(label).upper()
    return literal(label if isinstance(label, float) else str(label))


def _check_distinct(names: list[str]) -> None:
    counts = Counter(name.lower() for name in names)
    if alike := [name for name in names if counts[name.lower()] > 1]:
        raise InputError(f"SQL cannot tell {quoted(alike)} apart, since it ignores case in names.")
