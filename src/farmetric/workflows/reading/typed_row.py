"""Make one new row from cells that the user typed in place of a table."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from farmetric._core.errors import InputError, Option, UsageError
from farmetric._core.notes import refuse_unparsed_cells, warn, with_notes
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.data.files import match_column
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import format_cell_in_words
from farmetric.numerics.threads import UNCOMPILED
from farmetric.predictor.capabilities import Predicts, StoresTable
from farmetric.predictor.model import Model
from farmetric.questions.imputation import Donors
from farmetric.storage.saved import SavedModel
from farmetric.workflows.job import Listener, refuse_beside
from farmetric.workflows.reading.files import NewRowsFile
from farmetric.workflows.reading.new_rows import NewRows
from farmetric.workflows.reading.tally import Tally

_QUERY = Option("query")


def require_table_or_query(file: NewRowsFile) -> None:
    """Raise a `UsageError` unless exactly one of a table and a typed row is given."""
    if file.table is None and not file.query:
        raise UsageError("Missing TABLE, or ", Option("query", "COLUMN=VALUE"), " in its place.")
    if file.table is not None and file.query:
        raise UsageError(_QUERY, " takes the place of TABLE. Leave one out.")


def table_or_query(saved: SavedModel, file: NewRowsFile, listener: Listener) -> NewRows:
    """Return the typed row if there is one, and otherwise the table's rows.

    Only a typed row can lack columns, which are then `NewRows.absent`.
    """
    reader = _TypedRow if file.query else NewRows
    return reader(saved, file, listener)


def query_frame(cells: dict[str, Any], dtype: type | None = object) -> pd.DataFrame:
    """Return a frame of one row, which the answers call "the query"."""
    index = pd.Index(["the query"], name="row")
    return pd.DataFrame({name: [cell] for name, cell in cells.items()}, index, dtype=dtype)


class _TypedRow(NewRows):
    """A typed row is a table of one chunk, which need not have all the columns."""

    def chunks(self, width: int = 1) -> Iterator[pd.DataFrame]:
        """Yield the one row. A cell that cannot be parsed is an error here, not a warning."""
        refuse_beside("query", id=self.file.id, carry=self.file.carry, row=self.file.row)
        record = self._saved.require(Predicts)
        typed = self._typed_cells()
        if record.time_column not in typed:
            self.needed = [name for name in self.needed if name != record.time_column]
        if not typed.keys() & self.needed:
            raise InputError(
                _QUERY, f" gives no column that the model uses: {quote_list(self.needed, 10)}."
            )
        frame = query_frame({name: typed.get(name) for name in self.needed})
        parsed = with_notes(list)(record.read_blocks(as_table(frame)))
        refuse_unparsed_cells(parsed.notes)
        self.absent = [name for name in self.needed if name not in typed]
        self.needed = [name for name in self.needed if name in typed]
        if self.absent and not isinstance(record, StoresTable):
            raise InputError(
                f"The query lacks {quote_list(self.absent, 10)}, and a compact model has no rows "
                "to impute from. Give every column, with ",
                Option("query", "COLUMN="),
                " for a missing value, or use the full model.",
            )
        self.tally = Tally(None, n_rows=1, is_novelty_shown=self.tally.is_novelty_shown)
        yield frame[self.needed]
        self.tally.report(self.listener)

    def _typed_cells(self) -> dict[str, str | None]:
        """Return the cells by the model's names for their columns. An empty cell is None."""
        cells: dict[str, str | None] = {}
        for column, value in self.file.query:
            name = match_column(self.inputs, column)
            if name in cells:
                raise InputError(_QUERY, f" gives {quote(name)} twice. Give it one value.")
            cells[name] = value.strip() or None
        return cells


def with_typical_cells(
    model: Model, given: pd.DataFrame, absent: list[str], max_listed: int = 20
) -> pd.DataFrame:
    """Return a typed row with its donors' typical cell in each absent column, and list those."""
    donors = Donors.of(model, as_table(given), UNCOMPILED)
    imputed = {name: donors.typical_cell(name) for name in absent}
    listed = [f"{name} = {format_cell_in_words(imputed[name])}" for name in absent[:max_listed]]
    if len(absent) > max_listed:
        listed.append("...")
    warn(
        f"The query lacks {format_count(len(absent), 'column')}, imputed from its nearest "
        f"training rows: {', '.join(listed)}."
    )
    return query_frame(given.iloc[0].to_dict() | imputed)
