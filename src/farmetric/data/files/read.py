"""Reading a table, whole or in chunks."""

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

from farmetric._core.errors import InputError
from farmetric.data.files import limits
from farmetric.data.files.arff import read_arff
from farmetric.data.files.columns import Converter
from farmetric.data.files.delimited import read_delimited
from farmetric.data.files.folders import Piece, find_pieces, read_parquet_folder
from farmetric.data.files.job import Job
from farmetric.data.files.libsvm import read_libsvm
from farmetric.data.files.names import match_column, tidy_names
from farmetric.data.files.npy import read_npy
from farmetric.data.files.parquet import read_parquet
from farmetric.data.files.source import detect_format, open_bytes


def _read_excel(stream: IO[bytes], job: Job) -> Iterator[pa.Table]:
    from farmetric.data.files.excel import read_excel  # loads calamine

    return read_excel(stream, job)


_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "excel": _read_excel,
    "parquet": read_parquet,
    "arff": read_arff,
    "libsvm": read_libsvm,
    "npy": read_npy,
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
    text: Sequence[str | int] = (),
    column_kinds: Mapping[Any, str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, ARFF, LIBSVM or .npy file as people really save it.

    An option left as None is worked out from the file. Messages spell options as the command
    line does: ``--date-order`` is ``date_order``.

    Parameters
    ----------
    source : str or path-like
        A file, which may be packed with gzip, bzip2 or xz; a folder of Parquet files; or ``"-"``
        for standard input.
    format : {"csv", "tsv", "excel", "parquet", "arff", "libsvm", "npy"}, optional
        The file's format.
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
    text : sequence of str or int, optional
        Columns to keep as text, such as the target and the id, by name or by position from 1
        (-1 is the last).
    column_kinds : dict, optional
        By column, given as in ``text``, a kind that overrules the guess: "number", "category",
        "boolean", "date", or "text", "vector" or "id", which are read as text.

    Returns
    -------
    pandas.DataFrame
        Integers, floats, booleans, datetimes and text under distinct names. A column that the
        file or ``column_kinds`` declares to be categories is a pandas categorical.
        ``attrs["notes"]`` lists what was guessed or skipped, the most important first.

    Raises
    ------
    ValueError
        If the file is missing, damaged, empty, ambiguous or over a limit.
    """
    job = Job(
        format,
        sheet,
        header,
        skip_rows,
        delimiter,
        decimal,
        encoding,
        date_order,
        text,
        column_kinds,
    )
    with _naming(source), closing(_tables(source, job)) as chunks:
        tables, rows, size = [], 0, 0
        for table in chunks:
            tables.append(table)
            rows, size = rows + len(table), size + table.get_total_buffer_size()
            limits.check_size(table.num_columns, rows, size)
        frame = Converter(tables[0].column_names, job).convert(pa.concat_tables(tables))
    frame.attrs["delimiter"] = job.delimiter
    return frame


def column_as_numbers(column: pd.Series, attrs: dict[str, Any], decimal: str | None) -> pd.Series:
    """A column that was kept as text, read as its file writes numbers. Other cells become NaN.

    ``attrs`` are those of the frame that `read_table` returned.
    """
    name, decimal = str(column.name), decimal or attrs["conventions"].get("decimal")
    job = Job(delimiter=attrs["delimiter"], decimal=decimal, kinds={name: "number"})
    frame = Converter([name], job).convert(pa.table({name: pa.array(column, pa.string())}))
    return pd.Series(frame.iloc[:, 0].to_numpy(float, na_value=math.nan), column.index, name=name)


def read_chunks(source: str | os.PathLike[str], **options: Any) -> Iterator[pd.DataFrame]:
    """Read a table piece by piece, in memory that does not grow with its length.

    Parameters
    ----------
    source : str or path-like
        As for `read_table`, or one of the `parquet_pieces`. A workbook's sheet is held whole.
    **options
        The options of `read_table`, and for prediction the ``kinds``, ``fallback`` and ``rename``
        of `Job`. Without ``kinds``, the first chunk decides each column's kind.

    Yields
    ------
    pandas.DataFrame
        Frames with the same columns and types, indexed by row number from 0. Numbers read from
        text are floats, so name an id in ``text``. ``attrs["notes"]`` covers the file so far, so
        the last frame's list is the one to show.
    """
    job = Job(**options, streaming=True)
    converter, start = None, source.rows.start if isinstance(source, Piece) else 0
    with _naming(source), closing(_tables(source, job)) as chunks:
        for table in chunks:
            converter = converter or Converter(table.column_names, job)
            frame = converter.convert(table)
            frame.index += start
            start += len(frame)
            yield frame


def parquet_pieces(source: str) -> list[Piece]:
    """The pieces of a Parquet file or folder."""
    with _naming(source):
        if not (pieces := find_pieces(Path(source).expanduser().absolute())):
            raise InputError("The table has no rows of data. Check the export.")
        return pieces


def read_piece(piece: Piece, **options: Any) -> Iterator[pd.DataFrame]:
    """Frames as `read_table` makes them, but with text left as text.

    What a column of text holds is for a model to settle, from rows of all the pieces.
    """
    job, start = Job(**options, streaming=True), piece.rows.start
    wanted = job.text
    with _naming(piece), closing(_tables(piece, job)) as chunks:
        for table in chunks:
            names = tidy_names(table.column_names, job.notes)
            given = {match_column(names, each) for each in job.column_kinds or ()}
            texts = (
                name
                for name, field in zip(names, table.schema, strict=True)
                if field.type == pa.string()
                and job.declared.get(field.name) != "category"
                and name not in given
            )
            job.text, job.streaming = [*wanted, *texts], False
            frame = Converter(table.column_names, job).convert(table)
            frame.index += start
            start += len(frame)
            yield frame


def _tables(source: str | os.PathLike[str], job: Job) -> Generator[pa.Table, None, None]:
    path = None if source == "-" else Path(source).expanduser()
    empty = True
    with ExitStack() as stack:
        if isinstance(source, Piece):
            tables = source.read(job)
        elif path and path.is_dir():
            tables = read_parquet_folder(path, job)
        else:
            stream = stack.enter_context(open_bytes(path))
            job.format = job.format or detect_format(stream, path)
            if job.sheet is not None and job.format != "excel":
                raise InputError("The file is not a workbook, so leave out --sheet.")
            tables = _READERS[job.format](stream, job)
        for table in filter(len, tables):
            empty = False
            yield table
    if empty:
        raise InputError("The file has no rows of data. Check the export, or set --no-header.")


@contextmanager
def _naming(source: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a bad file raises into one line that starts with the file's name."""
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
            f"{name}: The file cannot be read ({cause}). Check that it is whole and readable."
        ) from error
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
