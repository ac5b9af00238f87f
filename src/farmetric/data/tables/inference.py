"""Decide what each column is, and say why."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from farmetric._core.arrays import Floats, Indices
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import quote, quoted
from farmetric.data.kinds import NUMERIC_KINDS, USED_KINDS, check_kind
from farmetric.data.tables import cells, identifiers, leaks
from farmetric.data.tables.categories import MAX_LEVELS, check_levels
from farmetric.data.tables.embedded import find_embeddings
from farmetric.data.tables.matrix import Matrix, read_matrix, sample_rows
from farmetric.data.tables.notation import Notation, find_notations, with_values
from farmetric.data.tables.notes import OVERRULE
from farmetric.data.tables.schema import Schema
from farmetric.data.tables.sentinels import find_sentinels
from farmetric.data.tables.special import Special, given_special
from farmetric.data.tables.subjects import numbers_are_labels
from farmetric.data.tables.table import Table
from farmetric.data.tables.target_copies import find_target_copies
from farmetric.data.tables.vectors import CUT_SHORT, holds_vectors, is_cut_short, read_vectors
from farmetric.data.tables.words import count_words, words_tell
from farmetric.data.tables.written.dates import COMPACT_RANGE
from farmetric.data.tables.written.guess import are_dates
from farmetric.numerics import input_formulas as formulas

FEWEST_SENTENCES = 11  # fewer are categories, however long each is
SENTENCE_WORDS = 4
# A wider table holds measurements of one kind, and is not searched for codes.
_MOST_SEARCHED = 300

_EMPTY = "empty", "left out: it has no values"
_CONSTANT = "constant", "left out: every row has the same value"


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
    declared_special = dict(given_special(table, special_values))
    given = given_kinds(table, column_kinds)
    raw = table
    table, kinds, notes, notations = _first_kinds(
        table, given, classes if numbers is None else _fifths(numbers)
    )

    numeric = np.flatnonzero([kind in NUMERIC_KINDS for kind in kinds])
    numeric_kinds = [kinds[i] for i in numeric.tolist()]
    matrix, strays = read_matrix(table, numeric, numeric_kinds)
    for column, texts in strays.items():
        notes[numeric[column]] += f"; treated as missing: {quoted(texts, 3)} (for text, {OVERRULE})"
    for column, (kind, note) in _judge_numbers(
        table, numeric, matrix, numeric_kinds, given
    ).items():
        position = int(numeric[column])
        if kind == "empty" and position in given and raw.column(position).notna().any():
            raise InputError(
                f"No cell of column {quote(table.names[position])} is a {given[position]}. "
                "Give it another kind."
            )
        is_same = kind == kinds[position]
        kinds[position], notes[position] = kind, notes[position] + note if is_same else note
    for position in numeric.tolist():
        is_guessed = position not in given and table.names[position] != time
        if is_guessed and kinds[position] == "number" and numbers_are_labels(table, position):
            # The order of ids means nothing for a new subject, and can give the target away.
            kinds[position], notes[position] = _judge_words(table, position, "category", classes)
            notations = [each for each in notations if each.source != position]

    if USED_KINDS.isdisjoint(kinds):
        reasons = [f"{n!r} ({k})" for n, k in zip(table.names[:5], kinds, strict=False)]
        raise InputError(
            f"No column is left to learn from in {table.n_rows} sample(s), after leaving out "
            f"{', '.join(reasons)}{' and the rest' * (len(kinds) > 5)}. Add columns that vary and "
            f"that describe the rows, not just name them, or {OVERRULE}."
        )
    copies, suspected = _find_leakage(table, kinds, matrix, numeric, classes, numbers)
    if sum(kind in USED_KINDS for kind in kinds) > len(copies):
        for position in copies:
            if position not in given and table.names[position] != time:
                kinds[position] = "leak"
                notes[position] = f"left out: it is a copy of the target (to keep it, {OVERRULE})"
    guessed_special = _guess_special(table, kinds, matrix, numeric, given)
    special = _note_special(table, kinds, notes, guessed_special | declared_special)
    found = tuple(sorted(position for position in suspected if kinds[position] in USED_KINDS))
    for position in found:
        notes[position] += "; may leak the target"
    used = tuple(each for each in notations if kinds[each.source] in USED_KINDS)
    return Schema(table.names, tuple(kinds), tuple(notes), found, used, special)


def given_kinds(table: Table, column_kinds: Mapping[Any, str] | None) -> dict[int, str]:
    """Check a user's kinds, and key them by position. What the file calls an id is one too."""
    if not column_kinds and not table.declared:
        return {}
    positions = {name: position for position, name in enumerate(table.names)}
    given = {positions[n]: k for n, k in table.declared.items() if k == "id" and n in positions}
    for column, kind in (column_kinds or {}).items():
        check_kind(column, kind)
        position = positions.get(str(column), column)
        if not isinstance(position, int | np.integer) or not 0 <= position < len(positions):
            raise InputError(
                f"column_kinds names {quote(column)}, which is no column of X. "
                f"The columns are {quoted(table.names, 10)}."
            )
        if table.is_sparse and kind not in ("number", "id"):
            raise InputError(f"A sparse table holds only numbers, so {quote(column)} is no {kind}.")
        given[int(position)] = kind
    return given


def _first_kinds(
    table: Table, given: Mapping[int, str], strata: Indices
) -> tuple[Table, list[str], list[str], list[Notation]]:
    """Judge each column by its dtype and its text. The table comes back with that text read."""
    dtypes = (
        list(table.values.dtypes) if table.is_frame else [table.values.dtype] * len(table.names)
    )
    kinds = [given.get(i) or cells.native_kind(dtype) or "" for i, dtype in enumerate(dtypes)]
    texts = []
    for position in (i for i, dtype in enumerate(dtypes) if cells.native_kind(dtype) is None):
        column, kind = table.column(position), kinds[position]
        if kind in ("", "vector") and is_cut_short(column):
            if kind:
                raise InputError(f"Column {quote(column.name)} {CUT_SHORT}.")
            warn(f"Column {quote(column.name)} is left out. It {CUT_SHORT}.")
            kinds[position] = "empty"
        elif not kind and holds_vectors(column):
            kinds[position] = "vector"
        elif kind in ("", "number") and cells.holds_floats(column):
            kinds[position] = "number"
        elif kind in NUMERIC_KINDS or not (kind or isinstance(column.dtype, pd.CategoricalDtype)):
            texts.append(position)
    found = find_notations(table, texts, given)
    notations = {each.source: each for each in found.notations}
    table = with_values(table, notations)

    notes = []
    for position, name in enumerate(table.names):
        kind = note = found.kinds.get(position, kinds[position])
        if kind == "id":
            note = "left out: it is set to be an id"
        elif kind == "empty":
            note = "left out: its vectors were cut short at '...'"
        elif kind == "vector":
            kind, note = _judge_vectors(table.column(position))
        elif kind not in NUMERIC_KINDS:
            kind, note = _judge_words(table, position, kind, strata)
        elif dtypes[position].kind == "m":
            note = "duration, in seconds"
        elif kind == "number" and name in table.units:
            notations.setdefault(position, Notation(position, kind, unit=table.units[name]))
        elif kind == "date" and dtypes[position].kind == "M":
            zone, in_utc = cells.zone_of(dtypes[position]) or "", bool(table.units.get(name))
            notations[position] = Notation(position, kind, zone=zone, in_utc=in_utc)
        kinds[position] = kind
        notes.append(note + found.remarks.get(position, ""))
    return table, kinds, notes, list(notations.values())


def _fifths(numbers: Floats) -> Indices:
    return np.searchsorted(np.quantile(numbers, [0.2, 0.4, 0.6, 0.8]), numbers)


def _judge_vectors(column: pd.Series) -> tuple[str, str]:
    rows, missing = read_vectors(column.iloc[sample_rows(len(column), formulas.SAMPLE_ROWS)])
    if not np.ptp(rows, axis=0).any():
        return _EMPTY if missing.all() else _CONSTANT
    return "vector", f"vectors of {rows.shape[1]:,} numbers"


def _judge_words(table: Table, position: int, given: str, strata: Indices) -> tuple[str, str]:
    """Tell categories from free text and ids, unless the kind is given."""
    column = table.column(position)
    codes, texts = cells.read_labels(column)
    n_missing = np.count_nonzero(codes < 0)
    if not texts:
        return _EMPTY
    if len(texts) == 1 and not n_missing:
        return _CONSTANT
    missing = f"; {n_missing:,} missing" if n_missing else ""
    if given == "text":
        return "text", "free text" + missing
    if order := cells.declared_order(column):
        return "category", f"{len(order):,} ordered categories, used by rank{missing}"

    if not given:
        distinct = len(texts) / (len(codes) - n_missing)
        is_wordy = np.mean([count_words(text) for text in texts[:1000]]) >= SENTENCE_WORDS
        # A few sentences that recur, such as a form's answers, are categories.
        is_varied = len(texts) > MAX_LEVELS or (distinct > 0.5 and len(texts) >= FEWEST_SENTENCES)
        if is_varied and (is_wordy or (distinct > 0.5 and words_tell(codes, texts, strata))):
            return "text", f"free text (else {OVERRULE}){missing}"
        if distinct >= identifiers.NEARLY_ALL and len(texts) >= identifiers.MIN_ROWS:
            return as_id("its values hardly ever repeat")
        if identifiers.names_records(table, position):
            return as_id("its values repeat only where whole rows do")
    check_levels(table.names[position], len(texts))
    note = f"{len(texts):,} categories" if len(texts) > 1 else "1 category"
    return "category", note + missing


def as_id(reason: str) -> tuple[str, str]:
    return "id", f"left out: {reason} (to keep it, {OVERRULE})"


def _judge_numbers(
    table: Table, positions: Indices, matrix: Matrix, kinds: list[str], given: Mapping[int, str]
) -> dict[int, tuple[str, str]]:
    """Return the end of a note, or another kind and its note, for the columns that call for one."""
    extremes = matrix.extremes()
    varies = extremes.varies
    flagged = (extremes.missing > 0) & (not table.is_sparse)
    remarks = dict.fromkeys(np.flatnonzero(extremes.missing).tolist(), "")
    for column in np.flatnonzero([kind == "date" for kind in kinds]).tolist():
        rows = sample_rows(matrix.n_rows, formulas.SAMPLE_ROWS)
        if cycles := formulas.supported_cycles(matrix.block(rows, np.array([column]))[:, 0]):
            remarks[column] = f", with cycles ({', '.join(cycles)})"
    verdicts = {}
    for column, remark in remarks.items():
        n_missing = extremes.missing[column]
        verdicts[column] = kinds[column], remark + (f"; {n_missing:,} missing" if n_missing else "")

    guessed = varies & (np.array(kinds, object) == "number") & ~np.isin(positions, list(given))
    low, high = COMPACT_RANGE
    in_range = guessed & (extremes.low >= low) & (extremes.high <= high) & (not table.is_sparse)
    for column in np.flatnonzero(in_range).tolist():
        values = matrix.block(slice(None), np.array([column]))[:, 0]
        if are_dates(pa.array(values, from_pandas=True)):
            verdicts[column] = "date", f"date, from numbers such as 20240131 (else {OVERRULE})"
    ids = identifiers.find_ids(
        matrix,
        np.flatnonzero(guessed),
        lambda column: identifiers.names_records(table, positions[column]),
    )
    for column, reason in ids.items():
        if reason:
            verdicts[column] = as_id(reason)
        elif column not in verdicts:
            verdicts[column] = "number", f"; no value repeats (if it is an id, {OVERRULE})"
    # One value among missing ones is a tick box, so it stays.
    verdicts |= dict.fromkeys(np.flatnonzero(~varies & ~flagged).tolist(), _CONSTANT)
    return verdicts | dict.fromkeys(
        np.flatnonzero(extremes.missing == matrix.n_rows).tolist(), _EMPTY
    )


def _find_leakage(
    table: Table,
    kinds: list[str],
    matrix: Matrix,
    numeric: Indices,
    classes: Indices,
    numbers: Floats | None,
) -> tuple[list[int], set[int]]:
    """Return the positions of the target's copies, and those of all the columns that may leak it.

    Rows whose target is a sentinel value are passed over, since a copy may mark them otherwise.
    """
    if numbers is not None and (sentinels := find_sentinels(numbers)):
        rows = np.flatnonzero(~np.isin(numbers, sentinels))
        table = table.take(rows)
        matrix = Matrix(matrix.values[rows], matrix.columns, matrix.names)
        classes = classes[rows]
        numbers = numbers[rows]
    copies = find_target_copies(table, kinds, matrix, numeric, classes, numbers)
    return copies, {*copies, *leaks.find_leaks(table, kinds, matrix, numeric, classes, numbers)}


def _guess_special(
    table: Table, kinds: list[str], matrix: Matrix, numeric: Indices, given: Mapping[int, str]
) -> dict[int, tuple[float, ...]]:
    """Return by position the sentinel values of the numeric columns whose kind was not given."""
    if len(numeric) > _MOST_SEARCHED or table.is_sparse:
        return {}
    rows = sample_rows(matrix.n_rows, formulas.SAMPLE_ROWS)
    guessed = {}
    for column, position in enumerate(numeric.tolist()):
        if kinds[position] == "number" and position not in given:
            sentinels = find_sentinels(matrix.block(rows, np.array([column]))[:, 0])
            if sentinels:
                guessed[position] = sentinels
    if guessed:
        # The coordinates of an embedding are encoded together, which handles such rows.
        numbers = np.flatnonzero([kind == "number" for kind in kinds])
        for coordinates in find_embeddings(table, numbers):
            guessed = {key: codes for key, codes in guessed.items() if key not in coordinates}
    return guessed


def _note_special(
    table: Table, kinds: list[str], notes: list[str], special: dict[int, tuple[float, ...]]
) -> Special:
    """Add to the notes which codes are set apart, and return those of the used columns."""
    used = [(position, special[position]) for position in sorted(special)]
    used = [(position, codes) for position, codes in used if kinds[position] in USED_KINDS]
    for position, codes in used:
        if kinds[position] != "number":
            raise InputError(
                f"Special values are for numbers, and column {quote(table.names[position])} is "
                f"read as {kinds[position]}. Leave them out, or {OVERRULE}."
            )
        notes[position] += f"; special values: {', '.join(map(cells.spell, codes))}"
    return tuple(used)
