"""The rows under the header: dropping filler and footers, and naming the columns."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric.data.files.footer import FOOTER_ROWS, without_footer
from farmetric.data.files.job import Job
from farmetric.data.files.layout import Row, is_value
from farmetric.data.files.names import ROW_NAME
from farmetric.data.tables.notes import Rank

REMARKS = "Rows skipped that have only a remark beside the table: {count}."


def frame_table(chunks: Iterable[pa.Table], header: Row | None, job: Job) -> Iterator[pa.Table]:
    """Name the columns of text chunks, and drop the rows and columns that are not data."""
    kept: list[int] = []
    names: list[str] = []
    held = None
    for chunk in chunks:
        chunk = _without_filler(chunk, header, job)
        chunk = _without_remarks(chunk, kept or _main_columns(chunk, header), job)
        if not chunk.num_rows:
            continue
        if not kept:
            kept, names = _name_columns(chunk, header, job)
        for index in set(range(chunk.num_columns)).difference(kept):
            stray = len(chunk) - chunk.column(index).null_count
            if held is not None:
                template = "Cells left out of a column with no name: {count}."
                job.notes.count(template, stray, rank=Rank.DOUBT)
        chunk = chunk.select(kept).rename_columns(names)
        # A chunk is held back until it is known not to end in the footer.
        if held is not None and chunk.num_rows <= FOOTER_ROWS:
            chunk = pa.concat_tables([held, chunk])
        elif held is not None:
            yield held
        held = chunk
    if held is not None:
        yield without_footer(held, job)


def _main_columns(chunk: pa.Table, header: Row | None) -> list[int]:
    """The columns that surely belong to the table: those with a name, or mostly filled."""
    names = header or [""] * chunk.num_columns
    main = [
        i for i, each in enumerate(chunk.columns) if names[i] or 2 * each.null_count < len(each)
    ]
    return main or list(range(chunk.num_columns))


def _without_remarks(chunk: pa.Table, columns: list[int], job: Job) -> pa.Table:
    """Drop the rows whose only cells are in columns that the table does not otherwise use."""
    if len(columns) == chunk.num_columns:
        return chunk
    outside = _rows_equal(chunk.select(columns), [""] * len(columns))
    if not len(outside):
        return chunk
    inside = _without_rows(chunk, outside)
    used = {*columns, *(i for i, each in enumerate(inside.columns) if each.null_count < len(each))}
    remarks = _rows_equal(chunk.select(sorted(used)), [""] * len(used))
    if len(remarks):
        cells = (column[int(remarks[0])].as_py() for column in chunk.columns)
        example = next((cell for cell in cells if cell and cell.strip()), None)
        job.notes.count(REMARKS, len(remarks), example)
    return _without_rows(chunk, remarks)


def _name_columns(chunk: pa.Table, header: Row | None, job: Job) -> tuple[list[int], list[str]]:
    names = list(header or [""] * chunk.num_columns)
    blank = [not name or bool(re.fullmatch(r"Unnamed: \d+", name)) for name in names]
    filled = [index for index, column in enumerate(chunk.columns) if column.null_count < len(chunk)]
    if header is None:  # positions name these columns, so an empty one must keep its place
        kept = list(range(filled[0] if job.format == "excel" else 0, filled[-1] + 1))
    else:
        kept = sorted({*filled, *(index for index in range(len(names)) if not blank[index])})
        first = chunk.column(kept[0])
        if blank[kept[0]] and len(first.unique()) > len(first) / 2:
            fractions = pc.match_substring_regex(first, r"^\W*\d*[.,]\d+$")
            if not pc.any(fractions).as_py():
                names[kept[0]] = ROW_NAME
                job.notes.add(f"The first column has no name; it is kept as text, as {ROW_NAME!r}.")
    return kept, [names[index] for index in kept]


def _without_filler(chunk: pa.Table, header: Row | None, job: Job) -> pa.Table:
    """Drop empty rows, and the copies of the header that joining files leaves."""
    unwanted = _rows_equal(chunk, [""] * chunk.num_columns)
    if header and chunk.num_columns > 1 and not all(map(is_value, filter(None, header))):
        copies = _rows_equal(chunk, header)
        job.notes.count("Repeats of the header skipped: {count}.", len(copies))
        unwanted = np.concatenate([unwanted, copies])
    return _without_rows(chunk, unwanted)


def _without_rows(chunk: pa.Table, rows: Array) -> pa.Table:
    return chunk.take(np.delete(np.arange(len(chunk)), rows)) if len(rows) else chunk


def _rows_equal(chunk: pa.Table, row: Row) -> Array:
    matching = np.arange(len(chunk))
    for column, cell in zip(chunk.columns, row, strict=True):
        if not len(matching):
            break
        cells = column if len(matching) == len(chunk) else column.take(matching)
        equal = pc.equal(pc.utf8_trim_whitespace(cells), cell).fill_null(not cell)
        matching = matching[equal.to_numpy()]
    return matching
