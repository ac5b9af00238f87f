"""An ONNX graph that is built one operator at a time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from farmetric import __version__
from farmetric._core.arrays import Array
from farmetric._core.wording import free_name
from farmetric.exports.values import Program, Value

# The first with operators that split text. The newer operator for trees would answer in double
# precision, but ONNX Runtime up to 1.23 takes some of its branches wrongly.
_OPSETS = {"": 20, "ai.onnx.ml": 3}
_IR_VERSION = 9
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")


class Graph(Program):
    """A graph whose steps avoid the ``reserved`` names.

    Several operators fail on an empty batch. So every input gets one more row, which holds a
    missing value and is cut from every output.
    """

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def input(self, name: str, is_string: bool, description: str) -> Value:
        kind = TensorProto.STRING if is_string else TensorProto.DOUBLE
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows"], description))
        padding = np.array([""], object) if is_string else np.array([np.nan])
        return self.apply("Concat", Value(self, name), padding, axis=0)

    def output(self, name: str, value: Value, kind: int = TensorProto.DOUBLE) -> None:
        unpadded = self.apply("Slice", value, integers(0), integers(-1))
        self._nodes.append(helper.make_node("Identity", [unpadded.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        """Add a node, and return its first output. Python's numbers become doubles."""
        inputs = [x.name if isinstance(x, Value) else self._constant(x) for x in operands]
        outputs = [self._name() for _ in range(2 if operator == "StringSplit" else 1)]
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return Value(self, outputs[0])

    def double(self, value: Value) -> Value:
        return self.apply("Cast", value, to=TensorProto.DOUBLE)

    def take(self, table: Any, positions: Value, **attributes: Any) -> Value:
        """Index an array by positions of any numeric type."""
        indices = self.apply("Cast", positions, to=TensorProto.INT64)
        return self.apply("Gather", table, indices, **attributes)

    def stack(self, columns: Iterable[Value]) -> Value:
        """Join columns into a matrix."""
        return self.apply("Concat", *(self._upright(column) for column in columns), axis=1)

    def lookup(self, text: Value, table: Mapping[str, float], default: Value | float) -> Value:
        """Translate a text into a number."""
        places = self.apply(
            "LabelEncoder",
            text,
            keys_strings=list(table),
            values_int64s=range(len(table)),
            default_int64=-1,
        )
        numbers = self.take(np.array(list(table.values()), float), places)
        return self.apply("Where", self.double(places) < 0, default, numbers)

    def total(self, condition: Value) -> Value:
        return self.apply("ReduceSum", self.double(condition))

    def step_function(self, value: Value, starts: Array, heights: Array) -> Value:
        """Search by bisection, which needs no matrix of rows by steps."""
        n_bits = len(starts).bit_length()
        bounds = np.r_[-np.inf, starts, np.full(2**n_bits, np.inf)]
        count = self.apply("Where", value.is_missing(), 0, 0)
        for bit in reversed(range(n_bits)):
            trial = count + 2**bit
            count = self.apply("Where", self.take(bounds, trial) <= value, trial, count)
        return self.take(heights, count)

    def serialised(self) -> bytes:
        graph = helper.make_graph(
            self._nodes, "farmetric", self._inputs, self._outputs, self._constants
        )
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="farmetric",
            producer_version=__version__,
        )
        return bytes(model.SerializeToString())

    def _upright(self, column: Value) -> Value:
        return self.apply("Unsqueeze", column, integers(1))

    def _constant(self, constant: Any) -> str:
        if not isinstance(constant, np.ndarray):
            constant = np.array(constant, object if isinstance(constant, str) else float)
        name = self._name()
        self._constants.append(numpy_helper.from_array(constant, name))
        return name

    def _name(self) -> str:
        name = free_name(f"step {len(self._taken)}", self._taken)
        self._taken.add(name)
        return name


def integers(*values: int) -> Array:
    return np.array(values, np.int64)
