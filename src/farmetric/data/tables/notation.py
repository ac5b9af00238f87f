"""Parse a frame's columns of text as `read_table` would parse them from a file.

Training records the *notation* of each column: its decimal mark, its order of day and month, its
unit and its time zone. New rows are then read in the same way, even a single row that is ambiguous
by itself. `find_notations` infers the notations, and `apply_notations` applies them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import InputError
from farmetric._core.notes import UnparsedCellWarning, warn
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables import cells
from farmetric.data.tables.column_note import Clause
from farmetric.data.tables.notes import NoteRank
from farmetric.data.tables.table import Table
from farmetric.data.tables.written.conventions import AmbiguityError, Reading
from farmetric.data.tables.written.conversions import conversion_factor
from farmetric.data.tables.written.dates import ASSUMED_ZONE_NOTE
from farmetric.data.tables.written.guess import FEW_VALUES, MAX_EXACT_INTEGER, guess_kind
from farmetric.data.tables.written.interpreter import Interpreter
from farmetric.data.tables.written.text import tidy
from farmetric.data.tables.written.units import canonical_unit
from farmetric.data.tables.written.zones import in_zone

# These kinds of `written` are parsed cell by cell, with no convention to remember. Each is mapped
# to its kind in a schema.
_KINDS_WITHOUT_NOTATION = {"boolean": "boolean", "answer": "boolean", "time": "number"}
_IN_UTC = (
    "Times without an offset were taken to be in UTC, as read_table gives them. If they are local, "
    "give them their zone: {columns}."
)


@dataclass(frozen=True)
class Notation:
    """A notation records how one column of the training table was written.

    Attributes
    ----------
    source : int
        The position of the column in the training table.
    kind : {"number", "date", "duration", "category"}
        What the text holds. Categories have a notation only if their text needed tidying.
    convention : str or None
        The decimal mark of numbers, or the order of day and month in dates.
    unit : str or None
        The unit that was dropped from the numbers.
    zone : str or None
        The time zone of dates: "" if they had none, and None if the model does not know.
    in_utc : bool
        Whether the dates came from `read_table`, which converts them to UTC and drops the zone.
    """

    source: int
    kind: str
    convention: str | None = None
    unit: str | None = None
    zone: str | None = None
    in_utc: bool = False

    def __post_init__(self) -> None:
        # A model file can hold anything.
        if self.kind not in ("number", "date", "duration", "category"):
            raise InputError(f"a column is written as the unknown kind {quote(self.kind)}")


@dataclass
class NotationFindings:
    """These findings describe a table's columns of text.

    Attributes
    ----------
    kinds : dict
        By position, the kind of each column that spells numbers, booleans or dates.
    remarks : dict
        By position, the clauses to append to the column's note.
    notations : list of Notation
        The notations of the columns that need one.
    """

    kinds: dict[int, str] = field(default_factory=dict)
    remarks: dict[int, list[Clause]] = field(default_factory=dict)
    notations: list[Notation] = field(default_factory=list)


def find_notations(
    table: Table, positions: Sequence[int], given: Mapping[int, str]
) -> NotationFindings:
    """Infer how the columns of text at `positions` are written, and their kinds unless `given`."""
    texts = {table.names[position]: cells.as_text(table.column(position)) for position in positions}
    given_by_name = {
        table.names[position]: given[position] for position in positions if position in given
    }
    for name, kind in given_by_name.items():
        if kind == "number" and guess_kind(texts[name]).kind == "duration":
            given_by_name[name] = "duration"
    interpreter = Interpreter.for_frame(given_by_name)
    readings = interpreter.readings(texts)

    findings = NotationFindings()
    for position in positions:
        name = table.names[position]
        kind = interpreter.kinds[name]
        if kind in _KINDS_WITHOUT_NOTATION:
            findings.kinds[position] = _KINDS_WITHOUT_NOTATION[kind]
            continue

        if kind == "duration":
            findings.kinds[position] = "number"
            findings.notations.append(Notation(position, "duration"))
            _, unreadable = cells.parse_durations(table.column(position))
            findings.remarks[position] = [unreadable_remark(unreadable)] if unreadable else []
            continue

        text = texts[name]
        reading = readings[name]
        remarks: list[Clause] = []
        if reading and kind == "number" and position not in given:
            remarks, are_codes = _check_for_codes(text, reading)
            if are_codes:
                reading = None
        try:
            values = interpreter.values(name, reading, text)
        except AmbiguityError:
            _report_ambiguous_dates(name, is_declared_date=position in given)
            reading = None
            values = tidy(text)

        if reading is not None:
            findings.kinds[position] = kind
            findings.notations.append(_notation_of(position, name, reading, interpreter))
        elif not values.equals(text):
            findings.notations.append(Notation(position, "category"))
        if name in interpreter.unparsed:
            unparsed = tidy(interpreter.unparsed[name].unique())
            remarks.append(unreadable_remark(unparsed.to_pylist()))
        findings.remarks[position] = remarks

    for sentence in interpreter.notes.sentences(NoteRank.DOUBT):
        warn(sentence)
    return findings


def unreadable_remark(texts: Sequence[str]) -> Clause:
    """Return the clause of a note that quotes the cells which could not be parsed."""
    return Clause("cells", f"treated as missing: {quote_list(texts, 3)}", "for text,")


def apply_notations(table: Table, notations: Mapping[int, Notation], quiet: bool = True) -> Table:
    """Return the table with the text at these positions parsed as the notations say.

    Amounts in another known unit than training's are converted to that one. Unless `quiet`,
    unreadable cells, assumed time zones and units that cannot be converted get a warning.
    """
    converted_units = {}
    for position, notation in notations.items():
        name = table.names[position]
        if conversion_factor(table.units.get(name), notation.unit):
            converted_units[name] = notation.unit or ""
    if converted_units and not table.is_frame:
        table = replace(table, values=pd.DataFrame(table.values))

    new_columns = {}
    for position, notation in notations.items():
        name = table.names[position]
        file_unit = table.units.get(name)
        if table.is_frame:
            column = table.column(position)
            values = _apply_notation(column, notation, file_unit, quiet)
            if values is not column:
                new_columns[position] = values
        elif not quiet:
            _warn_of_other_unit(name, file_unit, notation)
    if not new_columns:
        return table

    frame = table.values.copy(deep=False)
    for position, values in new_columns.items():
        frame.isetitem(position, pd.Series(values.array, frame.index))
    return replace(table, values=frame, units={**table.units, **converted_units})


def _notation_of(position: int, name: str, reading: Reading, interpreter: Interpreter) -> Notation:
    """Return the notation of a column that the interpreter has parsed as numbers or dates."""
    kind = interpreter.kinds[name]
    convention = interpreter.convention(name)
    choice = convention.of_column(name) or convention.of_table()
    if kind == "date":
        # The unit of dates is their time zone.
        return Notation(position, kind, choice, zone=reading.unit or "")
    return Notation(position, kind, choice, unit=reading.unit)


def _apply_notation(
    column: pd.Series, notation: Notation, file_unit: str | None, quiet: bool
) -> pd.Series:
    """Return a column parsed, and in training's unit or time zone; or itself, if it already is.

    `file_unit` is the unit or the zone that `read_table` found for the column, if any.
    """
    name = str(column.name)
    if notation.kind == "duration":
        return _as_durations(column, file_unit, quiet)
    unit = file_unit
    warnings: list[str] = []
    if cells.native_kind(column.dtype) is None:
        if notation.kind == "category":
            return tidy(cells.as_text(column)).to_pandas()
        column, unit, warnings = _parse_text(column, notation, quiet)
    elif column.dtype.kind == "M":
        unit = cells.time_zone_of(column.dtype)
        column, warnings = _to_training_zone(column, notation, file_unit)

    if notation.zone == "" and unit and unit != "UTC":
        warnings.append(
            f"Column {name!r} has times in {unit}, which were converted to UTC, since training's "
            "had no zone. If those were local times, give these without their offset too."
        )
    factor = conversion_factor(unit, notation.unit)
    if factor:
        column = column.astype(float) * factor
        unit = notation.unit
    if not quiet:
        for sentence in warnings:
            warn(sentence)
        _warn_of_other_unit(name, unit, notation)
    return column


def _as_durations(column: pd.Series, file_unit: str | None, quiet: bool) -> pd.Series:
    """Return a column as durations. Its numbers are in the ``file_unit``, or else in seconds."""
    if column.dtype.kind == "m":
        return column
    if file_unit and cells.native_kind(column.dtype):
        column = (column.astype("string") + f" {file_unit}").rename(column.name)
    durations, unreadable = cells.parse_durations(column)
    if unreadable and not quiet:
        warn(UnparsedCellWarning.about(str(column.name), "duration", unreadable))
    return durations


def _parse_text(
    column: pd.Series, notation: Notation, quiet: bool
) -> tuple[pd.Series, str | None, list[str]]:
    """Parse text as numbers or dates. Return those, their unit or zone, and the parser's doubts."""
    name = str(column.name)
    values, unreadable, interpreter = cells.parse_text_column(
        column, notation.kind, notation.convention, notation.zone
    )
    parsed = values.to_pandas()
    if notation.zone:
        parsed = in_zone(parsed, notation.zone, is_local=False)
    if unreadable and not quiet:
        warn(UnparsedCellWarning.about(name, notation.kind, unreadable))
    return parsed, interpreter.units.get(name), interpreter.notes.sentences(NoteRank.DOUBT)


def _to_training_zone(
    times: pd.Series, notation: Notation, file_zone: str | None
) -> tuple[pd.Series, list[str]]:
    """Put dates in training's zone, if it had one. Return them, and a warning of any assumption."""
    zone = notation.zone
    if not zone:
        return times, []
    if cells.time_zone_of(times.dtype):
        return times.astype(pd.DatetimeTZDtype("us", zone)), []
    # Naive times are local, unless they may have come from `read_table` in UTC, as training's did.
    is_local = file_zone == "" or not notation.in_utc
    zoned = in_zone(times.astype("datetime64[us]"), zone, is_local)
    if not zoned.notna().any():
        return zoned, []
    template = ASSUMED_ZONE_NOTE if is_local else _IN_UTC
    return zoned, [template.format(columns=f"{quote(str(times.name))} ({zone})")]


def _warn_of_other_unit(name: str, unit: str | None, notation: Notation) -> None:
    """Warn if a column is still in another unit than in training."""
    if not unit or notation.unit is None or canonical_unit(unit) == canonical_unit(notation.unit):
        return
    training_unit = quote(notation.unit) if notation.unit else "no unit"
    warn(
        f"Column {name!r} is written in {quote(unit)}, but training had {training_unit}. "
        "No conversion between those is known, so the numbers are used as they stand."
    )


def _report_ambiguous_dates(name: str, is_declared_date: bool) -> None:
    """Warn that dates of an unknown order stay text, or raise if the user asked for dates."""
    cause = f"The dates in column {quote(name)} could have the day first or the month first"
    advice = "Convert them with pandas.to_datetime, or give read_table a date_order."
    if is_declared_date:
        raise InputError(f"{cause}. {advice}") from None
    warn(f"{cause}, so they are taken as text. {advice}")


def _check_for_codes(text: pa.Array, reading: Reading) -> tuple[list[Clause], bool]:
    """Check whether parsing would merge different texts, such as 250.0 and 250.00, into one number.

    Returns any remark for the column's note, and whether the texts are codes that must stay text.
    """
    numbers = reading.first.cast(pa.float64(), safe=False)
    are_integers = pa.types.is_integer(reading.first.type)
    if are_integers and pc.max(pc.abs(numbers)).as_py() >= MAX_EXACT_INTEGER:
        return [Clause("cells", "too many digits for a number", "else")], True

    pairs = pd.DataFrame({"text": tidy(text).to_pandas(), "number": numbers.to_pandas()})
    distinct = pairs.dropna().drop_duplicates("text")
    merged = distinct[distinct["number"].duplicated(keep=False)]
    merged = merged.sort_values("number", kind="stable")
    if merged.empty or reading.unit is not None or merged["text"].str.contains(",").any():
        return [], False

    example = " and ".join(map(quote, merged["text"].iloc[:2]))
    # pandas leaves a column of nothing but numbers as text only if it was told to.
    is_all_numbers = numbers.null_count == text.null_count
    if is_all_numbers and len(distinct) <= max(FEW_VALUES, len(text) / 2):
        return [Clause("cells", f"codes, since {example} differ", "for numbers,")], True
    return [Clause("cells", f"{example} are one number", "for codes,")], False
