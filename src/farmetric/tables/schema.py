"""Decide what each column is, and say why."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from farmetric.tables import cells, formulas, identifiers, leaks
from farmetric.tables.categories import MAX_CATEGORIES, MAX_LEVELS
from farmetric.tables.matrix import Indices, Matrix, read_matrix, sample_rows
from farmetric.tables.table import Table
from farmetric.tables.vectors import holds_vectors, read_vectors
from farmetric.tables.words import count_words
from farmetric.wording import quoted

NUMERIC_KINDS = frozenset({"number", "boolean", "date"})
USED_KINDS = NUMERIC_KINDS | {"category", "text", "vector"}
MAX_STRAYS = 0.05  # the share of a column of numbers or dates that may be unreadable
FEW_VALUES = 10  # with no more, a recurring word is a category: 1, 2, 3, "4 or more"
SENTENCE_WORDS = 4

# A leading zero marks a code, and so do more digits than a float64 can tell apart.
_CODE = re.compile(r"0\d+|\d{17,}")
_EMPTY = "empty", "left out: it has no values"
_CONSTANT = "constant", "left out: every row has the same value"


@dataclass(frozen=True)
class Schema:
    """What was made of each column of a table. Build one with `infer_schema`.

    Attributes
    ----------
    names, kinds, notes : tuple of str
        One for each column. A kind is "number", "category", "boolean", "date", "text" or
        "vector", or for a column that is left out "id", "constant" or "empty".
    leaks : tuple of int
        The positions of the columns that give the target away. They are still used.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    notes: tuple[str, ...]
    leaks: tuple[int, ...]

    @property
    def used(self) -> Indices:
        """The positions of the columns that are not left out."""
        return np.flatnonzero([kind in USED_KINDS for kind in self.kinds])


def infer_schema(
    table: Table, codes: ArrayLike, column_kinds: Mapping[str, str] | None = None
) -> Schema:
    """Find the kind of each column, and the columns that give the target away.

    Parameters
    ----------
    table : Table
    codes : array-like of int
        The class of each row, counted from 0.
    column_kinds : mapping, optional
        By column name, a kind that overrules the guess.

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
        raise ValueError(
            f"X has {table.n_rows} rows but y has {classes.size}; give one label a row."
        )
    dtypes = table.values.dtypes if table.is_frame else [table.values.dtype] * len(table.names)
    kinds, notes = [], []
    for position, dtype in enumerate(dtypes):
        native = (column_kinds or {}).get(table.names[position]) or cells.native_kind(dtype)
        kind, note = (native, native) if native else _judge_cells(table, position)
        kinds.append(kind)
        notes.append("duration, in seconds" if dtype.kind == "m" else note)

    numeric = np.flatnonzero([kind in NUMERIC_KINDS for kind in kinds])
    numeric_kinds = [kinds[i] for i in numeric.tolist()]
    matrix, strays = read_matrix(table, numeric, numeric_kinds)
    for column, texts in strays.items():
        notes[numeric[column]] += f"; treated as missing: {quoted(texts, 3)}"
    for column, (kind, note) in _judge_numbers(table, numeric, matrix, numeric_kinds).items():
        position = numeric[column]
        kinds[position] = kind
        notes[position] = notes[position] + note if kind in USED_KINDS else note

    if USED_KINDS.isdisjoint(kinds):
        reasons = [f"{n!r} ({k})" for n, k in zip(table.names[:5], kinds, strict=False)]
        raise ValueError(
            f"No column is left to learn from in {table.n_rows} sample(s), after leaving out "
            f"{', '.join(reasons)}{' and the rest' * (len(kinds) > 5)}. "
            "Add columns that vary and that describe the rows, not just name them."
        )
    found = _find_leaks(table, kinds, matrix, numeric, classes)
    for position in found:
        notes[position] += "; gives the target away"
    return Schema(table.names, tuple(kinds), tuple(notes), found)


def _judge_cells(table: Table, position: int) -> tuple[str, str]:
    """Return the kind and note of a column whose dtype does not settle them."""
    column = table.column(position)
    if holds_vectors(column):
        rows, missing = read_vectors(column.iloc[sample_rows(len(column), formulas.SAMPLE_ROWS)])
        if not np.ptp(rows, axis=0).any():
            return _EMPTY if missing.all() else _CONSTANT
        return "vector", f"vectors of {rows.shape[1]:,} numbers"
    codes, texts = cells.read_labels(column)
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)
    gaps, counts = int(counts[0]), counts[1:]
    if not texts:
        return _EMPTY
    if len(texts) == 1 and not gaps:
        return _CONSTANT
    gap_note = f"; {gaps:,} missing" if gaps else ""
    if order := cells.declared_order(column):
        return "category", f"{len(order):,} ordered categories, used by rank{gap_note}"
    if not isinstance(column.dtype, pd.CategoricalDtype) and (kind := _written_kind(texts, counts)):
        return kind, kind

    distinct = len(texts) / counts.sum()
    is_wordy = np.mean([count_words(text) for text in texts[:1000]]) >= SENTENCE_WORDS
    # A few sentences that recur, such as a form's answers, are categories.
    if is_wordy and (len(texts) > MAX_LEVELS or (distinct > 0.5 and len(texts) > FEW_VALUES)):
        return "text", "free text" + gap_note
    if distinct >= identifiers.NEARLY_ALL and len(texts) >= identifiers.MIN_ROWS:
        return "id", "left out: its values hardly ever repeat"
    if identifiers.names_records(table, position):
        return "id", "left out: its values repeat only where whole rows do"
    if len(texts) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {column.name!r} has {len(texts):,} categories and the limit is "
            f"{MAX_CATEGORIES:,}. Group them, or drop the column."
        )
    note = f"{len(texts):,} categories" if len(texts) > 1 else "1 category"
    if len(texts) > MAX_LEVELS + 1:
        note += f", the rarest {len(texts) - MAX_LEVELS:,} pooled for the distance"
    return "category", note + gap_note


def _written_kind(texts: list[str], counts: Indices) -> str | None:
    """Return "boolean", "number" or "date" if that is what the texts spell."""
    given = [i for i, text in enumerate(texts) if text.lower() not in cells.MISSING_WORDS]
    texts, counts = [texts[i] for i in given], counts[given]
    if not texts or any(map(_CODE.fullmatch, texts)):
        return None
    words = {text.lower() for text in texts}
    if words <= cells.TRUTH.keys() and not words <= {"0", "1"}:
        return "boolean"
    allowed = 1 if counts.sum() > FEW_VALUES else 0
    if len(texts) > FEW_VALUES:
        allowed = max(allowed, int(MAX_STRAYS * counts.sum()))
    for kind in ("number", "date"):
        if counts[np.isnan(cells.parse(texts, kind))].sum() <= allowed:
            return kind
    return None


def _judge_numbers(
    table: Table, positions: Indices, matrix: Matrix, kinds: list[str]
) -> dict[int, tuple[str, str]]:
    """Return a kind and a note, or the end of a note, for the columns that call for one."""
    extremes = matrix.extremes()
    varies = extremes.varies
    flagged = (extremes.gaps > 0) & (not table.is_sparse)
    remarks = dict.fromkeys(np.flatnonzero(extremes.gaps).tolist(), "")
    for column in np.flatnonzero([kind == "date" for kind in kinds]).tolist():
        rows = sample_rows(matrix.n_rows, formulas.SAMPLE_ROWS)
        if cycles := formulas.supported_cycles(matrix.block(rows, np.array([column]))[:, 0]):
            remarks[column] = f", with cycles ({', '.join(cycles)})"
    verdicts = {}
    for column, remark in remarks.items():
        gaps = extremes.gaps[column]
        verdicts[column] = kinds[column], remark + (f"; {gaps:,} missing" if gaps else "")

    numbers = np.flatnonzero(varies & np.array([kind == "number" for kind in kinds], dtype=bool))
    ids = identifiers.find_ids(
        matrix, numbers, lambda column: identifiers.names_records(table, positions[column])
    )
    for column, reason in ids.items():
        verdicts[column] = "id", f"left out: {reason}"
    # One value with gaps is a tick box, so it stays.
    verdicts |= dict.fromkeys(np.flatnonzero(~varies & ~flagged).tolist(), _CONSTANT)
    return verdicts | dict.fromkeys(np.flatnonzero(extremes.gaps == matrix.n_rows).tolist(), _EMPTY)


def _find_leaks(
    table: Table, kinds: list[str], matrix: Matrix, numeric: Indices, classes: Indices
) -> tuple[int, ...]:
    rows = leaks.balanced_rows(classes)
    if not len(rows):
        return ()
    used = np.flatnonzero([kinds[i] in USED_KINDS for i in numeric.tolist()])
    found = numeric[leaks.numeric_leaks(matrix, used, rows, classes[rows])].tolist()
    for position in (i for i, kind in enumerate(kinds) if kind == "category"):
        if leaks.recodes(cells.read_labels(table.column(position).iloc[rows])[0], classes[rows]):
            found.append(position)
    return tuple(sorted(found))
