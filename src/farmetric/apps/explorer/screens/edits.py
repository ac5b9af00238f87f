"""Turn a row's cells into the fields of a form, and the text typed there back into a row."""

from typing import Any

import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.apps.explorer.bodies import RowRequest
from farmetric.apps.explorer.cell_text import CellText
from farmetric.apps.explorer.paging import Json
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import native_kind
from farmetric.questions.counterfactuals.goals import fixed_by_default, is_ordered

# A column of these kinds gets a menu in place of a text field.
_MENU_KINDS = ("category", "boolean")


def original_row(workspace: Workspace, body: RowRequest) -> pd.DataFrame:
    """Return the row's kept cells without its edits, indexed by its id.

    An adapter's stored row has no kept cells.
    """
    if body.new:
        cells = workspace.new_rows(body.new_rows).cells
        if body.row < len(cells):
            return cells.iloc[[body.row]]
    elif body.row < len(workspace.ids):
        kept = workspace.row_store.kept
        row = pd.DataFrame(index=[0]) if kept is None else kept.frame([body.row])
        return row.set_axis(workspace.ids[[body.row]])
    raise InputError("There is no such row. Pick one on the map, or search for its id.")


def edited_row(workspace: Workspace, body: RowRequest) -> pd.DataFrame:
    """Return the row with its edits. A blank field is a missing value."""
    row = original_row(workspace, body).copy()
    kinds = _editable_kinds(workspace)
    for name, typed in body.edits.items():
        if name not in kinds:
            raise InputError(f"The model has no column {quote(name)} to edit.")
        text = typed.strip()
        if text == CellText.of(workspace, name).for_editing(row[name].iloc[0]):
            continue
        cell = _parse_cell(workspace, name, kinds[name], text) if text else None
        row[name] = pd.Series([cell], row.index, dtype=object).infer_objects()
    return row


def form_fields(
    workspace: Workspace, row: pd.DataFrame, *, max_fields: int = 200, max_options: int = 300
) -> list[Json]:
    """Describe a field for each editable cell. A category of few enough values gets a menu."""
    fixed_names = []
    if workspace.predicts:
        fixed_names = workspace.cached("fixed columns", lambda: fixed_by_default(workspace.model))
    fields = []
    for name, kind in list(_editable_kinds(workspace).items())[:max_fields]:
        cell_text = CellText.of(workspace, name)
        value = cell_text.for_editing(row[name].iloc[0])
        options = None
        if kind in _MENU_KINDS:
            levels = _levels_by_text(workspace, name)
            if len(levels) <= max_options:
                options = list(dict.fromkeys([*levels, value, ""]))
        fields.append(
            {
                "name": name,
                "unit": None if cell_text.unit == "%" else cell_text.unit,
                "kind": kind,
                "value": value,
                "options": options,
                "ordered": _can_limit_direction(workspace, name),
                "limit": "fixed" if name in fixed_names else "free",
            }
        )
    return fields


def _editable_kinds(workspace: Workspace) -> dict[str, str]:
    """Return the kind of each kept column but the vectors, the most important first."""
    kinds = workspace.saved.kinds
    names = workspace.record.ranked_names()
    return {name: kinds[name] for name in names if kinds[name] != "vector"}


def _can_limit_direction(workspace: Workspace, name: str) -> bool:
    """Tell whether a counterfactual can be told to move this column only up or only down."""
    if not workspace.predicts:
        return False
    model = workspace.model
    return is_ordered(model, model.columns.encoding.names.index(name))


def _levels_by_text(workspace: Workspace, name: str) -> dict[str, Any]:
    """Return a column's distinct stored values, sorted by the text that a menu shows for them."""

    def compute() -> dict[str, Any]:
        levels = workspace.cells[name].dropna().unique()
        cell_text = CellText.of(workspace, name)
        by_text = {cell_text.for_editing(level): level for level in levels}
        return dict(sorted(by_text.items()))

    return workspace.cached(("levels", name), compute)


def _parse_cell(workspace: Workspace, name: str, kind: str, text: str) -> Any:
    """Convert typed text to the type of the stored column. The model parses any that stays text."""
    if kind in _MENU_KINDS:
        return _levels_by_text(workspace, name).get(text, text)
    dtype = workspace.cells[name].dtype
    if kind == "number" and dtype.kind in "biuf":
        return CellText.of(workspace, name).parse_number(text)
    if native_kind(dtype) == "date":
        return CellText.of(workspace, name).parse_date(text, getattr(dtype, "tz", None))
    return text
