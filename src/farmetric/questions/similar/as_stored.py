"""Write new rows' cells as the stored ones are written, so that the two can stand side by side."""

import numpy as np
import pandas as pd

from farmetric.data.tables import Table, store_rows
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.matrix import sample_rows
from farmetric.data.tables.written.guess import MAX_EXACT_INTEGER
from farmetric.predictor.capabilities import StoresTable


def as_stored(record: StoresTable, table: Table, n_sampled: int = 1000) -> pd.DataFrame:
    """Return the table's kept columns, with the booleans and the integers of the stored rows.

    A file's reader turns "Yes" into True, and whole numbers into floats, where the training frame
    may have had neither. The stored spellings are taken from ``n_sampled`` rows.
    """
    encoding = record.columns.encoding
    positions = encoding.locate(table)
    frame = store_rows(encoding.read(table, positions), positions).frame(np.arange(table.n_rows))
    frame = frame.set_axis(encoding.names, axis=1).infer_objects()
    stored = record.rows.table(sample_rows(record.n_rows, n_sampled))
    dtypes = stored.values.dtypes if stored.is_frame else [stored.values.dtype] * frame.shape[1]
    for position, (name, stored_dtype) in enumerate(zip(encoding.names, dtypes, strict=True)):
        column = frame[name]
        if encoding.reader.columns[position].kind == "boolean" and column.dtype != stored_dtype:
            frame[name] = _respell_booleans(column, like=stored.column(position))
        elif stored_dtype.kind in "iu" and _holds_whole_floats(column):
            frame[name] = column.astype(np.int64)
    return frame


def _respell_booleans(column: pd.Series, like: pd.Series) -> list[object]:
    """Replace each cell by the spelling that its truth value has in another column, if any."""
    spellings = like.dropna().drop_duplicates()
    spelling_of = dict(zip(read_numbers(spellings, "boolean")[0], spellings, strict=True))
    truths, _ = read_numbers(column, "boolean")
    return [spelling_of.get(truth, cell) for truth, cell in zip(truths, column, strict=True)]


def _holds_whole_floats(column: pd.Series) -> bool:
    if column.dtype.kind != "f":
        return False
    return bool(((column % 1 == 0) & (column.abs() < MAX_EXACT_INTEGER)).all())
