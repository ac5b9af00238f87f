"""Find the stored rows that are nearest to some queries, and lay them out as a frame."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, InputError
from farmetric._core.notes import warn, with_notes
from farmetric._core.wording import quote, quote_list, unique_column_name
from farmetric.data.files.names import fold_name
from farmetric.data.row_store import RowStore
from farmetric.data.tables import Table, as_table
from farmetric.data.tables.cells import canonical_text
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.capabilities import StoresRows, StoresTable
from farmetric.questions.similar.filters import rows_matching
from farmetric.questions.training_rows import warn_of_training_rows
from farmetric.search.index import Index
from farmetric.table_metric.unseen import embed


class Nearest(NamedTuple):
    """These are the neighbours of the queries with these ``ids``, as `Index.nearest` gives them."""

    ids: pd.Index
    distances: Array
    indices: Array


@dataclass(frozen=True, eq=False)
class Lookup:
    """A look-up searches those of a record's stored rows that are eligible in ``index``."""

    record: StoresRows
    row_store: RowStore
    index: Index

    @classmethod
    def of(cls, record: StoresRows, where: Any = None, target: str | None = None) -> Self:
        """Prepare a search of the rows that ``where`` picks, which is a filter or a mask.

        In a filter, the labels may also go by the name of the ``target``.
        """
        row_store = record.row_store
        if row_store is None:
            raise InputError("This adapter stores no rows to search among. Add some with add_rows.")
        if where is None:
            return cls(record, row_store, row_store.index)
        if isinstance(where, str):
            mask = rows_matching(where, lambda name: _filter_column(row_store, name, target))
        else:
            mask = np.asarray(where)
            n_rows = len(row_store.points)
            if mask.dtype != bool or mask.shape != (n_rows,):
                raise InputError(f"where must be text, or a mask of the {n_rows:,} stored rows.")
        if not mask.any():
            quoted = f" {quote(where)}" if isinstance(where, str) else ""
            raise InputError(f"No stored row passes the filter{quoted}. Check its values.")
        return cls(record, row_store, row_store.index.restricted_to(mask))

    def of_stored(self, rows: Array, count: int, pool: ThreadPool) -> pd.DataFrame:
        """List the neighbours of the stored rows at these positions. No row is its own."""
        return self.frame(self.nearest_to_stored(rows, count, pool))

    @with_notes
    def of_new(self, X: Any, count: int, pool: ThreadPool) -> pd.DataFrame:
        """List the neighbours of new rows. Rows that lack columns are compared on the others."""
        table = query_table(X)
        return self.frame(self.nearest_to_new(table, self.record.query_ids(X, table), count, pool))

    def nearest_to_stored(self, rows: Array, count: int, pool: ThreadPool) -> Nearest:
        """Find what `of_stored` lists."""
        ids = self.row_store.row_ids[rows]
        return self.nearest_to_points(ids, self.index.points[rows], count, pool, exclude=rows)

    def nearest_to_points(
        self, ids: pd.Index, points: Array, count: int, pool: ThreadPool, exclude: Array | None
    ) -> Nearest:
        """Find the neighbours of points in the learned space, but for each its excluded row."""
        distances, indices = _nearest_reranked(points, self.index, count, pool, exclude)
        if indices.max() < 0:
            raise InputError("No stored row passes the filter except the query itself.")
        return Nearest(ids, distances, indices)

    def nearest_to_new(self, table: Table, ids: pd.Index, count: int, pool: ThreadPool) -> Nearest:
        """Find what `of_new` lists."""
        record = self.record
        if not isinstance(record, StoresTable):
            queries = record.embed(table, pool)
            return Nearest(ids, *_nearest_reranked(queries, self.index, count, pool))

        is_given = given_columns(record, table)
        if not is_given.all():
            names = np.array(record.columns.encoding.names, object)
            warn(
                f"The query lacks {quote_list(names[~is_given])}, so rows are compared on "
                f"{quote_list(names[is_given])} alone."
            )
            queries, points = embed_on_given_columns(record, table, is_given, pool)
            index = Index(points, self.index.eligible)
            return Nearest(ids, *_nearest_reranked(queries, index, count, pool))

        queries = record.embed(table, pool)
        distances, indices = _nearest_reranked(queries, self.index, count, pool)
        # Under a filter, the nearest listed row need not be the nearest stored row.
        nearest_distances = distances[:, 0] if self.index is self.row_store.index else None
        warn_of_training_rows(record, ids, queries, pool, nearest_distances)
        return Nearest(ids, distances, indices)

    def frame(self, nearest: Nearest, figures: dict[str, Array] | None = None) -> pd.DataFrame:
        """Return the `neighbour_frame`, with any further ``figures`` and the stored cells."""
        cells = _stored_cells(self.row_store, nearest.indices[nearest.indices >= 0])
        return neighbour_frame(self.row_store, *nearest, cells, figures)

    def positions(self, ids: Any) -> Array:
        """Return the positions of the stored rows with these ids, each of which must name one."""
        stored_ids = self.row_store.row_ids
        wanted = list(ids) if pd.api.types.is_list_like(ids) else [ids]
        if not wanted:
            raise InputError("ids is empty; give at least one id, or None for every training row.")
        matches = _rows_with_ids(stored_ids, wanted)
        if not all(matches):
            # An id typed at a prompt is text, whatever it was in training.
            wanted_texts = [canonical_text(row_id) for row_id in wanted]
            text_matches = _rows_with_ids(stored_ids.map(canonical_text), wanted_texts)
            matches = [exact or loose for exact, loose in zip(matches, text_matches, strict=True)]
        for row_id, rows in zip(wanted, matches, strict=True):
            if not rows:
                raise InputError(
                    f"No training row has the id {str(row_id)!r}. Ids look like "
                    f"{quote_list(stored_ids[:3])}."
                )
            if len(rows) > 1:
                raise InputError(
                    f"{len(rows):,} training rows have the id {str(row_id)!r}. Ask with the row's "
                    "values instead, or fit with ids that do not repeat."
                )
        return np.array(matches)[:, 0]


def query_table(X: Any) -> Table:
    """Read the queries as a table, where a series is one column."""
    return as_table(X.to_frame() if isinstance(X, pd.Series) else X)


def given_columns(record: StoresTable, table: Table) -> Array:
    """Return a mask of the kept columns that the queries have, which is all unless by name."""
    encoding = record.columns.encoding
    is_given = np.isin(encoding.names, table.names)
    goes_by_name = encoding.named and table.named and is_given.any()
    return is_given if goes_by_name else np.ones_like(is_given)


def embed_on_given_columns(
    model: StoresTable, table: Table, is_given: Array, pool: ThreadPool
) -> tuple[Array, Array]:
    """Return the queries and the stored rows under the metric of only some of the kept columns."""
    full_encoding = model.columns.encoding
    encoding = full_encoding.keep(full_encoding.sources[is_given])
    metric = model.metric.restricted(np.isin(full_encoding.groups, encoding.sources))
    queries = embed(table, encoding, metric, None, pool, quiet=False)
    return queries, embed(model.rows.table(), encoding, metric, None, pool, quiet=True)


def neighbour_frame(
    row_store: RowStore,
    query_ids: pd.Index,
    distances: Array,
    indices: Array,
    cells: dict[str, Any] | None = None,
    figures: dict[str, Array] | None = None,
) -> pd.DataFrame:
    """Return a line for each neighbour, indexed by the position of its query, since ids can repeat.

    ``distances`` and ``indices`` have a line for each query, in which an index of -1 is no row.
    ``figures`` have the same shape, and become further columns, as do the neighbours' ``cells``.
    """
    queries, ranks = np.nonzero(indices >= 0)
    rows = indices[queries, ranks]
    columns = {"query": query_ids[queries], "rank": ranks + 1, "id": row_store.row_ids[rows]}
    if row_store.labels is not None:
        columns["label"] = row_store.labels[rows]
    columns["distance"] = distances[queries, ranks]
    for name, values in (figures or {}).items():
        columns[name] = values[queries, ranks]
    if cells:
        taken = {*columns, *cells}
        for name, values in cells.items():
            columns[unique_column_name(name, taken) if name in columns else name] = values
    return pd.DataFrame(columns, queries, copy=False)


def stored_values(row_store: RowStore, rows: Array) -> pd.DataFrame:
    """Return the readable columns of the stored rows at these positions, indexed by those."""
    return pd.DataFrame(_stored_cells(row_store, rows), rows)


def _stored_cells(row_store: RowStore, rows: Array) -> dict[str, Any]:
    """Return the kept columns but for vectors, which nobody reads, and then the carried ones."""
    columns: dict[str, Any] = {}
    kept = row_store.kept
    if kept is not None:
        # Only the stored rows of a frame have ``columns``.
        named_columns = zip(kept.names, kept.columns, strict=False)
        vectors = [name for name, column in named_columns if column.values.ndim > 1]
        columns = {name: cells for name, cells in kept.cells(rows).items() if name not in vectors}
    if row_store.carried is not None:
        for name, cells in row_store.carried.cells(rows).items():
            columns.setdefault(name, cells)
    return {name: _with_inferred_type(cells) for name, cells in columns.items()}


def _with_inferred_type(cells: Any) -> Any:
    """Infer the type of an array of objects. A frame does that by itself only for text."""
    if cells.dtype != object or (len(cells) and isinstance(cells[0], str)):
        return cells
    return pd.Series(cells).infer_objects().array


def _nearest_reranked(
    queries: Array,
    index: Index,
    count: int,
    pool: ThreadPool,
    exclude: Array | None = None,
    n_spare: int = 4,
    block_cells: int = 1 << 22,
) -> tuple[Array, Array]:
    """Return the distances and positions of each query's nearest rows, in a reproducible order.

    The index's candidates are measured again in float64, and ties go to the first row. There are
    ``n_spare`` further candidates, in case float32 put them in the wrong order.
    """
    points = index.points
    _, indices = index.nearest(queries, count + n_spare, pool, exclude)
    distances = np.empty(indices.shape)
    for block in blocks(len(queries), block_cells // (indices.shape[1] * points.shape[1])):
        offsets = np.subtract(points[indices[block]], queries[block, None], dtype=np.float64)
        squares = np.vecdot(offsets, offsets).astype(np.float32)
        distances[block] = np.sqrt(squares, dtype=np.float64)
    distances[indices < 0] = np.inf
    order = np.lexsort([indices, distances])[:, :count]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def _filter_column(row_store: RowStore, name: str, target: str | None) -> pd.Series:
    """Return what a filter means by a name: a stored column, or else the ids or the labels."""
    stored = row_store.columns
    ids = row_store.row_ids
    ids_and_labels: dict[str, Any] = {"id": ids, str(ids.name): ids}
    if row_store.labels is not None:
        ids_and_labels["label"] = row_store.labels
        ids_and_labels[target or "label"] = row_store.labels

    name = _resolve_name(name, list(stored | ids_and_labels))
    if name in stored:
        column = stored[name].table().column(stored[name].names.index(name))
    else:
        column = pd.Series(ids_and_labels[name], name=name)
    # Beside a missing value, whole numbers would become floats and lose digits.
    is_whole = column.dtype == object and pd.api.types.infer_dtype(column) == "integer"
    return column.astype("string") if is_whole and column.hasnans else column.infer_objects()


def _resolve_name(name: str, available: list[str]) -> str:
    """Return the name itself if it is available, or else the only one that folds to the same."""
    if name in available:
        return name
    matches = [other for other in available if fold_name(other) == fold_name(name)]
    if len(matches) != 1:
        raise InputError(
            f"The filter names {quote(name)}, but the model stores only "
            f"{quote_list(available, 30)}.",
            ForPrograms(" Store other columns with `fit --carry` (in Python, carry=)."),
        )
    return matches[0]


def _rows_with_ids(stored_ids: pd.Index, wanted: list[Any]) -> list[list[int]]:
    """Return for each wanted id the positions of all the rows that have it."""
    # Such an index builds its hash table once. One of dates would also match a date's beginning.
    if stored_ids.is_unique and (stored_ids.dtype.kind == "i" or stored_ids.dtype == "str"):
        return [[stored_ids.get_loc(row_id)] if row_id in stored_ids else [] for row_id in wanted]
    rows_by_id: dict[Any, list[int]] = {row_id: [] for row_id in wanted}
    for position, row_id in enumerate(stored_ids.tolist()):
        if row_id in rows_by_id:
            rows_by_id[row_id].append(position)
    return [rows_by_id[row_id] for row_id in wanted]
