"""Read workbooks with calamine: xlsx, xlsm, xlsb, xls and ods."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import cache, partial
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

from farmetric._core.errors import ForPrograms, InputError, Message, Option
from farmetric._core.wording import quote, quote_list
from farmetric.data.files import limits, xlsx
from farmetric.data.files.body import clean_body
from farmetric.data.files.cells import text_chunks
from farmetric.data.files.context import ReadContext
from farmetric.data.files.layout import SAMPLE_ROWS, Row, find_layout
from farmetric.data.files.names import match_column
from farmetric.data.files.source import unsupported_format
from farmetric.data.tables.notes import NoteRank
from farmetric.data.tables.written.text import STORED_NUMBER

# A zip archive is a workbook if it has one of these members.
_SUFFIX_BY_MEMBER = {"xl/workbook.xml": ".xlsx", "xl/workbook.bin": ".xlsb", "content.xml": ".ods"}


def read_excel(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read one sheet as chunks of text columns, so that it is typed just as its CSV would be."""
    with _workbook_errors():
        sheet, code_formats = _open_sheet(stream, context)
    if sheet.start is None:
        raise InputError(
            f"Sheet {quote(sheet.name)} is empty. Choose another with ", Option("sheet"), "."
        )
    first_row, first_column = sheet.start
    rows = _text_rows(sheet, code_formats, first_column)
    head = list(islice(rows, SAMPLE_ROWS + (context.skip_rows or 0) + first_row))
    layout = find_layout(head, context)
    sample = head[layout.start :]
    if layout.header:
        sample_formats = [code_formats.get(row, {}) for row in range(layout.start, len(head))]
        _declare_code_columns(layout.header, sample, sample_formats, first_column, context)
    chunks = text_chunks(chain(sample, rows), width=len(head[0]))
    yield from clean_body(chunks, layout.header, context)


@contextmanager
def _workbook_errors() -> Iterator[None]:
    """Turn whatever a damaged, encrypted or oversized workbook raises into an InputError."""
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
        cause = ForPrograms(f" ({error})")
        if "limit" in str(error):  # calamine has no exception class for its size limit
            raise InputError("A sheet is too large", cause, ". Save it as CSV.") from None
        raise InputError(
            "The file is not a readable workbook", cause, ". Copy it again, or open and save it."
        ) from None


def _open_sheet(stream: IO[bytes], context: ReadContext) -> tuple[CalamineSheet, xlsx.CodeFormats]:
    """Choose and load a sheet. The formats of its code cells are known only in an xlsx file."""
    with ExitStack() as stack:
        package = None
        suffix = ".xls"
        if is_zipfile(stream):
            archive = stack.enter_context(ZipFile(stream))
            suffix = _check_archive(archive)
            if "xl/workbook.xml" in archive.namelist():
                package = xlsx.Package(archive)
        book = stack.enter_context(_open_book(stream, suffix))
        if package is not None:
            return _open_xlsx_sheet(book, package, context)

        load_sheet = cache(partial(_load_sheet, book))

        def count_cells(name: str) -> int:
            return load_sheet(name).height * load_sheet(name).width

        return load_sheet(_choose_sheet(book, count_cells, context)), {}


def _open_xlsx_sheet(
    book: CalamineWorkbook, package: xlsx.Package, context: ReadContext
) -> tuple[CalamineSheet, xlsx.CodeFormats]:
    """Choose a sheet of an xlsx file, and load it once a scan has shown that it fits in memory."""
    scan_sheet = cache(package.scan)
    name = _choose_sheet(book, lambda name: len(scan_sheet(name).rows), context)
    scan = scan_sheet(name)
    new_rows = xlsx.compacted_positions(scan.rows, n_fixed=context.skip_rows or 0)
    new_columns = xlsx.compacted_positions(scan.columns)
    n_compacted_cells = int(new_rows[-1] + 1) * int(new_columns[-1] + 1)
    xlsx.check_sheet_size(scan, name, n_compacted_cells)
    context.notes.count(
        "Formulas that have no stored result, read as missing: {count}. "
        "Open the workbook in a spreadsheet and save it, so that they are computed.",
        scan.n_uncomputed,
        rank=NoteRank.DOUBT,
    )
    if len(new_rows) * len(new_columns) <= 2 * n_compacted_cells:
        return _load_sheet(book, name), scan.code_formats

    # A lone cell far from the table would make calamine read all the empty ones in between.
    code_formats = {
        int(new_rows[row]): {int(new_columns[column]): code for column, code in formats.items()}
        for row, formats in scan.code_formats.items()
    }
    with tempfile.TemporaryFile() as copy:
        package.write_compacted(name, new_rows, new_columns, copy)
        with CalamineWorkbook.from_filelike(copy) as compacted_book:
            return _load_sheet(compacted_book, name), code_formats


def _load_sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    """Load a sheet's cells. The ranges of its merged cells would take a second scan."""
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _open_book(stream: IO[bytes], suffix: str) -> CalamineWorkbook:
    """Open a workbook, or raise the most specific error that calamine can give."""
    stream.seek(0)
    with suppress(CalamineError):
        return CalamineWorkbook.from_filelike(stream)
    # Calamine says what is wrong only if it can take the format from a file's name.
    stream.seek(0)
    content = stream.read()
    is_encrypted = "EncryptedPackage".encode("utf-16-le") in content
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.xlsx" if is_encrypted else f"book{suffix}")
        path.write_bytes(content)
        CalamineWorkbook.from_path(path).close()
    raise CalamineError("its format is unknown")


def _check_archive(archive: ZipFile) -> str:
    """Refuse a zip file unless it is a workbook within the size limit, and return its suffix."""
    names = archive.namelist()
    members = _SUFFIX_BY_MEMBER.keys() & {name.lower().replace("\\", "/") for name in names}
    if not members:
        if "manifest.json" in names and any(name.startswith("arrays/") for name in names):
            raise InputError("The file is a model, not a table. Check the order of the arguments.")
        if names and all(name.endswith(".npy") for name in names):
            raise unsupported_format("a NumPy archive (.npz)")
        raise InputError(
            f"The file is a zip archive of {quote_list(names, 3)}, not a workbook. Unzip it first."
        )
    if sum(item.file_size for item in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"The workbook unpacks to over the limit of {limits.MAX_WORKBOOK_BYTES >> 30} GiB. "
            "Save the sheet as CSV."
        )
    return _SUFFIX_BY_MEMBER[max(members)]


def _choose_sheet(
    book: CalamineWorkbook, size_of: Callable[[str], int], context: ReadContext
) -> str:
    """Return the sheet that the user named, or else the first visible one that is not small."""
    if context.sheet is not None:
        try:
            return match_column(book.sheet_names, context.sheet)
        except ValueError:
            names = quote_list(book.sheet_names, 30)
            raise InputError(
                f"There is no sheet {context.sheet!r}. Set ", Option("sheet"), f" to: {names}."
            ) from None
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
    others = [other for other, size in sizes.items() if size and other != name]
    if others:
        context.notes.add(
            Message(
                f"Read sheet {quote(name)}; ",
                Option("sheet"),
                f" can choose {quote_list(others, 30)}.",
            )
        )
    return name


def _text_rows(
    sheet: CalamineSheet, code_formats: xlsx.CodeFormats, first_column: int
) -> Iterator[Row]:
    """Yield each row as text, with zero-padded numbers as the spreadsheet shows them.

    Calamine's rows start at the sheet's very first, but their cells at ``first_column``.
    """
    for row_number, cells in enumerate(sheet.iter_rows()):
        row = [_as_text(cell) for cell in cells]
        for column, number_format in code_formats.get(row_number, {}).items():
            position = column - first_column
            is_padded = number_format != xlsx.TEXT_FORMAT
            if is_padded and 0 <= position < len(row) and _is_whole_number(cells[position]):
                row[position] = xlsx.apply_padding_format(int(row[position]), number_format)
        yield row


def _declare_code_columns(
    header: Row,
    rows: list[Row],
    row_formats: list[dict[int, str]],
    first_column: int,
    context: ReadContext,
) -> None:
    """Declare the kind of each column whose filled cells are all formatted as text or padded."""
    for column in {column for formats in row_formats for column in formats}:
        position = column - first_column
        if not 0 <= position < len(header):
            continue
        used_formats = {
            formats.get(column)
            for formats, row in zip(row_formats, rows, strict=True)
            if row[position]
        }
        if None not in used_formats:
            kind = "string" if xlsx.TEXT_FORMAT in used_formats else "category"
            context.declared_kinds[header[position]] = kind


def _is_whole_number(cell: object) -> bool:
    """Tell whether a cell is stored as a number, and is a non-negative integer."""
    return type(cell) in (int, float) and _as_text(cell).isdigit()


def _as_text(cell: object) -> str:
    """Write a cell's value as text, with a duration in seconds and a fraction marked as stored."""
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer() and abs(cell) < 1e18:
        return str(int(cell))
    return f"{STORED_NUMBER}{cell}"
