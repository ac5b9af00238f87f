"""Give a table's text columns their kinds and values, consistently from chunk to chunk."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables.notes import NoteRank, Notes
from farmetric.data.tables.written.conventions import Convention, Reading, Remark
from farmetric.data.tables.written.dates import (
    TIMESTAMP,
    read_dates,
    read_numeric_dates,
    read_times,
)
from farmetric.data.tables.written.durations import read_durations
from farmetric.data.tables.written.guess import guess_kind, read_booleans, unparsed_cells
from farmetric.data.tables.written.numbers import (
    clean_for_parsing,
    read_numbers,
    read_plain_numbers,
)
from farmetric.data.tables.written.text import tidy

_NUMERIC_DATES_NOTE = "Numbers are read as dates, such as 20240131 or Excel's 45322, in {columns}."


@dataclass
class Interpreter:
    """Parse the text columns of one table, which may arrive in chunks.

    Each chunk takes two passes, since a later column may show how to read an earlier one. Call
    `readings` on all its columns, and then `values` on each.

    Attributes
    ----------
    notes : Notes
        Collects the remarks for the user.
    decimal, date_order : Convention
        The table's decimal mark, and its order of day and month.
    kinds : dict
        The kind of each column. It starts with the known kinds, and gains the guessed ones.
    zone : str or None
        The time zone of times that have no UTC offset.
    periods_are_dates : bool
        Whether 2022-12 is read as a date, as a model reads it. `read_table` keeps the text, which
        a model may have learned as a category, and which may be an id or a label.
    first_units : dict
        The first unit seen in each column, to which later chunks are converted.
    units : dict
        The unit or time zone of each column in the latest chunk.
    unparsed : dict
        The cells of each column in the latest chunk that could not be parsed.
    """

    notes: Notes
    decimal: Convention
    date_order: Convention
    kinds: dict[str, str] = field(default_factory=dict)
    zone: str | None = None
    periods_are_dates: bool = False
    first_units: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    unparsed: dict[str, pa.Array] = field(default_factory=dict)

    @classmethod
    def for_frame(cls, kinds: dict[str, str], convention: str | None = None) -> "Interpreter":
        """Make an interpreter for the text columns of a pandas frame.

        ``convention`` is the decimal mark or date order to fall back on. The mark defaults to a
        point: had it been a comma, pandas would have read 1,234 as a number already.
        """
        notes = Notes()
        decimal = Convention("decimal", notes, fallback=convention or ".")
        date_order = Convention("date_order", notes, fallback=convention)
        return cls(notes, decimal, date_order, kinds, periods_are_dates=True)

    def convention(self, name: str) -> Convention:
        """Return the date order for a date column, and the decimal mark for any other."""
        return self.date_order if self.kinds[name] == "date" else self.decimal

    def readings(self, columns: Mapping[str, pa.Array]) -> dict[str, Reading | None]:
        """Run the first pass: parse each column under every convention, or give None for text."""
        self.units = {}
        self.unparsed = {}
        return {name: self._read_column(name, cells) for name, cells in columns.items()}

    def values(self, name: str, reading: Reading | None, cells: pa.Array) -> pa.Array:
        """Run the second pass: return a column's numbers, booleans or dates, or its tidied text."""
        if reading is None:
            return tidy(cells)
        values = self.convention(name).choose(name, reading, cells)
        for remark in reading.remarks:
            remark.add_to(self.notes, name)
        if reading.unit is not None:
            self.units[name] = reading.unit
        if reading.unit:
            self.first_units.setdefault(name, reading.unit)
        return values

    def _read_column(self, name: str, cells: pa.Array) -> Reading | None:
        """Parse one column, after guessing its kind if that is not known yet."""
        reading = None
        is_kind_known = name in self.kinds
        if not is_kind_known:
            guess = guess_kind(cells)
            is_date = guess.kind == "period" and self.periods_are_dates
            self.kinds[name] = "date" if is_date else guess.kind
            for remark in guess.remarks:
                remark.add_to(self.notes, name)
            cells = guess.cells
            reading = guess.reading

        kind = self.kinds[name]
        if kind not in NUMERIC_KINDS:
            return None
        if is_kind_known:
            # Plain numbers need no cleaning, and a guess has cleaned its cells already.
            reading = read_plain_numbers(cells) if kind == "number" else None
            if reading is None:
                cells = clean_for_parsing(cells)
        if reading is None:
            reading = _read_as(kind, cells, self.zone, self.first_units.get(name))

        if reading.first.null_count > cells.null_count:
            self.unparsed[name] = unparsed_cells(cells, reading.first)
        self.convention(name).observe(name, reading)
        return reading


def _read_as(kind: str, cells: pa.Array, zone: str | None, unit: str | None) -> Reading:
    """Parse a column whose kind is known, also in the forms that another program would export."""
    if kind == "boolean":
        # A database's DECIMAL column writes 1.00.
        without_decimals = pc.replace_substring_regex(cells, r"^([01])\.0+$", r"\1")
        return Reading({".": read_booleans(without_decimals)})
    if cells.null_count == len(cells):
        return Reading({".": cells.cast(TIMESTAMP if kind == "date" else pa.float64())})

    if kind == "date":
        reading = read_dates(cells, zone)
    else:
        reading = read_plain_numbers(cells) or read_numbers(cells, unit)
    if reading.first.null_count == cells.null_count:
        return reading

    # Some cells did not parse. A date may be exported as a number, and a number as a time of day,
    # a duration, or true or false.
    if kind == "date":
        alternative = read_numeric_dates(tidy(cells))
        if alternative.null_count < reading.first.null_count:
            reading.remarks.append(Remark(_NUMERIC_DATES_NOTE, NoteRank.CHANGE))
    else:
        booleans = read_booleans(cells, n_spellings=1).cast(pa.float64())
        alternative = pc.coalesce(read_times(cells), booleans)
        durations = read_durations(cells)
        n_unparsed = pc.and_(alternative.is_null(), reading.first.is_null()).true_count
        if durations.null_count < n_unparsed:
            return Reading({".": durations}, unit="s")
    if alternative.null_count < len(alternative):
        for convention, values in reading.values.items():
            values = values.cast(alternative.type, safe=False)
            reading.values[convention] = pc.coalesce(values, alternative)
    return reading
