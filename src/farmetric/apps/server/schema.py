"""The OpenAPI description, narrowed to the model that is being served."""

from copy import deepcopy
from typing import Any

from farmetric.data.tables.categories import REMOVED_LEVEL_PREFIX
from farmetric.data.tables.reader import ColumnReader
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes
from farmetric.questions.output_formats import to_json_value
from farmetric.storage.saved import SavedModel

_ANY_CELL = {"type": ["string", "number", "boolean", "null"]}
# Text is read as a file's would be too, but these are the forms to rely on.
_CELLS: dict[str, dict[str, Any]] = {
    "number": {
        "type": ["number", "string", "null"],
        "pattern": r"^(-?[0-9]{1,15}(\.[0-9]{1,15})?)?$",
    },
    "boolean": {"enum": [True, False, 0, 1, "Yes", "No", "yes", "no", None]},
    "date": {"type": ["string", "null"], "format": "date"},
    "vector": {"type": ["array", "null"], "items": {"type": "number"}},
}


def narrowed(general: dict[str, Any], saved: SavedModel, shows_rows: bool) -> dict[str, Any]:
    """With the model's own columns and an example, and without what does not apply to it."""
    whole, model = deepcopy(general), saved.record
    bodies, target = whole["components"]["schemas"], model.target
    columns = dict(zip(saved.needed, model.columns.encoding.reader.columns, strict=True))
    row = {
        "type": "object",
        "properties": {name: _CELLS.get(each.kind, _ANY_CELL) for name, each in columns.items()},
        "required": [name for name in columns if name != model.time_column],
        "additionalProperties": _ANY_CELL,
    }
    # Even the commonest category can be one person's email address.
    cells = {name: _example(each) if shows_rows else None for name, each in columns.items()}
    example = {"rows": [cells]}
    for name in "Predict", "Explain":
        bodies[name]["properties"]["rows"]["items"] = row
    for name in "Predict", "Explain", "Similar":
        bodies[name]["examples"] = [example]
    predict, explain = (bodies[name]["properties"] for name in ("Predict", "Explain"))
    if isinstance(target, Classes):
        del predict["coverage"]
        explain["label"] = {"enum": [*to_json_value(target.labels), None]}
    else:
        del explain["label"]
    if target.positive_class() is None:
        del predict["threshold"]
    if not isinstance(model, Model):
        del whole["paths"]["/similar"], bodies["Similar"]
    return whole


def _example(column: ColumnReader) -> Any:
    """The commonest category, and otherwise a missing value."""
    return next((x for x in column.levels if x and not x.startswith(REMOVED_LEVEL_PREFIX)), None)
