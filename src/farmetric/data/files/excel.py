"""Workbooks: xlsx, xlsm, xlsb, xls and ods."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile, is_zipfile

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quoted
from farmetric.data.files import limits, xlsx
from farmetric.data.files.body import frame_table
from farmetric.data.files.cells import text_table
from farmetric.data.files.job import Job
from farmetric.data.files.layout import SAMPLE_ROWS, Row, find_layout
from farmetric.data.files.names import match_column
from farmetric.data.files.source import unsupported
from farmetric.data.tables.notes import Rank
from farmetric.data.tables.written.text import STORED_NUMBER

_SUFFIXES = {"xl/workbook.xml": ".xlsx", "xl/workbook.bin": ".xlsb", "content.xml": ".ods"}

# By row and then by column, the number formats that make a cell a code.
_Codes = dict[int, dict[int, str]]


def read_excel(stream: IO[bytes], job: Job) -> Iterator[pa.Table]:
    """Read one sheet as chunks of text columns, so that it is typed just as its CSV would be."""
    with _explaining():
        sheet, codes = _open_sheet(stream, job)
    if sheet.start is None:
        raise InputError(f"Sheet {quote(sheet.name)} is empty. Choose another with --sheet.")
    top, left = sheet.start
    rows = _text_rows(sheet, codes, left)
    head = list(islice(rows, SAMPLE_ROWS + (job.skip_rows or 0) + top))
    layout = find_layout(head, job)
    width = len(head[0])
    sample = head[layout.start :]
    if layout.header:
        _declare_codes(
            layout.header,
            sample,
            [codes.get(layout.start + i, {}) for i in range(len(sample))],
            left,
            job,
        )
    body = chain(sample, rows)
    batches = iter(lambda: list(islice(body, limits.chunk_rows(width))), [])
    yield from frame_table((text_table(batch, width) for batch in batches), layout.header, job)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise InputError("The workbook has a password. Remove it, and save again.") from None
    except BaseException as error:
        # A panic in calamine is no Exception, and its class cannot be imported. zipfile raises
        # RuntimeError for an encrypted part, and the XML parser LookupError for a bad encoding.
        is_damage = isinstance(error, CalamineError | ParseError | RuntimeError | LookupError)
        if not is_damage and type(error).__name__ != "PanicException":
            raise
        if "limit" in str(error):
            raise InputError(f"A sheet is too large ({error}). Save it as CSV.") from None
        raise InputError(
            f"The file is not a readable workbook ({error}). Copy it again, or open and save it."
        ) from None


def _open_sheet(stream: IO[bytes], job: Job) -> tuple[CalamineSheet, _Codes]:
    with ExitStack() as stack:
        package, suffix = None, ".xls"
        if is_zipfile(stream):
            archive = stack.enter_context(ZipFile(stream))
            suffix = _archive_suffix(archive)
            package = xlsx.Package(archive) if "xl/workbook.xml" in archive.namelist() else None
        book = stack.enter_context(_open_book(stream, suffix))
        if package is None:
            sheets = cache(book.get_sheet_by_name)
            name = _choose_sheet(book, lambda each: sheets(each).height * sheets(each).width, job)
            return sheets(name), {}

        surveys = cache(package.survey)
        name = _choose_sheet(book, lambda each: len(surveys(each).rows), job)
        survey = surveys(name)
        rows, columns = (
            xlsx.closed_up(survey.rows, job.skip_rows or 0),
            xlsx.closed_up(survey.columns),
        )
        n_cells = int(rows[-1] + 1) * int(columns[-1] + 1)
        xlsx.check_survey(survey, name, n_cells)
        job.notes.count(
            "Formulas that have no stored result, read as missing: {count}. "
            "Open the workbook in a spreadsheet and save it, so that they are computed.",
            survey.n_uncomputed,
            rank=Rank.DOUBT,
        )
        if len(rows) * len(columns) <= 2 * n_cells:
            return book.get_sheet_by_name(name), survey.codes
        # A stray cell far from the table would have all the empty ones between them read.
        copy = stack.enter_context(tempfile.TemporaryFile())
        package.write_compacted(name, rows, columns, copy)
        codes = {
            int(rows[row]): {int(columns[at]): code for at, code in cells.items()}
            for row, cells in survey.codes.items()
        }
        book = stack.enter_context(CalamineWorkbook.from_filelike(copy))
        return book.get_sheet_by_name(name), codes


def _open_book(stream: IO[bytes], suffix: str) -> CalamineWorkbook:
    stream.seek(0)
    with suppress(CalamineError):
        return CalamineWorkbook.from_filelike(stream)
    # Calamine tells what is wrong only if a file's name tells it the format.
    stream.seek(0)
    content = stream.read()
    is_encrypted = "EncryptedPackage".encode("utf-16-le") in content
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.xlsx" if is_encrypted else f"book{suffix}")
        path.write_bytes(content)
        CalamineWorkbook.from_path(path).close()
    raise CalamineError("its format is unknown")


def _archive_suffix(archive: ZipFile) -> str:
    """Name the format of a zip file that is a workbook, and refuse any other."""
    names = archive.namelist()
    parts = _SUFFIXES.keys() & {name.lower().replace("\\", "/") for name in names}
    if not parts:
        if "manifest.json" in names and any(name.startswith("arrays/") for name in names):
            raise InputError("The file is a model, not a table. Check the order of the arguments.")
        if names and all(name.endswith(".npy") for name in names):
            raise unsupported("a NumPy archive (.npz)")
        raise InputError(
            f"The file is a zip archive of {quoted(names, 3)}, not a workbook. Unzip it first."
        )
    if sum(item.file_size for item in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"The workbook unpacks to over the limit of {limits.MAX_WORKBOOK_BYTES >> 30} GiB. "
            "Save the sheet as CSV."
        )
    return _SUFFIXES[max(parts)]


def _choose_sheet(book: CalamineWorkbook, size_of: Callable[[str], int], job: Job) -> str:
    if job.sheet is not None:
        try:
            return match_column(book.sheet_names, job.sheet)
        except ValueError:
            names = quoted(book.sheet_names, 30)
            raise InputError(f"There is no sheet {job.sheet!r}. Set --sheet to: {names}.") from None
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ] or book.sheet_names
    if not visible:
        raise InputError("The workbook has no sheets. Save it again.")
    sizes = {name: size_of(name) for name in visible}
    # The first sheet is the one people mean, unless it is a cover or a page of notes.
    name = next(name for name, size in sizes.items() if 4 * size >= max(sizes.values()))
    if others := [other for other, size in sizes.items() if size and other != name]:
        job.notes.add(f"Read sheet {quote(name)}; --sheet can choose {quoted(others, 30)}.")
    return name


def _text_rows(sheet: CalamineSheet, codes: _Codes, left: int) -> Iterator[Row]:
    """The rows from the sheet's first, and in each the cells from column ``left``."""
    for number, cells in enumerate(sheet.iter_rows()):
        row = [_as_text(cell) for cell in cells]
        for column, code in codes.get(number, {}).items():
            at = column - left
            if code != "@" and 0 <= at < len(row) and _is_count(cells[at]):
                row[at] = xlsx.as_shown(int(row[at]), code)
        yield row


def _declare_codes(
    header: Row, rows: list[Row], formats: list[dict[int, str]], left: int, job: Job
) -> None:
    """Believe a column whose cells are all formatted as text, or all padded with zeros."""
    for column in {column for each in formats for column in each}:
        if 0 <= (at := column - left) < len(header):
            used = {each.get(column) for each, row in zip(formats, rows, strict=True) if row[at]}
            if None not in used:
                job.declared[header[at]] = "string" if "@" in used else "category"


def _is_count(cell: object) -> bool:
    return type(cell) in (int, float) and _as_text(cell).isdigit()


def _as_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return (
            str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{STORED_NUMBER}{cell}"
        )
    return str(cell)
