"""The map, and a group of rows on it."""

import hashlib

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, percent
from farmetric.apps.explorer.bodies import Arrangement, Lasso, Nothing, Subset
from farmetric.apps.explorer.grid import Json, grid, stored_fields
from farmetric.apps.explorer.screens.colours import colours
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell
from farmetric.predictor.model import Model
from farmetric.questions.output_formats import append_columns
from farmetric.questions.segments.groups import mean_in_words, mean_target, typical_rows
from farmetric.questions.segments.rules import differences, find_rule, rule_quality_in_words
from farmetric.questions.similar.lookup import Lookup


def places(space: Workspace, body: Arrangement) -> Json:
    layout = space.layout(body.quick)
    found = space.once(("places", body.quick), lambda: layout.spread(space.row_store.points))
    return as_points(found)


def as_points(places: Array) -> Json:
    return dict(zip("xy", places.astype(float).round(5).T, strict=True))


def ids(space: Workspace, _: Nothing) -> Json:
    return {"ids": [format_cell(each) for each in space.ids]}


def remember(space: Workspace, body: Lasso) -> Json:
    """A name for rows that were drawn round, which is short enough for the page's address."""
    if not 0 <= min(body.rows) <= max(body.rows) < len(space.ids):
        raise InputError("These are not rows of the model.")
    mask = np.isin(np.arange(len(space.ids)), body.rows)
    name = hashlib.sha256(mask.tobytes()).hexdigest()[:10]
    space.drawn[name] = mask
    return {"drawn": name}


def group(space: Workspace, body: Subset) -> Json:
    mask, record, everyone = _members(space, body), space.record, np.arange(len(space.ids))
    rows = np.flatnonzero(mask)
    rule, ours = find_rule(space.conditions, mask), mean_target(record, rows)
    usual = mean_target(record, everyone)
    if "label" in ours:
        usual = ours | {"mean": np.mean(np.asarray(space.row_store.labels) == ours["label"])}
    typical = typical_rows(space.row_store.points, rows, 5)
    return {
        "rows": rows,
        "title": f"{format_count(len(rows), 'row')} ({percent(mask.mean())})",
        "mean": mean_in_words(ours, space.target),
        "usual": mean_in_words(usual, space.target),
        "rule": rule.text,
        "fit": rule_quality_in_words(rule.precision, rule.recall),
        "differences": [vars(each) for each in differences(space.conditions, mask)[:6]]
        * (not mask.all()),
        "typical": grid(stored_fields(space, typical, 1), typical),
    }


def group_file(space: Workspace, body: Subset) -> pd.DataFrame:
    return stored_file(space, np.flatnonzero(_members(space, body)))


def stored_file(space: Workspace, rows: Array) -> pd.DataFrame:
    """Some stored rows whole, with their held-out predictions."""
    frame = pd.DataFrame(index=rows)
    if isinstance(space.record, Model):
        frame = space.held_out.predictions.frame().iloc[rows]
    first = pd.DataFrame({str(space.ids.name or "row"): space.ids[rows]}, rows)
    if (labels := space.row_store.labels) is not None:
        first = append_columns(first, pd.DataFrame({space.target or "target": labels[rows]}))
    return append_columns(append_columns(first, frame), space.cells.iloc[rows])


def _members(space: Workspace, body: Subset) -> Array:
    mask = np.zeros(len(space.ids), bool)
    mask[Lookup.of(space.record, body.where, space.target).index.eligible] = True
    if body.only is not None:
        mask &= colours(space, body).codes == body.only
    if body.drawn is not None:
        if body.drawn not in space.drawn:
            raise InputError("That group was drawn on another model. Clear it, and draw again.")
        mask &= space.drawn[body.drawn]
    if not mask.any():
        raise InputError("No row is both in the chosen group and in the filter. Clear one.")
    return mask
