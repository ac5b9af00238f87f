"""Prepare subjects that lack a time or some columns, as a house that is yet to be sold does."""

from dataclasses import replace

import numpy as np
import pandas as pd

from farmetric._core.notes import warn
from farmetric._core.wording import format_count, quote
from farmetric.data.tables import Table
from farmetric.data.tables.cells import format_cell
from farmetric.predictor.model import Model
from farmetric.questions.imputation import cells_of, with_blank_columns
from farmetric.questions.predictions import far_row_notes


def with_valuation_times(model: Model, table: Table) -> Table:
    """Give the latest training time to the subjects that have none, with a warning."""
    table = model.with_default_time(table, quiet=False)
    name = model.time_column
    if name is None or name not in table.names or table.is_sparse:
        return table
    encoding = model.columns.encoding
    time_encoding = encoding.keep(encoding.sources[[encoding.names.index(name)]])
    is_undated = np.isnan(time_encoding.cells(table).matrix.block(slice(None))[:, 0])
    if not is_undated.any():
        return table
    assert model.dependence.times is not None
    [latest] = model.rows.frame([int(model.dependence.times.argmax())])[name]
    warn(
        f"Column {quote(name)} has no time in {format_count(int(is_undated.sum()), 'row')}, which "
        f"are valued at its latest training value, {format_cell(latest)}."
    )
    cells = cells_of(time_encoding.read(table, time_encoding.locate(table)))
    cells[name] = cells[name].astype(object).mask(is_undated, latest).infer_objects()
    return replace(table, values=cells)


def warn_of_far_cells(model: Model, table: Table, ids: pd.Index) -> None:
    """Warn of cells far outside their training range, which a search on some columns does not."""
    columns = model.far_columns(with_blank_columns(model, table))
    is_far = pd.notna(columns)
    for note in far_row_notes(int(is_far.sum()), list(ids[is_far][:3]), list(columns[is_far][:3])):
        warn(note)
