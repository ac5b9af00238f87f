"""What must be known of an xlsx file before calamine reads it, and what calamine does not tell.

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
_PLACE = rb"""(?=[^<>]*?\br=["']([A-Z]{1,3})(\d{1,7})["'])"""
_FILLED = re.compile(_CELL + _PLACE + rb"[^<>]*+(?<!/)>(?!</)")
_STYLED = re.compile(_CELL + _PLACE + rb"""[^<>]*?\bs=["'](\d{1,9})["'][^<>]*+(?<!/)>(?!</)""")
_SHARED = re.compile(rb"""\bt=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
# A formula's result is empty text only where the cell says that it is text.
_UNCOMPUTED = re.compile(
    _CELL + rb"""(?![^<>]*\bt=["']str)[^<>]*><(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*+</[\w:]+>)"""
    rb"(?:<(?:\w+:)?v ?/>|<[\w:]+></[\w:]+>)?</(?:\w+:)?c>"
)
_REFERENCE = re.compile(rb"""(<(?:\w+:)?(?:c|row)\s[^<>]*?\br=["'])([A-Z]{0,3})(\d{1,7})""")
# Such as 00000 for a postcode, or 000\-00\-0000.
_PADDED = re.compile(r'(?=.*00)(?:0|\\.|"[^"]*"|[-() ])+')
_TEXT_STYLE = "49"  # the built-in number of the format "@"
_BLOCK_BYTES = 2**22
# A run of empty rows or columns is cut to this length, which is more than any layout leaves.
_LONGEST_RUN = 50


@dataclass(frozen=True)
class Survey:
    """The cells of one sheet that hold something. Rows and columns count from 0."""

    rows: Array
    columns: Array
    text_bytes: int
    n_uncomputed: int
    # By row and then by column, a format that makes a cell a code: "@", or one that pads zeros.
    codes: dict[int, dict[int, str]]


class Package:
    """The parts of an xlsx file."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
        self._parts = {
            sheet.get("name"): posixpath.normpath(targets.get(value, "")).lstrip("/")
            for sheet in self._elements("xl/workbook.xml", "sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }

    def survey(self, sheet: str) -> Survey:
        """Search a sheet's XML, in memory that grows only with its filled cells."""
        rows, columns = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        text_bytes = n_uncomputed = 0
        codes: dict[int, dict[int, str]] = {}
        for block in self._blocks(self._parts.get(sheet, "")):
            if found := _FILLED.findall(block):
                letters, digits = zip(*found, strict=True)
                numbers = {each: _column_number(each) for each in set(letters)}
                rows.append(np.fromiter(map(int, digits), np.int32) - 1)
                columns.append(np.fromiter(map(numbers.__getitem__, letters), np.int32))
            shared = np.fromiter(map(int, _SHARED.findall(block)), np.int64)
            text_bytes += int(self._text_sizes[shared[shared < len(self._text_sizes)]].sum())
            if b"<f" in block or b":f>" in block:
                n_uncomputed += len(_UNCOMPUTED.findall(block))
            for letter, row, style in _STYLED.findall(block) if self._code_formats else ():
                if code := self._code_formats.get(int(style)):
                    codes.setdefault(int(row) - 1, {})[_column_number(letter)] = code
        repeated = text_bytes - int(self._text_sizes.sum())
        return Survey(np.concatenate(rows), np.concatenate(columns), repeated, n_uncomputed, codes)

    def write_compacted(self, sheet: str, rows: Array, columns: Array, out: IO[bytes]) -> None:
        """Copy the workbook, with row ``i`` of a sheet moved to ``rows[i]``, and so its columns."""

        def move(found: re.Match[bytes]) -> bytes:
            row = rows[min(int(found[3]), len(rows)) - 1] + 1
            column = columns[min(_column_number(found[2]), len(columns) - 1)]
            return b"%s%s%d" % (found[1], _column_letters(column) if found[2] else b"", row)

        with ZipFile(out, "w") as copy:
            for name in dict.fromkeys(self._archive.namelist()):
                with copy.open(name, "w", force_zip64=True) as target:
                    if name == self._parts[sheet]:
                        target.writelines(_REFERENCE.sub(move, each) for each in self._blocks(name))
                    else:
                        with self._archive.open(name) as source:
                            shutil.copyfileobj(source, target)
        out.seek(0)

    @cached_property
    def _text_sizes(self) -> Array:
        """The bytes of XML that each shared text takes."""
        starts, offset = [], 0
        for block in self._blocks("xl/sharedStrings.xml", b"si>"):
            starts += [offset + each.start() for each in re.finditer(rb"<(?:\w+:)?si\b", block)]
            offset += len(block)
        return np.diff(np.array([*starts, offset], np.int64))

    @cached_property
    def _code_formats(self) -> dict[int, str]:
        """By the number of a style, its format if that makes a cell a code."""
        custom = self._elements("xl/styles.xml", "numFmt")
        formats = {each.get("numFmtId"): each.get("formatCode", "") for each in custom}
        formats[_TEXT_STYLE] = "@"
        styles = [style for each in self._elements("xl/styles.xml", "cellXfs") for style in each]
        codes = (formats.get(style.get("numFmtId"), "").partition(";")[0] for style in styles)
        return {i: code for i, code in enumerate(codes) if code == "@" or _PADDED.fullmatch(code)}

    def _elements(self, part: str, tag: str) -> list[ElementTree.Element]:
        if part not in self._archive.namelist():
            return []
        return ElementTree.fromstring(self._archive.read(part)).findall(f".//{{*}}{tag}")

    def _blocks(self, part: str, ending: bytes = b"row>") -> Iterator[bytes]:
        """A part in pieces that each end after a whole element."""
        if part not in self._archive.namelist():
            return
        with self._archive.open(part) as stream:
            rest = b""
            while more := stream.read(max(_BLOCK_BYTES, len(rest))):
                whole, found, rest = (rest + more).rpartition(ending)
                yield whole + found
            yield rest


def closed_up(filled: Array, fixed: int = 0) -> Array:
    """For each row or column, its place once long empty runs after the first ``fixed`` are cut."""
    places = np.arange(filled.max(initial=0) + 1)
    latest = np.where(places < fixed, places, 0)
    latest[filled] = filled
    return np.cumsum(places - np.maximum.accumulate(latest) <= _LONGEST_RUN) - 1


def check_survey(survey: Survey, sheet: str, n_cells: int) -> None:
    """Refuse a sheet that calamine could not hold. ``n_cells`` is the size of its range."""
    if n_cells > limits.MAX_SHEET_CELLS:
        corner = f"{_column_letters(survey.columns.max()).decode()}{survey.rows.max() + 1}"
        raise InputError(
            f"Sheet {quote(sheet)} reaches cell {corner}, over the limit of "
            f"{limits.MAX_SHEET_CELLS:,} cells. Keep fewer rows or columns, or save it as CSV."
        )
    if survey.text_bytes > limits.MAX_REPEATED_TEXT_BYTES:
        raise InputError(
            f"The repeated texts of sheet {quote(sheet)} come to {survey.text_bytes >> 20:,} MiB, "
            f"over the limit of {limits.MAX_REPEATED_TEXT_BYTES >> 20} MiB. Shorten the texts, or "
            "delete their column."
        )


def as_shown(number: int, code: str) -> str:
    """Write a whole number as a format of zeros and literal characters shows it."""
    parts = re.findall(r'\\.|"[^"]*"|.', code)
    digits = str(number).zfill(parts.count("0"))
    # The first zero takes all the digits that the others have no room for.
    first = len(digits) - parts.count("0") + 1
    filling = iter([digits[:first], *digits[first:]])
    return "".join(next(filling) if p == "0" else p.strip('"').removeprefix("\\") for p in parts)


def _column_number(letters: bytes) -> int:
    return int(sum(26**place * (mark - 64) for place, mark in enumerate(letters[::-1]))) - 1


def _column_letters(number: int) -> bytes:
    higher, last = divmod(int(number), 26)
    return (_column_letters(higher - 1) if higher else b"") + bytes([65 + last])
