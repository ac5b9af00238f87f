"""Find the stored rows that are nearest to new rows, to a typed row or to other stored rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import Option, UsageError
from farmetric.data.files import match_column
from farmetric.predictor.capabilities import StoresRows
from farmetric.questions.similar.lookup import Lookup, stored_values
from farmetric.search.plain import quickest_pool
from farmetric.storage.saved import SavedModel
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import numbered_from_1, open_model
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.new_rows import NewRows
from farmetric.workflows.reading.typed_row import query_frame

# A stored query's label is among its cells under this name, which no column has.
QUERY_LABEL = "\0label"


class Matches(NamedTuple):
    """These are the cells of some ``queries``, if looked up, and a row for each neighbour."""

    queries: pd.DataFrame | None
    neighbours: pd.DataFrame


@dataclass(frozen=True, eq=False)
class SimilarRows:
    """This has the lazy ``chunks`` of matches, with the model's record and its target's name."""

    chunks: Iterator[Matches]
    record: StoresRows
    target: str | None

    def ranked_columns(self) -> list[str]:
        """Return the carried columns, and then the kept ones by their importance."""
        row_store = self.record.row_store
        carried = () if row_store is None or row_store.carried is None else row_store.carried.names
        return [*carried, *self.record.ranked_names()]


@dataclass(frozen=True, kw_only=True)
class LookupJob(Job):
    """Such a job finds each query's ``n_neighbors`` nearest rows, among those that meet ``where``.

    If the file has neither a table nor a typed row, the queries are the stored rows that it names,
    or all of them.
    """

    model: str
    file: NewRowsFile
    where: Sequence[str] = ()
    n_neighbors: int = 5

    def __post_init__(self) -> None:
        file = self.file
        if file.table is None and file.id is not None:
            raise UsageError(
                Option("id"),
                " names a column of TABLE. For a training row, use ",
                Option("row", "ID"),
                ".",
            )
        if file.query and (file.table is not None or file.row):
            raise UsageError(
                Option("query"), " takes the place of TABLE and ", Option("row"), ". Leave one out."
            )

    @property
    def _asks_about_stored_rows(self) -> bool:
        return self.file.table is None and not self.file.query

    def _open(self) -> tuple[SavedModel, Lookup]:
        """Read the model file, and prepare the search of its rows."""
        saved = open_model(self.model)
        record = numbered_from_1(saved.require(StoresRows))
        return saved, Lookup.of(record, self._condition(), saved.facts.get("target"))

    def _condition(self) -> str | None:
        """Join the conditions into one filter, or return None if there are none."""
        if len(self.where) > 1:
            return " and ".join(f"({condition})" for condition in self.where)
        return self.where[0] if self.where else None

    def _stored_queries(self, lookup: Lookup) -> Array:
        """Return the positions of the named stored rows, or of all."""
        if self.file.row:
            return lookup.positions(self.file.row)
        return np.arange(len(lookup.row_store.points))

    def _new_queries(
        self, saved: SavedModel, listener: Listener, width: int
    ) -> Iterable[pd.DataFrame]:
        """Return the typed row, or the table in chunks for lines of ``width`` cells."""
        if self.file.query:
            cells = {match_column(saved.needed, name): cell for name, cell in self.file.query}
            return [query_frame(cells, dtype=None)]
        rows = NewRows(saved, self.file, listener, with_stored=True, allows_absent=True)
        return rows.chosen(self.n_neighbors * width)


@dataclass(frozen=True, kw_only=True)
class SimilarJob(LookupJob):
    """This job lists the nearest rows, and a stored query's own cells if ``with_query_cells``."""

    with_query_cells: bool = False

    def run(self, listener: Listener) -> SimilarRows:
        """Return the matches, which are found as they are read."""
        saved, lookup = self._open()
        target = saved.facts.get("target")
        if self._asks_about_stored_rows:
            return SimilarRows(self._match_stored(saved, lookup), lookup.record, target)
        return SimilarRows(self._match_new(saved, lookup, listener), lookup.record, target)

    def _match_stored(self, saved: SavedModel, lookup: Lookup) -> Iterator[Matches]:
        """Yield the neighbours of the named stored rows, or of all, as one chunk."""
        row_store = lookup.row_store
        positions = self._stored_queries(lookup)
        with quickest_pool(len(positions), row_store.points.size, saved.n_jobs) as pool:
            neighbours = lookup.of_stored(positions, self.n_neighbors, pool)
        cells = stored_values(row_store, positions) if self.with_query_cells else None
        if cells is not None and row_store.labels is not None:
            cells = cells.assign(**{QUERY_LABEL: row_store.labels[positions]})
        yield Matches(cells, neighbours)

    def _match_new(
        self, saved: SavedModel, lookup: Lookup, listener: Listener
    ) -> Iterator[Matches]:
        """Yield the neighbours of the typed row, or of each chunk of the table."""
        row_store = lookup.row_store
        for chunk in self._new_queries(saved, listener, 5 + len(row_store.columns)):
            with quickest_pool(len(chunk), row_store.points.size, saved.n_jobs) as pool:
                neighbours = lookup.of_new(chunk, self.n_neighbors, pool).warn_and_unwrap()
            yield Matches(chunk, neighbours)
