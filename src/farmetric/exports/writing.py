"""`export` writes a model's predictions or its distance, in the format that a path names."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from farmetric._core.atomic import atomic_path, check_writable
from farmetric._core.errors import ForPrograms, InputError, Option
from farmetric.distillation.fitting.disclosure import columns_to_leave_out
from farmetric.distillation.model import Compact
from farmetric.estimators.adapter import FARMAdapter
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.linear import LinearMetric
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.questions.records import column_names, predicting_record, record_with
from farmetric.exports.compacting import (
    check_identifying_columns,
    check_same_monotone,
    compact,
    listed_names,
)
from farmetric.exports.distance import AdapterDistance, TableDistance, linear_distance
from farmetric.exports.formula import Formula
from farmetric.exports.inputs import describe_inputs, refuse_text_and_vectors
from farmetric.exports.scoring import Prediction
from farmetric.exports.sql import as_sql, table_identifier
from farmetric.predictor.capabilities import StoresTable
from farmetric.storage.facts import get_facts
from farmetric.storage.model_file import save

_FORMAT_NAMES = {".farm": "a model file", ".onnx": "ONNX", ".sql": "SQL"}


def export(
    model: Any,
    path: str | os.PathLike[str],
    *,
    monotone: Mapping[Any, int] | None = None,
    include: Collection[str] = (),
    table: str = "input",
    id: str | None = None,
    distance: bool = False,
    vector: bool = False,
) -> CompactModel | None:
    """Write a compact model or a learned distance as ONNX or as one SQL query.

    SQL and ONNX give the output of `predict` or of `transform`, and no output for a row that they
    cannot parse. Each file says which type its columns need: SQL in its first lines, and ONNX in
    its inputs. A compact model can also be written as a model file.

    Parameters
    ----------
    model : CompactModel, FARMClassifier, FARMRegressor, FARMMetric, FARMAdapter, FARM or FARMCV
        To write its predictions, a full model is first given to `compact`.
    path : str or path-like
        It ends in ``.farm``, ``.onnx`` or ``.sql``. A failure leaves an existing file as it was.
    monotone : dict, optional
        As in `compact`, for a full model.
    include : list of str, optional
        As in `compact`. A distance that uses a column of subjects is refused without it.
    table : str, default="input"
        The table that the SQL reads. It may be qualified, as ``schema.table``.
    id : str, optional
        The id column that the SQL copies to its output. By default that of the training table.
    distance : bool, default=False
        Write `transform`, with the columns ``farm0``, ``farm1`` and so on. A model that does not
        predict is always written so.
    vector : bool, default=False
        Give those columns as one, ``vector``: text such as [0.5,-1.5] in SQL, a matrix in ONNX.

    Returns
    -------
    CompactModel or None
        The one that was written, or None for a distance.

    Raises
    ------
    ValueError
        If ONNX or SQL is asked of a table model that reads free text or vectors.
    """
    destination = Destination(path, table, id, vector)
    if distance or has_only_distance(model):
        write_distance(model, destination, monotone, include)
        return None
    return write_predictions(model, destination, monotone, include)


def has_only_distance(model: Any) -> bool:
    """Tell whether the estimator learns a distance, and makes no predictions."""
    return isinstance(model, LinearMetric | FARMMetric | FARMAdapter)


@dataclass(frozen=True)
class Destination:
    """A destination is a file that can be written, with the arguments of `export` that shape it."""

    path: str | os.PathLike[str]
    table: str
    id: str | None
    vector: bool

    def __post_init__(self) -> None:
        # Distillation is slow, so everything that can be refused is checked before it.
        if self.suffix not in _FORMAT_NAMES:
            raise InputError(
                f"Cannot tell what to write to {self.path}. End it in {', '.join(_FORMAT_NAMES)}."
            )
        check_writable(self.path)
        table_identifier(str(self.table))
        if self.suffix == ".onnx" and find_spec("onnx") is None:
            raise ImportError(
                "Writing ONNX needs onnx. Install it with: pip install 'farmetric[onnx]'"
            )

    @property
    def suffix(self) -> str:
        """Return the path's suffix in lower case, which names the format."""
        return Path(self.path).suffix.lower()

    def write(self, formula: Formula, training_id: str | None) -> None:
        """Write the formula atomically, as SQL or as ONNX."""
        if self.suffix == ".sql":
            table = table_identifier(str(self.table))
            content = as_sql(formula, table, self.id or training_id, self.vector).encode()
        else:
            # onnx is an optional dependency.
            from farmetric.exports.onnx_graph import as_onnx

            content = as_onnx(formula, self.vector)
        with atomic_path(self.path) as temporary:
            temporary.write_bytes(content)


def write_predictions(
    model: Any,
    destination: Destination,
    monotone: Mapping[Any, int] | None,
    include: Collection[str],
) -> CompactModel:
    """Write a compact model, which is first distilled if the model is a full one."""
    record = predicting_record(model, "export")
    if destination.vector:
        raise InputError(
            Option("vector"),
            " is for a distance. Add ",
            Option("distance"),
            ForPrograms(" (in Python, distance=True)"),
            ".",
        )
    if isinstance(record, Compact):
        check_identifying_columns(record, listed_names(include))
        check_same_monotone(record, monotone or {})
        left_out = []
    else:
        left_out = columns_to_leave_out(record, listed_names(include))
    if destination.suffix != ".farm":
        format_name = _FORMAT_NAMES[destination.suffix]
        remedy = "Export to a .farm file"
        refuse_text_and_vectors(record.columns.encoding, format_name, left_out, remedy)

    compact_model: CompactModel = model
    if not isinstance(record, Compact):
        compact_model = compact(model, monotone, include=include)
    if destination.suffix == ".farm":
        save(compact_model, destination.path)
    else:
        formula = prediction_formula(compact_model)
        small = formula.model
        destination.write(formula, _id_column(model, small.id_name, small.columns.schema.names))
    return compact_model


def prediction_formula(model: CompactModel) -> Prediction:
    """Return what the SQL and the ONNX of a compact model compute."""
    record = model._record
    conventions = get_facts(model).get("conventions", {})
    reader = record.columns.encoding.reader
    return Prediction(record, describe_inputs(reader, record.columns_given_as_text, conventions))


def write_distance(
    model: Any,
    destination: Destination,
    monotone: Mapping[Any, int] | None,
    include: Collection[str],
) -> Formula:
    """Write a model's `transform`, and return its formula."""
    if monotone:
        raise InputError("A distance has no monotone columns. Those are for predictions.")
    if destination.suffix == ".farm":
        raise InputError("A distance is written as SQL or ONNX. End the name in .sql or .onnx.")
    conventions = get_facts(model).get("conventions", {})
    formula: Formula
    if isinstance(model, LinearMetric):
        formula = linear_distance(model._fitted().as_variant(model.variant), column_names(model))
        id_column = None
    elif isinstance(model, FARMAdapter):
        formula = AdapterDistance.of(model._fitted(), conventions)
        id_column = _id_column(model, None, ())
    else:
        record = record_with(model, StoresTable, "exporting a distance")
        format_name = _FORMAT_NAMES[destination.suffix]
        formula = TableDistance.of(record, conventions, listed_names(include), format_name)
        id_column = _id_column(model, record.id_column, record.columns.schema.names)
    destination.write(formula, id_column)
    return formula


def _id_column(model: Any, id_name: str | None, columns: Collection[str]) -> str | None:
    """Name the training table's column of ids, if it had one. A frame's index is in no database."""
    facts = get_facts(model)
    if facts:
        return facts.get("id")
    return id_name if id_name in columns else None
