"""Run whole exported models in each engine, and compare their answers with `predict`."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import farmetric
from farmetric.apps.cli import main
from farmetric.exports.sql.query import identifier
from tests.exports.engines import ENGINES, SQL_ENGINES, TABLE, run_onnx, run_sql
from tests.loans import DEBTS, TOWN, answers, new_rows, small


def odd_rows():
    """Return new rows that include unseen, recased, missing and extreme cells."""
    X = new_rows().astype({"grade": object, DEBTS: float, "owner": object}).reset_index(drop=True)
    X.loc[:4, TOWN] = ["Nowhere'; DROP TABLE input", "o'fallon", "b", "12.0", ""]
    for row, name in enumerate(["income", DEBTS, "owner", "grade", "opened"], 5):
        X.loc[row, name] = None
    X.loc[10:11, "grade"] = "Z"
    X.loc[12, "owner"] = "NO"
    X.loc[13, "income"] = 1e12
    return X


def export_and_run(engine, model, X, folder, types=None):
    """Export the model into the folder, and return the engine's answers for the rows."""
    path = folder / ("m.onnx" if engine == "onnx" else "m.sql")
    farmetric.export(model, path, table=TABLE)
    if engine == "onnx":
        return run_onnx(path.read_bytes(), X)
    return run_sql(engine, path.read_text("utf-8"), X, types)


@pytest.mark.parametrize("task", ["number", "two", "three"])
@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_gives_what_predict_gives(task, engine, tmp_path):
    model = small(task)
    X = odd_rows()
    assert {TOWN, DEBTS, "opened", "owner", "grade"} <= set(X.columns[model.get_support()])
    result = export_and_run(engine, model, X, tmp_path)
    if engine != "onnx":
        assert list(result.pop("loan_id")) == list(X["loan_id"])
    if task == "number":
        assert list(result) == ["prediction", "lower", "upper"]
        assert_allclose(
            result, np.c_[model.predict(X), model.predict_interval(X)], rtol=0, atol=1e-6
        )
    else:
        assert list(result.pop("prediction")) == list(model.predict(X))
        assert list(result) == [f"probability_{label}" for label in model.classes_]
        assert_allclose(result, answers(model, X), rtol=0, atol=1e-9)


@pytest.mark.parametrize("task", ["number", "three"])
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_no_rows_give_no_answers(task, engine, tmp_path):
    result = export_and_run(engine, small(task), new_rows()[:0], tmp_path)
    assert len(result) == 0
    assert "prediction" in result


def with_an_unreadable_date():
    X = new_rows()[:3].astype({"opened": str})
    X.loc[X.index[1], "opened"] = "the first of May"
    return X


@pytest.mark.parametrize(
    ("task", "engine"),
    [*((task, engine) for task in ("number", "two") for engine in SQL_ENGINES), ("number", "onnx")],
)
def test_only_the_row_with_an_unreadable_cell_has_no_answer(task, engine, tmp_path):
    result = export_and_run(engine, small(task), with_an_unreadable_date(), tmp_path)
    is_null = result.drop(columns="loan_id", errors="ignore").isna()
    assert is_null.to_numpy().tolist() == [[False] * 3, [True] * 3, [False] * 3]


def test_onnx_names_the_unreadable_column_where_it_cannot_give_a_null_label(tmp_path):
    with pytest.raises(Exception, match="Column 'opened' has a cell that this export cannot parse"):
        export_and_run("onnx", small("two"), with_an_unreadable_date(), tmp_path)


@cache
def german_sales():
    """Return a table of text, as a German spreadsheet writes it."""
    rng = np.random.default_rng(0)
    draws = rng.random((4, 300))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta((300 * draws[1]).astype(int), "D")
    return pd.DataFrame(
        {
            "NetPrice": [f"{1 + 8 * x:.3f}" if x > 0.1 else "950,5" for x in draws[0]],
            "SoldOn": days.strftime("%d/%m/%Y"),
            "Opens": [f"{int(24 * x):02}:30" for x in draws[2]],
            "Discount": [f"{40 * x:.1f}%".replace(".", ",") for x in draws[3]],
            "Margin": [f"{x:.3f}".replace(".", ",") for x in draws.sum(axis=0)],
        }
    )


@pytest.fixture(scope="module")
def shell_export(tmp_path_factory):
    """Return a folder that holds the table, its models, their SQL and the output of `predict`."""
    folder = tmp_path_factory.mktemp("sales")
    sales = str(folder / "sales.csv")
    full = str(folder / "full.farm")
    compact = str(folder / "small.farm")
    german_sales().to_csv(sales, sep=";", index=False)
    assert main(["fit", sales, "--target", "Margin", "--seed", "0", "-o", full]) == 0
    assert main(["export", full, "-o", compact]) == 0
    assert main(["export", compact, "-o", str(folder / "m.sql"), "--table", TABLE]) == 0
    assert main(["predict", compact, sales, "-o", str(folder / "answers.parquet")]) == 0
    return folder


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_the_sql_reads_the_training_file_as_the_shell_does(engine, shell_export):
    result = run_sql(engine, (shell_export / "m.sql").read_text("utf-8"), german_sales())
    assert_allclose(result, pd.read_parquet(shell_export / "answers.parquet"), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "price", "opens"),
    [
        ("t.sql", "a number, or text such as 1.234,5", "TIME, a number of seconds"),
        ("t.onnx", "double", "double, in seconds"),
    ],
)
def test_export_prints_the_type_that_each_column_needs(name, price, opens, shell_export, capsys):
    assert main(["export", str(shell_export / "small.farm"), "-o", str(shell_export / name)]) == 0
    printed = capsys.readouterr().err
    assert f"Column 'NetPrice' needs the type: {price}" in printed
    assert f"Column 'Opens' needs the type: {opens}" in printed
    assert "31/01/2024" in printed
    assert "0.5 for 50%" in printed


def test_postgresql_does_not_start_its_jit_compiler_for_a_long_table(tmp_path):
    farmetric.export(small("three"), tmp_path / "m.sql", table="many")
    sql = (tmp_path / "m.sql").read_text("utf-8").replace("WITH ", "", 1)
    many = f"many AS (SELECT * FROM {identifier(TABLE)}, generate_series(1, 100000) AS copies)"
    plan = run_sql("postgresql", f"EXPLAIN (FORMAT JSON) WITH {many},\n{sql}", new_rows())
    # PostgreSQL's jit_above_cost is 100,000 by default.
    assert plan.iloc[0, 0][0]["Plan"]["Total Cost"] < 100_000


def test_sqlite_names_a_column_that_the_table_lacks(tmp_path):
    with pytest.raises(Exception, match=r"no such column: t\.income"):
        export_and_run("sqlite", small("two"), new_rows().drop(columns="income"), tmp_path)


def test_a_refused_export_leaves_the_file_alone(tmp_path):
    path = tmp_path / "m.sql"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="are fixed"):
        farmetric.export(small("two"), path, monotone={"opened": 1})
    with pytest.raises(ValueError, match=r"End it in \.farm, \.onnx, \.sql"):
        farmetric.export(small("two"), tmp_path / "m.pkl")
    assert path.read_text() == "earlier"
