"""The exports, run in the engines themselves."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import farmetric
from farmetric.exports import onnx_graph, sql
from tests.loans import DEBTS, TOWN, answers, new_rows, small

TABLE = 'new "loans"'


def odd_rows():
    X = new_rows().astype({"grade": object, DEBTS: float, "owner": object}).reset_index(drop=True)
    X.loc[:4, TOWN] = ["Nowhere'; DROP TABLE input", "o'fallon", "b", "12.0", ""]
    for row, name in enumerate(["income", DEBTS, "owner", "grade", "opened"], 5):
        X.loc[row, name] = None
    X.loc[10:11, "grade"], X.loc[12, "owner"], X.loc[13, "income"] = "Z", "NO", 1e12
    return X


def in_duckdb(X, path):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("frame", X)
        database.execute(f"CREATE TABLE {sql.identifier(TABLE)} AS SELECT * FROM frame")
        return database.execute(path.read_text("utf-8")).df()


def in_sqlite(X, path):
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql(TABLE, database)
        return pd.read_sql(path.read_text("utf-8"), database)


def in_onnx(X, path):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    feed = {
        each.name: X[each.name].to_numpy(float)
        if each.type == "tensor(double)"
        else X[each.name].map(lambda cell: "" if pd.isna(cell) else str(cell)).to_numpy(object)
        for each in session.get_inputs()
    }
    names = [each.name for each in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, feed), strict=True)))


@pytest.mark.parametrize("task", ["number", "two", "three"])
@pytest.mark.parametrize("run", [in_duckdb, in_sqlite, in_onnx])
def test_an_engine_gives_what_predict_gives(task, run, tmp_path):
    model, X, path = small(task), odd_rows(), tmp_path / ("m.onnx" if run is in_onnx else "m.sql")
    assert {TOWN, DEBTS, "opened", "owner", "grade"} <= set(X.columns[model.get_support()])
    farmetric.export(model, path, table=TABLE)
    found = run(X, path)
    if run is not in_onnx:
        assert list(found.pop("loan_id")) == list(X["loan_id"])
    if task == "number":
        assert list(found) == ["prediction", "lower", "upper"]
        assert_allclose(found, np.c_[model.predict(X), model.predict_interval(X)], 0, 1e-6)
    else:
        assert list(found.pop("prediction")) == list(model.predict(X))
        assert list(found) == [f"probability_{label}" for label in model.classes_]
        assert_allclose(found, answers(model, X), 0, 1e-9)


def test_each_engine_reads_any_iso_date_to_the_second():
    rng = np.random.default_rng(0)
    times = pd.to_datetime(rng.integers(-4e9, 8e9, 300), unit="s", utc=True)
    forms = [
        "%Y-%m-%d",
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.000+02",
        "%Y-%m-%dT%H:%M-03:30",
    ]
    texts = ["2000-02-29", "1900-03-01", *(x.strftime(rng.choice(forms)) for x in times)]
    expected = [pd.Timestamp(text).timestamp() for text in texts]
    query = sql._select(sql._seconds("d"), f"({sql._select(sql._date_parts('d'), 'days')})")
    for database in duckdb.connect(), sqlite3.connect(":memory:"):
        with closing(database):
            database.execute("CREATE TABLE days (d TEXT)")
            database.execute("INSERT INTO days VALUES " + ",".join(f"('{x}')" for x in texts))
            assert [seconds for (seconds,) in database.execute(query).fetchall()] == expected
    graph, helper = onnx_graph._Graph([]), onnx.helper
    result = helper.make_empty_tensor_value_info(onnx_graph._seconds(graph, "d", None))
    given = helper.make_tensor_value_info("d", onnx.TensorProto.STRING, ["rows"])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dates", [given], [result], graph.constants),
        opset_imports=[helper.make_opsetid("", 21)],
        ir_version=10,
    )
    feed = {"d": np.array([*texts, "", "soon"], object)}
    [seconds] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    assert_allclose(seconds, [*expected, np.nan, np.nan], 0, 0)


def test_sqlite_names_a_column_that_the_table_lacks(tmp_path):
    farmetric.export(small("two"), tmp_path / "m.sql", table=TABLE)
    with pytest.raises(Exception, match=r"no such column: t\.income"):
        in_sqlite(new_rows().drop(columns="income"), tmp_path / "m.sql")


def test_a_refused_export_leaves_the_file_alone(tmp_path):
    (path := tmp_path / "m.sql").write_text("earlier")
    with pytest.raises(ValueError, match="are fixed"):
        farmetric.export(small("two"), path, monotone={"opened": 1})
    with pytest.raises(ValueError, match=r"End it in \.farm, \.onnx, \.sql"):
        farmetric.export(small("two"), tmp_path / "m.pkl")
    assert path.read_text() == "earlier"
