"""Tables for the page, whose cells are text with a key to sort by."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from farmetric._core.wording import format_number, percent
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell, format_cell_in_words
from farmetric.predictor.targets import Classes
from farmetric.questions.predictions import Predictions

Json = dict[str, Any]
_LONGEST = 300


@dataclass(frozen=True)
class Field:
    name: str
    values: Iterable[Any]
    write: Callable[[Any], str] = format_cell_in_words


def grid(fields: list[Field], rows: Iterable[int] | None = None) -> Json:
    """Each line leads to its entry of ``rows``."""
    columns = []
    for field in fields:
        values = pd.Series(list(field.values), dtype=object).infer_objects()
        columns.append(
            {
                "name": field.name,
                "texts": [cut(field.write(each)) for each in values],
                "numbers": values.tolist() if values.dtype.kind in "iuf" else None,
            }
        )
    return {"columns": columns, "rows": None if rows is None else list(rows)}


def cut(text: str, most: int = _LONGEST) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def figure(number: Any) -> str:
    """A target's own value, with its thousands marked as an estimate's are."""
    return (
        f"{number:,.0f}"
        if isinstance(number, float) and 1e4 <= abs(number) < 1e15
        else format_cell_in_words(number)
    )


def id_field(ids: pd.Index) -> Field:
    return Field(str(ids.name or "row"), ids, format_cell)


def stored_fields(space: Workspace, rows: Any, n_columns: int) -> list[Field]:
    """Some stored rows' ids, targets and most important columns."""
    fields, labels = [id_field(space.ids[rows])], space.row_store.labels
    if labels is not None:
        fields.append(Field(space.target or "target", labels[rows], figure))
    return fields + cell_fields(space.cells.iloc[rows, :n_columns])


def cell_fields(cells: pd.DataFrame) -> list[Field]:
    return [Field(str(name), column) for name, column in cells.items()]


def prediction_fields(space: Workspace, found: Predictions, rows: Any) -> list[Field]:
    values = found.values[rows]
    if not isinstance(found.target, Classes):
        lower, upper = found.ranges[rows].T
        return [
            Field("estimate", values[:, 0], format_number),
            Field("90% range from", lower, format_number),
            Field("to", upper, format_number),
        ]
    if (positive := space.positive) is not None:
        return [Field(f"chance of {space.class_name(positive)}", values[:, positive], percent)]
    predicted = found.target.labels[values.argmax(axis=1)]
    return [Field("prediction", predicted), Field("chance", values.max(axis=1), percent)]
