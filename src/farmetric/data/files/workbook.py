"""Write Excel workbooks, in which a user's text always stays text."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from typing import IO, Any

import pyarrow as pa

from farmetric._core.errors import InputError

# These are the limits of Excel.
_MAX_SHEET_ROWS = 1_048_576
_MAX_SHEET_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767


@contextmanager
def new_workbook(stream: IO[bytes]) -> Iterator[Any]:
    """Yield an XlsxWriter workbook that takes constant memory, so its rows must come in order."""
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        options = {
            "constant_memory": True,
            "tmpdir": scratch,
            "remove_timezone": True,
            "default_date_format": "yyyy-mm-dd hh:mm:ss",
        }
        book = xlsxwriter.Workbook(stream, options)
        book.use_zip64()
        try:
            yield book
        except BaseException:
            # Only this closes a sheet's scratch file, which Windows cannot remove while open.
            with suppress(Exception):
                book.close()
            raise
        book.close()


def write_xlsx(chunks: Iterator[pa.Table], stream: IO[bytes]) -> int:
    """Write a table as a workbook of one sheet, and return the number of rows."""
    with new_workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        return _fill_sheet(sheet, chunks)


def _fill_sheet(sheet: Any, chunks: Iterator[pa.Table], column_width: int = 18) -> int:
    """Write the header and the rows to a sheet, and return the number of rows."""
    n_rows = 0
    for chunk in chunks:
        if n_rows + len(chunk) >= _MAX_SHEET_ROWS or chunk.num_columns > _MAX_SHEET_COLUMNS:
            raise InputError(
                f"A sheet holds {_MAX_SHEET_ROWS - 1:,} rows of {_MAX_SHEET_COLUMNS:,} columns. "
                "Write CSV or Parquet instead."
            )
        if n_rows == 0:
            sheet.set_column(0, chunk.num_columns - 1, column_width)
            _write_row(sheet, 0, chunk.column_names)
        for row in zip(*(column.to_pylist() for column in chunk.columns), strict=True):
            n_rows += 1
            _write_row(sheet, n_rows, row)
    return n_rows


def _write_row(sheet: Any, row: int, cells: Iterable[object]) -> None:
    for column, cell in enumerate(cells):
        if cell is not None:
            write_cell(sheet, row, column, cell)


def write_cell(sheet: Any, row: int, column: int, cell: object, style: Any = None) -> None:
    """Write a cell with its own type, or as text if Excel cannot represent its value.

    Excel keeps 15 digits, and has no infinity and no dates before 1900.
    """
    if cell is None:
        sheet.write_blank(row, column, None, style)
    elif isinstance(cell, bool):
        sheet.write_boolean(row, column, cell, style)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (
        isinstance(cell, int) and abs(cell) < 10**15
    ):
        sheet.write_number(row, column, cell, style)
    elif isinstance(cell, date) and cell.year > 1900:
        sheet.write_datetime(row, column, cell, style)
    else:
        _write_text_cell(sheet, row, column, str(cell), style)


def _write_text_cell(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    # Excel counts UTF-16 code units, so an emoji is two characters.
    if len(text.encode("utf-16-le")) > 2 * _MAX_CELL_CHARACTERS:
        raise InputError(f"Row {row} has more text than a cell holds. Write CSV instead.")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and copy it into the sheet unescaped.
        styles = [] if style is None else [style]
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *styles)
    else:
        sheet.write_string(row, column, text, style)
