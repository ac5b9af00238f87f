"""Transpose a table whose samples are its columns, as in a matrix of gene expression."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from farmetric._core.errors import InputError, Option
from farmetric.data.files import limits
from farmetric.data.files.cells import as_text
from farmetric.data.files.context import ReadContext
from farmetric.data.files.layout import is_value
from farmetric.data.files.names import ROW_NAME, are_numbered
from farmetric.data.tables.written.text import tidy


def transposed(chunks: Iterable[pa.Table], context: ReadContext) -> Iterator[pa.Table]:
    """Yield the whole table transposed, as one chunk.

    The file's first column gives the column names, and its header gives the ids, as `ROW_NAME`.
    """
    kept = limits.collect(chunks)
    if not sum(map(len, kept)):
        return
    table = pa.concat_tables(kept)
    limits.check_size(n_columns=len(table))
    has_header = any(table.column_names) and not are_numbered(table.column_names)
    names, table = _split_off_names(table, has_header, context)
    if names[-1] == "!series_matrix_table_end":  # the last line of a Gene Expression Omnibus file
        names.pop()
        table = table.slice(0, len(names))
    table = _without_annotations(table, context)
    if not table.num_columns:
        raise InputError("The file has only one column, so leave out ", Option("transpose"), ".")

    # The cells of the file's row r are at r, r + n_rows, r + 2 n_rows and so on.
    n_rows = len(table)
    n_samples = table.num_columns
    cells = pa.concat_arrays(_with_one_type(table))
    cells = cells.take(np.arange(n_samples * n_rows).reshape(n_samples, n_rows).T.ravel())
    columns = [cells.slice(row * n_samples, n_samples) for row in range(n_rows)]

    # What the file declared about its columns does not hold for its rows.
    context.declared_kinds.clear()
    context.ordered_levels.clear()
    context.zones.clear()
    if has_header:
        context.declared_kinds[ROW_NAME] = "id"
        columns.insert(0, pa.array(table.column_names, pa.string()))
        names.insert(0, ROW_NAME)
    yield pa.table(columns, names=names)


def _split_off_names(
    table: pa.Table, has_header: bool, context: ReadContext
) -> tuple[list[str], pa.Table]:
    """Return a name for each of the file's rows, and the table without the column that held them.

    That is the index that pandas saved, or a first column of whole numbers under a header, since
    genes may be numbered, or else the first column of words. A bare matrix has none.
    """
    for position, name in enumerate(table.column_names):
        if context.declared_kinds.get(name) == "id":
            return _as_names(table.column(position)), table.remove_column(position)
    for position, column in enumerate(table.columns):
        may_be_numbered = has_header and position == 0
        are_numbers = may_be_numbered and all(map(str.isdigit, _as_names(column)))
        if are_numbers or not _is_mostly_numeric(column.combine_chunks()):
            return _as_names(column), table.remove_column(position)
    return [""] * len(table), table


def _as_names(column: pa.ChunkedArray) -> list[str]:
    return list(tidy(as_text(column.combine_chunks())).fill_null("").to_pylist())


def _without_annotations(table: pa.Table, context: ReadContext) -> pa.Table:
    """Drop the columns of words, such as a gene's description, from among columns of numbers."""
    is_sample = [_is_mostly_numeric(column.combine_chunks()) for column in table.columns]
    if 2 * sum(is_sample) <= len(is_sample):
        return table
    for name, keep in zip(table.column_names, is_sample, strict=True):
        if not keep:
            context.notes.add_column("Left out as annotations, not samples: {columns}.", name)
    return table.select(np.flatnonzero(is_sample).tolist())


def _is_mostly_numeric(column: pa.Array, n_probed: int = 200) -> bool:
    """Tell whether most of a column's last cells are numbers, dates or booleans."""
    cells = as_text(column[-n_probed:]).drop_null().to_pylist()
    return 2 * sum(is_value(cell.strip()) for cell in cells) >= len(cells)


def _with_one_type(table: pa.Table) -> list[pa.Array]:
    """Return the columns as floats if all are stored as numbers, and otherwise as text."""
    columns = [column.combine_chunks() for column in table.columns]
    types = {column.type for column in columns}
    if len(types) == 1:
        return columns
    if all(pa.types.is_integer(each) or pa.types.is_floating(each) for each in types):
        return [column.cast(pa.float64(), safe=False) for column in columns]
    return [as_text(column) for column in columns]
