"""Clean the rows under the header: drop what is not data, and name the columns."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric.data.files.context import ReadContext
from farmetric.data.files.footer import MAX_FOOTER_ROWS, without_footer
from farmetric.data.files.layout import Row, is_value
from farmetric.data.files.names import ROW_NAME
from farmetric.data.tables.notes import NoteRank

SIDE_REMARKS_NOTE = "Rows skipped that have only a remark beside the table: {count}."


def clean_body(
    chunks: Iterable[pa.Table], header: Row | None, context: ReadContext
) -> Iterator[pa.Table]:
    """Name the columns of text chunks, and drop the rows and columns that are not data.

    The first chunk that has any data decides which columns belong to the table.
    """
    table_columns: list[int] = []
    names: list[str] = []
    # A chunk is held back until it is known not to end in the footer.
    pending = None
    for chunk in chunks:
        chunk = _without_filler(chunk, header, context)
        chunk = _without_side_remarks(chunk, table_columns or _main_columns(chunk, header), context)
        if not chunk.num_rows:
            continue
        if pending is None:
            table_columns, names = _choose_columns(chunk, header, context)
        else:
            _note_cells_outside(chunk, table_columns, context)
        chunk = chunk.select(table_columns).rename_columns(names)

        if pending is None:
            pending = chunk
        elif chunk.num_rows <= MAX_FOOTER_ROWS:
            pending = pa.concat_tables([pending, chunk])
        else:
            yield pending
            pending = chunk
    if pending is not None:
        yield without_footer(pending, context)


def _without_filler(chunk: pa.Table, header: Row | None, context: ReadContext) -> pa.Table:
    """Drop empty rows, and the copies of the header that concatenating files leaves."""
    filler = _empty_rows(chunk)
    if header and chunk.num_columns > 1 and not all(map(is_value, filter(None, header))):
        header_copies = _rows_equal_to(chunk, header)
        context.notes.count("Repeats of the header skipped: {count}.", len(header_copies))
        filler = np.concatenate([filler, header_copies])
    return _without_rows(chunk, filler)


def _main_columns(chunk: pa.Table, header: Row | None) -> list[int]:
    """List the columns that surely belong to the table, being named or mostly filled."""
    names = header or [""] * chunk.num_columns
    main = [
        position
        for position, column in enumerate(chunk.columns)
        if names[position] or 2 * column.null_count < len(column)
    ]
    return main or list(range(chunk.num_columns))


def _without_side_remarks(
    chunk: pa.Table, main_columns: list[int], context: ReadContext
) -> pa.Table:
    """Drop the rows whose only cells are in columns that the table does not otherwise use."""
    if len(main_columns) == chunk.num_columns:
        return chunk
    suspect_rows = _empty_rows(chunk.select(main_columns))
    if not len(suspect_rows):
        return chunk
    used_columns = {*main_columns, *_filled_columns(_without_rows(chunk, suspect_rows))}
    remark_rows = _empty_rows(chunk.select(sorted(used_columns)))
    if len(remark_rows):
        cells = (column[int(remark_rows[0])].as_py() for column in chunk.columns)
        example = next((cell for cell in cells if cell and cell.strip()), None)
        context.notes.count(SIDE_REMARKS_NOTE, len(remark_rows), example)
    return _without_rows(chunk, remark_rows)


def _choose_columns(
    chunk: pa.Table, header: Row | None, context: ReadContext
) -> tuple[list[int], list[str]]:
    """Return the positions and the names of the columns that belong to the table."""
    names = list(header or [""] * chunk.num_columns)
    filled = _filled_columns(chunk)
    if header is None:
        # Positions name these columns, so an empty one must keep its place.
        first = filled[0] if context.format == "excel" else 0
        positions = list(range(first, filled[-1] + 1))
    else:
        named = {position for position, name in enumerate(names) if not _is_unnamed(name)}
        positions = sorted(named.union(filled))
        first = positions[0]
        if first not in named and _holds_row_names(chunk.column(first)):
            names[first] = ROW_NAME
            context.notes.add(f"The first column has no name; it is kept as text, as {ROW_NAME!r}.")
    return positions, [names[position] for position in positions]


def _is_unnamed(name: str) -> bool:
    """Tell whether a header cell is blank, or is what pandas writes for one that was."""
    return not name or re.fullmatch(r"Unnamed: \d+", name) is not None


def _holds_row_names(column: pa.ChunkedArray) -> bool:
    """Tell whether a column's cells are mostly distinct, and none of them is a decimal number."""
    if len(column.unique()) <= len(column) / 2:
        return False
    return not pc.any(pc.match_substring_regex(column, r"^\W*\d*[.,]\d+$")).as_py()


def _note_cells_outside(chunk: pa.Table, table_columns: list[int], context: ReadContext) -> None:
    """Note the cells that a later chunk has in columns that the first chunk left empty."""
    for position in set(range(chunk.num_columns)).difference(table_columns):
        n_cells = len(chunk) - chunk.column(position).null_count
        template = "Cells left out of a column with no name: {count}."
        context.notes.count(template, n_cells, rank=NoteRank.DOUBT)


def _filled_columns(chunk: pa.Table) -> list[int]:
    """List the columns that have at least one cell."""
    columns = enumerate(chunk.columns)
    return [position for position, column in columns if column.null_count < len(column)]


def _without_rows(chunk: pa.Table, rows: Array) -> pa.Table:
    return chunk.take(np.delete(np.arange(len(chunk)), rows)) if len(rows) else chunk


def _empty_rows(chunk: pa.Table) -> Array:
    """Return the positions of the rows that hold nothing but white space."""
    return _rows_equal_to(chunk, [""] * chunk.num_columns)


def _rows_equal_to(chunk: pa.Table, row: Row) -> Array:
    """Return the positions of the rows that equal ``row`` once their cells are stripped."""
    matching = np.arange(len(chunk))
    for column, cell in zip(chunk.columns, row, strict=True):
        if not len(matching):
            break
        cells = column if len(matching) == len(chunk) else column.take(matching)
        is_equal = pc.equal(pc.utf8_trim_whitespace(cells), cell).fill_null(not cell)
        matching = matching[is_equal.to_numpy()]
    return matching
