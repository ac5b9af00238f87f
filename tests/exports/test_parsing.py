"""In every engine a cell is read as `predict` reads it, or else it is marked as unreadable."""

import datetime
import os
import re
import warnings
import zlib
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.exports.formula import read_column
from farmetric.exports.inputs import describe_inputs
from farmetric.exports.onnx_graph import OnnxEngine
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.sql import SqlEngine
from farmetric.exports.sql.query import Query, identifier
from farmetric.exports.values import balanced_reduce, where
from tests.exports.engines import ENGINES, SQL_ENGINES, TABLE, run_onnx, run_sql
from tests.exports.notations import ODD_CELLS, TEXT_COLUMNS, TRAINING_COLUMNS, mutate, typed_columns

# Set FARMETRIC_SEED to test other random cells.
SEED = int(os.environ.get("FARMETRIC_SEED", 0))


def seeded_rng(*names):
    """Return a random generator whose seed depends on the names."""
    return np.random.default_rng([SEED, zlib.crc32("".join(names).encode())])


@cache
def trained(notation):
    """Fit an encoding to a column in this notation, and return it with the export's input."""
    table = as_table(pd.DataFrame({"x": TRAINING_COLUMNS[notation](seeded_rng(notation))}))
    with warnings.catch_warnings(action="ignore"):
        target = seeded_rng().integers(2, size=table.n_rows)
        encoding = fit_encoding(table, infer_schema(table, target))
    [source] = describe_inputs(encoding.reader, ["x"], {})
    return encoding, replace(source, plain_numbers_only=notation == "floats of a wide table")


def export_input(notation):
    _, source = trained(notation)
    return source


def as_predict_reads(notation, cells):
    """Return the numbers that a model trained on this notation reads from the cells."""
    encoding, _ = trained(notation)
    column = pd.Series(cells, dtype=object if isinstance(cells[0], str) else None)
    table = as_table(pd.DataFrame({"x": column}))
    return encoding.cells(table).matrix.block(slice(None))[:, 0]


def as_engine_reads(engine, notation, cells, sql_type="TEXT"):
    """Return the numbers that an export reads from the cells, and a mask of the readable ones."""
    source = export_input(notation)
    frame = pd.DataFrame({"x": pd.Series(cells, dtype=object)})
    if engine == "onnx":
        graph = Graph(["x", "value", "readable"])
        column = graph.add_input("x", is_string=True, description="")
        cell = read_column(source, OnnxEngine(graph, {"x": column}))
        graph.add_output("value", cell.value)
        graph.add_output("readable", where(cell.is_readable, 1, 0))
        result = run_onnx(graph.serialise(), frame)
    else:
        query = Query(identifier(TABLE))
        cell = read_column(source, SqlEngine(query))
        outputs = {"value": cell.value, "readable": where(cell.is_readable, 1, 0)}
        text = query.render(outputs, order_by=query.row_number())
        result = run_sql(engine, text, frame, {"x": sql_type})
    return result["value"].to_numpy(float), result["readable"].to_numpy(float) == 1


def unreadable_cells(engine, notation, cells, expected, sql_type="TEXT"):
    """List the cells that the export cannot read, and assert that it reads the rest as expected."""
    values, is_readable = as_engine_reads(engine, notation, cells, sql_type)
    is_wrong = is_readable & ~np.isclose(values, expected, rtol=1e-13, atol=0, equal_nan=True)
    assert [(cells[i], values[i], expected[i]) for i in np.flatnonzero(is_wrong)] == []
    return [cells[i] for i in np.flatnonzero(~is_readable)]


def text_cases(notations):
    """Pair each notation with the engines that parse its text. ONNX takes numbers as doubles."""
    cases = []
    for notation in notations:
        engines = SQL_ENGINES if export_input(notation).kind == "number" else ENGINES
        cases += [(engine, notation) for engine in engines]
    return cases


@pytest.mark.parametrize(("engine", "notation"), text_cases(TEXT_COLUMNS))
def test_cells_written_as_in_training_are_all_read(engine, notation):
    cells = TEXT_COLUMNS[notation](seeded_rng(notation, "new"))
    cells += [f" {cells[0]}\r\n", f"\t{cells[1]}\u00a0", "", "\\N", "#DIV/0!", None]
    expected = as_predict_reads(notation, cells)
    assert np.isnan(expected).mean() < 0.5
    assert unreadable_cells(engine, notation, cells, expected) == []


@cache
def odd_batch(notation):
    """Mix valid cells with mutations of them and with cells in all other notations.

    Return the cells, and the numbers that `predict` reads from them.
    """
    rng = seeded_rng(notation, "odd")
    valid = [str(cell) for cell in TRAINING_COLUMNS[notation](rng)]
    others = [column(rng)[0] for column in TEXT_COLUMNS.values()]
    odd = [*(mutate(text, rng) for text in valid * 8), *others, *ODD_CELLS]
    if export_input(notation).notation.zone == "":
        # One offset would make every time without one unreadable.
        odd = [text for text in odd if not re.search(r":\d\d.*[+-]\d\d", text)]
    # A unit counts only where most cells have it.
    n_copies = 12 if export_input(notation).notation.unit else 2
    cells = valid * n_copies + odd
    return cells, as_predict_reads(notation, cells)


@pytest.mark.parametrize(("engine", "notation"), text_cases(TRAINING_COLUMNS))
@pytest.mark.slow
def test_no_text_is_read_as_another_number(engine, notation):
    cells, expected = odd_batch(notation)
    assert len(unreadable_cells(engine, notation, cells, expected)) < 0.8 * len(cells)


@pytest.mark.parametrize(
    ("notation", "other"),
    [
        ("thousands", "three decimals after a comma"),
        ("floats of a wide table", "three decimals after a comma"),
        ("decimal comma", "plain"),
        ("day first", "month first"),
        ("month first", "day first"),
        ("iso time", "offset"),
        ("percent", "plain"),
        ("unit", "plain"),
    ],
)
@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_a_batch_in_another_notation_is_not_misread(engine, notation, other):
    rng = seeded_rng(notation, other)
    cells = TEXT_COLUMNS[other](rng)
    if notation in ("iso time", "percent", "unit"):
        cells += TEXT_COLUMNS[notation](rng)[:5]
    assert unreadable_cells(engine, notation, cells, as_predict_reads(notation, cells))


@pytest.mark.parametrize(
    ("cells", "unreadable"),
    [
        (["5 kg", "6 kg", "7 kg", "300 g", "8"], ["300 g"]),
        (["300 g", "400 g", "8"], ["300 g", "400 g", "8"]),
    ],
)
@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_a_batch_in_mixed_units_is_not_misread(engine, cells, unreadable):
    assert unreadable_cells(engine, "unit", cells, as_predict_reads("unit", cells)) == unreadable


@pytest.mark.parametrize(
    "notation",
    [
        "floats",
        "floats of a wide table",
        "decimal comma",
        "percent",
        "iso day",
        "day first",
        "summer time",
        "yes and no",
        "towns",
        "codes",
        "boolean categories",
        "grades",
    ],
)
@pytest.mark.parametrize("engine", SQL_ENGINES)
@pytest.mark.slow
def test_typed_columns_are_all_read(engine, notation):
    columns = typed_columns(export_input(notation).kind, seeded_rng(notation, "typed"))
    for sql_type, cells in columns.items():
        assert (
            unreadable_cells(engine, notation, cells, as_predict_reads(notation, cells), sql_type)
            == []
        )


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.slow
def test_hundreds_of_written_columns_stay_within_an_engines_limits(engine):
    query = Query(identifier(TABLE))
    sources = [replace(export_input("decimal comma"), name=f"x{i}") for i in range(300)]
    cells = [read_column(source, SqlEngine(query)) for source in sources]
    total = balanced_reduce("Add", [where(cell.is_readable, cell.value, np.nan) for cell in cells])
    text = query.render({"total": total}, order_by=query.row_number())
    frame = pd.DataFrame({source.name: ["1.000,5"] for source in sources})
    assert run_sql(engine, text, frame)["total"].tolist() == [300_150]


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_a_time_column_is_read_as_seconds(engine):
    cells = [datetime.time(0, 0), datetime.time(13, 5, 9), datetime.time(23, 59, 59, 500_000)]
    assert unreadable_cells(engine, "clock", cells, np.array([0, 47_109, 86_399.5]), "TIME") == []


@pytest.mark.parametrize("engine", ENGINES)
def test_recased_and_unseen_categories_are_read(engine):
    cells = ["åRE", "A\u030are", "STRASSE", "o'fALLON", "NoRtH", "мОСКВА", "12.000", "TRUE", "B"]
    cells += ["é", "Nowhere", "Zürich", "Киев", "부산"]
    expected = as_predict_reads("towns", cells)
    assert list(expected >= 0) == [True] * 8 + [False] * 6
    assert unreadable_cells(engine, "towns", cells, expected) == []


@pytest.mark.parametrize("engine", ENGINES)
def test_a_time_without_an_offset_is_in_the_zone_of_training(engine):
    cells = ["2024-01-15 09:00", "2024-07-15 09:00", "2024-11-03 01:30", "2024-07-15 09:00 -08:00"]
    in_utc = ["2024-01-15 17:00", "2024-07-15 16:00", "2024-11-03 08:30", "2024-07-15 17:00"]
    expected = np.array([pd.Timestamp(text).timestamp() for text in in_utc])
    assert unreadable_cells(engine, "summer time", cells, expected) == []
