"""Narrow the OpenAPI description to the model that is being served."""

from copy import deepcopy
from typing import Any

from farmetric.apps.server.watcher import ServedModel
from farmetric.data.tables.categories import REMOVED_LEVEL_PREFIX
from farmetric.data.tables.reader import ColumnReader
from farmetric.predictor.capabilities import StoresRows
from farmetric.questions.output_formats import to_json_value

_ANY_CELL_SCHEMA = {"type": ["string", "number", "boolean", "null"]}
# By a column's kind, the forms of a cell to rely on. Other text is parsed as a file's would be.
_CELL_SCHEMAS: dict[str, dict[str, Any]] = {
    "number": {
        "type": ["number", "string", "null"],
        "pattern": r"^(-?[0-9]{1,15}(\.[0-9]{1,15})?)?$",
    },
    "boolean": {"enum": [True, False, 0, 1, "Yes", "No", "yes", "no", None]},
    "date": {"type": ["string", "null"], "format": "date"},
    "vector": {"type": ["array", "null"], "items": {"type": "number"}},
}


def narrow_to_model(
    general: dict[str, Any], model: ServedModel, shows_rows: bool
) -> dict[str, Any]:
    """Copy a description, add the model's columns and an example, and drop what does not apply."""
    description = deepcopy(general)
    schemas = description["components"]["schemas"]
    predict_fields = schemas["Predict"]["properties"]
    explain_fields = schemas["Explain"]["properties"]
    record = model.record
    columns = dict(zip(model.saved.needed, record.columns.encoding.reader.columns, strict=True))

    row_schema = _row_schema(columns, record.time_column)
    predict_fields["rows"]["items"] = row_schema
    explain_fields["rows"]["items"] = row_schema

    # Even the commonest category can be one person's email address.
    example_row = {
        name: _example_cell(column) if shows_rows else None for name, column in columns.items()
    }
    for body_name in ("Predict", "Explain", "Similar"):
        schemas[body_name]["examples"] = [{"rows": [example_row]}]

    if not record.target.has_ranges:
        del predict_fields["coverage"]
    if record.target.positive_class() is None:
        del predict_fields["threshold"]
    if model.summary.classes is None:
        del explain_fields["label"]
    else:
        explain_fields["label"] = {"enum": [*to_json_value(model.summary.classes), None]}
    if not isinstance(record, StoresRows):
        del description["paths"]["/similar"]
        del schemas["Similar"]
    return description


def _row_schema(columns: dict[str, ColumnReader], time_column: str | None) -> dict[str, Any]:
    """Return the JSON Schema of a row, which needs all these columns but the time."""
    return {
        "type": "object",
        "properties": {
            name: _CELL_SCHEMAS.get(column.kind, _ANY_CELL_SCHEMA)
            for name, column in columns.items()
        },
        "required": [name for name in columns if name != time_column],
        "additionalProperties": _ANY_CELL_SCHEMA,
    }


def _example_cell(column: ColumnReader) -> Any:
    """Return a category's commonest level, and for any other column a missing value."""
    for level in column.levels:
        if level and not level.startswith(REMOVED_LEVEL_PREFIX):
            return level
    return None
