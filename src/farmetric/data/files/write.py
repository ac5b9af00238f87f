"""Write a table as CSV, TSV, Parquet, xlsx or .npy, chunk by chunk."""

import codecs
import gzip
import io
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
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
from farmetric.data.files.workbook import write_xlsx
from farmetric.data.tables.cells import format_cell

_FORMAT_BY_SUFFIX = {
    ".tsv": "tsv",
    ".xlsx": "xlsx",
    ".npy": "npy",
    **dict.fromkeys(PARQUET_SUFFIXES, "parquet"),
}
# These are refused, since whoever gives one expects something other than CSV.
_UNWRITABLE_SUFFIXES = (
    *(".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".json", ".jsonl", ".feather", ".npz"),
    *(".zip", ".bz2", ".xz", ".farm", ".html", ".pdf", ".png", ".svg", ".docx"),
)
_FORMULA = r"^\s*[=+\-@]"
# A signed number or word computes nothing, and is a common label.
_HARMLESS = r"^(?:[+\-/=]+|[+\-@][\pL\pN_.,% ]*|[+-][\d.]+[eE][+-]\d+)$"
_ESCAPED_WARNING = (
    "Text that a spreadsheet would run as a formula got a leading apostrophe. "
    "Parquet and xlsx keep such text as it is."
)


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
    is_terminal = path is None and sys.stdout.isatty()
    with ExitStack() as stack:
        stream = _open_destination(path, stack)
        chunks = _arrow_chunks([frames] if isinstance(frames, pd.DataFrame) else frames)
        if format == "parquet":
            n_rows = _write_parquet(chunks, stream)
        elif format == "npy":
            n_rows = write_npy(chunks, stream)
        elif format == "xlsx":
            n_rows = write_xlsx(chunks, stream)
        else:
            if bom and not is_terminal:
                stream.write(codecs.BOM_UTF8)
            delimiter = "\t" if format == "tsv" else ","
            n_rows = _write_delimited(chunks, stream, delimiter, is_terminal)
        stream.flush()
    return n_rows


def output_format(destination: str | os.PathLike[str]) -> str:
    """Name the format that `write_table` would write, or refuse one that it cannot."""
    suffix = Path(os.fspath(destination).lower().removesuffix(".gz")).suffix
    if suffix in _UNWRITABLE_SUFFIXES:
        raise InputError(f"Cannot write {suffix!r} files. Use csv, tsv, parquet or xlsx.")
    return _FORMAT_BY_SUFFIX.get(suffix, "csv")


def _open_destination(path: Path | None, stack: ExitStack) -> Any:
    """Open a binary stream to a file, or to standard output for None. ``stack`` will close it."""
    if path is None:
        sys.stdout.flush()
        stdout = sys.stdout.buffer
        if isinstance(stdout, io.FileIO):
            # Under `python -u`, a write that a full disk cuts short would raise nothing.
            return stack.enter_context(open(stdout.fileno(), "wb", closefd=False))
        return stdout
    stream = stack.enter_context(output_stream(path))
    if path.suffix.lower() == ".gz":
        # With no name or time in its header, the same table always gives the same bytes.
        packed = gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=stream, mtime=0)
        return stack.enter_context(packed)
    return stream


def _arrow_chunks(frames: Iterable[pd.DataFrame]) -> Iterator[pa.Table]:
    """Yield the frames as at least one Arrow table, and check that they have the same columns."""
    names = None
    for frame in frames:
        frame_names = [str(name) for name in frame.columns]
        if names is not None and frame_names != names:
            raise InputError("The chunks of a table must all have the same columns.")
        names = frame_names
        table = pa.table([_to_arrow(column) for _, column in frame.items()], names=names)
        rows_per_chunk = limits.chunk_rows(len(names))
        # A frame with no rows still gives a chunk, so that its header is written.
        for start in range(0, max(len(table), 1), rows_per_chunk):
            yield table.slice(start, rows_per_chunk)
    if not names:
        raise InputError("There is no table to write.")


def _to_arrow(column: pd.Series) -> pa.Array:
    """Convert a column to Arrow, with categories decoded and one type for all kinds of text."""
    if column.dtype.kind == "m":
        return pa.array([format_cell(cell) or None for cell in column], pa.string())
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # words and numbers in one column
        values = pa.array(column.astype("string"), from_pandas=True)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    return values.cast(pa.string()) if values.type in (pa.null(), pa.large_string()) else values


def _write_delimited(
    chunks: Iterator[pa.Table], stream: IO[bytes], delimiter: str, is_terminal: bool
) -> int:
    """Write CSV or TSV in UTF-8, and return the number of rows."""
    n_rows = 0
    for chunk_number, chunk in enumerate(chunks):
        columns = [_csv_cells(column.combine_chunks(), is_terminal) for column in chunk.columns]
        lines = pc.binary_join_element_wise(*columns, delimiter).to_pylist()
        if chunk_number == 0:
            header = _csv_cells(pa.array(chunk.column_names), is_terminal)
            lines.insert(0, delimiter.join(header.to_pylist()))
        # A lone missing cell is written as "", since readers skip an empty line.
        stream.write("".join((line or '""') + "\n" for line in lines).encode())
        n_rows += len(chunk)
    return n_rows


def _csv_cells(values: pa.Array, is_terminal: bool) -> pa.Array:
    """Write values as CSV cells: quoted where needed, and harmless to spreadsheets or terminals."""
    cells = as_text(values)
    if values.type == pa.string() or pa.types.is_list(values.type):
        is_formula = pc.and_not(
            pc.match_substring_regex(cells, _FORMULA),
            pc.match_substring_regex(cells, _HARMLESS),
        )
        if is_formula.true_count:
            warnings.warn(_ESCAPED_WARNING, stacklevel=4)
        cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
        if is_terminal:
            # Replace the control characters, except line feeds and tabs.
            cells = pc.replace_substring_regex(cells, r"[^\P{Cc}\n\t]", "\ufffd")
        # Semicolons are quoted too: a spreadsheet in many countries would start a new cell there.
        needs_quotes = pc.match_substring_regex(cells, '[",;\t\r\n]')
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(needs_quotes, quoted, cells)
    return cells.fill_null("")


def _write_parquet(chunks: Iterator[pa.Table], stream: IO[bytes]) -> int:
    """Write Parquet with the types of the first chunk, and return the number of rows."""
    import pyarrow.parquet as pq

    first = next(chunks)
    n_rows = 0
    with pq.ParquetWriter(stream, first.schema) as writer:
        for chunk in chain([first], chunks):
            try:
                writer.write_table(chunk.cast(first.schema))
            except pa.ArrowInvalid as error:
                raise InputError(f"A column changes type ({error}). Write CSV instead.") from None
            n_rows += len(chunk)
    return n_rows
