"""Write arithmetic once, and translate it into both SQL and ONNX.

A `Value` is a symbolic column of doubles, booleans or text. Its operators compute nothing: each
records an operation in a `Program`, under the name of the ONNX operator. So ``(x + 1) > y`` adds
two expressions to a SQL query, or two nodes to an ONNX graph. Operations are numbered as they are
recorded, so reordering two statements changes the exported file, though not its answers.

A missing number is NaN in ONNX and NULL in SQL. In both, a comparison with one does not hold.

The formulas of a forecast take an array namespace. Given this module in place of NumPy, they call
`where`, `isnan`, `exp`, `log`, `sqrt` and `clip`, and so are exported too.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from farmetric._core.arrays import Array


class Program(ABC):
    """A program records operations on values, to become a SQL query or an ONNX graph."""

    @abstractmethod
    def apply(self, operator: str, *operands: Any) -> "Value":
        """Record an elementwise ONNX operator. An operand that is not a `Value` is a constant."""

    @abstractmethod
    def count_rows(self, condition: "Value") -> "Value":
        """Count the rows of the whole batch where the condition holds. Each row gets that count."""

    @abstractmethod
    def step_function(self, value: "Value", starts: Array, heights: Array) -> "Value":
        """Evaluate ``heights[np.searchsorted(starts, value, side="right")]``.

        ``starts`` is ascending, and ``heights`` has one more entry than it.
        """


@dataclass(frozen=True, eq=False)
class Value:
    """A value refers by ``name`` to the result of one operation, which has an entry per row."""

    program: Program
    name: str

    def __add__(self, other: "Operand") -> "Value":
        return self.program.apply("Add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.program.apply("Sub", self, other)

    def __rsub__(self, other: float) -> "Value":
        return self.program.apply("Sub", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return self.program.apply("Mul", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.program.apply("Div", self, other)

    def __floordiv__(self, divisor: int) -> "Value":
        """Divide a whole number, and round down."""
        # ONNX Runtime may multiply by the rounded reciprocal, and so land just below an exact
        # quotient. Adding a half keeps the result clear of every integer.
        return ((self + 0.5) / divisor).floor()

    def __mod__(self, divisor: int) -> "Value":
        """Return the remainder of a whole number."""
        quotient = self // divisor
        return self - quotient * divisor

    def __lt__(self, other: "Operand") -> "Value":
        return self.program.apply("Less", self, other)

    def __le__(self, other: "Operand") -> "Value":
        return self.program.apply("LessOrEqual", self, other)

    def __gt__(self, other: "Operand") -> "Value":
        return self.program.apply("Greater", self, other)

    def __ge__(self, other: "Operand") -> "Value":
        return self.program.apply("GreaterOrEqual", self, other)

    def __and__(self, other: "Value") -> "Value":
        return self.program.apply("And", self, other)

    def __or__(self, other: "Value") -> "Value":
        return self.program.apply("Or", self, other)

    def __invert__(self) -> "Value":
        return self.program.apply("Not", self)

    def equals(self, other: "Operand") -> "Value":
        """Compare row by row. ``==`` is left to compare identity, so that values are hashable."""
        return self.program.apply("Equal", self, other)

    def is_missing(self) -> "Value":
        return self.program.apply("IsNaN", self)

    def floor(self) -> "Value":
        return self.program.apply("Floor", self)


Operand = Value | float


@dataclass(frozen=True)
class ParsedColumn:
    """A parsed column pairs its numbers with a mask of the rows that could be parsed.

    Where ``is_readable`` does not hold, ``value`` is arbitrary. A missing cell is readable.
    """

    value: Value
    is_readable: Value


def where(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """Choose one of two operands in each row, as `numpy.where` does."""
    return condition.program.apply("Where", condition, if_true, if_false)


def isnan(value: Value) -> Value:
    return value.is_missing()


def exp(value: Value) -> Value:
    return value.program.apply("Exp", value)


def log(value: Value) -> Value:
    return value.program.apply("Log", value)


def sqrt(value: Value) -> Value:
    return value.program.apply("Sqrt", value)


def sin(value: Value) -> Value:
    return value.program.apply("Sin", value)


def absolute(value: Value) -> Value:
    return value.program.apply("Abs", value)


def sign(value: Value) -> Value:
    return value.program.apply("Sign", value)


def clip(value: Value, low: float, high: float) -> Value:
    is_below = value < low
    capped = where(value > high, high, value)
    return where(is_below, low, capped)


def balanced_reduce(operator: str, values: Sequence[Value]) -> Value:
    """Reduce one or more values with a binary operator, such as "Add" or "Or".

    They are combined in a balanced tree, because SQL engines limit the depth of an expression.
    """
    if len(values) <= 1:
        return values[0]
    half = len(values) // 2
    left = balanced_reduce(operator, values[:half])
    right = balanced_reduce(operator, values[half:])
    return left.program.apply(operator, left, right)
