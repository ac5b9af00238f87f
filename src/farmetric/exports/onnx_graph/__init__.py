"""This package writes a model as an ONNX graph, with an input for each column that it reads.

A `Formula` states the model's arithmetic once, on symbolic values. `as_onnx`, below, is the
place to start: it runs that arithmetic on a `Graph`, which records each operation as a node in
double precision. `OnnxEngine` supplies the parts that ONNX cannot share with SQL: parsing string
inputs, evaluating each forest with one TreeEnsembleRegressor node, and matrix products.

- `graph` builds and serialises the graph.
- `text` builds string operations from ONNX's operators for matching, splitting and concatenating.
- `dates` and `words` use those to parse the spellings that `exports.grammar` allows. Numbers need
  no parser, since their inputs are doubles.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import helper, numpy_helper

from farmetric._core.arrays import Array
from farmetric._core.wording import quote, unique_column_name
from farmetric.exports.formula import Engine, Formula, Scores, Splits
from farmetric.exports.grammar.dates import DateFields
from farmetric.exports.grammar.words import UNREADABLE, SpellingRules
from farmetric.exports.inputs import ExportInput
from farmetric.exports.onnx_graph.dates import parse_date_fields
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.onnx_graph.text import stripped_text
from farmetric.exports.onnx_graph.words import look_up_word
from farmetric.exports.values import ParsedColumn, Value, absolute, where
from farmetric.questions.output_formats import VECTOR_COLUMN


def as_onnx(formula: Formula, as_vector: bool = False) -> bytes:
    """Return the serialised graph, with the formula's outputs or ``as_vector`` one matrix of them.

    For a row with an unreadable cell, numbers are NaN and a classifier fails the run.
    """
    output_names = ["prediction", VECTOR_COLUMN] if as_vector else ["prediction"]
    output_names += formula.output_names
    input_names = _input_names(formula.inputs, output_names)
    graph = Graph(reserved_names=[*input_names, *output_names])
    columns = {
        source.name: _add_input(graph, name, source)
        for source, name in zip(formula.inputs, input_names, strict=True)
    }
    scores = formula.record(OnnxEngine(graph, columns))
    if formula.class_labels is not None:
        labels = _label_array(formula.class_labels)
        label_type = helper.np_dtype_to_tensor_dtype(labels.dtype)
        graph.add_output("prediction", _most_probable_label(graph, labels, scores), label_type)
    is_readable = scores.is_readable
    answers = {name: where(is_readable, column, np.nan) for name, column in scores.columns.items()}
    if as_vector:
        graph.add_matrix_output(VECTOR_COLUMN, list(answers.values()))
    else:
        for name, column in answers.items():
            graph.add_output(name, column)
    return graph.serialise()


def _add_input(graph: Graph, name: str, source: ExportInput) -> Value:
    description = source.describe_onnx_type()
    if source.kind == "vector":
        return graph.add_matrix_input(name, source.width, description)
    return graph.add_input(name, source.is_onnx_string, description)


class OnnxEngine(Engine):
    """This engine adds the parsing of columns and the evaluation of trees to a graph.

    ``columns`` maps the name of each of the model's columns to the graph's input for it.
    """

    def __init__(self, graph: Graph, columns: Mapping[str, Value]) -> None:
        self._graph = graph
        self._columns = columns

    def number(self, source: ExportInput) -> ParsedColumn:
        column = self._columns[source.name]
        is_infinite = absolute(column).equals(np.inf)
        return ParsedColumn(column, is_readable=~is_infinite)

    def word(self, source: ExportInput, words: SpellingRules) -> Value:
        column = self._columns[source.name]
        if source.is_onnx_string:
            text = stripped_text(self._graph, column)
            return look_up_word(self._graph, text, words)
        is_boolean = column.equals(0) | column.equals(1) | column.is_missing()
        return where(is_boolean, column, UNREADABLE)

    def date_fields(self, source: ExportInput) -> DateFields:
        text = stripped_text(self._graph, self._columns[source.name])
        return parse_date_fields(self._graph, text)

    def vector(self, source: ExportInput) -> tuple[list[Value], Value]:
        matrix = self._columns[source.name]
        coordinates = [self._graph.column_of(matrix, index) for index in range(source.width)]
        total = self._graph.apply("MatMul", absolute(matrix), np.ones(source.width))
        return coordinates, total < np.inf

    def product(self, row: Sequence[Value], matrix: Array) -> list[Value]:
        products = self._graph.apply("MatMul", self._graph.stack(row), matrix)
        return [self._graph.column_of(products, index) for index in range(matrix.shape[1])]

    def forest_sum(self, splits: Splits, amounts: Mapping[int, Value]) -> Value:
        """Add up the trees. ``amounts`` holds the features by index, in ascending order.

        TreeEnsembleRegressor returns float32. To keep more precision, each leaf is divided by a
        scale and split into an integer and a remainder, which are summed as two targets. float32
        holds the sum of the integers exactly.
        """
        graph = self._graph
        scale = _leaf_scale(splits)
        attributes = _tree_ensemble_attributes(splits, list(amounts), scale)
        features = graph.stack(amounts.values())
        target_sums = graph.apply("TreeEnsembleRegressor", features, **attributes)
        return graph.apply("MatMul", graph.to_double(target_sums), np.full(2, scale))


def _leaf_scale(splits: Splits) -> float:
    """Return a power of two, in units of which any sum of the forest's leaves is below 2**22."""
    forest = splits.forest
    largest_per_tree = np.maximum.reduceat(np.abs(forest.values), forest.roots)
    _, exponent = np.frexp(largest_per_tree.sum())
    # float32 holds integers up to 2**24, which leaves room for rounding each leaf.
    return float(2.0 ** (exponent - 22))


def _tree_ensemble_attributes(
    splits: Splits, feature_indices: list[int], scale: float
) -> dict[str, object]:
    """Describe a forest to TreeEnsembleRegressor, whose input has the given features as columns."""
    forest = splits.forest
    is_split = splits.is_split
    is_leaf = ~is_split
    n_nodes = len(is_split)

    # ONNX numbers the nodes within each tree. A leaf's children and feature are set to 0.
    tree_sizes = np.diff(forest.roots, append=n_nodes)
    tree_ids = np.repeat(np.arange(len(forest.roots)), tree_sizes)
    node_ids = np.arange(n_nodes) - forest.roots[tree_ids]
    left_ids, right_ids = node_ids[forest.children.reshape(-1, 2).T] * is_split
    input_columns = np.searchsorted(feature_indices, forest.features) * is_split

    # Each leaf adds its integer to target 0 and its remainder to target 1.
    scaled_leaves = forest.values[is_leaf] / scale
    integers = np.round(scaled_leaves)
    remainders = scaled_leaves - integers
    return {
        "n_targets": 2,
        "nodes_treeids": tree_ids.tolist(),
        "nodes_nodeids": node_ids.tolist(),
        "nodes_featureids": input_columns.tolist(),
        "nodes_modes": np.where(is_split, "BRANCH_LEQ", "LEAF").tolist(),
        "nodes_values_as_tensor": numpy_helper.from_array(splits.edges),
        "nodes_truenodeids": left_ids.tolist(),
        "nodes_falsenodeids": right_ids.tolist(),
        "target_treeids": tree_ids[is_leaf].repeat(2).tolist(),
        "target_nodeids": node_ids[is_leaf].repeat(2).tolist(),
        "target_ids": [0, 1] * len(scaled_leaves),
        "target_weights_as_tensor": numpy_helper.from_array(np.c_[integers, remainders].ravel()),
    }


def _input_names(inputs: list[ExportInput], output_names: list[str]) -> list[str]:
    """Name each input after its column, but rename one that is empty or would hide an output."""
    column_names = [source.name for source in inputs]
    forbidden = {"", *output_names}
    taken = forbidden.union(column_names)
    return [unique_column_name(name, taken) if name in forbidden else name for name in column_names]


def _label_array(classes: Array) -> Array:
    """Return the class labels as booleans or numbers if they are such, and else as strings."""
    labels = np.array(classes.tolist())
    if labels.dtype.kind in "biuf" and labels.ndim == 1:
        return labels
    return np.array([str(label) for label in classes], object)


def _most_probable_label(graph: Graph, labels: Array, scores: Scores) -> Value:
    """Choose each row's label. A label cannot be NaN, so an unreadable cell fails the run."""
    probabilities = graph.stack(scores.columns.values())
    label_index = graph.to_double(graph.apply("ArgMax", probabilities, axis=1, keepdims=0))
    for name, is_readable in scores.readable.items():
        # ONNX has no assertions. Instead, an unreadable cell indexes past the end of [0], and the
        # runtime's error quotes the node's name. A readable cell adds 0.
        message = f"Column {quote(name)} has a cell that this export cannot parse"
        label_index += graph.take(np.zeros(1), ~is_readable, name=message)
    return graph.take(labels, label_index)
