"""What one reading of a file was asked for, and what it has to tell."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.kinds import check_kind
from farmetric.data.tables.notes import Notes

FORMATS = ("csv", "tsv", "excel", "parquet", "arff", "libsvm", "npy")
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class Job:
    """The options of `read_table`, checked, with the state that its stages share."""

    format: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    skip_rows: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    text: Sequence[str | int] = ()
    column_kinds: Mapping[Any, str] | None = None
    # For prediction, each column's kind in training. These get their training names back where
    # only case or spacing differs, and other columns stay text.
    kinds: Mapping[str, str] | None = None
    # The training frame's attrs["conventions"], for a file that does not show its own.
    fallback: Mapping[str, str] | None = None
    # Given the file's column names, returns those to use: for a file that is matched by position.
    rename: Callable[[list[str]], list[str]] | None = None
    streaming: bool = False

    notes: Notes = field(default_factory=Notes, init=False)
    # The kinds that the file itself declares, as an ARFF header does. A "string" is text that
    # may still spell dates or amounts, and an "id" is what pandas saved as its index.
    declared: dict[str, str] = field(default_factory=dict, init=False)
    # The levels of the ordered categories.
    orders: dict[str, list[str]] = field(default_factory=dict, init=False)
    # The time zones of typed columns, which are read in UTC.
    zones: dict[str, str] = field(default_factory=dict, init=False)
    # The columns that were left out because they hold lists or bytes.
    nested: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        if isinstance(self.text, str | int):
            self.text = [self.text]
        if self.format in ("xlsx", "xls", "ods"):
            self.format = "excel"
        _check_choice("--format", self.format, FORMATS)
        _check_choice("--decimal", self.decimal, (".", ","))
        _check_choice("--date-order", self.date_order, ("dmy", "mdy"))
        for name, kind in (self.column_kinds or {}).items():
            check_kind(name, kind)
        if self.header is not None and not isinstance(self.header, bool):
            raise InputError("header must be True, False or None. To pass titles, use skip_rows.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError("--skip-rows must be 0 or more.")
        if self.delimiter is not None:
            mark = self.delimiter = DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise InputError("--delimiter must be one ASCII character, 'tab' or 'space'.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise InputError(
                    f"--encoding {quote(self.encoding)} is unknown. Try utf-8 or cp1252."
                ) from None
            self.encoding = codecs.lookup(self.encoding).name


def _check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
