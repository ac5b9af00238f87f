"""One row that --query gives in place of a table."""

from argparse import Namespace
from collections.abc import Iterator

import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.notes import refuse_unparsed_cells, warn, with_notes
from farmetric._core.wording import format_count, quote, quote_list
from farmetric.apps.cli.new_rows import NewRows
from farmetric.apps.cli.options import UsageError, refuse_beside
from farmetric.apps.cli.tally import Tally
from farmetric.data.files import match_column
from farmetric.data.tables import as_table
from farmetric.data.tables.cells import format_cell_in_words
from farmetric.numerics.threads import UNCOMPILED
from farmetric.predictor.model import Model
from farmetric.questions.similar.lookup import likely_cells
from farmetric.storage.saved import Saved


def check_source(options: Namespace) -> None:
    if options.table is None and options.query is None:
        raise UsageError("Missing TABLE, or --query COLUMN=VALUE in its place.")
    if options.table is not None and options.query is not None:
        raise UsageError("--query takes the place of TABLE. Leave one out.")


def rows_to_ask(saved: Saved, options: Namespace) -> NewRows:
    return (_TypedRow if options.query else NewRows)(saved, options)


class _TypedRow(NewRows):
    def chunks(self, width: int = 1) -> Iterator[pd.DataFrame]:
        refuse_beside("query", self.options, *{"id", "carry", "row"} & vars(self.options).keys())
        cells: dict[str, str | None] = {}
        for column, value in self.options.query:
            if (name := match_column(self.inputs, column)) in cells:
                raise InputError(f"--query gives {quote(name)} twice. Give it one value.")
            cells[name] = value.strip() or None
        if self._record.time_column not in cells:
            self.needed = [name for name in self.needed if name != self._record.time_column]
        if not cells.keys() & self.needed:
            raise InputError(
                f"--query gives no column that the model uses: {quote_list(self.needed, 10)}."
            )
        index, given = pd.Index(["the query"], name="row"), [x for x in self.needed if x in cells]
        frame = pd.DataFrame({name: [cells[name]] for name in given}, index, dtype=object)
        absent, likely = [name for name in self.needed if name not in cells], {}
        if absent and isinstance(self._record, Model):
            # To the model, a missing value can mean something that the user does not intend.
            likely = likely_cells(self._record, as_table(frame), UNCOMPILED)
            taken = ", ".join(
                f"{name} = {format_cell_in_words(likely[name])}" for name in absent[:20]
            )
            warn(
                f"The query lacks {format_count(len(absent), 'column')}, filled as is typical of "
                f"the training rows most like it: {taken}{', ...' * (len(absent) > 20)}."
            )
        elif absent:
            warn(f"The query lacks {quote_list(absent, 10)}, which count as missing values.")
        row = {name: [(likely | cells).get(name)] for name in self.needed}
        frame = pd.DataFrame(row, index, dtype=object)
        refuse_unparsed_cells(with_notes(list)(self._record.read_blocks(as_table(frame))).notes)
        self.tally = Tally(None, n_rows=1)
        yield frame
        self.tell()
