"""For each row, a few small sets of changes that would give it a wanted prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import warn, with_notes
from farmetric._core.wording import quote_list
from farmetric.data.tables import Table, as_table
from farmetric.data.tables.cells import format_cell_in_words
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.predictor.model import Model
from farmetric.questions.counterfactuals.beam_search import BeamSearch
from farmetric.questions.counterfactuals.goals import DOWN, FIXED, UP, Goal
from farmetric.questions.layouts import with_carried
from farmetric.questions.similar.as_stored import as_stored
from farmetric.search.index import Index

NO_CAUSE = (
    "These changes describe the model, and are no causes: making them need not change the outcome."
)
# The nearest rows that lend their cells, and after those every fourth of a wider region.
_DONORS, _STRIDE, _REGION = 32, 4, 1024


@dataclass(frozen=True, eq=False)
class Alternatives:
    """A line each: its row's position, its kept cells, which of those changed, and its answer."""

    queries: Array
    cells: pd.DataFrame
    changed: Array
    predictions: Array
    # Each asked row's own kept cells.
    originals: pd.DataFrame

    def changes(self, line: int) -> list[str]:
        before, after = self.originals.iloc[[self.queries[line]]], self.cells.iloc[[line]]
        return [
            f"{after.columns[i]}: {format_cell_in_words(before.iat[0, i])} → "
            f"{format_cell_in_words(after.iat[0, i])}"
            for i in np.flatnonzero(self.changed[line])
        ]


@with_notes
def find_alternatives(
    model: Model,
    X: Any,
    goal: Goal,
    freedoms: Array,
    count: int,
    pool: ThreadPool,
    own: int | None = None,
) -> Alternatives:
    """``own`` is a stored row that neither lends a cell nor is a neighbour."""
    table, encoding = model.completed(as_table(X), quiet=False), model.columns.encoding
    ids, points = model.query_ids(X, table), model.embed(table, pool)
    originals = as_stored(model, table)
    examples = goal.examples(model.target) & (model.target.weights > 0)
    index = model.neighbourhood.index.restricted_to(examples & (np.arange(model.n_rows) != own))

    def search(row: int) -> tuple[pd.DataFrame, Array]:
        first = originals.iloc[[row]]
        donors = _donors(model, index, points[row], first, freedoms)
        frame = pd.concat([first.astype(object), model.rows.frame(donors).astype(object)])
        cells = encoding.cells(Table(frame.infer_objects(), encoding.names, True))
        numbers, rows = cells.matrix.block(slice(None)), model.encode_cells(cells)
        found = BeamSearch(model, goal, freedoms, rows, numbers, own, SERIAL).best(count)
        return pd.DataFrame(
            np.take_along_axis(frame.to_numpy(), found, axis=0), dtype=object
        ), found > 0

    frames, masks = zip(*pool.map(search, range(table.n_rows)), strict=True)
    queries = np.repeat(np.arange(table.n_rows), [len(each) for each in masks])
    cells = pd.concat(frames, ignore_index=True).set_axis(encoding.names, axis=1).infer_objects()
    changed, answers = np.concatenate(masks), [np.empty((0, max(2, model.target.n_outputs)))]
    if len(cells):
        exclude = None if own is None else np.full(len(cells), own)
        asked = model.queries(Table(cells, encoding.names, True), pool, exclude, False, True)
        answers = [model.ensemble.predict(query) for query in asked]
    if len(done := queries[~changed.any(axis=1)]):
        warn(f"Rows that get the wanted prediction as they are: {quote_list(ids[done])}.")
    if len(lacking := np.setdiff1d(np.arange(table.n_rows), queries)):
        limited = [encoding.names[place] for place in np.flatnonzero(freedoms)]
        hint = f" Free more columns ({quote_list(limited)}), or ask for less." if limited else ""
        warn(
            f"No counterfactual was found for {len(lacking):,} of {table.n_rows:,} rows: "
            f"{quote_list(ids[lacking])}. No allowed change that was tried gives the wanted "
            f"prediction and stays like the training rows.{hint}"
        )
    return Alternatives(queries, cells, changed, np.concatenate(answers), originals)


def as_frame(model: Model, ids: pd.Index, found: Alternatives) -> pd.DataFrame:
    queries, labels = found.queries, getattr(model.target, "labels", None)
    columns = {
        "query": ids[queries],
        "rank": np.arange(len(queries)) - queries.searchsorted(queries) + 1,
    }
    if labels is None:
        columns["prediction"] = found.predictions[:, 0]
    else:
        columns["prediction"] = labels[found.predictions.argmax(axis=1)]
        columns["probability"] = found.predictions.max(axis=1)
    columns["n_changes"] = found.changed.sum(axis=1)
    columns["changes"] = ["; ".join(found.changes(i)) for i in range(len(queries))]
    frame = with_carried(pd.DataFrame(columns).set_axis(queries), found.cells)
    frame.attrs["notes"] = [NO_CAUSE]
    return frame


def _donors(model: Model, index: Index, point: Array, row: pd.DataFrame, freedoms: Array) -> Array:
    """Near examples of the goal, and among those first the ones that break the fewest limits."""
    if not len(index.eligible):
        return index.eligible
    near = index.nearest(point[None], _REGION)[1][0]
    if freedoms.any():
        encoding = model.columns.encoding
        ours, theirs = (
            encoding.cells(each).matrix.block(slice(None))
            for each in (Table(row, encoding.names, True), model.rows.table(near))
        )
        limits = [freedoms == FIXED, freedoms == UP, freedoms == DOWN]
        broken = np.select(limits, [theirs != ours, theirs < ours, theirs > ours], False)
        near = near[np.argsort(broken.sum(axis=1), kind="stable")]
    return np.asarray(np.append(near[:_DONORS], near[_DONORS::_STRIDE]))
