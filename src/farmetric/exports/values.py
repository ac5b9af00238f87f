"""Arithmetic that is written once and translated into both SQL and ONNX.

A `Value` stands for a column of doubles or booleans. Its operators compute nothing: they record a
step in a `Program`, under the name of the ONNX operator. A missing number is NaN in ONNX and NULL
in SQL, and in both a comparison with one does not hold.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from farmetric._core.arrays import Array


class Program(ABC):
    """A SQL query or an ONNX graph that is being built."""

    @abstractmethod
    def apply(self, operator: str, *operands: Any) -> "Value":
        """Add an elementwise operator. An operand that is no `Value` is a constant."""

    @abstractmethod
    def total(self, condition: "Value") -> "Value":
        """Count the rows of the whole batch for which the condition holds."""

    @abstractmethod
    def step_function(self, value: "Value", starts: Array, heights: Array) -> "Value":
        """Return ``heights[i]``, where i of the ascending ``starts`` are at or below the value."""


@dataclass(frozen=True, eq=False)
class Value:
    """The result of the step with this ``name``, with one entry a row."""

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
        # ONNX Runtime may multiply by the rounded reciprocal, which the half makes harmless.
        return ((self + 0.5) / divisor).floor()

    def __mod__(self, divisor: int) -> "Value":
        return self - self // divisor * divisor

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
        return self.program.apply("Equal", self, other)

    def is_missing(self) -> "Value":
        return self.program.apply("IsNaN", self)

    def floor(self) -> "Value":
        return self.program.apply("Floor", self)


Operand = Value | float


@dataclass(frozen=True)
class Cell:
    """A parsed column. Its ``value`` means nothing in the rows that are not readable."""

    value: Value
    is_readable: Value


def where(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """Choose between two numbers in each row."""
    return condition.program.apply("Where", condition, if_true, if_false)


# These and `where` are the namespace that stands in for NumPy in the formulas of a forecast.
def isnan(value: Value) -> Value:
    return value.is_missing()


def exp(value: Value) -> Value:
    return value.program.apply("Exp", value)


def log(value: Value) -> Value:
    return value.program.apply("Log", value)


def sqrt(value: Value) -> Value:
    return value.program.apply("Sqrt", value)


def clip(value: Value, low: float, high: float) -> Value:
    return where(value < low, low, where(value > high, high, value))


def pairwise(operator: str, values: Sequence[Value]) -> Value:
    """Combine many values in a balanced tree, since SQL engines limit an expression's depth."""
    if len(values) <= 2:
        return reduce(lambda left, right: left.program.apply(operator, left, right), values)
    half = len(values) // 2
    left = pairwise(operator, values[:half])
    right = pairwise(operator, values[half:])
    return left.program.apply(operator, left, right)
