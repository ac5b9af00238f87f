"""A compact model as an ONNX graph in double precision, with an input for each kept column."""

from collections.abc import Mapping

import numpy as np
from onnx import helper, numpy_helper

from farmetric._core.arrays import Array
from farmetric._core.wording import free_name, quote
from farmetric.distillation.model import Compact
from farmetric.exports.grammar.dates import DateFields
from farmetric.exports.grammar.words import UNREADABLE, Words
from farmetric.exports.inputs import Input
from farmetric.exports.onnx_graph.dates import read_date_fields
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.onnx_graph.text import stripped
from farmetric.exports.onnx_graph.words import look_up
from farmetric.exports.scoring import Engine, Scores, Splits, score, score_names
from farmetric.exports.values import Cell, Value, where
from farmetric.predictor.targets import Classes


class OnnxEngine(Engine):
    """Reads the graph's inputs, which ``columns`` holds by the names of the model's columns."""

    def __init__(self, graph: Graph, columns: Mapping[str, Value]) -> None:
        self._graph = graph
        self._columns = columns

    def number(self, source: Input) -> Cell:
        column = self._columns[source.name]
        return Cell(column, ~self._graph.apply("Abs", column).equals(np.inf))

    def word(self, source: Input, words: Words) -> Value:
        column = self._columns[source.name]
        if source.is_onnx_string:
            return look_up(self._graph, stripped(self._graph, column), words)
        return where(column.equals(0) | column.equals(1) | column.is_missing(), column, UNREADABLE)

    def date_fields(self, source: Input) -> DateFields:
        return read_date_fields(self._graph, stripped(self._graph, self._columns[source.name]))

    def forest_sum(self, splits: Splits, amounts: Mapping[int, Value]) -> Value:
        forest = splits.forest
        is_split = splits.is_split
        sizes = np.diff(forest.roots, append=len(is_split))
        trees = np.repeat(np.arange(len(forest.roots)), sizes)
        nodes = np.arange(len(is_split)) - forest.roots[trees]
        left, right = nodes[forest.children.reshape(-1, 2).T] * is_split
        # The sums come out as float32. So one is of coarse parts, which that holds exactly, and a
        # second of what is left.
        reach = np.maximum.reduceat(np.abs(forest.values), forest.roots).sum()
        step = 2.0 ** (np.frexp(reach)[1] - 22)
        leaves = forest.values[~is_split] / step
        coarse = np.round(leaves)
        sums = self._graph.apply(
            "TreeEnsembleRegressor",
            self._graph.stack(amounts.values()),
            n_targets=2,
            nodes_treeids=trees.tolist(),
            nodes_nodeids=nodes.tolist(),
            nodes_featureids=(np.searchsorted(list(amounts), forest.features) * is_split).tolist(),
            nodes_modes=np.where(is_split, "BRANCH_LEQ", "LEAF").tolist(),
            nodes_values_as_tensor=numpy_helper.from_array(splits.edges),
            nodes_truenodeids=left.tolist(),
            nodes_falsenodeids=right.tolist(),
            target_treeids=trees[~is_split].repeat(2).tolist(),
            target_nodeids=nodes[~is_split].repeat(2).tolist(),
            target_ids=[0, 1] * len(leaves),
            target_weights_as_tensor=numpy_helper.from_array(
                np.c_[coarse, leaves - coarse].ravel()
            ),
        )
        return self._graph.apply("MatMul", self._graph.double(sums), np.full(2, step))


def as_onnx(model: Compact, inputs: list[Input]) -> bytes:
    """Write the graph. An input that would hide an output is renamed."""
    outputs = ["prediction", *score_names(model)]
    taken = {"", *outputs, *(source.name for source in inputs)}
    names = [free_name(x.name, taken) if x.name in ("", *outputs) else x.name for x in inputs]
    graph = Graph([*names, *outputs])
    columns = {
        source.name: graph.input(name, source.is_onnx_string, source.onnx_type())
        for source, name in zip(inputs, names, strict=True)
    }
    scores = score(model, inputs, OnnxEngine(graph, columns))
    if isinstance(model.target, Classes):
        labels = _labels(model.target)
        kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
        graph.output("prediction", _likeliest(graph, labels, scores), kind)
    is_readable = scores.is_readable
    for name, column in scores.columns.items():
        graph.output(name, where(is_readable, column, np.nan))
    return graph.serialised()


def _labels(target: Classes) -> Array:
    labels = np.array(target.labels.tolist())
    if labels.dtype.kind in "biuf" and labels.ndim == 1:
        return labels
    return np.array([str(label) for label in target.labels], object)


def _likeliest(graph: Graph, labels: Array, scores: Scores) -> Value:
    """Choose each row's label. A label cannot be NaN, so an unreadable cell fails the run."""
    probabilities = graph.stack(scores.columns.values())
    winners = graph.double(graph.apply("ArgMax", probabilities, axis=1, keepdims=0))
    for name, is_readable in scores.readable.items():
        # ONNX has no assertions, but the error for an index out of range names its node.
        message = f"Column {quote(name)} has a cell that this export cannot parse"
        winners += graph.take(np.zeros(1), ~is_readable, name=message)
    return graph.take(labels, winners)
