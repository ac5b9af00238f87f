"""Run an export in each engine. A SQL table is given as a frame and the type of each column."""

import datetime
import os
import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest

from farmetric.exports.sql.query import identifier

TABLE = 'new "rows"'
SQL_ENGINES = ("duckdb", "sqlite", "postgresql")
ENGINES = (*SQL_ENGINES, "onnx")
_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def run_sql(engine, query, frame, types=None):
    """Load the frame into a temporary table, and return the query's result."""
    types = {name: _TYPES.get(frame[name].dtype.kind, "TEXT") for name in frame} | (types or {})
    columns = ", ".join(f"{identifier(name)} {kind}" for name, kind in types.items())
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    with closing(_connect(engine)) as database:
        database.execute(f"CREATE TEMPORARY TABLE {identifier(TABLE)} ({columns})")
        _insert(engine, database, rows, len(types))
        cursor = database.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])


def run_onnx(model, frame):
    """Feed each input of a serialised graph with the type that it declares."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    feed = {}
    for each in session.get_inputs():
        column = frame[each.name]
        if each.type == "tensor(double)":
            feed[each.name] = column.to_numpy(float)
        else:
            feed[each.name] = np.array(["" if pd.isna(x) else str(x) for x in column], object)
    names = [each.name for each in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, feed), strict=True)))


def _connect(engine):
    if engine == "duckdb":
        return duckdb.connect(config={"threads": 1})
    if engine == "sqlite":
        return sqlite3.connect(":memory:")
    if "FARMETRIC_POSTGRES" not in os.environ:
        pytest.skip("There is no PostgreSQL server. `.ci/postgres make test` starts one.")
    return psycopg.connect(os.environ["FARMETRIC_POSTGRES"])


def _insert(engine, database, rows, width):
    """Every engine converts text to the column's type, so dates and decimals go in as text."""
    as_text = Decimal, datetime.date, datetime.time
    rows = [[str(cell) if isinstance(cell, as_text) else cell for cell in row] for row in rows]
    if engine == "postgresql":
        with database.cursor().copy(f"COPY {identifier(TABLE)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    elif rows:
        values = ", ".join([f"({', '.join('?' * width)})"] * len(rows))
        cells = [cell for row in rows for cell in row]
        database.execute(f"INSERT INTO {identifier(TABLE)} VALUES {values}", cells)
