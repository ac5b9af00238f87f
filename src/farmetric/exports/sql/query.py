"""A query that is built one expression at a time, in what DuckDB, PostgreSQL and SQLite share.

SQL has no variables. So an expression that is used twice becomes a column of a common table
expression, and the query is a chain of those, each of which hands on what later ones need.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.exports.values import Program, Value

_TEMPLATES = {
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
    "Not": "({0} IS NOT TRUE)",
    "IsNaN": "({0} IS NULL)",
    "Where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "Exp": "EXP({0})",
    "Log": "LN({0})",
    "Sqrt": "SQRT({0})",
    # SQLite may be built without FLOOR. Its cast truncates, and those of the others round.
    "Floor": "(CAST({0} AS BIGINT) - CASE WHEN CAST({0} AS BIGINT) > {0} THEN 1 ELSE 0 END)",
}
# A limit and an offset keep an engine from pasting a step's expressions wherever they are used.
_NO_LIMIT = 10**15
# PostgreSQL expects a limit that is a subquery to pass a tenth of the rows. After so many of those,
# its estimate is too low to start the JIT compiler, which would take far longer than it saves.
_OPAQUE_LIMITS = 7
# SQLite's parser has a small stack.
_MOST_NESTING = 8
# PostgreSQL allows 1,664 columns in a step, and parsing one cell takes a dozen. So a step has only
# so many new ones, and the table's columns are parsed in groups, each some steps after the last.
_MOST_NEW_COLUMNS = 400
_COLUMNS_IN_A_GROUP = 64
_STEPS_BETWEEN_GROUPS = 6


@dataclass(frozen=True)
class _Expression:
    """A format string and its operands. With ``is_column`` it is never nested in another."""

    template: str
    operands: tuple[Any, ...]
    is_column: bool


class Query(Program):
    """One SELECT from the table ``source``, which is quoted already."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._expressions: dict[str, _Expression] = {}
        self._values: dict[_Expression, Value] = {}

    def sql(self, template: str, *operands: Any, is_column: bool = False) -> Value:
        """Add an expression. A text among the operands is quoted, and a list is for IN."""
        hashable = tuple(tuple(each) if isinstance(each, list) else each for each in operands)
        expression = _Expression(template, hashable, is_column)
        if expression not in self._values:
            name = f"v{len(self._expressions)}"
            self._expressions[name] = expression
            self._values[expression] = Value(self, name)
        return self._values[expression]

    def column(self, name: str) -> Value:
        """Read a column of the table."""
        # With the table's alias, SQLite cannot take a column that is absent for a text.
        escaped = identifier(name).replace("{", "{{").replace("}", "}}")
        return self.sql(f"t.{escaped}", is_column=True)

    def double(self, value: Value) -> Value:
        """Cast a number, since PostgreSQL takes constants for its slow type NUMERIC."""
        return self.sql("CAST({0} AS DOUBLE PRECISION)", value)

    def lookup(self, text: Value, table: Mapping[str, float], default: Value | float) -> Value:
        """Translate a text into a number."""
        groups = defaultdict(list)
        for key, number in table.items():
            groups[math.nan if math.isnan(number) else number].append(key)
        operands: list[Any] = [text, default]
        cases = []
        for number, keys in groups.items():
            cases.append(f"WHEN {{0}} IN {{{len(operands)}}} THEN {literal(number)} ")
            operands.append(keys)
        return self.sql(f"CASE {''.join(cases)}ELSE {{1}} END" if cases else "{1}", *operands)

    def apply(self, operator: str, *operands: Any) -> Value:
        return self.sql(_TEMPLATES[operator], *operands)

    def total(self, condition: Value) -> Value:
        return self.sql("COUNT(CASE WHEN {0} THEN 1 END) OVER ()", condition, is_column=True)

    def step_function(self, value: Value, starts: Array, heights: Array) -> Value:
        def search(low: int, high: int) -> str:
            if low == high:
                return literal(heights[low])
            middle = (low + high) // 2
            below = search(low, middle)
            above = search(middle + 1, high)
            return f"CASE WHEN {{0}} < {literal(starts[middle])} THEN {below} ELSE {above} END"

        return self.sql(search(0, len(starts)), value, is_column=True)

    def text(self, outputs: Mapping[str, Value], order: Value) -> str:
        """Write the query that gives these named columns, sorted by ``order``."""
        results = [value.name for value in (*outputs.values(), order)]
        columns = self._columns(results)
        steps = _schedule({name: needed for name, (_, needed) in columns.items()})
        n_steps = max(steps.values()) + 1
        last_uses = dict.fromkeys(results, n_steps)
        for name, (_, needed) in columns.items():
            for other in needed:
                last_uses[other] = max(last_uses.get(other, 0), steps[name])

        source = self._source
        parts = []
        for step in range(n_steps):
            carried = [name for name in columns if steps[name] < step < last_uses[name]]
            items = [", ".join(carried)] if carried else []
            items += [f"{columns[name][0]} AS {name}" for name in columns if steps[name] == step]
            selected = ",\n".join(items)
            step_name = f"farmetric_step_{step}"
            limit = f"(SELECT {_NO_LIMIT})" if step < _OPAQUE_LIMITS else _NO_LIMIT
            select = f"SELECT\n{selected}\nFROM {source} AS t LIMIT {limit} OFFSET 0"
            parts.append(f"{step_name} AS ({select})")
            source = step_name
        chain = ",\n".join(parts)
        named = ",\n".join(f"t.{each.name} AS {identifier(name)}" for name, each in outputs.items())
        return f"WITH {chain}\nSELECT\n{named}\nFROM {source} AS t ORDER BY t.{order.name};\n"

    def _columns(self, results: list[str]) -> dict[str, tuple[str, set[str]]]:
        """Choose the expressions that become columns, and give the SQL and the inputs of each."""
        uses = self._count_uses(results)
        columns: dict[str, tuple[str, set[str]]] = {}
        nested: dict[str, tuple[str, set[str], int]] = {}
        for name, expression in self._expressions.items():
            if not uses[name]:
                continue
            texts = []
            needed = set()
            nesting = 0
            for operand in expression.operands:
                if not isinstance(operand, Value):
                    texts.append(literal(operand))
                elif operand.name in nested:
                    text, inner_needed, inner_nesting = nested[operand.name]
                    texts.append(text)
                    needed |= inner_needed
                    nesting = max(nesting, inner_nesting + 1)
                else:
                    texts.append(operand.name)
                    needed.add(operand.name)
            text = expression.template.format(*texts)
            needed &= columns.keys()
            is_shared = uses[name] > 1 or name in results
            if is_shared or expression.is_column or nesting >= _MOST_NESTING:
                columns[name] = text, needed
            else:
                nested[name] = text, needed, nesting
        return columns

    def _count_uses(self, results: list[str]) -> Counter[str]:
        uses = Counter(results)
        for name, expression in reversed(self._expressions.items()):
            if not uses[name]:
                continue
            for _, position, _, _ in Formatter().parse(expression.template):
                if position and isinstance(operand := expression.operands[int(position)], Value):
                    uses[operand.name] += 1
        return uses


def _schedule(inputs: Mapping[str, set[str]]) -> dict[str, int]:
    """Give each column the first step after its inputs that has room. The first reads the table."""
    steps = {}
    usable_from: dict[str, int] = {}
    sizes: Counter[int] = Counter()
    for name, needed in inputs.items():
        step = max((usable_from[other] for other in needed), default=0)
        while step and sizes[step] >= _MOST_NEW_COLUMNS:
            step += 1
        delay = 0 if step else sizes[0] // _COLUMNS_IN_A_GROUP * _STEPS_BETWEEN_GROUPS
        steps[name] = step
        usable_from[name] = step + 1 + delay
        sizes[step] += 1
    return steps


def identifier(name: str) -> str:
    """Quote the name of a table or a column."""
    if not name:
        raise InputError("SQL cannot name a table or a column by the empty text. Rename it.")
    return _quoted(name, '"')


def literal(constant: Any) -> str:
    """Write a text, a number, or a list of them."""
    if isinstance(constant, tuple):
        return f"({', '.join(map(literal, constant))})"
    if isinstance(constant, str):
        return _quoted(constant, "'")
    if math.isnan(constant):
        return "NULL"
    # Without an exponent, DuckDB would take it for a DECIMAL.
    text = repr(float(constant))
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold {quote(text)}, which has a NUL character.")
    return mark + text.replace(mark, 2 * mark) + mark
