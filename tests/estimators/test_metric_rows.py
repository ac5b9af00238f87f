"""Test rows that are added to a `FARMMetric`, with targets or only to be searched."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import farmetric
from farmetric import FARMMetric, similar
from tests.sales import sales

(X, PRICE) = sales(260)
X = X.drop(columns="sold").assign(area=X["area"] + np.arange(260) / 1000)
TARGETS = {"number": PRICE, "classes": (PRICE.median() < PRICE).astype(int)}


def metric():
    return FARMMetric(random_state=0, n_jobs=1)


def stored_labels(model):
    everything = similar(model, X[:1].assign(area=1), n_neighbors=1000)
    return everything.set_index("id")["label"].reindex(model.row_ids_)


@pytest.mark.parametrize("task", TARGETS)
def test_unlabelled_rows_are_found_and_leave_the_distance_as_it_is(task, tmp_path):
    model = metric().fit(X[:200], TARGETS[task][:200])
    before = model.transform(X)
    with warnings.catch_warnings(action="error"):
        model.add_rows(X[200:])
    farmetric.save(model, tmp_path / "m.farm")
    model = farmetric.load(tmp_path / "m.farm")
    assert_array_equal(model.transform(X), before)
    assert similar(model, X[230:231])["id"].iloc[0] == "S230"
    labels = stored_labels(model)
    assert labels[:200].tolist() == TARGETS[task][:200].tolist()
    assert labels[200:].isna().all()
    assert len(model.add_rows(X[200:]).row_ids_) == 260


@pytest.mark.parametrize("relearn", [True, False])
@pytest.mark.parametrize("task", TARGETS)
def test_a_refit_learns_from_the_labelled_rows_and_keeps_the_others(task, relearn, tmp_path):
    y = TARGETS[task]
    model = metric().fit(X[:200], y[:200]).add_rows(X[200:220])
    partly = y[220:].astype(object).where(np.arange(40) >= 10, None)
    model.add_rows(X[220:], partly, relearn=relearn).remove_rows(["S3", "S205"], relearn=relearn)
    farmetric.save(model, tmp_path / "m.farm")
    model = farmetric.load(tmp_path / "m.farm")

    assert model.row_ids_.tolist() == X.index.drop(["S3", "S205"]).tolist()
    labelled = X.index[np.r_[:3, 4:200, 230:260]]
    assert stored_labels(model).dropna().to_dict() == y[labelled].to_dict()
    assert_allclose(model._record.points, model.transform(X.loc[model.row_ids_]), atol=1e-6)
    assert model.held_out_["count"] == (len(labelled) if relearn else 200)


def test_unlabelled_rows_need_no_group_and_cannot_erase_a_target():
    model = metric().fit(X[:200], PRICE[:200], groups=np.arange(200) // 4)
    before = model.transform(X)
    assert len(model.add_rows(X[200:]).add_rows(X[200:]).row_ids_) == 260
    with pytest.raises(ValueError, match="'S0' would lose the target"):
        model.add_rows(X[:1], existing="replace")
    with warnings.catch_warnings(action="error"):
        assert_array_equal(model.remove_rows("S230").transform(X), before)


def test_a_metric_from_comparisons_only_stores_rows():
    order = np.argsort(X["area"][:200].to_numpy())
    model = metric().fit_pairs(X[:200], np.c_[order[:-1], order[1:]])
    with pytest.raises(ValueError, match="have no target"):
        model.add_rows(X[200:], pd.Series(1, X.index[200:]))
    assert similar(model.add_rows(X[200:]), X[230:231])["id"].iloc[0] == "S230"
