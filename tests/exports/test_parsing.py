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
from farmetric.exports.inputs import inputs_of
from farmetric.exports.onnx_graph import OnnxEngine
from farmetric.exports.onnx_graph.graph import Graph
from farmetric.exports.scoring import read_column
from farmetric.exports.sql import SqlEngine
from farmetric.exports.sql.query import Query, identifier
from farmetric.exports.values import pairwise, where
from tests.exports.engines import ENGINES, SQL_ENGINES, TABLE, run_onnx, run_sql
from tests.exports.notations import ODD_CELLS, TRAINED, WRITTEN, mutated, typed_columns

# Set this to search further.
SEED = int(os.environ.get("FARMETRIC_SEED", 0))


def generator(*names):
    return np.random.default_rng([SEED, zlib.crc32("".join(names).encode())])


@cache
def trained(notation):
    """Return the encoding of a column in this notation, and the export's view of that column."""
    table = as_table(pd.DataFrame({"x": TRAINED[notation](generator(notation))}))
    with warnings.catch_warnings(action="ignore"):
        encoding = fit_encoding(
            table, infer_schema(table, generator().integers(2, size=table.n_rows))
        )
    [source] = inputs_of(encoding, ["x"], {})
    return encoding, replace(source, is_plain=notation == "floats of a wide table")


def as_predict_reads(notation, cells):
    column = pd.Series(cells, dtype=object if isinstance(cells[0], str) else None)
    table = as_table(pd.DataFrame({"x": column}))
    return trained(notation)[0].cells(table).matrix.block(slice(None))[:, 0]


def as_engine_reads(engine, notation, cells, sql_type="TEXT"):
    """Return the numbers, and a mask of the readable cells."""
    source = trained(notation)[1]
    frame = pd.DataFrame({"x": pd.Series(cells, dtype=object)})
    if engine == "onnx":
        graph = Graph(["x", "value", "readable"])
        cell = read_column(source, OnnxEngine(graph, {"x": graph.input("x", True, "")}))
        graph.output("value", cell.value)
        graph.output("readable", where(cell.is_readable, 1, 0))
        found = run_onnx(graph.serialised(), frame)
    else:
        query = Query(identifier(TABLE))
        cell = read_column(source, SqlEngine(query))
        outputs = {"value": cell.value, "readable": where(cell.is_readable, 1, 0)}
        text = query.text(outputs, order=query.sql("ROW_NUMBER() OVER ()", is_column=True))
        found = run_sql(engine, text, frame, {"x": sql_type})
    return found["value"].to_numpy(float), found["readable"].to_numpy(float) == 1


def check(engine, notation, cells, expected, sql_type="TEXT"):
    """Assert that no cell is read as another number, and list those that are unreadable."""
    values, is_readable = as_engine_reads(engine, notation, cells, sql_type)
    is_wrong = is_readable & ~np.isclose(values, expected, rtol=1e-13, atol=0, equal_nan=True)
    assert [(cells[i], values[i], expected[i]) for i in np.flatnonzero(is_wrong)] == []
    return [cells[i] for i in np.flatnonzero(~is_readable)]


def text_cases(notations):
    """ONNX takes numbers as doubles, and has no text of theirs to parse."""
    return [
        (engine, notation)
        for notation in notations
        for engine in (SQL_ENGINES if trained(notation)[1].kind == "number" else ENGINES)
    ]


@pytest.mark.parametrize(("engine", "notation"), text_cases(WRITTEN))
def test_cells_written_as_in_training_are_all_read(engine, notation):
    cells = WRITTEN[notation](generator(notation, "new"))
    cells += [f" {cells[0]}\r\n", f"\t{cells[1]}\u00a0", "", "\\N", "#DIV/0!", None]
    expected = as_predict_reads(notation, cells)
    assert np.isnan(expected).mean() < 0.5
    assert check(engine, notation, cells, expected) == []


@cache
def odd_batch(notation):
    """Mix a column's own cells with slips of them, and with the cells of all other notations."""
    rng = generator(notation, "odd")
    own = [str(cell) for cell in TRAINED[notation](rng)]
    others = [column(rng)[0] for column in WRITTEN.values()]
    odd = [*(mutated(text, rng) for text in own * 8), *others, *ODD_CELLS]
    if trained(notation)[1].notation.zone == "":
        # One offset would make every time without one unreadable.
        odd = [text for text in odd if not re.search(r":\d\d.*[+-]\d\d", text)]
    # A unit counts only where most cells have it.
    cells = own * (12 if trained(notation)[1].notation.unit else 2) + odd
    return cells, as_predict_reads(notation, cells)


@pytest.mark.parametrize(("engine", "notation"), text_cases(TRAINED))
def test_no_text_is_read_as_another_number(engine, notation):
    cells, expected = odd_batch(notation)
    assert len(check(engine, notation, cells, expected)) < 0.8 * len(cells)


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
    rng = generator(notation, other)
    cells = WRITTEN[other](rng)
    if notation in ("iso time", "percent", "unit"):
        cells += WRITTEN[notation](rng)[:5]
    assert check(engine, notation, cells, as_predict_reads(notation, cells))


@pytest.mark.parametrize(
    ("cells", "unreadable"),
    [
        (["5 kg", "6 kg", "7 kg", "300 g", "8"], ["300 g"]),
        (["300 g", "400 g", "8"], ["300 g", "400 g", "8"]),
    ],
)
@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_a_batch_in_mixed_units_is_not_misread(engine, cells, unreadable):
    assert check(engine, "unit", cells, as_predict_reads("unit", cells)) == unreadable


@pytest.mark.parametrize(
    "notation",
    [
        *(
            "floats",
            "floats of a wide table",
            "decimal comma",
            "percent",
            "iso day",
            "day first",
            "summer time",
        ),
        *("yes and no", "towns", "codes", "boolean categories", "grades"),
    ],
)
@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_typed_columns_are_all_read(engine, notation):
    columns = typed_columns(trained(notation)[1].kind, generator(notation, "typed"))
    for sql_type, cells in columns.items():
        assert check(engine, notation, cells, as_predict_reads(notation, cells), sql_type) == []


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_hundreds_of_written_columns_stay_within_an_engines_limits(engine):
    query = Query(identifier(TABLE))
    sources = [replace(trained("decimal comma")[1], name=f"x{i}") for i in range(300)]
    cells = [read_column(source, SqlEngine(query)) for source in sources]
    total = pairwise("Add", [where(cell.is_readable, cell.value, np.nan) for cell in cells])
    text = query.text({"total": total}, order=query.sql("ROW_NUMBER() OVER ()", is_column=True))
    frame = pd.DataFrame({source.name: ["1.000,5"] for source in sources})
    assert run_sql(engine, text, frame)["total"].tolist() == [300_150]


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_a_time_column_is_read_as_seconds(engine):
    cells = [datetime.time(0, 0), datetime.time(13, 5, 9), datetime.time(23, 59, 59, 500_000)]
    assert check(engine, "clock", cells, np.array([0, 47_109, 86_399.5]), "TIME") == []


@pytest.mark.parametrize("engine", ENGINES)
def test_recased_and_unseen_categories_are_read(engine):
    cells = ["åRE", "A\u030are", "STRASSE", "o'fALLON", "NoRtH", "мОСКВА", "12.000", "TRUE", "B"]
    cells += ["é", "Nowhere", "Zürich", "Киев", "부산"]
    expected = as_predict_reads("towns", cells)
    assert list(expected >= 0) == [True] * 8 + [False] * 6
    assert check(engine, "towns", cells, expected) == []


@pytest.mark.parametrize("engine", ENGINES)
def test_a_time_without_an_offset_is_in_the_zone_of_training(engine):
    cells = ["2024-01-15 09:00", "2024-07-15 09:00", "2024-11-03 01:30", "2024-07-15 09:00 -08:00"]
    in_utc = ["2024-01-15 17:00", "2024-07-15 16:00", "2024-11-03 08:30", "2024-07-15 17:00"]
    expected = np.array([pd.Timestamp(text).timestamp() for text in in_utc])
    assert check(engine, "summer time", cells, expected) == []
