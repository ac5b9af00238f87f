"""Find for each row a few small sets of changes that would give it a wanted prediction."""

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
from farmetric.questions.output_formats import append_columns
from farmetric.questions.similar.as_stored import as_stored
from farmetric.search.index import Index

NOT_CAUSAL_CAVEAT = (
    "These changes describe the model, and are not causal: making them need not change the outcome."
)


@dataclass(frozen=True, eq=False)
class Counterfactuals:
    """These are the counterfactuals of some rows. All but ``originals`` have a line for each.

    Attributes
    ----------
    queries : ndarray of int
        The position of the row that it is for, in ascending order.
    cells : DataFrame
        Its kept columns.
    changed : ndarray of bool
        Which of those differ from the row's.
    predictions : ndarray
    originals : DataFrame
        The kept columns of each row that was asked about.
    """

    queries: Array
    cells: pd.DataFrame
    changed: Array
    predictions: Array
    originals: pd.DataFrame

    def changes(self, line: int) -> list[str]:
        """Write each change of one counterfactual, such as "age: 30 → 45"."""
        before = self.originals.iloc[[self.queries[line]]]
        after = self.cells.iloc[[line]]
        return [
            f"{after.columns[column]}: {format_cell_in_words(before.iat[0, column])} → "
            f"{format_cell_in_words(after.iat[0, column])}"
            for column in np.flatnonzero(self.changed[line])
        ]


@with_notes
def find_counterfactuals(
    model: Model,
    X: Any,
    goal: Goal,
    freedoms: Array,
    count: int,
    pool: ThreadPool,
    excluded: int | None = None,
) -> Counterfactuals:
    """Find up to ``count`` counterfactuals for each row of X.

    The stored row at the position ``excluded`` is neither a donor nor a neighbour.
    """
    table = model.with_default_time(as_table(X), quiet=False)
    encoding = model.columns.encoding
    ids = model.query_ids(X, table)
    points = model.embed(table, pool)
    originals = as_stored(model, table)
    may_donate = goal.examples & (model.target.weights > 0) & (np.arange(model.n_rows) != excluded)
    donor_index = model.neighbourhood.index.restricted_to(may_donate)

    def search(row: int) -> tuple[pd.DataFrame, Array]:
        """Return the cells of one row's counterfactuals, and a mask of the changed ones."""
        original = originals.iloc[[row]]
        donors = _choose_donors(model, donor_index, points[row], original, freedoms)
        frame = pd.concat([original.astype(object), model.rows.frame(donors).astype(object)])
        cells = encoding.cells(Table(frame.infer_objects(), encoding.names, True))
        numbers = cells.matrix.block(slice(None))
        rows = model.encode_cells(cells)
        solutions = BeamSearch(model, goal, freedoms, rows, numbers, excluded, SERIAL).best(count)
        new_cells = np.take_along_axis(frame.to_numpy(), solutions, axis=0)
        return pd.DataFrame(new_cells, dtype=object), solutions > 0

    frames, masks = zip(*pool.map(search, range(table.n_rows)), strict=True)
    queries = np.repeat(np.arange(table.n_rows), [len(mask) for mask in masks])
    cells = pd.concat(frames, ignore_index=True).set_axis(encoding.names, axis=1).infer_objects()
    predictions = _predict(model, cells, excluded, pool)
    alternatives = Counterfactuals(queries, cells, np.concatenate(masks), predictions, originals)
    _warn_of_rows_without_changes(alternatives, ids, freedoms)
    return alternatives


def counterfactual_frame(
    model: Model, ids: pd.Index, alternatives: Counterfactuals
) -> pd.DataFrame:
    """Lay counterfactuals out as the frame that `farmetric.counterfactuals` returns."""
    queries = alternatives.queries
    columns = {
        "query": ids[queries],
        "rank": np.arange(len(queries)) - queries.searchsorted(queries) + 1,
        **model.target.point_columns(alternatives.predictions),
        "n_changes": alternatives.changed.sum(axis=1),
        "changes": ["; ".join(alternatives.changes(line)) for line in range(len(queries))],
    }
    frame = append_columns(pd.DataFrame(columns).set_axis(queries), alternatives.cells)
    frame.attrs["notes"] = [NOT_CAUSAL_CAVEAT]
    return frame


def _choose_donors(
    model: Model,
    index: Index,
    point: Array,
    row: pd.DataFrame,
    freedoms: Array,
    n_searched: int = 1024,
    n_best: int = 32,
    stride: int = 4,
) -> Array:
    """Return the positions of the stored rows whose cells one row may take.

    The ``n_searched`` nearest examples of the goal are ranked by how few limits they break, and
    then by distance. The donors are the ``n_best``, and of the others one in every ``stride``.
    """
    if not len(index.eligible):
        return index.eligible
    _, [donors] = index.nearest(point[None], n_searched)
    if freedoms.any():
        encoding = model.columns.encoding
        before = encoding.cells(Table(row, encoding.names, True)).matrix.block(slice(None))
        after = encoding.cells(model.rows.table(donors)).matrix.block(slice(None))
        breaks_limit = np.select(
            [freedoms == FIXED, freedoms == UP, freedoms == DOWN],
            [after != before, after < before, after > before],
            False,
        )
        donors = donors[np.argsort(breaks_limit.sum(axis=1), kind="stable")]
    return np.asarray(np.append(donors[:n_best], donors[n_best::stride]))


def _predict(model: Model, cells: pd.DataFrame, excluded: int | None, pool: ThreadPool) -> Array:
    """Predict the finished counterfactuals from their cells, as any new rows would be."""
    if not len(cells):
        return np.empty((0, model.target.prediction_width))
    table = Table(cells, model.columns.encoding.names, True)
    exclude = None if excluded is None else np.full(len(cells), excluded)
    queries = model.queries(table, pool, exclude, ranges=False, quiet=True)
    return np.concatenate([model.ensemble.predict(query) for query in queries])


def _warn_of_rows_without_changes(
    alternatives: Counterfactuals, ids: pd.Index, freedoms: Array
) -> None:
    """Name the rows that need no change, and those for which none was found."""
    satisfied = alternatives.queries[~alternatives.changed.any(axis=1)]
    if len(satisfied):
        warn(f"Rows that already get the desired prediction: {quote_list(ids[satisfied])}.")
    unsolved = np.setdiff1d(np.arange(len(ids)), alternatives.queries)
    if len(unsolved):
        limited = [alternatives.cells.columns[column] for column in np.flatnonzero(freedoms)]
        hint = f" Free more columns ({quote_list(limited)}), or ask for less." if limited else ""
        warn(
            f"No counterfactual was found for {len(unsolved):,} of {len(ids):,} rows: "
            f"{quote_list(ids[unsolved])}. No allowed change that was tried gives the desired "
            f"prediction and stays within the training distribution.{hint}"
        )
