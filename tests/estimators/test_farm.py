"""Test the interface of `FARM`."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import estimator_checks

from farmetric import FARM
from tests import reference

X, Y = reference.planted()
X = X * np.arange(1, 9) + 5
# Penalties that drop some of the noise, whatever the automatic rule says.
ALPHAS = 0.01, 5e-5
VARIANTS = pytest.mark.parametrize("variant", ["combined", "full", "weights"])


@pytest.fixture
def model(_pickled):
    return pickle.loads(_pickled)


@pytest.fixture(scope="module")
def _pickled():
    return pickle.dumps(FARM(*ALPHAS, random_state=0).fit(X, Y))


# Many checks fit on pure noise, where that warning is the right answer.
@pytest.mark.filterwarnings("ignore:.*drives every weight to zero")
class TestScikitLearn:
    @estimator_checks.parametrize_with_checks([FARM()])
    def test_estimator_checks(self, estimator, check):
        check(estimator)

    @pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
    @pytest.mark.parametrize("variant", ["combined", "weights"])
    @pytest.mark.parametrize(
        "check",
        [
            "check_dataframe_column_names_consistency",
            "check_get_feature_names_out_error",
            "check_transformer_get_feature_names_out",
            "check_transformer_get_feature_names_out_pandas",
            "check_set_output_transform",
            "check_set_output_transform_pandas",
            "check_global_output_transform_pandas",
            "check_set_output_transform_polars",
        ],
    )
    def test_checks_of_names_and_output(self, check, variant):
        getattr(estimator_checks, check)("FARM", FARM(variant=variant))


def test_the_attributes_describe_one_metric(model):
    kept = model.get_support()
    assert_array_equal(np.flatnonzero(kept), model.get_support(indices=True))
    assert_array_equal(kept, model.weights_ != 0)
    assert kept[[1, 4]].all()
    assert not kept.all()
    combined = np.zeros((8, 8))
    combined[np.ix_(kept, kept)] = model.full_metric_
    combined *= np.outer(model.weights_, model.weights_)
    spreads = np.outer(X.std(axis=0), X.std(axis=0))
    assert_allclose(model.get_mahalanobis_matrix() * spreads, combined)
    roots = np.sqrt(np.diag(combined))
    assert_allclose(model.feature_importances_, roots / roots.sum(), rtol=1e-4)
    assert model.feature_importances_[[1, 4]].sum() > 0.5
    assert model.history_.shape == (2 * model.n_iter_,)


@VARIANTS
def test_each_variant_has_the_papers_distance_by_every_route(model, variant):
    kept = model.get_support()
    weights = np.diag(model.weights_[kept])
    metric = model.full_metric_
    matrix = {"combined": weights @ metric @ weights, "full": metric, "weights": weights**2}
    expected = pdist((X / X.std(axis=0))[:20, kept], "mahalanobis", VI=matrix[variant])
    model.set_params(variant=variant)
    points = model.transform(X)
    assert_allclose(pdist(points[:20]), expected)
    assert_allclose(points, (X - X.mean(axis=0)) @ model.components_.T, atol=1e-9)
    assert_allclose(pdist(X[:20], "mahalanobis", VI=model.get_mahalanobis_matrix()), expected)
    assert_allclose(model.pair_distance(X[np.transpose(np.triu_indices(20, 1))]), expected)
    assert_array_equal(FARM(*ALPHAS, variant=variant, random_state=0).fit_transform(X, Y), points)


@VARIANTS
def test_the_metric_axioms_hold(model, variant):
    model.set_params(variant=variant)
    a = X[:100]
    b = X[100:200]
    c = X[200:]

    def distance(first, second):
        return model.pair_distance(np.stack([first, second], axis=1))

    assert (distance(a, a) == 0).all()
    assert (distance(a, b) > 0).all()
    assert_array_equal(distance(a, b), distance(b, a))
    assert (distance(a, c) <= distance(a, b) + distance(b, c) + 1e-12).all()
    assert np.linalg.eigvalsh(model.get_mahalanobis_matrix())[0] > -1e-12


def test_no_pairs_have_no_distances(model):
    assert model.pair_distance(np.empty((0, 2, 8))).shape == (0,)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (X[:2], "shape"),
        (np.ones((4, 3, 8)), "shape"),
        (np.ones((4, 2, 7)), "shape"),
        (np.full((4, 2, 8), np.nan), "Column 0 contains NaN"),
    ],
)
def test_bad_pairs_are_refused(model, pairs, message):
    with pytest.raises(ValueError, match=message):
        model.pair_distance(pairs)


def test_the_weights_variant_keeps_the_columns_names():
    frame = pd.DataFrame(X, columns=list("abcdefgh"), index=np.arange(300) * 2)
    model = FARM(*ALPHAS, random_state=0).set_output(transform="pandas").fit(frame, Y)
    assert list(model.transform(frame))[:2] == ["farm0", "farm1"]
    points = model.set_params(variant="weights").transform(frame)
    assert list(points) == list(frame.columns[model.get_support()])
    assert points.index.equals(frame.index)


@pytest.mark.parametrize("solver", ["factored", "paper"])
@pytest.mark.parametrize(("asked", "given"), [(1, 1), (2, 2), (8, 8), (20, 8)])
def test_n_components_sets_the_width_of_the_output(solver, asked, given):
    model = FARM(n_components=asked, solver=solver, random_state=0).fit(X, Y)
    assert model.transform(X).shape == (300, given)
    assert model.components_.shape == (given, 8)
    assert set(np.argsort(model.feature_importances_)[-min(asked, 2) :]) <= {1, 4}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {"loss": "squared_hinge"},
        {"loss": "logistic"},
        {"metric_penalty": "l1"},
        {"metric_penalty": "nuclear"},
        {"metric_penalty": "nuclear", "solver": "paper"},
        {"remine": False},
        {"standardize": False},
        {"n_components": None},
        {"n_targets": 1, "n_impostors": 1},
        {"n_targets": np.int64(3), "n_impostors": np.uint8(10)},
        {"weight_alpha": 0},
        {"metric_alpha": 0},
        {"weight_alpha": 0, "metric_alpha": 0},
        {"weight_alpha": np.float32(1e-3), "tol": np.float64(0.01)},
    ],
    ids=str,
)
def test_every_setting_finds_the_planted_columns(options):
    model = FARM(random_state=0, **options).fit(X, Y)
    assert set(np.argsort(model.feature_importances_)[-2:]) == {1, 4}


def test_a_users_loss_learns_from_labels(any_loss):
    model = FARM(loss=any_loss[1], random_state=0).fit(X, Y)
    assert set(np.argsort(model.feature_importances_)[-2:]) == {1, 4}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_the_defaults_learn_real_tables_in_silence(name, capsys):
    rows, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    points = FARM(random_state=0).fit(rows[::2], y[::2]).transform(rows)
    assert np.mean(reference.nearest_labels(points[::2], y[::2], points[1::2]) == y[1::2]) > 0.9
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("route", ["fit", "fit_transform", "fit_triplets", "path"])
def test_running_out_of_rounds_warns(route):
    rows, triplets = reference.comparisons()
    data = {"fit_triplets": (rows, triplets), "path": (X, Y, [1e-3])}.get(route, (X, Y))
    model = FARM(max_iter=2, tol=1e-9, shrinkage=0)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        result = getattr(model, route)(*data)
    assert (result[0] if route == "path" else model).n_iter_ == 2


def test_verbose_shows_a_bar_on_standard_error_and_changes_nothing(model, capsys):
    assert_array_equal(
        FARM(*ALPHAS, verbose=True, random_state=0).fit(X, Y).weights_, model.weights_
    )
    out, err = capsys.readouterr()
    assert not out
    assert f"{model.get_support().sum()} features" in err


@pytest.mark.parametrize(
    "options",
    [
        {"weight_alpha": -1},
        {"metric_alpha": np.nan},
        {"loss": "hinge"},
        {"metric_penalty": None},
        {"variant": "c"},
        {"n_components": 0},
        {"n_targets": 2.5},
        {"n_impostors": True},
        {"solver": "factored", "metric_penalty": "l1"},
        {"standardize": "no"},
        {"max_iter": 0},
        {"tol": -1},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        FARM(**options).fit(X, Y)


def test_nothing_is_offered_before_a_fit_or_after_a_failed_one(model):
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :3], np.zeros(300))
    names = "weights_", "full_metric_", "components_", "feature_importances_", "history_", "n_iter_"
    for unfitted in (FARM(), model):
        assert not any(hasattr(unfitted, name) for name in names)
        for call in (
            partial(unfitted.transform, X),
            partial(unfitted.pair_distance, X[None, :2]),
            unfitted.get_support,
            unfitted.get_mahalanobis_matrix,
        ):
            with pytest.raises(NotFittedError):
                call()
