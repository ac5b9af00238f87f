"""A row's cells as fields of a form, and the row that typing into them makes."""

import math
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.apps.explorer.bodies import Row
from farmetric.apps.explorer.grid import Json
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell, format_cell_in_words, native_kind
from farmetric.embeddings.model import Adapter
from farmetric.predictor.model import Model
from farmetric.questions.counterfactuals.goals import fixed_by_default, is_ordered
from farmetric.questions.segments.conditions import ranked_names

_MOST_FIELDS, _MOST_OPTIONS = 200, 300


def original(space: Workspace, body: Row) -> pd.DataFrame:
    """The kept cells, or for an adapter none, indexed by the row's id."""
    ids = space.ids if not body.new else [] if space.batch is None else space.batch.cells.index
    if body.row >= len(ids):
        raise InputError("There is no such row. Pick one on the map, or search for its id.")
    if body.new and space.batch is not None:
        return space.batch.cells.iloc[[body.row]]
    kept = space.row_store.kept
    frame = pd.DataFrame(index=[0]) if kept is None else kept.frame([body.row])
    return frame.set_axis(space.ids[[body.row]])


def edited(space: Workspace, body: Row) -> pd.DataFrame:
    frame, kinds = original(space, body).copy(), _kinds(space)
    for name, text in body.edits.items():
        if name not in kinds:
            raise InputError(f"The model has no column {quote(name)} to edit.")
        cell = _typed(space, name, kinds[name], text.strip()) if text.strip() else None
        frame[name] = pd.Series([cell], frame.index, dtype=object).infer_objects()
    return frame


def fields(space: Workspace, row: pd.DataFrame) -> list[Json]:
    record = space.record
    fixed = []
    if isinstance(record, Model):
        fixed = space.once("fixed by default", lambda: fixed_by_default(space.model))
    found = []
    for name, kind in list(_kinds(space).items())[:_MOST_FIELDS]:
        value, options = as_typed(row[name].iloc[0]), None
        if kind in ("category", "boolean") and len(known := _options(space, name)) <= _MOST_OPTIONS:
            options = list(dict.fromkeys([*known, value, ""]))
        ordered = isinstance(record, Model) and is_ordered(
            record, record.columns.encoding.names.index(name)
        )
        found.append(
            {
                "name": name,
                "kind": kind,
                "value": value,
                "options": options,
                "ordered": ordered,
                "limit": "fixed" if name in fixed else "free",
            }
        )
    return found


def as_typed(cell: Any) -> str:
    if isinstance(cell, bool | np.bool_):
        return format_cell_in_words(cell)
    return (
        str(cell) if isinstance(cell, np.float32) and cell == cell else format_cell(cell, digits=15)
    )


def as_number(text: str, subject: str) -> float:
    """A comma could mark decimals or thousands, so it is never guessed at."""
    try:
        if math.isfinite(number := float(text.replace("\N{MINUS SIGN}", "-"))):
            return number
    except ValueError:
        pass
    raise InputError(f"{subject} must be a number such as 1200.5, not {quote(text)}.")


def _kinds(space: Workspace) -> dict[str, str]:
    """Of the columns that can be typed, the most important first."""
    if isinstance(space.record, Adapter):
        return {}
    kinds = space.saved.kinds
    return {name: kinds[name] for name in ranked_names(space.record) if kinds[name] != "vector"}


def _options(space: Workspace, name: str) -> dict[str, Any]:
    def work() -> dict[str, Any]:
        return dict(sorted({as_typed(x): x for x in space.cells[name].dropna().unique()}.items()))

    return space.once(("options", name), work)


def _typed(space: Workspace, name: str, kind: str, text: str) -> Any:
    if kind in ("category", "boolean"):
        return _options(space, name).get(text, text)
    dtype = space.cells[name].dtype
    if kind == "number" and dtype.kind in "biuf":
        return as_number(text, name)
    if native_kind(dtype) != "date":
        return text
    try:
        return pd.to_datetime(text, format="ISO8601")
    except ValueError:
        raise InputError(f"{name} must be a date such as 2024-01-31, not {quote(text)}.") from None
