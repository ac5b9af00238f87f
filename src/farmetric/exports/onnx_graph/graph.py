"""Build an ONNX graph one operator at a time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from farmetric import __version__
from farmetric._core.arrays import Array
from farmetric._core.wording import unique_column_name
from farmetric.exports.values import Program, Value

_ML_DOMAIN = "ai.onnx.ml"
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")
# Opset 20 is the first that can split text. A later ML opset has a tree operator that answers in
# double precision, but ONNX Runtime up to 1.23 takes some of its branches wrongly.
_OPSET_VERSIONS = {"": 20, _ML_DOMAIN: 3}
_IR_VERSION = 9


class Graph(Program):
    """A graph records operations as ONNX nodes, and then serialises them as a model.

    Several operators fail on an empty batch. So every input is padded with one row, which holds a
    missing value and is dropped from every output.

    ``reserved_names`` are those of the inputs and outputs, which intermediate tensors must avoid.
    """

    def __init__(self, reserved_names: Iterable[str]) -> None:
        self._taken_names = set(reserved_names)
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add_input(self, name: str, is_string: bool, description: str) -> Value:
        """Declare an input of strings or doubles, and return it with its padding row."""
        if is_string:
            element_type = TensorProto.STRING
            padding = np.array([""], object)
        else:
            element_type = TensorProto.DOUBLE
            padding = np.array([np.nan])
        declaration = helper.make_tensor_value_info(name, element_type, ["rows"], description)
        self._inputs.append(declaration)
        return self.append_row(Value(self, name), padding)

    def add_matrix_input(self, name: str, width: int, description: str) -> Value:
        """Declare an input of float32 vectors, and return it as doubles with its padding row."""
        shape: list[str | int] = ["rows", width]
        self._inputs.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape, description)
        )
        return self.append_row(self.to_double(Value(self, name)), np.full((1, width), np.nan))

    def add_matrix_output(self, name: str, columns: list[Value]) -> None:
        """Declare an output of float32 vectors, which have these coordinates."""
        matrix = self.drop_last_row(self.stack(columns))
        self._nodes.append(helper.make_node("Cast", [matrix.name], [name], to=TensorProto.FLOAT))
        shape: list[str | int] = ["rows", len(columns)]
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def add_output(self, name: str, value: Value, element_type: int = TensorProto.DOUBLE) -> None:
        """Declare an output, which is ``value`` without its padding row."""
        unpadded = self.drop_last_row(value)
        self._nodes.append(helper.make_node("Identity", [unpadded.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element_type, ["rows"]))

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        """Add a node, and return its first output. Python numbers become constant doubles."""
        inputs = [
            operand.name if isinstance(operand, Value) else self._add_constant(operand)
            for operand in operands
        ]
        outputs = [self._new_name()]
        if operator == "StringSplit":
            # Its second output, the number of parts, is required but never used.
            outputs.append(self._new_name())
        domain = _ML_DOMAIN if operator in _ML_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return Value(self, outputs[0])

    def to_double(self, value: Value) -> Value:
        return self.apply("Cast", value, to=TensorProto.DOUBLE)

    def append_row(self, column: Value, row: Array) -> Value:
        return self.apply("Concat", column, row, axis=0)

    def drop_last_row(self, value: Value) -> Value:
        return self.apply("Slice", value, _int64_vector(0), _int64_vector(-1))

    def take(self, array: Array, positions: Value, **attributes: Any) -> Value:
        """Evaluate ``array[positions]``, for positions of any numeric or boolean type."""
        indices = self.apply("Cast", positions, to=TensorProto.INT64)
        return self.apply("Gather", array, indices, **attributes)

    def stack(self, columns: Iterable[Value]) -> Value:
        """Join vectors into a matrix of shape (rows, columns)."""
        matrices = [self.apply("Unsqueeze", column, _int64_vector(1)) for column in columns]
        return self.apply("Concat", *matrices, axis=1)

    def column_of(self, matrix: Value, position: int) -> Value:
        """Evaluate ``matrix[:, position]``."""
        return self.apply("Gather", matrix, np.array(position, np.int64), axis=1)

    def lookup(self, text: Value, table: Mapping[str, float], default: Value | float) -> Value:
        """Evaluate ``table.get(text, default)``."""
        positions = self.apply(
            "LabelEncoder",
            text,
            keys_strings=list(table),
            values_int64s=range(len(table)),
            default_int64=-1,
        )
        numbers = self.take(np.array(list(table.values()), float), positions)
        is_absent = self.to_double(positions) < 0
        return self.apply("Where", is_absent, default, numbers)

    def count_rows(self, condition: Value) -> Value:
        return self.apply("ReduceSum", self.to_double(condition))

    def step_function(self, value: Value, starts: Array, heights: Array) -> Value:
        """Evaluate the step function by a binary search, which needs no rows-by-steps matrix."""
        n_bits = len(starts).bit_length()
        # bounds[i] is where heights[i] begins. The infinities keep every candidate in range.
        bounds = np.r_[-np.inf, starts, np.full(2**n_bits, np.inf)]
        # The index starts as a 0 for each row. Its bits are then decided from the highest down.
        index = self.apply("Where", value.is_missing(), 0, 0)
        for bit in reversed(range(n_bits)):
            candidate = index + 2**bit
            is_reached = self.take(bounds, candidate) <= value
            index = self.apply("Where", is_reached, candidate, index)
        return self.take(heights, index)

    def serialise(self) -> bytes:
        """Return the contents of the .onnx file."""
        graph = helper.make_graph(
            self._nodes, "farmetric", self._inputs, self._outputs, self._constants
        )
        opsets = [
            helper.make_opsetid(domain, version) for domain, version in _OPSET_VERSIONS.items()
        ]
        model = helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=_IR_VERSION,
            producer_name="farmetric",
            producer_version=__version__,
        )
        return bytes(model.SerializeToString())

    def _add_constant(self, constant: Any) -> str:
        """Store an array, a string or a number in the graph, and return its name."""
        if isinstance(constant, str):
            constant = np.array(constant, object)
        elif not isinstance(constant, np.ndarray):
            constant = np.array(constant, float)
        name = self._new_name()
        self._constants.append(numpy_helper.from_array(constant, name))
        return name

    def _new_name(self) -> str:
        name = unique_column_name(f"step {len(self._taken_names)}", self._taken_names)
        self._taken_names.add(name)
        return name


def _int64_vector(value: int) -> Array:
    return np.array([value], np.int64)
