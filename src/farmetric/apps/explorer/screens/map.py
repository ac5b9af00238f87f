"""Place the stored rows on the map, and describe a group that the user selects there."""

import hashlib

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, percent, quote
from farmetric.apps.explorer.bodies import Lasso, LayoutChoice, RowSearch, RowSelection, Settings
from farmetric.apps.explorer.paging import Json, PagedTable, truncate
from farmetric.apps.explorer.screens.colours import colour_groups
from farmetric.apps.explorer.table_columns import stored_row_columns
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell
from farmetric.questions.output_formats import append_columns
from farmetric.questions.segments.groups import mean_in_words, mean_target, typical_rows
from farmetric.questions.segments.rules import differences, find_rule, rule_quality_in_words
from farmetric.questions.similar.lookup import Lookup


def places(workspace: Workspace, body: LayoutChoice) -> Json:
    """Return the coordinates of every stored row."""
    layout = workspace.layout(body.quick)
    points = workspace.row_store.points
    row_places = workspace.cached(
        ("places", body.quick), lambda: layout.place_without_overlap(points)
    )
    return as_coordinates(row_places)


def ids(workspace: Workspace, _: Settings) -> Json:
    """Return the id of every stored row, as text."""
    return {"ids": _id_texts(workspace).tolist()}


def find(workspace: Workspace, body: RowSearch, *, max_matches: int = 8) -> Json:
    """Return the rows with exactly this id. Failing that, return those that contain the text.

    An id is matched first, and then each column of text.
    """
    id_texts = _id_texts(workspace)
    exact = id_texts[id_texts.str.casefold() == body.text.casefold()]
    matches = exact
    if exact.empty:
        cells = workspace.cells.select_dtypes(["object", "string"])
        labels = [id_texts[_contains(id_texts, body.text)]]
        for _, column in cells.items():
            texts = column[_contains(column, body.text)].map(format_cell)
            labels.append(id_texts[texts.index] + " · " + texts.astype(str))
        matches = pd.concat(labels)
        matches = matches[~matches.index.duplicated()]
    if matches.empty:
        examples = " and ".join(id_texts[:2])
        raise InputError(f"No row has {quote(body.text)}. Ids look like {examples}.")
    listed = matches[:max_matches]
    return {
        "isExact": len(exact) == 1,
        "count": len(matches),
        "matches": [{"row": row, "label": truncate(label, 60)} for row, label in listed.items()],
    }


def remember(workspace: Workspace, body: Lasso) -> Json:
    """Store a lasso's rows, and return a key that is short enough for the page's address."""
    n_rows = len(workspace.ids)
    if min(body.rows) < 0 or max(body.rows) >= n_rows:
        raise InputError("These are not rows of the model.")
    is_circled = np.isin(np.arange(n_rows), body.rows)
    key = hashlib.sha256(is_circled.tobytes()).hexdigest()[:10]
    workspace.lassos[key] = is_circled
    return {"drawn": key}


def group(
    workspace: Workspace, body: RowSelection, *, max_differences: int = 6, n_typical: int = 5
) -> Json:
    """Describe the selected rows: their mean target, a rule, and how they differ from the rest."""
    is_selected = _selection_mask(workspace, body)
    rows = np.flatnonzero(is_selected)
    rule = find_rule(workspace.conditions, is_selected)

    group_mean = mean_target(workspace.record, rows)
    if "label" in group_mean:
        # Compare the shares of the same class, even if another is the commonest overall.
        has_label = np.asarray(workspace.row_store.labels) == group_mean["label"]
        overall_mean = group_mean | {"mean": np.mean(has_label)}
    else:
        overall_mean = mean_target(workspace.record, np.arange(len(workspace.ids)))

    largest_differences = []
    if not is_selected.all():
        largest_differences = differences(workspace.conditions, is_selected)[:max_differences]
    typical = typical_rows(workspace.row_store.points, rows, n_typical)
    return {
        "rows": rows,
        "title": f"{format_count(len(rows), 'row')} ({percent(is_selected.mean())})",
        "mean": mean_in_words(group_mean, workspace.target_name),
        "usual": mean_in_words(overall_mean, workspace.target_name),
        "rule": rule.text,
        "ruleQuality": rule_quality_in_words(rule.precision, rule.recall),
        "differences": [vars(difference) for difference in largest_differences],
        "typical": PagedTable(stored_row_columns(workspace, typical, n_inputs=1), typical),
    }


def group_file(workspace: Workspace, body: RowSelection) -> pd.DataFrame:
    """Return the selected rows."""
    rows = np.flatnonzero(_selection_mask(workspace, body))
    return stored_rows_file(workspace, rows, body.cutoff)


def as_coordinates(places: Array) -> Json:
    """Convert places of shape (n_points, 2) to the rounded arrays "x" and "y"."""
    x, y = places.astype(float).round(5).T
    return {"x": x, "y": y}


def stored_rows_file(workspace: Workspace, rows: Array, cutoff: int) -> pd.DataFrame:
    """Return some stored rows for download: their ids, targets, held-out predictions and cells."""
    frame = pd.DataFrame({str(workspace.ids.name or "row"): workspace.ids[rows]}, rows)
    labels = workspace.row_store.labels
    if labels is not None:
        frame = append_columns(frame, pd.DataFrame({workspace.target_heading: labels[rows]}))
    if workspace.predicts:
        predictions = workspace.output_frame(workspace.held_out.predictions, cutoff)
        frame = append_columns(frame, predictions.iloc[rows])
    return append_columns(frame, workspace.cells.iloc[rows])


def _id_texts(workspace: Workspace) -> pd.Series:
    """Return each stored row's id as text, indexed by its position."""
    texts = (format_cell(row_id) for row_id in workspace.ids)
    return workspace.cached("id texts", lambda: pd.Series(list(texts), dtype=str))


def _contains(column: pd.Series, text: str) -> Array:
    """Return a mask of the cells that contain the text, regardless of case."""
    is_match = column.astype("string").str.contains(text, case=False, regex=False, na=False)
    return np.asarray(is_match, bool)


def _selection_mask(workspace: Workspace, body: RowSelection) -> Array:
    """Return a mask of the selected rows, or raise an InputError if there is none."""
    is_selected = np.zeros(len(workspace.ids), bool)
    lookup = Lookup.of(workspace.record, body.where, workspace.target_name)
    is_selected[lookup.index.eligible] = True
    if body.only is not None:
        is_selected &= colour_groups(workspace, body).codes == body.only
    if body.drawn is not None:
        if body.drawn not in workspace.lassos:
            raise InputError("That group was drawn on another model. Clear it, and draw again.")
        is_selected &= workspace.lassos[body.drawn]
    if not is_selected.any():
        raise InputError("No row is both in the chosen group and in the filter. Clear one.")
    return is_selected
