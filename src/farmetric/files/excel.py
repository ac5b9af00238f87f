"""Workbooks: xlsx, xlsm, xlsb, xls and ods."""

import re
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice
from typing import IO

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from farmetric.files import limits
from farmetric.files.body import frame_table
from farmetric.files.cells import STORED_NUMBER, text_table
from farmetric.files.job import Job
from farmetric.files.layout import SAMPLE_ROWS, find_layout
from farmetric.files.names import match_column
from farmetric.wording import quote, quoted


def read_excel(stream: IO[bytes], job: Job) -> Iterator[pa.Table]:
    """Read one sheet as chunks of text columns, so that it is typed just as its CSV would be."""
    _check_unpacked_size(stream)
    try:
        with CalamineWorkbook.from_filelike(stream) as book:
            sheet = book.get_sheet_by_name(_choose_sheet(book, job))
    except CalamineError as error:
        raise ValueError(
            f"The file is not a readable workbook ({error}). "
            "Unzip it, remove its password or save it again."
        ) from None
    if sheet.start is None:
        raise ValueError(f"Sheet {quote(sheet.name)} is empty. Choose another with --sheet.")
    rows = ([_as_text(cell) for cell in row] for row in sheet.iter_rows())
    head = list(islice(rows, SAMPLE_ROWS + (job.skip_rows or 0) + sheet.start[0]))
    layout = find_layout(head, job)
    width = len(head[0])
    body = chain(head[layout.start :], rows)
    batches = iter(lambda: list(islice(body, limits.chunk_rows(width))), [])
    yield from frame_table((text_table(batch, width) for batch in batches), layout.header, job)


def _choose_sheet(book: CalamineWorkbook, job: Job) -> str:
    if job.sheet is not None:
        try:
            return match_column(book.sheet_names, job.sheet)
        except ValueError:
            names = quoted(book.sheet_names, 30)
            raise ValueError(f"There is no sheet {job.sheet!r}. Set --sheet to: {names}.") from None
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ] or book.sheet_names
    if len(visible) == 1:
        return visible[0]
    sheets = map(book.get_sheet_by_name, visible)
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets}
    # The first sheet is the one people mean, unless it is a cover or a page of notes.
    name = next(name for name, size in sizes.items() if 4 * size >= max(sizes.values()))
    if others := [other for other, size in sizes.items() if size and other != name]:
        job.notes.add(f"Read sheet {quote(name)}; --sheet can choose {quoted(others, 30)}.")
    return name


def _as_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return (
            str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{STORED_NUMBER}{cell}"
        )
    return str(cell)


def _check_unpacked_size(stream: IO[bytes]) -> None:
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            if sum(item.file_size for item in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                raise ValueError(
                    f"The workbook unpacks to over the limit of {limits.MAX_WORKBOOK_BYTES >> 30} "
                    "GiB. Save the sheet as CSV."
                )
            for name in archive.namelist():
                if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                    with archive.open(name) as part:
                        _check_range(part.read(4096).decode(errors="replace"))
    stream.seek(0)


def _check_range(start: str) -> None:
    if corner := re.search(r'dimension ref="\w+:([A-Z]{1,3})(\d+)"', start):
        width = sum(26**place * (ord(mark) - 64) for place, mark in enumerate(corner[1][::-1]))
        if width * int(corner[2]) > limits.MAX_SHEET_CELLS:
            raise ValueError(
                f"A sheet reaches cell {corner[1]}{corner[2]}, over the limit of "
                f"{limits.MAX_SHEET_CELLS:,} cells. Delete unused rows and columns, or use CSV."
            )
