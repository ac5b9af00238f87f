"""Read a table, whole or in chunks."""

import csv
import lzma
import math
import os
import zipfile
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from farmetric._core.errors import ForPrograms, InputError, Option, message_of
from farmetric.data.files import limits
from farmetric.data.files.arff import read_arff
from farmetric.data.files.columns import FrameBuilder
from farmetric.data.files.context import ReadContext
from farmetric.data.files.delimited import read_delimited
from farmetric.data.files.folders import Piece, find_pieces, read_parquet_folder
from farmetric.data.files.libsvm import read_libsvm
from farmetric.data.files.names import match_column, tidy_names
from farmetric.data.files.npy import read_npy
from farmetric.data.files.parquet import read_parquet
from farmetric.data.files.source import detect_format, open_bytes
from farmetric.data.files.transposed import transposed


def _read_excel(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read a workbook, importing calamine only now because that is slow."""
    from farmetric.data.files.excel import read_excel

    return read_excel(stream, context)


def _read_statistics_file(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read a file of SPSS, Stata or SAS, importing pyreadstat only now because that is slow."""
    from farmetric.data.files.spss_stata_sas import read_statistics_file

    return read_statistics_file(stream, context)


_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "excel": _read_excel,
    "parquet": read_parquet,
    "arff": read_arff,
    "libsvm": read_libsvm,
    "npy": read_npy,
    "spss": _read_statistics_file,
    "stata": _read_statistics_file,
    "sas": _read_statistics_file,
}


def read_table(
    source: str | os.PathLike[str],
    *,
    format: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    transpose: bool = False,
    text: Sequence[str | int] = (),
    column_kinds: Mapping[Any, str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, Excel, Parquet, SPSS, Stata, SAS, ARFF, LIBSVM or .npy file into a frame.

    An option left as None is detected from the file. Messages spell options as the command
    line does: ``--date-order`` is ``date_order``.

    Parameters
    ----------
    source : str or path-like
        A file, which may be compressed with gzip, bzip2 or xz; a folder of Parquet files; or
        ``"-"`` for standard input.
    format : {"csv", "tsv", "excel", "parquet", "arff", "libsvm", "npy", "spss", "stata", "sas"}
        The file's format, if its content does not show it.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    header : bool, optional
        Whether the first row names the columns. If not, they are ``column_1`` and so on.
    skip_rows : int, optional
        The number of rows above the table, empty ones included.
    delimiter : str, optional
        One character, ``"tab"``, or ``"space"`` for any run of white space.
    decimal : {".", ","}, optional
        The decimal mark in a number such as 1,234.
    encoding : str, optional
        The encoding of a text file.
    date_order : {"dmy", "mdy"}, optional
        The order in a date such as 01/02/2024.
    transpose : bool, default=False
        Whether the file has a column for each sample, as in a gene expression matrix. Its first
        column then gives the column names, and its header the id column ``row_name``.
    text : sequence of str or int, optional
        Columns to keep as text, such as the target and the id, by name or by position from 1
        (-1 is the last).
    column_kinds : dict, optional
        By column, given as in ``text``, a kind that overrides the detected one: "number",
        "category", "boolean", "date", or "text", "vector" or "id", which are read as text.

    Returns
    -------
    pandas.DataFrame
        Integers, floats, booleans, datetimes and text under distinct names. A column that the file
        or ``column_kinds`` declares to be categories is a pandas categorical. ``attrs["notes"]``
        lists what was detected or skipped, the most important first.

    Raises
    ------
    ValueError
        If the file is missing, damaged, empty, ambiguous or over a limit.
    """
    context = ReadContext(
        format=format,
        sheet=sheet,
        header=header,
        skip_rows=skip_rows,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        date_order=date_order,
        transpose=transpose,
        text=text,
        column_kinds=column_kinds,
    )
    return _read_whole(source, context)


def read_as_written(source: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """Read a table as `read_table` does, but parse no text, so that every cell can be copied."""
    return _read_whole(source, ReadContext(**options, keeps_text=True))


def _read_whole(source: str | os.PathLike[str], context: ReadContext) -> pd.DataFrame:
    with _as_input_errors(source), closing(_arrow_chunks(source, context)) as reader:
        chunks = limits.collect(reader)
        frame = FrameBuilder(chunks[0].column_names, context).build(pa.concat_tables(chunks))
    frame.attrs["delimiter"] = context.delimiter
    return frame


def column_as_numbers(column: pd.Series, attrs: dict[str, Any], decimal: str | None) -> pd.Series:
    """Parse a column that was kept as text, the way its file writes numbers.

    ``attrs`` are those of the frame that `read_table` returned, and ``decimal`` overrules the mark
    that they record. Cells that are not numbers become NaN. The result's ``attrs["unit"]`` is the
    unit that they were written with, or None.
    """
    name = str(column.name)
    decimal = decimal or attrs["conventions"].get("decimal")
    context = ReadContext(delimiter=attrs["delimiter"], decimal=decimal, kinds={name: "number"})
    frame = FrameBuilder([name], context).build(pa.table({name: pa.array(column, pa.string())}))
    numbers = pd.Series(
        frame.iloc[:, 0].to_numpy(float, na_value=math.nan), column.index, name=name
    )
    numbers.attrs["unit"] = frame.attrs["units"].get(name)
    return numbers


def read_chunks(
    source: str | os.PathLike[str], **options: Any
) -> Generator[pd.DataFrame, None, None]:
    """Read a table chunk by chunk, in memory that does not grow with its length.

    Parameters
    ----------
    source : str or path-like
        As for `read_table`, or one of the `parquet_pieces`. A workbook's sheet is held whole.
    **options
        The options of `read_table`, and for prediction the ``kinds``, ``fallback`` and ``rename``
        of `ReadContext`. Without ``kinds``, the first chunk decides each column's kind.

    Yields
    ------
    pandas.DataFrame
        Frames with the same columns and types, indexed by row number from 0. Numbers read from
        text are floats, so name an id in ``text``. ``attrs["notes"]`` covers the file so far, so
        the last frame's list is the one to show.
    """
    context = ReadContext(**options, streaming=True)
    builder = None
    first_row = source.rows.start if isinstance(source, Piece) else 0
    with _as_input_errors(source), closing(_arrow_chunks(source, context)) as chunks:
        for chunk in chunks:
            if builder is None:
                builder = FrameBuilder(chunk.column_names, context)
            frame = builder.build(chunk)
            frame.index += first_row
            first_row += len(frame)
            yield frame


def parquet_pieces(source: str) -> list[Piece]:
    """Split a Parquet file or folder into pieces that can be read independently."""
    with _as_input_errors(source):
        pieces = find_pieces(Path(source).expanduser().absolute())
        if not pieces:
            raise InputError("The table has no rows of data. Check the export.")
        return pieces


def read_piece(piece: Piece, **options: Any) -> Iterator[pd.DataFrame]:
    """Yield a piece's rows in frames as `read_table` makes them, but with text left as text.

    The kind of a text column is for the model to infer, from rows of all the pieces.
    """
    context = ReadContext(**options, streaming=True)
    requested_text = context.text
    first_row = piece.rows.start
    with _as_input_errors(piece), closing(_arrow_chunks(piece, context)) as chunks:
        for chunk in chunks:
            context.text = [*requested_text, *_undeclared_text_columns(chunk, context)]
            # The reader streams, but each chunk gets the types that a whole table would.
            context.streaming = False
            frame = FrameBuilder(chunk.column_names, context).build(chunk)
            frame.index += first_row
            first_row += len(frame)
            yield frame


def _undeclared_text_columns(chunk: pa.Table, context: ReadContext) -> list[str]:
    """List the text columns that are not declared categorical, and that the user gave no kind."""
    names = tidy_names(chunk.column_names, context.notes)
    with_given_kind = {match_column(names, column) for column in context.column_kinds or ()}
    return [
        name
        for name, field in zip(names, chunk.schema, strict=True)
        if field.type == pa.string()
        and context.declared_kinds.get(field.name) != "category"
        and name not in with_given_kind
    ]


def _arrow_chunks(
    source: str | os.PathLike[str], context: ReadContext
) -> Generator[pa.Table, None, None]:
    """Yield the non-empty chunks of any source, and raise an InputError if there are none."""
    path = None if source == "-" else Path(source).expanduser()
    context.path = path
    has_rows = False
    with ExitStack() as stack:
        if isinstance(source, Piece):
            chunks = source.read(context)
        elif path and path.is_dir():
            chunks = read_parquet_folder(path, context)
        else:
            stream = stack.enter_context(open_bytes(path))
            context.format = context.format or detect_format(stream, path)
            if context.sheet is not None and context.format != "excel":
                raise InputError("The file is not a workbook, so leave out ", Option("sheet"), ".")
            chunks = _READERS[context.format](stream, context)
        if context.transpose:
            if isinstance(source, Piece):
                raise InputError(Option("transpose"), " needs a table that is read whole.")
            chunks = transposed(chunks, context)
        for chunk in chunks:
            if len(chunk):
                has_rows = True
                yield chunk
    if not has_rows:
        raise InputError(
            "The file has no rows of data. Check the export, or set ",
            Option("header", text="--no-header"),
            ".",
        )


@contextmanager
def _as_input_errors(source: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a bad file raises into a one-line InputError that starts with its name."""
    name = "Standard input" if source == "-" else os.fspath(source)
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name}: There is no such file. Check the name and folder.") from None
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        csv.Error,
        pa.ArrowException,
    ) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
        raise InputError(
            f"{name}: The file cannot be read",
            ForPrograms(f" ({cause})"),
            ". Check that it is whole and readable.",
        ) from error
    except ValueError as error:
        raise InputError(f"{name}: ", message_of(error)) from None
