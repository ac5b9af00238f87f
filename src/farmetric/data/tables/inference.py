"""Infer the kind of each column, and write a note that gives the reason.

`infer_schema` lists the steps. Each refines a draft of the schema: first from the dtypes and the
text, then from the numbers, and last from the relation of each column to the target.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from farmetric._core.arrays import Floats, Indices
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import quote, quote_list
from farmetric.data.kinds import NUMERIC_KINDS, USED_KINDS, check_kind
from farmetric.data.tables import cells
from farmetric.data.tables.column_note import (
    Clause,
    ColumnNote,
    kind_note,
    left_out_note,
    missing_count,
)
from farmetric.data.tables.embedding_encoders import find_embeddings
from farmetric.data.tables.identifiers import (
    ROW_COUNTER_REASON,
    IdDetector,
    IdEvidence,
)
from farmetric.data.tables.leaks import LeakDetector
from farmetric.data.tables.matrix import Extremes, Matrix, read_matrix, sample_rows
from farmetric.data.tables.notation import (
    Notation,
    apply_notations,
    find_notations,
    unreadable_remark,
)
from farmetric.data.tables.notes import SET_KIND_ADVICE
from farmetric.data.tables.schema import Schema
from farmetric.data.tables.sentinels import find_sentinels
from farmetric.data.tables.special_values import Special, given_special_values
from farmetric.data.tables.subjects import numbers_are_labels
from farmetric.data.tables.table import Table
from farmetric.data.tables.target_copies import find_target_copies
from farmetric.data.tables.vectors import (
    CUT_SHORT,
    holds_truncated_vectors,
    holds_vectors,
)
from farmetric.data.tables.verdicts import (
    COMPACT_DATE,
    CONSTANT,
    EMPTY,
    TARGET_COPY,
    Verdict,
    id_verdict,
    judge_labels,
    judge_vectors,
)
from farmetric.data.tables.written.dates import COMPACT_DATE_RANGE
from farmetric.data.tables.written.guess import are_compact_dates
from farmetric.numerics import input_formulas as formulas

_SECONDS_NOTES = {
    "duration": ColumnNote(Clause("encoding", "duration, in seconds")),
    "time": ColumnNote(Clause("encoding", "time of day, in seconds")),
}


def infer_schema(
    table: Table,
    codes: ArrayLike,
    column_kinds: Mapping[Any, str] | None = None,
    numbers: Floats | None = None,
    special_values: Mapping[Any, Any] | None = None,
    time: str | None = None,
) -> Schema:
    """Find the kind of each column, and the columns that leak the target.

    A copy of the target is left out, unless its kind is given or no other column is usable.

    Parameters
    ----------
    table : Table
    codes : array-like of int
        The class of each row, counted from 0.
    column_kinds : mapping, optional
        By a column's name or its position from 0, a kind that overrules the guess.
    numbers : ndarray, optional
        The target, if it is a number.
    special_values : mapping, optional
        By a column's name or position, the codes among its numbers. They are guessed for the
        columns that neither this nor ``column_kinds`` names.
    time : str, optional
        The name of the time column, which is never taken for a copy of the target.

    Returns
    -------
    Schema

    Raises
    ------
    ValueError
        If a column holds infinity or too many categories, or if no column can be used.
    """
    classes = np.asarray(codes, dtype=np.intp)
    if classes.shape != (table.n_rows,):
        raise InputError(
            f"X has {table.n_rows} rows but y has {classes.size}; give one label a row."
        )
    declared_special = dict(given_special_values(table, special_values))
    declared_kinds = given_kinds(table, column_kinds)
    strata = classes if numbers is None else _quintiles(numbers)

    draft = _Draft(table, declared_kinds, strata, time)
    draft.judge_by_dtype_and_text()
    numeric = draft.read_numeric_columns()
    draft.judge_numbers(numeric)
    draft.require_a_used_column()
    copies, suspects = _find_leakage(draft.table, draft.kinds, numeric, classes, numbers)
    draft.leave_out_copies(copies)
    special = draft.note_special(draft.guess_special(numeric) | declared_special)
    leaks = draft.note_leaks(suspects)
    return draft.to_schema(leaks, special)


def given_kinds(table: Table, column_kinds: Mapping[Any, str] | None) -> dict[int, str]:
    """Check a user's kinds, and key them by position. Add the ids that the file declared."""
    if not column_kinds and not table.declared:
        return {}
    position_of = {name: position for position, name in enumerate(table.names)}
    given = {
        position_of[name]: kind
        for name, kind in table.declared.items()
        if kind == "id" and name in position_of
    }
    for column, kind in (column_kinds or {}).items():
        check_kind(column, kind)
        position = position_of.get(str(column), column)
        if not isinstance(position, int | np.integer) or not 0 <= position < len(position_of):
            raise InputError(
                f"column_kinds names {quote(column)}, which is not a column of X. The columns are "
                f"{quote_list(table.names, 10)}."
            )
        if table.is_sparse and kind not in ("number", "id"):
            raise InputError(
                f"A sparse table holds only numbers, so {quote(column)} cannot be read as {kind}."
            )
        given[int(position)] = kind
    return given


class _NumericColumns(NamedTuple):
    """The `matrix` holds the numbers, booleans and dates at these `positions` of the table."""

    matrix: Matrix
    positions: Indices


class _Draft:
    """A draft holds the kinds, notes and notations of a schema while they are inferred.

    Attributes
    ----------
    raw_table, table : Table
        The table as it came, and with its numbers and dates parsed from text.
    given : mapping
        By position, the kinds that the user or the file declared.
    strata : ndarray of int
        The class of each row, or the quintile of a numeric target.
    time : str or None
        The name of the time column.
    kinds : list of str
        The kind of each column, which is "" until it is decided.
    notes : list of ColumnNote
        The note of each column.
    notations : dict
        By position, how the column was written.
    """

    def __init__(
        self, table: Table, given: Mapping[int, str], strata: Indices, time: str | None
    ) -> None:
        self.raw_table = table
        self.table = table
        self.given = given
        self.strata = strata
        self.time = time
        self.kinds = [""] * len(table.names)
        self.notes = [kind_note("")] * len(table.names)
        self.notations: dict[int, Notation] = {}
        self._id_detector = IdDetector()

    def judge_by_dtype_and_text(self) -> None:
        """Give each column a first kind and note, and parse the text that spells values."""
        dtypes = self.raw_table.dtypes
        text_positions = self._assign_evident_kinds(dtypes)
        findings = find_notations(self.raw_table, text_positions, self.given)
        self.notations = {notation.source: notation for notation in findings.notations}
        self.table = apply_notations(self.raw_table, self.notations)

        for position, dtype in enumerate(dtypes):
            kind = findings.kinds.get(position, self.kinds[position])
            if kind in NUMERIC_KINDS:
                self.kinds[position] = kind
                self._record_unit_or_zone(position, dtype)
                self.notes[position] = self._numeric_note(position, dtype)
            else:
                self._decide(position, self._judge_non_numeric(position, kind))
            self._remark(position, *findings.remarks.get(position, ()))

    def read_numeric_columns(self) -> _NumericColumns:
        """Read the numbers, booleans and dates, and note the cells that could not be read."""
        positions = np.flatnonzero([kind in NUMERIC_KINDS for kind in self.kinds])
        kinds = [self.kinds[position] for position in positions.tolist()]
        matrix, unreadable = read_matrix(self.table, positions, kinds)
        for column, texts in unreadable.items():
            self._remark(positions[column], unreadable_remark(texts))
        return _NumericColumns(matrix, positions)

    def judge_numbers(self, numeric: _NumericColumns) -> None:
        """Find the numeric columns that are really dates, ids, constant, empty or categories.

        A later verdict overrules an earlier one.
        """
        extremes = numeric.matrix.extremes()
        self._note_cycles_and_missing(numeric, extremes)

        positions = numeric.positions
        is_number = np.array(self.kinds, object)[positions] == "number"
        is_given = np.isin(positions, list(self.given))
        candidates = np.flatnonzero(is_number & ~is_given & extremes.varies)
        self._find_compact_dates(numeric, extremes, candidates)
        self._find_ids(numeric, extremes, candidates)
        self._find_constant_and_empty(numeric, extremes)
        self._find_numeric_labels(positions)

    def require_a_used_column(self, max_named: int = 5) -> None:
        """Raise an error if every column is left out."""
        if not USED_KINDS.isdisjoint(self.kinds):
            return
        first_columns = zip(self.table.names[:max_named], self.kinds, strict=False)
        listing = ", ".join(f"{name!r} ({kind})" for name, kind in first_columns)
        if len(self.kinds) > max_named:
            listing += " and the rest"
        raise InputError(
            f"No feature is left in {self.table.n_rows} sample(s), after leaving out {listing}. "
            "Add columns that vary and are not ids, or ",
            SET_KIND_ADVICE,
            ".",
        )

    def leave_out_copies(self, copies: list[int]) -> None:
        """Leave out the copies of the target at these positions, unless nothing else is used."""
        n_used = sum(kind in USED_KINDS for kind in self.kinds)
        if n_used <= len(copies):
            return
        for position in copies:
            if self._is_open_to_guess(position):
                self._decide(position, TARGET_COPY)

    def guess_special(
        self, numeric: _NumericColumns, max_columns: int = 300
    ) -> dict[int, tuple[float, ...]]:
        """Return by position the sentinel values of the numbers whose kind was not given.

        A table of over `max_columns` numeric columns holds measurements of one kind, and is not
        searched.
        """
        if len(numeric.positions) > max_columns or self.table.is_sparse:
            return {}
        rows = sample_rows(numeric.matrix.n_rows, formulas.SAMPLE_ROWS)
        special = {}
        for column, position in enumerate(numeric.positions.tolist()):
            if self.kinds[position] == "number" and position not in self.given:
                sentinels = find_sentinels(numeric.matrix.column(column, rows))
                if sentinels:
                    special[position] = sentinels
        if special:
            # The coordinates of an embedding are encoded together, which handles such rows.
            number_positions = np.flatnonzero([kind == "number" for kind in self.kinds])
            for coordinates in find_embeddings(self.table, number_positions):
                for position in coordinates.tolist():
                    special.pop(position, None)
        return special

    def note_special(self, special: Mapping[int, tuple[float, ...]]) -> Special:
        """Add the special values to the notes, and return those of the used columns."""
        positions = [position for position in sorted(special) if self._is_used(position)]
        for position in positions:
            if self.kinds[position] != "number":
                raise InputError(
                    "Special values are for numbers, and column "
                    f"{quote(self.table.names[position])} is read as {self.kinds[position]}. "
                    "Leave them out, or ",
                    SET_KIND_ADVICE,
                    ".",
                )
            listing = ", ".join(map(cells.canonical_text, special[position]))
            self._remark(position, Clause("special_values", f"special values: {listing}"))
        return tuple((position, special[position]) for position in positions)

    def note_leaks(self, suspects: set[int]) -> tuple[int, ...]:
        """Add a warning to the notes of the suspects that are used, and return their positions."""
        leaks = tuple(sorted(filter(self._is_used, suspects)))
        for position in leaks:
            self._remark(position, Clause("leakage", "may leak the target"))
        return leaks

    def to_schema(self, leaks: tuple[int, ...], special: Special) -> Schema:
        """Freeze the draft, with the notations of only the used columns."""
        notations = tuple(
            notation for notation in self.notations.values() if self._is_used(notation.source)
        )
        kinds = tuple(self.kinds)
        return Schema(self.table.names, kinds, tuple(self.notes), leaks, notations, special)

    def _decide(self, position: int, verdict: Verdict) -> None:
        self.kinds[position] = verdict.kind
        self.notes[position] = verdict.note

    def _remark(self, position: int, *remarks: Clause) -> None:
        self.notes[position] = self.notes[position].with_remarks(*remarks)

    def _is_used(self, position: int) -> bool:
        return self.kinds[position] in USED_KINDS

    def _is_open_to_guess(self, position: int) -> bool:
        """Tell whether the user has declared neither the column's kind nor that it is the time."""
        return position not in self.given and self.table.names[position] != self.time

    def _assign_evident_kinds(self, dtypes: list[Any]) -> list[int]:
        """Assign the kinds that need no parsing, and return the positions of the text to parse."""
        text_positions = []
        for position, dtype in enumerate(dtypes):
            dtype_kind = cells.native_kind(dtype)
            kind = self.given.get(position) or dtype_kind or ""
            if dtype_kind is None:
                evident_kind = _kind_of_objects(self.raw_table.column(position), kind)
                may_spell_values = not kind and not isinstance(dtype, pd.CategoricalDtype)
                if evident_kind is not None:
                    kind = evident_kind
                elif kind in NUMERIC_KINDS or may_spell_values:
                    text_positions.append(position)
            self.kinds[position] = kind
        return text_positions

    def _record_unit_or_zone(self, position: int, dtype: Any) -> None:
        """Record the unit of numbers that `read_table` has parsed, or the zone of native dates."""
        kind = self.kinds[position]
        name = self.table.names[position]
        units = self.table.units
        if kind == "number" and dtype.kind == "m":
            self.notations[position] = Notation(position, "duration")
        elif kind == "number" and name in units:
            self.notations.setdefault(position, Notation(position, kind, unit=units[name]))
        elif kind == "date" and dtype.kind == "M":
            zone = cells.time_zone_of(dtype) or ""
            in_utc = bool(units.get(name))
            self.notations[position] = Notation(position, kind, zone=zone, in_utc=in_utc)

    def _numeric_note(self, position: int, dtype: Any) -> ColumnNote:
        """Return the note of a number, a boolean or a date, whose cells came as this dtype."""
        kind = self.kinds[position]
        if dtype.kind in "biuf":
            return kind_note(kind)
        shown_as = cells.display_kind(self.table.column(position), kind)
        return _SECONDS_NOTES.get(shown_as) or kind_note(kind)

    def _judge_non_numeric(self, position: int, kind: str) -> Verdict:
        """Judge a column whose kind so far is not numeric, or is "" because it is undecided."""
        if kind == "id":
            return Verdict(kind, left_out_note("it is set to be an id"))
        if kind == "empty":
            return Verdict(kind, left_out_note("its vectors were cut short at '...'"))
        if kind == "vector":
            return judge_vectors(self.table.column(position))
        return judge_labels(self.table, position, kind, self.strata, self._id_detector)

    def _note_cycles_and_missing(self, numeric: _NumericColumns, extremes: Extremes) -> None:
        """Add the calendar cycles of dates, and the counts of missing values, to the notes."""
        matrix, positions = numeric
        for column, position in enumerate(positions.tolist()):
            if self.kinds[position] == "date":
                rows = sample_rows(matrix.n_rows, formulas.SAMPLE_ROWS)
                cycles = formulas.supported_cycles(matrix.column(column, rows))
                if cycles:
                    description = Clause("encoding", f"date, with cycles ({', '.join(cycles)})")
                    self.notes[position] = replace(self.notes[position], description=description)
        for column in np.flatnonzero(extremes.missing).tolist():
            self._remark(positions[column], missing_count(int(extremes.missing[column])))

    def _find_compact_dates(
        self, numeric: _NumericColumns, extremes: Extremes, candidates: Indices
    ) -> None:
        """Make dates of the candidate columns that hold numbers such as 20240131."""
        if self.table.is_sparse:
            return
        earliest, latest = COMPACT_DATE_RANGE
        is_in_range = (extremes.low >= earliest) & (extremes.high <= latest)
        for column in candidates[is_in_range[candidates]].tolist():
            if are_compact_dates(pa.array(numeric.matrix.column(column), from_pandas=True)):
                self._decide(numeric.positions[column], COMPACT_DATE)

    def _find_ids(self, numeric: _NumericColumns, extremes: Extremes, candidates: Indices) -> None:
        """Leave out the candidate columns that are ids, and add a hint to those that may be."""
        matrix, positions = numeric

        def repeats_only_in_duplicates(column: int) -> bool:
            return self._id_detector.repeats_only_in_duplicates(self.table, positions[column])

        ids = self._id_detector.find_ids(matrix, candidates, repeats_only_in_duplicates)
        for column, evidence in ids.items():
            position = positions[column]
            if evidence is IdEvidence.NAME:
                reason = "it is named like an id, and its whole numbers hardly repeat"
                self._decide(position, id_verdict(reason))
            elif evidence is IdEvidence.ROW_COUNTER:
                self._decide(position, id_verdict(ROW_COUNTER_REASON))
            elif self.kinds[position] == "number" and not extremes.missing[column]:
                self._remark(position, Clause("cells", "no value repeats", "if it is an id,"))

    def _find_constant_and_empty(self, numeric: _NumericColumns, extremes: Extremes) -> None:
        """Leave out the numeric columns that have one value or none."""
        matrix, positions = numeric
        # One value among missing ones is a tick box, and stays if missing values get an indicator.
        has_missing_indicator = (extremes.missing > 0) & (not self.table.is_sparse)
        for position in positions[~extremes.varies & ~has_missing_indicator].tolist():
            self._decide(position, CONSTANT)
        for position in positions[extremes.missing == matrix.n_rows].tolist():
            if position in self.given and self.raw_table.column(position).notna().any():
                raise InputError(
                    f"No cell of column {quote(self.table.names[position])} is a "
                    f"{self.given[position]}. Give it another kind."
                )
            self._decide(position, EMPTY)

    def _find_numeric_labels(self, positions: Indices) -> None:
        """Make categories of the numbers that are recurring ids, such as those of customers.

        The order of ids means nothing for a new subject, and can leak the target.
        """
        for position in positions.tolist():
            if (
                self.kinds[position] == "number"
                and self._is_open_to_guess(position)
                and numbers_are_labels(self.table, position)
            ):
                verdict = judge_labels(
                    self.table, position, "category", self.strata, self._id_detector
                )
                self._decide(position, verdict)
                self.notations.pop(position, None)


def _quintiles(numbers: Floats) -> Indices:
    """Return the quintile of each number, from 0 to 4."""
    return np.searchsorted(np.quantile(numbers, [0.2, 0.4, 0.6, 0.8]), numbers)


def _kind_of_objects(column: pd.Series, given_kind: str) -> str | None:
    """Recognise vectors and floats among Python objects. `given_kind` is "" if none is given."""
    if given_kind in ("", "vector") and holds_truncated_vectors(column):
        if given_kind:
            raise InputError(f"Column {quote(column.name)} {CUT_SHORT}.")
        warn(f"Column {quote(column.name)} is left out. It {CUT_SHORT}.")
        return "empty"
    if not given_kind and holds_vectors(column):
        return "vector"
    if given_kind in ("", "number") and cells.holds_floats(column):
        return "number"
    return None


def _find_leakage(
    table: Table,
    kinds: list[str],
    numeric: _NumericColumns,
    classes: Indices,
    numbers: Floats | None,
) -> tuple[list[int], set[int]]:
    """Return the positions of the target's copies, and those of all the columns that may leak it.

    Rows whose target is a sentinel value are skipped, since a copy may mark them with another.
    """
    matrix, positions = numeric
    if numbers is not None:
        sentinels = find_sentinels(numbers)
        if sentinels:
            rows = np.flatnonzero(~np.isin(numbers, sentinels))
            table = table.take(rows)
            matrix = matrix.take(rows)
            classes = classes[rows]
            numbers = numbers[rows]
    detector = LeakDetector()
    copies = find_target_copies(table, kinds, matrix, positions, classes, numbers, detector)
    leaks = detector.find_leaks(table, kinds, matrix, positions, classes, numbers)
    return copies, {*copies, *leaks}
