"""`compact` and `export`: a model without its training rows, and that as a file, SQL or ONNX."""

import os
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from farmetric._core.atomic import atomic_path, check_writable
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import quote_list
from farmetric.data.tables import as_table
from farmetric.data.tables.subjects import subject_columns
from farmetric.distillation.fitting.disclosure import columns_to_leave_out
from farmetric.distillation.fitting.fit import distil
from farmetric.distillation.model import Compact
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.questions.records import fitted_model, fitted_record
from farmetric.exports.inputs import ExportInput, describe_inputs, refuse_text_and_vectors
from farmetric.exports.sql import as_sql, table_identifier
from farmetric.numerics.threads import threads
from farmetric.storage.facts import get_facts, set_facts
from farmetric.storage.model_file import save

FORMATS = {".farm": "a model file", ".onnx": "ONNX", ".sql": "SQL"}
# On the real tables, no compact model without a constraint was below this.
_POOR_R2 = 0.9


def compact(
    model: Any, monotone: Mapping[Any, int] | None = None, *, include: Collection[str] = ()
) -> CompactModel:
    """Teach boosted trees to answer as a model does. They hold no training row, id or text.

    Parameters
    ----------
    model : FARMClassifier or FARMRegressor
        Fitted.
    monotone : dict, optional
        By column, 1 if a greater value may never lower the answer, or -1 if it may never raise
        it. That is the estimate, or of two classes the probability of ``model.positive_``.
    include : list of str, optional
        Columns that identify subjects, such as email addresses, whose values may be disclosed.
        Any other such column is left out, and the trees learn the answers for new subjects.

    Returns
    -------
    CompactModel
        Its ``fidelity_`` says how closely it follows.

    Warns
    -----
    UserWarning
        If it leaves out a column, or follows the model poorly.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from farmetric import FARMRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> small = compact(FARMRegressor(random_state=0).fit(X, y), monotone={"bmi": 1})
    >>> bool((small.predict(X.assign(bmi=X["bmi"] + 0.01)) >= small.predict(X)).all())
    True
    """
    record = fitted_model(model, "compact")
    if not isinstance(monotone, Mapping | None):
        raise InputError("monotone must be a dict from a column's name to 1 or -1.")
    small, facts = CompactModel(n_jobs=model.n_jobs), get_facts(model)
    left_out = columns_to_leave_out(record, _names(include))
    with threads(model.n_jobs) as pool:
        small._adopt(distil(record, monotone or {}, left_out, pool, model.effort))
    if left_out:
        warn(
            f"Left out {quote_list(left_out)}, whose values identify subjects. The compact model "
            "answers every row as the full one does for a new subject. To disclose those values, "
            "name the column with --include, or `include` in Python.",
            UserWarning,
        )
    if facts:
        # The held-out scores are the full model's.
        set_facts(small, {key: each for key, each in facts.items() if key != "held_out"})
    if (r2 := small._record.fidelity.r2) < _POOR_R2:
        cause = "Check the directions of the monotone columns, and c" if small.monotone_ else "C"
        warn(
            f"The compact model follows the full one poorly, with an R² of {r2:.2f}. {cause}ompare "
            "the two with `evaluate` before you use it.",
            UserWarning,
        )
    return small


def export(
    model: Any,
    path: str | os.PathLike[str],
    *,
    monotone: Mapping[Any, int] | None = None,
    include: Collection[str] = (),
    table: str = "input",
) -> CompactModel:
    """Write a compact model as a model file, as ONNX or as one SQL query.

    SQL and ONNX give the answer of `predict`, and no answer for a row that they cannot parse.
    Each file says which type its columns need: SQL in its first lines, and ONNX in its inputs.

    Parameters
    ----------
    model : CompactModel, FARMClassifier or FARMRegressor
        A full model is first given to `compact`.
    path : str or path-like
        It ends in ``.farm``, ``.onnx`` or ``.sql``. A failure leaves an existing file as it was.
    monotone : dict, optional
        As in `compact`, for a full model.
    include : list of str, optional
        As in `compact`.
    table : str, default="input"
        The table that the SQL reads. A dot sets a schema's name apart.

    Returns
    -------
    CompactModel
        The one that was written.

    Raises
    ------
    ValueError
        If ONNX or SQL is asked of a model that reads free text or vectors.
    """
    record, suffix = fitted_record(model, "export"), Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"Cannot tell what to write to {path}. End it in {', '.join(FORMATS)}.")
    check_writable(path)
    if isinstance(record, Compact):
        _check_subjects(record, _names(include))
        left_out = []
    else:
        left_out = columns_to_leave_out(fitted_model(model, "export"), _names(include))
    if suffix != ".farm":
        refuse_text_and_vectors(record.columns.encoding, FORMATS[suffix], left_out)
    if suffix == ".onnx" and find_spec("onnx") is None:
        raise ImportError("Writing ONNX needs onnx. Install it with: pip install 'farmetric[onnx]'")
    source = table_identifier(str(table))
    if not isinstance(model, CompactModel):
        model = compact(model, monotone, include=include)
    elif any(
        model.monotone_.get(name) != sign
        for name, sign in (monotone or {}).items()
        if name in record.columns.encoding.names or name not in record.columns.schema.names
    ):
        raise InputError("A compact model's monotone columns are fixed. Export the full model.")
    small: CompactModel = model
    if suffix == ".farm":
        save(small, path)
        return small
    if suffix == ".sql":
        content = as_sql(small._record, export_inputs(small), source, _id_column(small)).encode()
    else:
        from farmetric.exports.onnx_graph import as_onnx

        content = as_onnx(small._record, export_inputs(small))
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    return small


def export_inputs(model: CompactModel) -> list[ExportInput]:
    """List the columns that the model's SQL and ONNX read."""
    record = model._record
    conventions = get_facts(model).get("conventions", {})
    return describe_inputs(record.columns.encoding, record.worded, conventions)


def _names(include: Collection[str]) -> list[str]:
    return [include] if isinstance(include, str) else [str(name) for name in include]


def _check_subjects(record: Compact, included: list[str]) -> None:
    """Refuse where a compact model has other identifying columns than the user asked for."""
    if lacking := [name for name in included if name in (record.left_out or ())]:
        raise InputError(f"This compact model lacks {quote_list(lacking)}. Export the full model.")
    if record.left_out is not None:
        return
    # One of format 3 has kept them all, and no longer knows how many rows each value had.
    reader = record.columns.encoding.reader
    for name, column in zip(reader.names, reader.columns, strict=True):
        if column.one_hot is None or name in included:
            continue
        levels = pd.Series(column.levels, name=name).repeat(
            max(record.n_rows // len(column.levels), 1)
        )
        if subject_columns(as_table(levels.to_frame()), ["category"]):
            raise InputError(
                f"This compact model holds the values of {quote_list([name])}, which identify "
                "subjects. Export the full model, or name the column with --include."
            )


def _id_column(model: CompactModel) -> str | None:
    """Only a column of the training table: a frame's index is in no database."""
    record, facts = model._record, get_facts(model)
    if facts:
        return facts.get("id")
    return record.id_name if record.id_name in record.columns.schema.names else None
