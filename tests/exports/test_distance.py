"""Run exported distances in each engine, and compare their outputs with `transform`."""

from functools import cache

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import farmetric
from farmetric import FARM, FARMAdapter, FARMMetric, FARMRegressor
from tests.embeddings import clusters
from tests.exports.engines import ENGINES, SQL_ENGINES, TABLE, run_onnx, run_sql
from tests.exports.test_engines import odd_rows
from tests.loans import DEBTS, N_TRAIN, TOWN, full, small, table

pytestmark = pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
(VECTORS, TOPICS) = clusters()


def exported(engine, model, X, folder, types=None, **options):
    """Export the model's distance, and return the engine's outputs for the rows."""
    path = folder / ("m.onnx" if engine == "onnx" else "m.sql")
    farmetric.export(model, path, table=TABLE, distance=True, **options)
    if engine == "onnx":
        return run_onnx(path.read_bytes(), X)
    return run_sql(engine, path.read_text("utf-8"), X, types).iloc[:, 1:]


def assert_is_transform(result, model, X):
    assert list(result) == list(model.get_feature_names_out())
    assert_allclose(result.to_numpy(float), model.transform(X), rtol=1e-5, atol=1e-5)


@cache
def loan_metric():
    X, targets = table()
    model = FARMMetric(special_values={DEBTS: [-9]}, random_state=0, n_jobs=1)
    return model.fit(X[:N_TRAIN], targets["three"][:N_TRAIN])


@cache
def adapter():
    return FARMAdapter(random_state=0, n_jobs=1).fit(VECTORS, TOPICS)


@pytest.mark.parametrize("task", ["number", "two"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_predictors_distance_is_its_transform(task, engine, tmp_path):
    X = odd_rows()
    X.loc[14, "income"] = -1e7
    assert_is_transform(exported(engine, full(task), X, tmp_path), full(task), X)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_metric_gives_no_answer_for_an_unseen_category_and_else_its_transform(engine, tmp_path):
    model = loan_metric()
    assert {TOWN, "grade"} <= set(model.columns_.query("kept").index)
    X = odd_rows()
    result = exported(engine, model, X, tmp_path)
    is_unseen = model.transform(X)[:, -1] != 0
    assert is_unseen.sum() == 4
    assert result[is_unseen].isna().all(axis=None)
    assert_is_transform(result[~is_unseen], model, X[~is_unseen])


@pytest.mark.parametrize("engine", ["sqlite", "onnx"])
def test_many_categories_and_a_time_past_the_training_period(engine, tmp_path):
    rng = np.random.default_rng(0)
    stores = rng.integers(60, size=1200)
    X = pd.DataFrame({"store": [f"s{store}" for store in stores], "day": np.arange(1200.0)})
    y = stores % 7 + X["day"] / 100 + rng.normal(0, 0.1, 1200)
    model = FARMRegressor(random_state=0, n_jobs=1).fit(X[:1000], y[:1000], time="day")
    assert model._record.ensemble.trend is not None
    assert_is_transform(exported(engine, model, X[900:], tmp_path), model, X[900:])


def test_a_sparse_tables_distance(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.7, (300, 4)).astype(float)
    model = FARMMetric(random_state=0, n_jobs=1).fit(sparse.csr_array(X), X[:, 0] > X[:, 1])
    result = exported("sqlite", model, pd.DataFrame(X).add_prefix("x"), tmp_path)
    assert_is_transform(result, model, X)


@pytest.mark.parametrize("variant", ["combined", "full", "weights"])
@pytest.mark.parametrize("engine", ["sqlite", "onnx"])
def test_farm_needs_every_kept_number(variant, engine, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(5, 3, (200, 4)), columns=list("abcd"))
    model = FARM(variant=variant, random_state=0).fit(X, X["b"] > X["d"])
    result = exported(engine, model, X.mask((X.index == 0)[:, None] & (X.columns == "b")), tmp_path)
    assert list(result)[:2] == ["farm0", "farm1"]
    assert result.iloc[0].isna().all()
    assert_allclose(result[1:].to_numpy(float), model.transform(X)[1:], atol=1e-9)


@pytest.mark.parametrize(
    ("engine", "sql_type"),
    [
        *((engine, "TEXT") for engine in SQL_ENGINES),
        ("duckdb", "FLOAT[]"),
        ("postgresql", "REAL[]"),
    ],
)
def test_an_adapter_reads_a_column_of_vectors_of_any_norm(engine, sql_type, tmp_path):
    vectors = VECTORS[:4] * np.array([[1], [30], [0.01], [0]])
    texts = [str(row) for row in [*vectors.tolist(), [1.0, 2.0]]]
    if sql_type == "REAL[]":
        texts = [f"{{{text[1:-1]}}}" for text in texts]
    X = pd.DataFrame({"embedding": [*texts, None]})
    result = exported(engine, adapter(), X, tmp_path, {"embedding": sql_type})
    assert_is_transform(result[:4], adapter(), vectors)
    assert result[4:].isna().all(axis=None)


def test_an_adapters_graph_maps_a_matrix_to_a_matrix(tmp_path):
    farmetric.export(adapter(), tmp_path / "m.onnx", vector=True)
    session = onnxruntime.InferenceSession((tmp_path / "m.onnx").read_bytes())
    vectors = (VECTORS[:3] * np.array([[1], [30], [np.nan]])).astype(np.float32)
    [points] = session.run(["vector"], {"embedding": vectors})
    assert_allclose(points[:2], adapter().transform(vectors[:2]), atol=1e-6)
    assert np.isnan(points[2]).all()
    assert session.run(None, {"embedding": vectors[:0]})[0].shape == (0, 24)


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_one_vector_column_is_text_or_null(engine, tmp_path):
    X = odd_rows()[:3].astype({"opened": str})
    X.loc[2, "opened"] = "the first of May"
    vectors = exported(engine, full("number"), X, tmp_path, vector=True)["vector"]
    points = [[float(number) for number in text[1:-1].split(",")] for text in vectors[:2]]
    assert_allclose(points, full("number").transform(X[:2]), atol=1e-5)
    assert pd.isna(vectors[2])


def test_email_addresses_are_listed_only_if_they_are_included(tmp_path):
    people = np.arange(300) % 10
    X = pd.DataFrame({"email": [f"user{person}@example.org" for person in people]})
    model = FARMMetric(random_state=0, n_jobs=1).fit(X, people % 2)
    with pytest.raises(ValueError, match="'email', whose values identify subjects"):
        farmetric.export(model, tmp_path / "m.sql")
    assert not (tmp_path / "m.sql").exists()
    farmetric.export(model, tmp_path / "m.sql", include=["email"])
    assert "user3@example.org" in (tmp_path / "m.sql").read_text()


def test_what_has_no_such_export_is_refused(tmp_path):
    with pytest.raises(ValueError, match="SQL or ONNX"):
        farmetric.export(loan_metric(), tmp_path / "m.farm")
    with pytest.raises(ValueError, match="no monotone"):
        farmetric.export(loan_metric(), tmp_path / "m.sql", monotone={"income": 1})
    with pytest.raises(ValueError, match="is for a distance"):
        farmetric.export(full("two"), tmp_path / "m.sql", vector=True)
    with pytest.raises(TypeError, match="exporting a distance"):
        farmetric.export(small("two"), tmp_path / "m.sql", distance=True)
    assert not list(tmp_path.iterdir())
