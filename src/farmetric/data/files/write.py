"""Writing a table as CSV, Parquet or xlsx, chunk by chunk."""

import codecs
import gzip
import io
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from datetime import date
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.atomic import output_stream
from farmetric._core.errors import InputError
from farmetric.data.files import limits
from farmetric.data.files.cells import as_text
from farmetric.data.files.npy import write_npy
from farmetric.data.files.parquet import PARQUET_SUFFIXES

_SUFFIXES = {".tsv": "tsv", ".xlsx": "xlsx", ".npy": "npy"} | dict.fromkeys(
    PARQUET_SUFFIXES, "parquet"
)
# Whoever gives one of these expects something else than CSV.
_UNWRITABLE = (
    *(".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".json", ".jsonl", ".feather", ".npz"),
    *(".zip", ".bz2", ".xz", ".farm", ".html", ".pdf", ".png", ".svg", ".docx"),
)
_FORMULA = r"^\s*[=+\-@]"
# A signed number or word computes nothing, and is a common label.
_HARMLESS = r"^(?:[+\-/=]+|[+\-@][\pL\pN_.,% ]*|[+-][\d.]+[eE][+-]\d+)$"
_ESCAPED = (
    "Text that a spreadsheet would run as a formula got a leading apostrophe. "
    "Parquet and xlsx keep such text as it is."
)
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767


def write_table(
    frames: pd.DataFrame | Iterable[pd.DataFrame],
    destination: str | os.PathLike[str] = "-",
    bom: bool = False,
) -> int:
    """Write a frame, or a stream of frames with the same columns, without the index.

    A file appears only once it is complete: after an error or Ctrl-C, even one raised while the
    frames are being made, an existing file is as it was.

    Parameters
    ----------
    frames : pandas.DataFrame or iterable of them
        The rows. One frame is held at a time.
    destination : str or path-like, default "-"
        A file, or ``"-"`` for standard output. The suffix decides the format, and failing that it
        is CSV. A name that ends in ``.gz`` is gzipped.
    bom : bool, default False
        Start CSV or TSV with a byte-order mark, without which Excel does not take it for UTF-8.

    Returns
    -------
    int
        The number of rows written.

    Raises
    ------
    ValueError
        If the destination cannot be written, or the table does not fit the format.
    """
    path = None if destination == "-" else Path(destination).expanduser()
    format = output_format(destination)
    terminal = path is None and sys.stdout.isatty()
    with ExitStack() as stack:
        stream: Any
        if path:
            stream = stack.enter_context(output_stream(path))
        else:
            sys.stdout.flush()
            stream = sys.stdout.buffer
            if isinstance(stream, io.FileIO):
                # Under `python -u`, a write that a full disk cuts short would raise nothing.
                stream = stack.enter_context(open(stream.fileno(), "wb", closefd=False))
        if path and path.suffix.lower() == ".gz":
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        tables = _tables([frames] if isinstance(frames, pd.DataFrame) else frames)
        if format == "parquet":
            rows = _write_parquet(tables, stream)
        elif format == "npy":
            rows = write_npy(tables, stream)
        elif format == "xlsx":
            rows = _write_xlsx(tables, stream)
        else:
            if bom and not terminal:
                stream.write(codecs.BOM_UTF8)
            rows = _write_text(tables, stream, "\t" if format == "tsv" else ",", terminal)
        stream.flush()
    return rows


def output_format(destination: str | os.PathLike[str]) -> str:
    """Name the format that `write_table` would write, or refuse one that it cannot."""
    suffix = Path(os.fspath(destination).lower().removesuffix(".gz")).suffix
    if suffix in _UNWRITABLE:
        raise InputError(f"Cannot write {suffix!r} files. Use csv, tsv, parquet or xlsx.")
    return _SUFFIXES.get(suffix, "csv")


def _tables(frames: Iterable[pd.DataFrame]) -> Iterator[pa.Table]:
    """Give at least one table, and all under the same names."""
    names = None
    for frame in frames:
        if names not in (None, names := [str(name) for name in frame.columns]):
            raise InputError("The chunks of a table must all have the same columns.")
        table = pa.table([_to_arrow(column) for _, column in frame.items()], names=names)
        step = limits.chunk_rows(len(names))
        yield from (table.slice(start, step) for start in range(0, len(table) or 1, step))
    if not names:
        raise InputError("There is no table to write.")


def _to_arrow(column: pd.Series) -> pa.Array:
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # words and numbers in one column
        values = pa.array(column.astype("string"), from_pandas=True)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    return values.cast(pa.string()) if values.type in (pa.null(), pa.large_string()) else values


def _write_text(
    tables: Iterator[pa.Table], stream: IO[bytes], delimiter: str, terminal: bool
) -> int:
    def render(values: pa.Array) -> pa.Array:
        cells = as_text(values)
        if values.type == pa.string() or pa.types.is_list(values.type):
            formula = pc.and_not(
                pc.match_substring_regex(cells, _FORMULA),
                pc.match_substring_regex(cells, _HARMLESS),
            )
            if formula.true_count:
                warnings.warn(_ESCAPED, stacklevel=4)
            cells = pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
            if terminal:
                cells = pc.replace_substring_regex(cells, r"[^\P{Cc}\n\t]", "\ufffd")
            # Semicolons too: a spreadsheet in many countries would start a new cell there.
            special = pc.match_substring_regex(cells, '[",;\t\r\n]')
            quoted = pc.binary_join_element_wise(
                '"', pc.replace_substring(cells, '"', '""'), '"', ""
            )
            cells = pc.if_else(special, quoted, cells)
        return cells.fill_null("")

    rows = 0
    for number, table in enumerate(tables):
        columns = [render(column.combine_chunks()) for column in table.columns]
        lines = pc.binary_join_element_wise(*columns, delimiter).to_pylist()
        if number == 0:
            lines.insert(0, delimiter.join(render(pa.array(table.column_names)).to_pylist()))
        # A lone missing cell is written as "", since readers skip an empty line.
        stream.write("".join((line or '""') + "\n" for line in lines).encode())
        rows += len(table)
    return rows


def _write_parquet(tables: Iterator[pa.Table], stream: IO[bytes]) -> int:
    import pyarrow.parquet as pq

    first, rows = next(tables), 0
    with pq.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except pa.ArrowInvalid as error:
                raise InputError(f"A column changes type ({error}). Write CSV instead.") from None
            rows += len(table)
    return rows


def _write_xlsx(tables: Iterator[pa.Table], stream: IO[bytes]) -> int:
    import xlsxwriter

    rows = 0
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True}
        book = xlsxwriter.Workbook(stream, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"})
        book.use_zip64()
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        try:
            for table in tables:
                if rows + len(table) >= _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
                    raise InputError(
                        f"A sheet holds {_SHEET_ROWS - 1:,} rows of {_SHEET_COLUMNS:,} columns. "
                        "Write CSV or Parquet instead."
                    )
                if rows == 0:
                    sheet.set_column(0, table.num_columns - 1, 18)
                    _write_row(sheet, 0, table.column_names)
                for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                    rows += 1
                    _write_row(sheet, rows, row)
        except BaseException:
            # Only this closes the sheet's scratch file, which Windows cannot remove while open.
            with suppress(Exception):
                book.close()
            raise
        book.close()
    return rows


def _write_row(sheet: Any, row: int, cells: Iterable[object]) -> None:
    for column, cell in enumerate(cells):
        if cell is None:
            continue
        if isinstance(cell, bool):
            sheet.write_boolean(row, column, cell)
        # Excel keeps 15 digits, and has no infinity and no dates before 1900.
        elif (isinstance(cell, float) and math.isfinite(cell)) or (
            isinstance(cell, int) and abs(cell) < 10**15
        ):
            sheet.write_number(row, column, cell)
        elif isinstance(cell, date) and cell.year > 1900:
            sheet.write_datetime(row, column, cell)
        # It counts an emoji as two characters.
        elif len((text := str(cell)).encode("utf-16-le")) > 2 * _CELL_CHARACTERS:
            raise InputError(f"Row {row} has more text than a cell holds. Write CSV instead.")
        elif text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and copy it into the sheet unescaped.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text)
