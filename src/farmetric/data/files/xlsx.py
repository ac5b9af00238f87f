"""Scan an xlsx file before calamine reads it, for its size and for what calamine does not report.

Calamine allocates a sheet's whole range and a copy of the text for each cell, and aborts the
process if that fails. It reports neither number formats nor formulas. So the sheet's XML is
searched first. Whatever these searches miss in an unusual file, calamine still reads.
"""

import posixpath
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.files import limits

_CELL = rb"<(?:\w+:)?c\s"
# This captures the column letters and the row number of a cell.
_ADDRESS = rb"""(?=[^<>]*?\br=["']([A-Z]{1,3})(\d{1,7})["'])"""
_FILLED_CELL = re.compile(_CELL + _ADDRESS + rb"[^<>]*+(?<!/)>(?!</)")
_STYLED_CELL = re.compile(
    _CELL + _ADDRESS + rb"""[^<>]*?\bs=["'](\d{1,9})["'][^<>]*+(?<!/)>(?!</)"""
)
_SHARED_STRING_INDEX = re.compile(rb"""\bt=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
# A formula's result is empty text only where the cell says that it is text.
_UNCOMPUTED_FORMULA = re.compile(
    _CELL + rb"""(?![^<>]*\bt=["']str)[^<>]*><(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*+</[\w:]+>)"""
    rb"(?:<(?:\w+:)?v ?/>|<[\w:]+></[\w:]+>)?</(?:\w+:)?c>"
)
_CELL_OR_ROW_ADDRESS = re.compile(
    rb"""(<(?:\w+:)?(?:c|row)\s[^<>]*?\br=["'])([A-Z]{0,3})(\d{1,7})"""
)
# This matches a number format that pads with zeros: 00000 for a postcode, or 000\-00\-0000.
_PADDING_FORMAT = re.compile(r'(?=.*00)(?:0|\\.|"[^"]*"|[-() ])+')
TEXT_FORMAT = "@"
_TEXT_FORMAT_ID = "49"

# A code format shows that a cell holds a code and not a quantity: it is `TEXT_FORMAT`, or it pads
# with zeros. This maps a row and then a column to the cell's code format.
CodeFormats = dict[int, dict[int, str]]


@dataclass(frozen=True)
class SheetScan:
    """Describe the filled cells of one sheet. Rows and columns count from 0.

    Attributes
    ----------
    rows, columns : ndarray of shape (n_filled_cells,)
        The row and the column of each filled cell.
    repeated_text_bytes : int
        The bytes that a copy of each cell's shared string takes, less those of the strings' table.
    n_uncomputed : int
        The number of formulas that have no stored result.
    code_formats : CodeFormats
        The cells that are formatted as codes.
    """

    rows: Array
    columns: Array
    repeated_text_bytes: int
    n_uncomputed: int
    code_formats: CodeFormats


class Package:
    """Give access to the XML members of an xlsx file's zip archive."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
        self._member_by_sheet = {
            sheet.get("name"): posixpath.normpath(targets.get(value, "")).lstrip("/")
            for sheet in self._elements("xl/workbook.xml", "sheet")
            for attribute, value in sheet.items()
            if attribute.endswith("}id")
        }

    def scan(self, sheet: str) -> SheetScan:
        """Search a sheet's XML, in memory that grows only with its filled cells."""
        rows = [np.zeros(0, np.int32)]
        columns = [np.zeros(0, np.int32)]
        text_bytes = 0
        n_uncomputed = 0
        code_formats: CodeFormats = {}
        for block in self._blocks(self._member_by_sheet.get(sheet, "")):
            if addresses := _FILLED_CELL.findall(block):
                column_names, row_numbers = zip(*addresses, strict=True)
                column_by_name = {name: _column_number(name) for name in set(column_names)}
                rows.append(np.fromiter(map(int, row_numbers), np.int32) - 1)
                columns.append(np.fromiter(map(column_by_name.__getitem__, column_names), np.int32))
            text_bytes += self._shared_text_bytes(block)
            has_formulas = b"<f" in block or b":f>" in block
            if has_formulas:
                n_uncomputed += len(_UNCOMPUTED_FORMULA.findall(block))
            self._collect_code_formats(block, code_formats)
        return SheetScan(
            rows=np.concatenate(rows),
            columns=np.concatenate(columns),
            repeated_text_bytes=text_bytes - int(self._shared_string_sizes.sum()),
            n_uncomputed=n_uncomputed,
            code_formats=code_formats,
        )

    def write_compacted(
        self, sheet: str, new_rows: Array, new_columns: Array, out: IO[bytes]
    ) -> None:
        """Copy the workbook, moving a sheet's cell (i, j) to (new_rows[i], new_columns[j])."""

        def move(address: re.Match[bytes]) -> bytes:
            opening, letters, digits = address.groups()
            # Empty cells may lie beyond the last filled row or column.
            row = new_rows[min(int(digits), len(new_rows)) - 1] + 1
            if letters:  # the address of a row has none
                column = new_columns[min(_column_number(letters), len(new_columns) - 1)]
                letters = _column_letters(column)
            return b"%s%s%d" % (opening, letters, row)

        with ZipFile(out, "w") as copy:
            for member in dict.fromkeys(self._archive.namelist()):
                with copy.open(member, "w", force_zip64=True) as target:
                    if member == self._member_by_sheet[sheet]:
                        for block in self._blocks(member):
                            target.write(_CELL_OR_ROW_ADDRESS.sub(move, block))
                    else:
                        with self._archive.open(member) as source:
                            shutil.copyfileobj(source, target)
        out.seek(0)

    def _shared_text_bytes(self, block: bytes) -> int:
        """Add up the sizes of the shared strings that a block's cells refer to."""
        indices = np.fromiter(map(int, _SHARED_STRING_INDEX.findall(block)), np.int64)
        sizes = self._shared_string_sizes
        return int(sizes[indices[indices < len(sizes)]].sum())

    def _collect_code_formats(self, block: bytes, code_formats: CodeFormats) -> None:
        """Add the cells of a block that are formatted as codes to ``code_formats``."""
        if not self._code_format_by_style:
            return
        for letters, row, style in _STYLED_CELL.findall(block):
            if number_format := self._code_format_by_style.get(int(style)):
                code_formats.setdefault(int(row) - 1, {})[_column_number(letters)] = number_format

    @cached_property
    def _shared_string_sizes(self) -> Array:
        """Return the bytes of XML that each shared string takes."""
        starts = []
        offset = 0
        for block in self._blocks("xl/sharedStrings.xml", b"si>"):
            starts += [offset + tag.start() for tag in re.finditer(rb"<(?:\w+:)?si\b", block)]
            offset += len(block)
        return np.diff(np.array([*starts, offset], np.int64))

    @cached_property
    def _code_format_by_style(self) -> dict[int, str]:
        """Map the index of each style that has a code format to that format."""
        format_by_id = {
            element.get("numFmtId"): element.get("formatCode", "")
            for element in self._elements("xl/styles.xml", "numFmt")
        }
        format_by_id[_TEXT_FORMAT_ID] = TEXT_FORMAT
        styles = [style for group in self._elements("xl/styles.xml", "cellXfs") for style in group]
        code_formats = {}
        for index, style in enumerate(styles):
            # The section before the first semicolon formats positive numbers.
            number_format = format_by_id.get(style.get("numFmtId"), "").partition(";")[0]
            if number_format == TEXT_FORMAT or _PADDING_FORMAT.fullmatch(number_format):
                code_formats[index] = number_format
        return code_formats

    def _elements(self, member: str, tag: str) -> list[ElementTree.Element]:
        """Return a member's elements with this tag in any namespace, or none if it is absent."""
        if member not in self._archive.namelist():
            return []
        return ElementTree.fromstring(self._archive.read(member)).findall(f".//{{*}}{tag}")

    def _blocks(
        self, member: str, ending: bytes = b"row>", block_bytes: int = 2**22
    ) -> Iterator[bytes]:
        """Yield a member's bytes in blocks that are cut only after the closing tag ``ending``."""
        if member not in self._archive.namelist():
            return
        with self._archive.open(member) as stream:
            remainder = b""
            while more := stream.read(max(block_bytes, len(remainder))):
                elements, last_ending, remainder = (remainder + more).rpartition(ending)
                yield elements + last_ending
            yield remainder


def compacted_positions(filled: Array, n_fixed: int = 0, max_gap: int = 50) -> Array:
    """Return the new position of each row or column, once long empty runs are shortened.

    ``filled`` lists the positions that hold something, and the first ``n_fixed`` never move. A run
    is shortened to ``max_gap``, which is longer than any that a layout leaves on purpose.
    """
    positions = np.arange(filled.max(initial=0) + 1)
    anchors = np.where(positions < n_fixed, positions, 0)
    anchors[filled] = filled
    distance_from_anchor = positions - np.maximum.accumulate(anchors)
    return np.cumsum(distance_from_anchor <= max_gap) - 1


def check_sheet_size(scan: SheetScan, sheet: str, n_cells: int) -> None:
    """Refuse a sheet that calamine could not hold. ``n_cells`` is the size of its range."""
    if n_cells > limits.MAX_SHEET_CELLS:
        corner = f"{_column_letters(scan.columns.max()).decode()}{scan.rows.max() + 1}"
        raise InputError(
            f"Sheet {quote(sheet)} reaches cell {corner}, over the limit of "
            f"{limits.MAX_SHEET_CELLS:,} cells. Keep fewer rows or columns, or save it as CSV."
        )
    if scan.repeated_text_bytes > limits.MAX_REPEATED_TEXT_BYTES:
        mebibytes = scan.repeated_text_bytes >> 20
        raise InputError(
            f"The repeated texts of sheet {quote(sheet)} come to {mebibytes:,} MiB, "
            f"over the limit of {limits.MAX_REPEATED_TEXT_BYTES >> 20} MiB. Shorten the texts, or "
            "delete their column."
        )


def apply_padding_format(number: int, number_format: str) -> str:
    """Write a whole number as a format of zeros and literal characters shows it."""
    tokens = re.findall(r'\\.|"[^"]*"|.', number_format)
    n_zeros = tokens.count("0")
    digits = str(number).zfill(n_zeros)
    # The first zero takes all the digits that the others have no room for.
    n_leading = len(digits) - n_zeros + 1
    replacements = iter([digits[:n_leading], *digits[n_leading:]])
    return "".join(
        next(replacements) if token == "0" else token.strip('"').removeprefix("\\")
        for token in tokens
    )


def _column_number(letters: bytes) -> int:
    """Convert a column's letters to its position: A is 0, and AA is 26."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1


def _column_letters(number: int) -> bytes:
    """Convert a column's position to its letters: 0 is A, and 26 is AA."""
    quotient, remainder = divmod(int(number), 26)
    prefix = _column_letters(quotient - 1) if quotient else b""
    return prefix + bytes([ord("A") + remainder])
