"""Giving a table's columns of text their kinds and values, the same in every chunk."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables.notes import Notes, Rank
from farmetric.data.tables.written.conventions import Convention, Reading
from farmetric.data.tables.written.dates import TIMESTAMP, numbered_dates, read_dates, read_times
from farmetric.data.tables.written.guess import Guess, cleaned, find_strays, guess, read_booleans
from farmetric.data.tables.written.numbers import plain_numbers, read_numbers
from farmetric.data.tables.written.text import tidy

_NUMBERED_DATES = "Numbers are read as dates, such as 20240131 or Excel's 45322, in {columns}."


@dataclass
class Interpreter:
    """``kinds`` holds those that are known, and gains the guessed ones."""

    notes: Notes
    decimal: Convention
    date_order: Convention
    kinds: dict[str, str] = field(default_factory=dict)
    # That of times without an offset.
    zone: str | None = None
    # A model reads 2022-12 as a date. `read_table` keeps the text, which a model may have learned
    # as a category, and which may be an id or a label.
    periods_are_dates: bool = False
    # By column, the first unit that a chunk had, to which later chunks are converted.
    first_units: dict[str, str] = field(default_factory=dict)
    # By column of the latest chunk, the unit of its numbers and the cells that gave no value.
    units: dict[str, str] = field(default_factory=dict)
    strays: dict[str, pa.Array] = field(default_factory=dict)

    @classmethod
    def for_frame(cls, kinds: dict[str, str], convention: str | None = None) -> "Interpreter":
        """For text in a frame. Had its decimal mark been a comma, pandas would have read 1,234."""
        notes = Notes()
        decimal = Convention("decimal", notes, fallback=convention or ".")
        date_order = Convention("date_order", notes, fallback=convention)
        return cls(notes, decimal, date_order, kinds, periods_are_dates=True)

    def convention(self, name: str) -> Convention:
        return self.date_order if self.kinds[name] == "date" else self.decimal

    def readings(self, columns: Mapping[str, pa.Array]) -> dict[str, Reading | None]:
        """The first of two passes, since a later column may show how to read an earlier one."""
        self.units, self.strays = {}, {}
        return {name: self._reading(name, cells) for name, cells in columns.items()}

    def values(self, name: str, reading: Reading | None, cells: pa.Array) -> pa.Array:
        """The second pass: numbers, booleans or dates, or else tidied text."""
        if reading is None:
            return tidy(cells)
        values = self.convention(name).choose(name, reading, cells)
        for template, detail, rank in reading.remarks:
            self.notes.about(template, name, detail, rank)
        if reading.unit is not None:
            self.units[name] = reading.unit
        if reading.unit:
            self.first_units.setdefault(name, reading.unit)
        return values

    def _reading(self, name: str, cells: pa.Array) -> Reading | None:
        found = guess(cells) if name not in self.kinds else Guess(self.kinds[name], cells)
        if found.kind == "period" and self.periods_are_dates:
            found = found._replace(kind="date")
        is_known, kind = name in self.kinds, self.kinds.setdefault(name, found.kind)
        for template, detail, rank in found.remarks:
            self.notes.about(template, name, detail, rank)
        if kind not in NUMERIC_KINDS:
            return None
        cells, reading = found.cells, found.reading
        if is_known and not (kind == "number" and (reading := plain_numbers(cells))):
            cells = cleaned(cells)
        reading = reading or _read_as(kind, cells, self.zone, self.first_units.get(name))
        if reading.first.null_count > cells.null_count:
            self.strays[name] = find_strays(cells, reading.first)
        self.convention(name).observe(name, reading)
        return reading


def _read_as(kind: str, cells: pa.Array, zone: str | None, unit: str | None) -> Reading:
    """Read a column whose kind is known, also in the forms that another program would export."""
    if kind == "boolean":
        # A DECIMAL column writes 1.00.
        whole = pc.replace_substring_regex(cells, r"^([01])\.0+$", r"\1")
        return Reading({".": read_booleans(whole)})
    if cells.null_count == len(cells):
        return Reading({".": cells.cast(TIMESTAMP if kind == "date" else pa.float64())})
    if kind == "date":
        reading = read_dates(cells, zone)
    else:
        reading = plain_numbers(cells) or read_numbers(cells, unit)
    if reading.first.null_count == cells.null_count:
        return reading
    if kind == "date":
        other = numbered_dates(tidy(cells))
        if other.null_count < reading.first.null_count:
            reading.remarks.append((_NUMBERED_DATES, "", Rank.CHANGE))
    else:
        other = pc.coalesce(read_times(cells), read_booleans(cells, 1).cast(pa.float64()))
    if other.null_count < len(other):
        for choice, found in reading.values.items():
            reading.values[choice] = pc.coalesce(found.cast(other.type, safe=False), other)
    return reading
