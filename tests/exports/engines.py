"""Run an exported query in DuckDB, SQLite or PostgreSQL, and a graph in ONNX Runtime."""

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

# The space and the quotes check that the name is escaped.
TABLE = 'new "rows"'
SQL_ENGINES = ("duckdb", "sqlite", "postgresql")
ENGINES = (*SQL_ENGINES, "onnx")
_SQL_TYPES_BY_DTYPE_KIND = {
    "f": "DOUBLE PRECISION",
    "i": "BIGINT",
    "b": "BOOLEAN",
    "M": "TIMESTAMP",
}


def run_sql(engine, query, frame, types=None):
    """Load the frame into a temporary table, and return the query's result.

    A column's SQL type follows from its dtype, unless ``types`` gives one for its name.
    """
    inferred = {
        name: _SQL_TYPES_BY_DTYPE_KIND.get(frame[name].dtype.kind, "TEXT") for name in frame
    }
    types = inferred | (types or {})
    columns = ", ".join(f"{identifier(name)} {sql_type}" for name, sql_type in types.items())
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    with closing(_connect(engine)) as database:
        database.execute(f"CREATE TEMPORARY TABLE {identifier(TABLE)} ({columns})")
        _insert(engine, database, rows, len(types))
        cursor = database.execute(query)
        names = [description[0] for description in cursor.description]
        return pd.DataFrame(cursor.fetchall(), columns=names)


def run_onnx(model, frame):
    """Run a serialised graph on the frame, converting each column to its input's type."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    feed = {}
    for graph_input in session.get_inputs():
        column = frame[graph_input.name]
        if graph_input.type == "tensor(double)":
            feed[graph_input.name] = column.to_numpy(float)
        else:
            texts = ["" if pd.isna(cell) else str(cell) for cell in column]
            feed[graph_input.name] = np.array(texts, object)
    names = [output.name for output in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, feed), strict=True)))


def _connect(engine):
    if engine == "duckdb":
        return duckdb.connect(config={"threads": 1})
    if engine == "sqlite":
        return sqlite3.connect(":memory:")
    if "FARMETRIC_POSTGRES" not in os.environ:
        pytest.skip("There is no PostgreSQL server. `.ci/postgres make test` starts one.")
    return psycopg.connect(os.environ["FARMETRIC_POSTGRES"])


def _insert(engine, database, rows, n_columns):
    """Insert the rows. Dates and decimals go in as text, which every engine converts."""
    as_text = (Decimal, datetime.date, datetime.time)
    rows = [[str(cell) if isinstance(cell, as_text) else cell for cell in row] for row in rows]
    if engine == "postgresql":
        with database.cursor().copy(f"COPY {identifier(TABLE)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    elif rows:
        placeholders = ", ".join(["?"] * n_columns)
        values = ", ".join([f"({placeholders})"] * len(rows))
        cells = [cell for row in rows for cell in row]
        database.execute(f"INSERT INTO {identifier(TABLE)} VALUES {values}", cells)
