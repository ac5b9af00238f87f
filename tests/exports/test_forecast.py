"""A compact model and its exports follow the full model's trend and range at any horizon."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import farmetric
from tests.efforts import current_effort, using
from tests.exports.engines import ENGINES, TABLE, run_onnx, run_sql
from tests.loans import TAUGHT, answers

N_DAYS = 400


def sales(shape, days, seed=0):
    rng = np.random.default_rng(seed)
    area = rng.uniform(50, 150, len(days))
    X = pd.DataFrame({"area": area, "sold": pd.Timestamp("2023") + pd.to_timedelta(days, "D")})
    noise = rng.normal(size=len(days))
    if shape == "growing":
        return X, 20 * area * np.exp(days / 500 + noise / 50)
    if shape == "classes":
        return X, np.where((area - 100) / 15 + (days - 250) / 100 + noise > 0, "dear", "cheap")
    return X, 20 * area + 3 * days + 40 * noise


@cache
def fitted(shape):
    """Return a full model and its compact one."""
    kind = farmetric.FARMClassifier if shape == "classes" else farmetric.FARMRegressor
    time = None if shape == "undeclared" else "sold"
    full = kind(random_state=0, n_jobs=1).fit(*sales(shape, np.arange(N_DAYS)), time=time)
    with using(replace(current_effort(), **TAUGHT)):
        return full, farmetric.compact(full)


def later(shape, n_periods):
    return sales(shape, N_DAYS * (1 + n_periods) + np.arange(200) // 10, seed=1)


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
@pytest.mark.parametrize("n_periods", [0, 1, 10])
@pytest.mark.parametrize("shape", ["straight", "growing", "undeclared"])
@pytest.mark.slow
def test_the_estimate_and_the_range_follow_the_full_model(shape, n_periods):
    full, small = fitted(shape)
    X, y = later(shape, n_periods)
    widths = np.diff(full.predict_interval(X))[:, 0]
    assert np.median(np.abs(small.predict(X) - full.predict(X)) / widths) < 0.2
    lower, upper = small.predict_interval(X).T
    assert 0.85 < np.median((upper - lower) / widths) < 1.6
    assert np.mean((lower <= y) & (y <= upper)) >= 0.8


@pytest.mark.parametrize("n_periods", [0, 1, 10])
def test_the_probabilities_follow_the_full_model(n_periods):
    full, small = fitted("classes")
    X = later("classes", n_periods)[0]
    assert np.abs(small.predict_proba(X) - full.predict_proba(X)).mean() < 0.03


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", ["straight", "growing", "classes"])
@pytest.mark.slow
def test_an_export_gives_the_forecast_of_predict(shape, engine, tmp_path):
    small = fitted(shape)[1]
    X = sales(shape, np.array([5, N_DAYS - 1, N_DAYS, 500, 900, 5000, 0, 0]))[0]
    X["sold"] = [*X["sold"].astype(str)[:-2], "", "9999-12-31"]
    path = tmp_path / ("m.onnx" if engine == "onnx" else "m.sql")
    farmetric.export(small, path, table=TABLE)
    if engine == "onnx":
        found = run_onnx(path.read_bytes(), X)
    else:
        found = run_sql(engine, path.read_text("utf-8"), X)
    expected = answers(small, X)
    if shape != "classes":
        expected = np.c_[expected, small.predict_interval(X)]
    assert_allclose(found.iloc[:, -expected.shape[1] :], expected, rtol=1e-9)


@pytest.mark.parametrize("shape", ["straight", "classes"])
def test_a_saved_forecast_is_explained_by_the_time(shape, tmp_path):
    farmetric.save(fitted(shape)[1], tmp_path / "small.farm")
    small = farmetric.load(tmp_path / "small.farm")
    near, far = (later(shape, n_periods)[0][:5] for n_periods in (0, 2))
    assert_allclose(answers(small, far), answers(fitted(shape)[1], far))
    change = (
        farmetric.explain(small, far).contributions - farmetric.explain(small, near).contributions
    )
    assert (change["area"].abs().sum()) < 0.2 * change["sold"].abs().sum()


@pytest.mark.parametrize("shape", ["straight", "classes"])
def test_a_monotone_time_holds_against_the_trend(shape):
    small = farmetric.compact(fitted(shape)[0], {"sold": -1})
    X = sales(shape, np.arange(0, 4000, 20))[0].assign(area=100.0)
    column = list(small.classes_).index(small.positive_) if shape == "classes" else 0
    assert np.diff(answers(small, X)[:, column]).max() <= 1e-9
