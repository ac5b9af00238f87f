"""A frame's columns of text, read as `read_table` would read them from a file.

Training records how each was written, so that new rows are read in the same way, even one row
that shows no decimal mark or order of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import InputError
from farmetric._core.notes import UnreadWarning, warn
from farmetric._core.wording import quote, quoted
from farmetric.data.tables import cells
from farmetric.data.tables.notes import OVERRULE, Rank
from farmetric.data.tables.table import Table
from farmetric.data.tables.written.conventions import AmbiguityError, Reading
from farmetric.data.tables.written.conversions import conversion_factor
from farmetric.data.tables.written.dates import IN_ZONE
from farmetric.data.tables.written.guess import EXACT_IN_FLOAT, FEW_VALUES
from farmetric.data.tables.written.interpreter import Interpreter
from farmetric.data.tables.written.text import tidy
from farmetric.data.tables.written.units import same_unit
from farmetric.data.tables.written.zones import in_zone

# The text of these is read from cell to cell, with no convention to remember.
_SIMPLE = {"boolean": "boolean", "answer": "boolean", "time": "number"}
_IN_UTC = (
    "Times without an offset were taken to be in UTC, as read_table gives them. If they are local, "
    "give them their zone: {columns}."
)


@dataclass(frozen=True)
class Notation:
    """How the column at position `source` of the training table was written.

    `kind` is "number", "date", or "category" for text that needed tidying. `convention` is a
    decimal mark or an order of day and month, and `unit` what was dropped from the numbers. The
    `zone` of dates is "" if they had none, and None if the model does not know. They came `in_utc`
    if `read_table` gave them, which drops the zone.
    """

    source: int
    kind: str
    convention: str | None = None
    unit: str | None = None
    zone: str | None = None
    in_utc: bool = False

    def __post_init__(self) -> None:
        if self.kind not in ("number", "date", "category"):  # a model file can hold anything
            raise InputError(f"a column is written as the unknown kind {quote(self.kind)}")


@dataclass
class FoundNotations:
    """By position: the kind of each column that spells values, and the end of a note on it."""

    kinds: dict[int, str] = field(default_factory=dict)
    remarks: dict[int, str] = field(default_factory=dict)
    notations: list[Notation] = field(default_factory=list)


def find_notations(
    table: Table, positions: Sequence[int], given: Mapping[int, str]
) -> FoundNotations:
    """Guess what the columns of text at `positions` hold, unless their kind is `given`."""
    texts = {table.names[i]: cells.as_cells(table.column(i)) for i in positions}
    interpreter = Interpreter.for_frame({table.names[i]: given[i] for i in positions if i in given})
    readings, found = interpreter.readings(texts), FoundNotations()
    for position in positions:
        name = table.names[position]
        kind, reading, text = interpreter.kinds[name], readings[name], texts[name]
        if kind in _SIMPLE:
            found.kinds[position] = _SIMPLE[kind]
            continue
        if reading and kind == "number" and position not in given:
            found.remarks[position], are_codes = _merged_texts(text, reading)
            reading = None if are_codes else reading
        try:
            values = interpreter.values(name, reading, text)
        except AmbiguityError:
            _warn_of_ambiguity(name, position in given)
            reading, values = None, tidy(text)
        if reading is not None:
            convention = interpreter.convention(name)
            choice = convention.of_column(name) or convention.of_table()
            found.kinds[position] = kind
            unit, zone = (None, reading.unit or "") if kind == "date" else (reading.unit, None)
            found.notations.append(Notation(position, kind, choice, unit, zone))
        elif not values.equals(text):
            found.notations.append(Notation(position, "category"))
        if name in interpreter.strays:
            strays = tidy(interpreter.strays[name].unique()).to_pylist()
            remark = f"; treated as missing: {quoted(strays, 3)} (for text, {OVERRULE})"
            found.remarks[position] = found.remarks.get(position, "") + remark
    for sentence in interpreter.notes.sentences(Rank.DOUBT):
        warn(sentence)
    return found


def with_values(table: Table, notations: Mapping[int, Notation], quiet: bool = True) -> Table:
    """Return the table with the text at these positions read as the notations say.

    Amounts in another known unit than training's are converted to that one.
    """
    converted = {
        table.names[position]: notation.unit or ""
        for position, notation in notations.items()
        if conversion_factor(table.units.get(table.names[position]), notation.unit)
    }
    if converted and not table.is_frame:
        table = replace(table, values=pd.DataFrame(table.values))
    changed = {}
    for position, notation in notations.items() if table.is_frame else ():
        column, unit = table.column(position), table.units.get(table.names[position])
        if (values := _read(column, notation, unit, quiet)) is not column:
            changed[position] = values
    for position, notation in () if table.is_frame or quiet else notations.items():
        _compare_units(table.names[position], table.units.get(table.names[position]), notation)
    if not changed:
        return table
    frame = table.values.copy(deep=False)
    for position, values in changed.items():
        frame.isetitem(position, pd.Series(values.array, frame.index))
    return replace(table, values=frame, units={**table.units, **converted})


def _read(column: pd.Series, notation: Notation, unit: str | None, quiet: bool) -> pd.Series:
    """The ``unit`` is what its file had. Dates come back in training's zone, if that had one."""
    name, zone, notes = str(column.name), notation.zone, list[str]()
    if cells.native_kind(column.dtype) is None:
        if notation.kind == "category":
            return tidy(cells.as_cells(column)).to_pandas()
        values, strays, interpreter = cells.read_written(
            column, notation.kind, notation.convention, zone
        )
        column, unit = values.to_pandas(), interpreter.units.get(name)
        column = in_zone(column, zone, is_local=False) if zone else column
        notes = interpreter.notes.sentences(Rank.DOUBT)
        if strays and not quiet:
            problem = f"cells that are not {notation.kind}s, treated as missing"
            warn(f"Column {name!r} has {problem}: {quoted(strays)}.", UnreadWarning)
    elif column.dtype.kind == "M":
        own = cells.zone_of(column.dtype)
        if zone and own:
            column = column.astype(pd.DatetimeTZDtype("us", zone))
        elif zone:
            is_local = unit == "" or not notation.in_utc
            column = in_zone(column.astype("datetime64[us]"), zone, is_local)
            if column.notna().any():
                notes = [
                    (IN_ZONE if is_local else _IN_UTC).format(columns=f"{quote(name)} ({zone})")
                ]
        unit = own
    if zone == "" and unit and unit != "UTC":
        notes.append(
            f"Column {name!r} has times in {unit}, which were converted to UTC, since training's "
            "had no zone. If those were local times, give these without their offset too."
        )
    if factor := conversion_factor(unit, notation.unit):
        column = column.astype(float) * factor
        unit = notation.unit
    if not quiet:
        for sentence in notes:
            warn(sentence)
        _compare_units(name, unit, notation)
    return column


def _compare_units(name: str, unit: str | None, notation: Notation) -> None:
    if unit and (trained := notation.unit) is not None and same_unit(unit) != same_unit(trained):
        warn(
            f"Column {name!r} is written in {quote(unit)}, but training had "
            f"{quote(trained) if trained else 'no unit'}. No conversion between those is known, "
            "so the numbers are used as they stand."
        )


def _warn_of_ambiguity(name: str, is_wanted: bool) -> None:
    cause = f"The dates in column {quote(name)} could have the day first or the month first"
    advice = "Convert them with pandas.to_datetime, or give read_table a date_order."
    if is_wanted:
        raise InputError(f"{cause}. {advice}") from None
    warn(f"{cause}, so they are taken as text. {advice}")


def _merged_texts(text: pa.Array, reading: Reading) -> tuple[str, bool]:
    """Remark on different texts that are one number, and tell whether they show it to be codes."""
    numbers = reading.first.cast(pa.float64(), safe=False)
    if (
        pa.types.is_integer(reading.first.type)
        and pc.max(pc.abs(numbers)).as_py() >= EXACT_IN_FLOAT
    ):
        return f"; too many digits for a number (else {OVERRULE})", True
    pairs = pd.DataFrame({"text": tidy(text).to_pandas(), "number": numbers.to_pandas()})
    distinct = pairs.dropna().drop_duplicates("text")
    merged = distinct[distinct["number"].duplicated(keep=False)].sort_values(
        "number", kind="stable"
    )
    if merged.empty or reading.unit is not None or merged["text"].str.contains(",").any():
        return "", False
    both = " and ".join(map(quote, merged["text"].iloc[:2]))
    # pandas leaves a column of nothing but numbers as text only if it was told to.
    is_bare = numbers.null_count == text.null_count
    if is_bare and len(distinct) <= max(FEW_VALUES, len(text) / 2):
        return f"; codes, since {both} differ (for numbers, {OVERRULE})", True
    return f"; {both} are one number (for codes, {OVERRULE})", False
