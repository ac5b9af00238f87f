"""The stored rows nearest to some queries. The command line uses this without scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn, with_notes
from farmetric._core.wording import quote, quote_list, unique_column_name
from farmetric.data.files.names import fold_name
from farmetric.data.row_store import RowStore
from farmetric.data.tables import Table, as_table
from farmetric.data.tables.cells import canonical_text, format_cell, native_kind
from farmetric.embeddings.model import Adapter
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.model import Model
from farmetric.questions.similar.filters import matching
from farmetric.questions.training_rows import warn_of_own_rows
from farmetric.search.index import Index
from farmetric.table_metric.model import TableMetric
from farmetric.table_metric.unseen import embed

# Further candidates that are measured again, in case float32 put them in the wrong order.
_SPARE = 4
_BLOCK_CELLS, _TYPICAL_OF = 1 << 22, 25


@dataclass(frozen=True, eq=False)
class Lookup:
    """A search among those of a model's stored rows that are eligible in ``index``."""

    record: Model | Adapter | TableMetric
    row_store: RowStore
    index: Index

    @classmethod
    def of(
        cls, record: Model | Adapter | TableMetric, where: Any = None, target: str | None = None
    ) -> "Lookup":
        """In a filter, the labels may also go by the name of the ``target``."""
        if (row_store := record.row_store) is None:
            raise InputError("This adapter stores no rows to search among. Add some with add_rows.")
        if where is None:
            return cls(record, row_store, row_store.index)
        count = len(row_store.points)
        if isinstance(where, str):
            mask = matching(where, lambda name: _column(row_store, name, target))
        elif (mask := np.asarray(where)).dtype != bool or mask.shape != (count,):
            raise InputError(f"where must be text, or a mask of the {count:,} stored rows.")
        if not mask.any():
            named = f" {quote(where)}" if isinstance(where, str) else ""
            raise InputError(f"No stored row passes the filter{named}. Check its values.")
        return cls(record, row_store, row_store.index.restricted_to(mask))

    def of_stored(self, own: Array, count: int, pool: ThreadPool) -> pd.DataFrame:
        """For the stored rows at these positions, each of which is left out of its own answer."""
        ids, index = self.row_store.row_ids[own], self.index
        return self._frame(ids, index.points[own], index, count, pool, own)

    @with_notes
    def of_new(self, X: Any, count: int, pool: ThreadPool) -> pd.DataFrame:
        record, table, index = self.record, as_table(_framed(X)), self.index
        ids = record.query_ids(X, table)
        if isinstance(record, Adapter):
            return self._frame(ids, placed(record, table, pool), index, count, pool)
        encoding = record.columns.encoding
        is_given = np.isin(encoding.names, table.names)
        if encoding.named and table.named and 0 < is_given.sum() < len(is_given):
            queries, points = _under_some_columns(record, table, is_given, pool)
            return self._frame(ids, queries, Index(points, index.eligible), count, pool)
        found = self._frame(ids, queries := record.embed(table, pool), index, count, pool)
        nearest = found["distance"].to_numpy()[:: min(count, len(index.eligible))]
        warn_of_own_rows(
            record, ids, queries, pool, nearest if index is self.row_store.index else None
        )
        return found

    def positions(self, ids: Any) -> Array:
        """Of the stored rows with these ids."""
        known, wanted = (
            self.row_store.row_ids,
            list(ids) if pd.api.types.is_list_like(ids) else [ids],
        )
        if not wanted:
            raise InputError("ids is empty; give at least one id, or None for every training row.")
        positions = _find(known, wanted)
        if not all(positions):
            # An id typed at a prompt is text, whatever it was in training.
            spelled = _find(known.map(canonical_text), [canonical_text(each) for each in wanted])
            positions = [exact or loose for exact, loose in zip(positions, spelled, strict=True)]
        for each, found in zip(wanted, positions, strict=True):
            if not found:
                raise InputError(
                    f"No training row has the id {str(each)!r}. Ids look like "
                    f"{quote_list(known[:3])}."
                )
            if len(found) > 1:
                raise InputError(
                    f"{len(found):,} training rows have the id {str(each)!r}. Ask with the row's "
                    "values instead, or fit with ids that do not repeat."
                )
        return np.array(positions)[:, 0]

    def _frame(
        self,
        ids: pd.Index,
        queries: Array,
        index: Index,
        count: int,
        pool: ThreadPool,
        own: Array | None = None,
    ) -> pd.DataFrame:
        distances, indices = _ranked(queries, index, count, pool, own)
        if indices.max() < 0:
            raise InputError("No other stored row passes the filter than the one asked about.")
        cells = _stored_cells(self.row_store, indices[indices >= 0])
        return neighbour_frame(self.row_store, ids, distances, indices, cells)


def placed(record: Model | Adapter | TableMetric, table: Table, pool: ThreadPool) -> Array:
    """New rows in the learned space."""
    if isinstance(record, Adapter):
        return record.adaptation.transform(record.vectors(table), pool)
    return record.embed(table, pool)


def neighbour_frame(
    row_store: RowStore,
    queries: pd.Index,
    distances: Array,
    indices: Array,
    cells: dict[str, Any] | None = None,
) -> pd.DataFrame:
    """A line for each neighbour, indexed by the position of its query, since ids can repeat."""
    positions, ranks = np.nonzero(indices >= 0)
    rows = indices[positions, ranks]
    columns = {"query": queries[positions], "rank": ranks + 1, "id": row_store.row_ids[rows]}
    columns |= {} if row_store.labels is None else {"label": row_store.labels[rows]}
    columns |= {"distance": distances[positions, ranks]}
    taken = {*columns, *(cells or ())}
    for name, values in (cells or {}).items():
        columns[unique_column_name(name, taken) if name in columns else name] = values
    return pd.DataFrame(columns, positions, copy=False)


def stored_values(row_store: RowStore, rows: Array) -> pd.DataFrame:
    return pd.DataFrame(_stored_cells(row_store, rows), rows)


def _stored_cells(row_store: RowStore, rows: Array) -> dict[str, Any]:
    """The kept columns but for vectors, which nobody reads, and then the carried ones."""
    cells: dict[str, Any] = {}
    if (kept := row_store.kept) is not None:
        vectors = [n for n, x in zip(kept.names, kept.columns, strict=False) if x.values.ndim > 1]
        cells = {name: each for name, each in kept.cells(rows).items() if name not in vectors}
    if (carried := row_store.carried) is not None:
        cells |= {name: each for name, each in carried.cells(rows).items() if name not in cells}
    return {name: _typed(each) for name, each in cells.items()}


def _typed(cells: Any) -> Any:
    """A frame finds the type of text by itself, but not that of other objects."""
    if cells.dtype != object or (len(cells) and isinstance(cells[0], str)):
        return cells
    return pd.Series(cells).infer_objects().array


def likely_cells(model: Model, table: Table, pool: ThreadPool) -> dict[str, Any]:
    """For each kept column that one row lacks, what is typical among the rows most like it."""
    is_given = np.isin(model.columns.encoding.names, table.names)
    query, points = with_notes(_under_some_columns)(model, table, is_given, pool).data
    near = model.rows.frame(Index.of(points).nearest(query, _TYPICAL_OF, pool)[1][0])
    found = {}
    for name in near.columns[~is_given]:
        cells = near[name].dropna()
        if native_kind(cells.dtype) in ("number", "date"):
            found[name] = next(iter(cells.sort_values().iloc[len(cells) // 2 :]), None)
        else:
            # Vectors cannot be counted.
            texts = cells.map(format_cell)
            found[name] = cells[texts == texts.mode()[0]].iloc[0] if len(cells) else None
    return found


def _framed(X: Any) -> Any:
    return X.to_frame() if isinstance(X, pd.Series) else X


def _under_some_columns(
    model: Model | TableMetric, table: Table, is_given: Array, pool: ThreadPool
) -> tuple[Array, Array]:
    """The queries and the stored rows in the part of the learned space that these columns span."""
    whole = model.columns.encoding
    encoding = whole.keep(whole.sources[is_given])
    absent = [name for name, given in zip(whole.names, is_given, strict=True) if not given]
    warn(
        f"The query lacks {quote_list(absent)}, so rows are compared on "
        f"{quote_list(encoding.names)} alone."
    )
    metric = model.metric.restricted(np.isin(whole.groups, encoding.sources))
    queries = embed(table, encoding, metric, None, pool, quiet=False)
    return queries, embed(model.rows.table(), encoding, metric, None, pool, quiet=True)


def _ranked(
    queries: Array, index: Index, count: int, pool: ThreadPool, own: Array | None
) -> tuple[Array, Array]:
    """By the distance in float64 and then by position, however the candidates were found."""
    points, indices = index.points, index.nearest(queries, count + _SPARE, pool, own)[1]
    distances = np.empty(indices.shape)
    for block in blocks(len(queries), _BLOCK_CELLS // (indices.shape[1] * points.shape[1])):
        offsets = np.subtract(points[indices[block]], queries[block, None], dtype=np.float64)
        distances[block] = np.sqrt(np.vecdot(offsets, offsets).astype(np.float32), dtype=np.float64)
    distances[indices < 0] = np.inf
    order = np.lexsort([indices, distances])[:, :count]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def _column(row_store: RowStore, name: str, target: str | None) -> pd.Series:
    ids, stored = row_store.row_ids, row_store.columns
    own: dict[str, Any] = {"id": ids, str(ids.name): ids}
    if row_store.labels is not None:
        own |= dict.fromkeys(["label", target or "label"], row_store.labels)
    known = [*stored, *(each for each in own if each not in stored)]
    fitting = (
        [name] if name in known else [each for each in known if fold_name(each) == fold_name(name)]
    )
    if len(fitting) != 1:
        raise InputError(
            f"The filter names {quote(name)}, but the model stores only {quote_list(known, 30)}. "
            "Store other columns with `fit --carry` (in Python, carry=)."
        )
    [name] = fitting
    if name not in stored:
        column = pd.Series(own[name], name=name)
    else:
        column = stored[name].table().column(stored[name].names.index(name))
    # Beside a missing value, whole numbers would become floats and lose digits.
    is_whole = column.dtype == object and pd.api.types.infer_dtype(column) == "integer"
    return column.astype("string") if is_whole and column.hasnans else column.infer_objects()


def _find(known: pd.Index, wanted: list[Any]) -> list[list[int]]:
    # The hash table of such an index is built once, and a date is not looked up by its beginning.
    if known.is_unique and (known.dtype.kind == "i" or known.dtype == "str"):
        return [[known.get_loc(each)] if each in known else [] for each in wanted]
    found: dict[Any, list[int]] = {each: [] for each in wanted}
    for position, name in enumerate(known.tolist()):
        if name in found:
            found[name].append(position)
    return [found[each] for each in wanted]
