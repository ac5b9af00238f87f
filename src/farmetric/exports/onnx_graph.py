"""A compact model as an ONNX graph in double precision, with an input for each kept column."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from farmetric import __version__
from farmetric.exports.cells import EPOCH_DAYS, forests_of, lookup, splits, used_features
from farmetric.model.compact import Compact
from farmetric.model.features import Feature
from farmetric.model.forest import Forest
from farmetric.model.targets import Classes
from farmetric.tables.reader import Column
from farmetric.wording import free_name

# The first with operators that split text. The newer operator for trees would answer in double
# precision, but ONNX Runtime up to 1.23 takes some of its branches wrongly.
_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 3}, 9
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:\d\d)?)?)?"


class _Graph:
    """Calling it adds a node and names its output. An input that is no name is a constant."""

    def __init__(self, taken: list[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._taken = set(taken)

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [self._name() for _ in range(1 + (operator == "StringSplit"))]
        domain = "ai.onnx.ml" if operator in ("LabelEncoder", "TreeEnsembleRegressor") else ""
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs[0]

    def total(self, *terms: tuple[float, str]) -> str:
        return self("Sum", *(self("Mul", name, float(factor)) for factor, name in terms))

    def pieces(self, text: str, mark: str, default: str) -> list[str]:
        """The text up to the first mark, and as many pieces after it as the default has."""
        parts = self(
            "StringSplit", self("StringConcat", text, _text(mark + default)), delimiter=mark
        )
        return [self("Gather", parts, i, axis=1) for i in range(2 + default.count(mark))]

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, np.int64 if isinstance(value, int) else None)
        self.constants.append(numpy_helper.from_array(array, name := self._name()))
        return name

    def _name(self) -> str:
        self._taken.add(name := free_name(f"step {len(self._taken)}", self._taken))
        return name


def as_onnx(model: Compact) -> bytes:
    encoding, features, used = model.columns.encoding, model.student.features, used_features(model)
    target, columns = model.target, encoding.reader.columns
    outputs = ["prediction", "lower", "upper"]
    if isinstance(target, Classes):
        outputs[1:] = [f"probability_{label}" for label in target.labels]
    taken = {"", *outputs, *encoding.names}
    names = [free_name(x, taken) if x in ("", *outputs) else x for x in encoding.names]
    graph, inputs, cells = _Graph([*names, *outputs]), [], []
    for name, own, column in zip(names, encoding.names, columns, strict=True):
        is_text = column.kind in ("category", "date") or own in model.worded
        kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
        inputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))
        read = _seconds if column.kind == "date" else _looked_up
        cells.append(read(graph, name, column) if is_text else name)
    amounts = (_amounts(graph, cells[features[i].column], features[i]) for i in used)
    matrix = graph(
        "Concat", *(graph("Unsqueeze", x, np.array([1], np.int64)) for x in amounts), axis=1
    )
    sums = [_sum(graph, matrix, forest, features, used) for forest in forests_of(model)]
    results, kinds = [], [TensorProto.DOUBLE] * len(outputs)
    if isinstance(target, Classes):
        kinds[0] = helper.np_dtype_to_tensor_dtype(_labels(target).dtype)
    for name, answer, own_kind in zip(outputs, _answers(graph, model, sums), kinds, strict=True):
        graph.nodes.append(helper.make_node("Identity", [answer], [name]))
        results.append(helper.make_tensor_value_info(name, own_kind, ["rows"]))
    whole = helper.make_model(
        helper.make_graph(graph.nodes, "farmetric", inputs, results, graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="farmetric",
        producer_version=__version__,
    )
    return bytes(whole.SerializeToString())


def _text(text: str) -> Any:
    return np.array(text, object)


def _labels(target: Classes) -> Any:
    labels = np.array(target.labels.tolist())
    if labels.dtype.kind in "biuf" and labels.ndim == 1:
        return labels
    return np.array([str(label) for label in target.labels], object)


def _looked_up(graph: _Graph, name: str, column: Column) -> str:
    texts, numbers, other = lookup(column)
    places = graph(
        "LabelEncoder", name, keys_strings=texts, values_int64s=range(len(texts)), default_int64=-1
    )
    return graph("Gather", np.append(numbers, other), places)


def _seconds(graph: _Graph, name: str, _: Column) -> str:
    """Any text that is no ISO date is a missing value."""
    is_date = graph("RegexFullMatch", name, pattern=_ISO_DATE)
    day, time = graph.pieces(graph("Where", is_date, name, _text("1970-01-01")), " ", "0")
    joined = graph("StringConcat", graph("StringConcat", day, _text("T")), time)
    day, time = graph.pieces(joined, "T", "0")
    time, ahead = graph.pieces(graph.pieces(time, "Z", "0")[0], "+", "0")
    time, behind = graph.pieces(time, "-", "0")

    def numbers(text: str, mark: str) -> list[str]:
        parts = graph.pieces(text, mark, f"0{mark}0")
        return [graph("Cast", part, to=TensorProto.DOUBLE) for part in parts]

    def whole(top: str, bottom: float) -> str:
        # The half keeps a product with the rounded reciprocal above the whole number.
        return graph("Floor", graph("Div", graph("Add", top, 0.5), bottom))

    year, month, date = numbers(day, "-")
    # Years and months since a March, so that a leap day comes last.
    is_early = graph("Cast", graph("Less", month, 3.0), to=TensorProto.DOUBLE)
    years, months = graph("Sub", year, is_early), graph.total((1, month), (12, is_early))
    days = graph.total(
        *(
            (365, years),
            (1, whole(years, 4.0)),
            (-1, whole(years, 100.0)),
            (1, whole(years, 400.0)),
        ),
        (1, whole(graph("Sub", graph("Mul", months, 153.0), 3 * 153.0 - 2), 5.0)),
        (1, graph("Sub", date, float(EPOCH_DAYS))),
    )
    clocks = [
        (sign * unit, number)
        for sign, text in ((1, time), (-1, ahead), (1, behind))
        for unit, number in zip((3600, 60, 1), numbers(text, ":"), strict=True)
    ]
    return graph("Where", is_date, graph.total((86_400, days), *clocks), np.nan)


def _amounts(graph: _Graph, cell: str, feature: Feature) -> str:
    is_missing = graph("IsNaN", cell)
    if feature.form == "level":
        # Counted from the end, an unseen level's rank comes just before a missing value's.
        places = graph(
            "Where", is_missing, -1.0, graph("Where", graph("Less", cell, 0.0), -2.0, cell)
        )
        return graph("Gather", feature.codes, graph("Cast", places, to=TensorProto.INT64))
    if feature.form == "phase":
        whole = graph(
            "Cast", graph("Floor", graph("Where", is_missing, 0.0, cell)), to=TensorProto.INT64
        )
        phase = graph("Cast", graph("Mod", whole, feature.size), to=TensorProto.DOUBLE)
        return graph("Where", is_missing, float(feature.fill), phase)
    tests = [is_missing]
    for code in feature.codes.tolist():
        tests.append(
            graph("Or", *(graph("Equal", cell, x) for x in (code, float(np.float32(code)))))
        )
    amounts: Any = cell if feature.form == "value" else 0.0
    for state, test in enumerate(tests, 1):
        amounts = graph(
            "Where", test, float(feature.fill if feature.form == "value" else state), amounts
        )
    return str(amounts)


def _sum(
    graph: _Graph, matrix: str, forest: Forest, features: tuple[Feature, ...], used: list[int]
) -> str:
    is_split, edges = splits(forest, features)
    trees = np.repeat(np.arange(len(forest.roots)), np.diff(forest.roots, append=len(edges)))
    nodes, leaves = np.arange(len(edges)) - forest.roots[trees], forest.values[~is_split]
    left, right = nodes[forest.children.reshape(-1, 2).T] * is_split
    # The sums come out as float32. So one is of coarse parts, which that holds exactly, and a
    # second of what is left.
    reach = np.maximum.reduceat(np.abs(forest.values), forest.roots).sum()
    step = 2.0 ** (np.frexp(reach)[1] - 22)
    coarse = np.round(leaves / step)
    sums = graph(
        "TreeEnsembleRegressor",
        matrix,
        n_targets=2,
        nodes_treeids=trees.tolist(),
        nodes_nodeids=nodes.tolist(),
        nodes_featureids=(np.searchsorted(used, forest.features) * is_split).tolist(),
        nodes_modes=np.where(is_split, "BRANCH_LEQ", "LEAF").tolist(),
        nodes_values_as_tensor=numpy_helper.from_array(edges),
        nodes_truenodeids=left.tolist(),
        nodes_falsenodeids=right.tolist(),
        target_treeids=trees[~is_split].repeat(2).tolist(),
        target_nodeids=nodes[~is_split].repeat(2).tolist(),
        target_ids=[0, 1] * len(leaves),
        target_weights_as_tensor=numpy_helper.from_array(
            np.c_[coarse, leaves / step - coarse].ravel()
        ),
    )
    return graph("MatMul", graph("Cast", sums, to=TensorProto.DOUBLE), np.full(2, step))


def _answers(graph: _Graph, model: Compact, sums: list[str]) -> list[str]:
    target, limits = model.target, model.student.limits
    if limits is None:
        odds, damping = [graph("Exp", each) for each in sums], float(model.student.damping)
        odds = [graph("Div", x, graph("Pow", graph("Add", x, 1.0), damping)) for x in odds]
        shares = [graph("Div", each, graph("Sum", *odds)) for each in odds]
    else:
        answer = graph("Clip", sums[0], *limits.tolist())
        shares = [graph("Sub", 1.0, answer), answer]
    if not isinstance(target, Classes):
        assert model.ranges is not None
        ends = (graph(x, answer, graph("Exp", y)) for x, y in (("Sub", sums[1]), ("Add", sums[2])))
        return [answer, *(graph("Clip", end, *model.ranges.limits.tolist()) for end in ends)]
    rows = (graph("Unsqueeze", each, np.array([0], np.int64)) for each in shares)
    winners = graph("ArgMax", graph("Concat", *rows, axis=0), axis=0, keepdims=0)
    return [graph("Gather", _labels(target), winners), *shares]
