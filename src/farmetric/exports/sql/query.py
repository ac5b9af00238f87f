"""Build a query one expression at a time, in the SQL that DuckDB, PostgreSQL and SQLite share.

SQL has no variables. So an expression that is used once is inlined in the one that uses it, and
an expression that is used twice becomes a named column of a common table expression.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any, NamedTuple

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.exports.sql.steps import ComputedColumn, StepPlanner
from farmetric.exports.values import Program, Value

# This is the SQL for each ONNX operator that a `Value` can record.
_OPERATOR_TEMPLATES = {
    "Add": "({0} + {1})",
    "Sub": "({0} - {1})",
    "Mul": "({0} * {1})",
    "Div": "({0} / {1})",
    "Less": "({0} < {1})",
    "LessOrEqual": "({0} <= {1})",
    "Greater": "({0} > {1})",
    "GreaterOrEqual": "({0} >= {1})",
    "Equal": "({0} = {1})",
    "And": "({0} AND {1})",
    "Or": "({0} OR {1})",
    # Unlike NOT, this treats NULL as false, just as ONNX does a comparison with NaN.
    "Not": "({0} IS NOT TRUE)",
    "IsNaN": "({0} IS NULL)",
    "Where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "Exp": "EXP({0})",
    "Log": "LN({0})",
    "Sqrt": "SQRT({0})",
    "Sin": "SIN({0})",
    "Abs": "ABS({0})",
    "Sign": "SIGN({0})",
    # SQLite may be built without FLOOR. Its cast truncates, and those of the other engines round.
    "Floor": "(CAST({0} AS BIGINT) - CASE WHEN CAST({0} AS BIGINT) > {0} THEN 1 ELSE 0 END)",
}


@dataclass(frozen=True)
class _Expression:
    """An expression holds the arguments of one call to `Query.sql`, in a hashable form."""

    template: str
    operands: tuple[Any, ...]
    is_column: bool


class _Fragment(NamedTuple):
    """A fragment is an expression's SQL, with the columns it reads and its depth of inlining."""

    sql: str
    inputs: set[str]
    depth: int


class Query(Program):
    """A query records expressions over one table, and then renders them as a single SELECT.

    Parameters
    ----------
    table : str
        The table's name, already quoted.
    max_depth : int, default=8
        The depth of inlining at which an expression becomes a column. SQLite's parser has a small
        stack.
    """

    def __init__(self, table: str, *, max_depth: int = 8) -> None:
        self._table = table
        self._max_depth = max_depth
        self._expressions: dict[str, _Expression] = {}
        self._values: dict[_Expression, Value] = {}

    def sql(self, template: str, *operands: Any, is_column: bool = False) -> Value:
        """Record an expression, or return the value of an identical earlier one.

        ``template`` is a format string whose fields {0}, {1}, ... refer to the operands. An operand
        is a `Value`, or a constant that `literal` will write: a number, a text, or a list for IN.
        With ``is_column``, the expression is never inlined in another.
        """
        hashable_operands = tuple(
            tuple(operand) if isinstance(operand, list) else operand for operand in operands
        )
        expression = _Expression(template, hashable_operands, is_column)
        if expression not in self._values:
            name = f"v{len(self._expressions)}"
            self._expressions[name] = expression
            self._values[expression] = Value(self, name)
        return self._values[expression]

    def column(self, name: str) -> Value:
        """Read a column of the table."""
        # Without the table's alias, SQLite would take the name of an absent column for a string.
        return self.sql(f"t.{escape_braces(identifier(name))}", is_column=True)

    def row_number(self) -> Value:
        """Number the table's rows from 1, in the order in which the engine reads them."""
        return self.sql("ROW_NUMBER() OVER ()", is_column=True)

    def to_double(self, value: Value) -> Value:
        """Cast a number to a double, since PostgreSQL gives constants its slow type NUMERIC."""
        return self.sql("CAST({0} AS DOUBLE PRECISION)", value)

    def lookup(self, text: Value, table: Mapping[str, float], default: Value | float) -> Value:
        """Evaluate ``table.get(text, default)``, with one WHEN for each distinct number."""
        keys_by_number = defaultdict(list)
        for key, number in table.items():
            # NaNs are the same dictionary key only if they are the same object.
            canonical_number = math.nan if math.isnan(number) else number
            keys_by_number[canonical_number].append(key)
        if not keys_by_number:
            return self.sql("{1}", text, default)

        # Operand 0 is the text and operand 1 the default. The lists of keys follow.
        clauses = [
            f"WHEN {{0}} IN {{{position}}} THEN {literal(number)}"
            for position, number in enumerate(keys_by_number, 2)
        ]
        template = f"CASE {' '.join(clauses)} ELSE {{1}} END"
        return self.sql(template, text, default, *keys_by_number.values())

    def apply(self, operator: str, *operands: Any) -> Value:
        return self.sql(_OPERATOR_TEMPLATES[operator], *operands)

    def count_rows(self, condition: Value) -> Value:
        return self.sql("COUNT(CASE WHEN {0} THEN 1 END) OVER ()", condition, is_column=True)

    def step_function(self, value: Value, starts: Array, heights: Array) -> Value:
        """Evaluate the step function by a binary search, written as nested CASE expressions."""

        def search(low: int, high: int) -> str:
            if low == high:
                return literal(heights[low])
            middle = (low + high) // 2
            below = search(low, middle)
            above = search(middle + 1, high)
            return f"CASE WHEN {{0}} < {literal(starts[middle])} THEN {below} ELSE {above} END"

        return self.sql(search(0, len(starts)), value, is_column=True)

    def render(self, outputs: Mapping[str, Value], order_by: Value) -> str:
        """Write the query that selects these named outputs, leaving out unused expressions."""
        results = [value.name for value in (*outputs.values(), order_by)]
        columns = self._choose_columns(results)
        with_clause, last_step = StepPlanner().write_steps(self._table, columns, results)
        select_list = ",\n".join(
            f"t.{value.name} AS {identifier(name)}" for name, value in outputs.items()
        )
        from_clause = f"FROM {last_step} AS t ORDER BY t.{order_by.name}"
        return f"{with_clause}\nSELECT\n{select_list}\n{from_clause};\n"

    def _choose_columns(self, results: list[str]) -> dict[str, ComputedColumn]:
        """Return the expressions that become columns, with all the others inlined in them."""
        use_counts = self._count_uses(results)
        columns: dict[str, ComputedColumn] = {}
        inlined: dict[str, _Fragment] = {}
        for name, expression in self._expressions.items():
            if not use_counts[name]:
                continue
            sql, inputs, depth = _fill_template(expression, inlined)
            # An operand that no template mentions has not become a column.
            inputs &= columns.keys()
            is_shared = use_counts[name] > 1 or name in results
            if is_shared or expression.is_column or depth >= self._max_depth:
                columns[name] = ComputedColumn(sql, inputs)
            else:
                inlined[name] = _Fragment(sql, inputs, depth)
        return columns

    def _count_uses(self, results: list[str]) -> Counter[str]:
        """Count how often each expression is a result, or is mentioned in a needed template."""
        use_counts = Counter(results)
        for name, expression in reversed(self._expressions.items()):
            if not use_counts[name]:
                continue
            for _, field, _, _ in Formatter().parse(expression.template):
                if not field:
                    continue
                operand = expression.operands[int(field)]
                if isinstance(operand, Value):
                    use_counts[operand.name] += 1
        return use_counts


def _fill_template(
    expression: _Expression, inlined: Mapping[str, _Fragment]
) -> tuple[str, set[str], int]:
    """Substitute the operands, and return the SQL, the names it reads and its depth of inlining."""
    operand_texts = []
    inputs = set()
    depth = 0
    for operand in expression.operands:
        if not isinstance(operand, Value):
            operand_texts.append(literal(operand))
        elif operand.name in inlined:
            fragment = inlined[operand.name]
            operand_texts.append(fragment.sql)
            inputs |= fragment.inputs
            depth = max(depth, fragment.depth + 1)
        else:
            operand_texts.append(operand.name)
            inputs.add(operand.name)
    return expression.template.format(*operand_texts), inputs, depth


def escape_braces(sql: str) -> str:
    """Protect the braces in a piece of SQL that will be part of a template."""
    return sql.replace("{", "{{").replace("}", "}}")


def identifier(name: str) -> str:
    """Quote the name of a table or a column."""
    if not name:
        raise InputError("SQL cannot name a table or a column by the empty text. Rename it.")
    return _enclose(name, '"')


def literal(constant: Any) -> str:
    """Write a text, a number or a tuple of them in SQL. NaN becomes NULL."""
    if isinstance(constant, tuple):
        return f"({', '.join(map(literal, constant))})"
    if isinstance(constant, str):
        return _enclose(constant, "'")
    if math.isnan(constant):
        return "NULL"
    text = repr(float(constant))
    if "e" in text:
        return text
    # Without an exponent, DuckDB would take the number for a DECIMAL.
    return f"{text.removesuffix('.0')}e0"


def _enclose(text: str, quote_mark: str) -> str:
    """Put a text between quotation marks, and double any that it contains."""
    if "\0" in text:
        raise InputError(f"SQL cannot hold {quote(text)}, which has a NUL character.")
    return quote_mark + text.replace(quote_mark, 2 * quote_mark) + quote_mark
