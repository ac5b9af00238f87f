"""Hold the options for reading one file, and the state that the reading stages share."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from farmetric._core.errors import InputError, Option
from farmetric._core.wording import quote
from farmetric.data.kinds import check_kind
from farmetric.data.tables.notes import Notes

FORMATS = ("csv", "tsv", "excel", "parquet", "arff", "libsvm", "npy", "spss", "stata", "sas")
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class ReadContext:
    """Validate the options for reading one file, and collect what the readers learn about it.

    The fields from ``format`` to ``column_kinds`` are the options of `read_table`. Readers fill in
    ``format``, ``delimiter`` and ``decimal`` when they detect them.

    Attributes
    ----------
    kinds : dict or None
        For prediction, each column's kind in training. These columns get their training names back
        where only case or spacing differs, and other columns stay text.
    fallback : dict or None
        The training frame's ``attrs["conventions"]``, for a file that does not show its own.
    rename : callable or None
        Maps the file's column names to those to use, for a file that is matched by position.
    streaming : bool
        Whether each chunk becomes a frame of its own, rather than part of one frame.
    keeps_text : bool
        Whether every column that arrives as text stays as it is written.
    path : Path or None
        The file, unless it is standard input.
    notes : Notes
        What was guessed or skipped.
    declared_kinds : dict
        The kinds that the file itself declares, as an ARFF header does. A "string" is text that
        may still spell dates or amounts, and an "id" is what pandas saved as its index.
    ordered_levels : dict
        The levels of each ordered categorical column, in their order.
    zones : dict
        The time zone of each typed timestamp column. Their values are read in UTC.
    nested_columns : set
        The columns that were left out because they hold lists or bytes.
    """

    format: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    skip_rows: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    transpose: bool | None = None
    text: Sequence[str | int] = ()
    column_kinds: Mapping[Any, str] | None = None
    kinds: Mapping[str, str] | None = None
    fallback: Mapping[str, str] | None = None
    rename: Callable[[list[str]], list[str]] | None = None
    streaming: bool = False
    keeps_text: bool = False

    path: Path | None = field(default=None, init=False)
    notes: Notes = field(default_factory=Notes, init=False)
    declared_kinds: dict[str, str] = field(default_factory=dict, init=False)
    ordered_levels: dict[str, list[str]] = field(default_factory=dict, init=False)
    zones: dict[str, str] = field(default_factory=dict, init=False)
    nested_columns: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        if isinstance(self.text, str | int):
            self.text = [self.text]
        if self.format in ("xlsx", "xls", "ods"):
            self.format = "excel"
        _check_choice("format", self.format, FORMATS)
        _check_choice("decimal", self.decimal, (".", ","))
        _check_choice("date_order", self.date_order, ("dmy", "mdy"))
        for name, kind in (self.column_kinds or {}).items():
            check_kind(name, kind)
        if self.header is not None and not isinstance(self.header, bool):
            raise InputError("header must be True, False or None. To pass titles, use skip_rows.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(Option("skip_rows"), " must be 0 or more.")
        if self.delimiter is not None:
            self.delimiter = _delimiter_character(self.delimiter)
        if self.encoding is not None:
            self.encoding = _canonical_encoding(self.encoding)

    @property
    def is_for_prediction(self) -> bool:
        """Tell whether the rows are new rows for a model, which knows their kinds already."""
        return self.kinds is not None


def _delimiter_character(option: str) -> str:
    """Return the character that the delimiter option is or names, or raise an InputError."""
    delimiter = DELIMITER_NAMES.get(option, option)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError(Option("delimiter"), " must be one ASCII character, 'tab' or 'space'.")
    return delimiter


def _canonical_encoding(encoding: str) -> str:
    """Return Python's own name for a text encoding, or raise an InputError."""
    try:
        "a".encode(encoding)  # unlike a look-up, this refuses codecs such as base64
    except LookupError:
        raise InputError(
            Option("encoding"), f" {quote(encoding)} is unknown. Try utf-8 or cp1252."
        ) from None
    return codecs.lookup(encoding).name


def _check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(
            Option(option), f" must be one of {', '.join(map(repr, choices))}, not {value!r}."
        )
