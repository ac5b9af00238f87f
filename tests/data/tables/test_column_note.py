"""Test that a column's note is worded, redacted and migrated by its clauses."""

import numpy as np
import pandas as pd
import pytest

from farmetric.data.tables import as_table, infer_schema
from farmetric.storage.migrations.column_notes import parse_note

ADVICE = "set --kind or column_kinds"


def notes_of(frame, **column_kinds):
    schema = infer_schema(as_table(frame), np.arange(len(frame)) % 2, column_kinds)
    return dict(zip(schema.names, schema.notes, strict=True))


def amounts_with(cell):
    amounts = [str(row % 7 + 0.5) for row in range(60)]
    amounts[5] = cell
    return notes_of(pd.DataFrame({"amount": amounts}), amount="number")["amount"]


@pytest.fixture(scope="module")
def notes():
    rows = np.arange(120)
    frame = pd.DataFrame(
        {
            "size": rows % 7 * 1.5,
            "colour": np.where(rows % 30 == 0, None, np.array(["red", "green", "blue"])[rows % 3]),
            "wait": pd.to_timedelta(rows % 11, unit="s"),
            "code": np.array(["1.5", "1.50", "2.5", "3.5", "4.5"])[rows % 5],
            "name": [f"n{row}x" for row in rows],
            "unit": 1.0,
        }
    )
    return notes_of(frame)


def test_notes_read_as_clauses_joined_by_semicolons(notes):
    assert {name: str(note) for name, note in notes.items()} == {
        "size": "number",
        "colour": "3 categories; 4 missing",
        "wait": "duration, in seconds",
        "code": f"5 categories; codes, since '1.5' and '1.50' differ (for numbers, {ADVICE})",
        "name": f"left out: its values hardly ever repeat (to keep it, {ADVICE})",
        "unit": "left out: every row has the same value",
    }
    assert [name for name, note in notes.items() if note.restates_kind] == ["size"]


def test_the_migration_recovers_a_note_from_its_text(notes):
    assert [parse_note(str(note)) for note in notes.values()] == list(notes.values())


def test_redaction_drops_a_quoted_cell_that_looks_like_a_clause():
    note = amounts_with("x; 77 missing; y")
    assert "77 missing" in str(note)
    assert str(note.redacted()) == "number; 1 missing"


def test_removing_advice_keeps_a_quoted_cell_that_looks_like_a_flag():
    note = amounts_with("--late (")
    assert str(note.without_advice()) == "number; treated as missing: '--late ('; 1 missing"
