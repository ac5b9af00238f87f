"""Few examples are shrunk towards the Euclidean distance, and many are not."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler, scale

import farmetric
from farmetric import FARM, FARMMetric
from tests.estimators.samples import two_of


def error(transform, X, y):
    """Return the 3-NN error of the odd rows among the even ones."""
    points = transform(X)
    return 1 - KNeighborsClassifier(3).fit(points[::2], y[::2]).score(points[1::2], y[1::2])


def triplets_of(y, count, rng):
    anchors = rng.integers(len(y), size=count)
    others = np.arange(len(y))
    targets = [rng.choice(others[(y == y[i]) & (others != i)]) for i in anchors]
    impostors = [rng.choice(others[y != y[i]]) for i in anchors]
    return np.column_stack([anchors, targets, impostors])


def quietly(fit, *arguments):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Held-out rows do not show")
        return fit(*arguments)


@pytest.mark.parametrize("kind", ["pairs", "triplets"])
def test_a_hundred_examples_are_no_worse_than_none(kind):
    X, y = load_digits(return_X_y=True)
    triplets = triplets_of(y[::2], 100, np.random.default_rng(0))
    pairs = np.vstack([triplets[:50, :2], triplets[50:, ::2]])
    given = (pairs, np.arange(100) < 50) if kind == "pairs" else (triplets,)
    shrunk, unshrunk = (
        quietly(getattr(FARM(shrinkage=shrinkage, random_state=0), f"fit_{kind}"), X[::2], *given)
        for shrinkage in ("auto", 0)
    )
    euclidean = error(StandardScaler().fit(X[::2]).transform, X, y)
    assert error(shrunk.transform, X, y) <= euclidean + 0.015 < error(unshrunk.transform, X, y)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_few_labels_keep_the_dimensions_of_an_embedding(container):
    rng = np.random.default_rng(0)
    y = np.arange(300) // 2 % 30
    X = 0.45 * rng.normal(size=(30, 200))[y] + rng.normal(size=(300, 200))
    shrunk = FARM(random_state=0).fit(container(X[::2]), y[::2])
    unshrunk = FARM(shrinkage=0, random_state=0).fit(X[::2], y[::2])
    assert shrunk.get_support().all()
    assert error(shrunk.transform, X, y) <= error(scale, X, y) + 0.03
    assert error(scale, X, y) + 0.1 < error(unshrunk.transform, X, y)


def test_noise_columns_do_not_return():
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 300)) + 3 * np.outer(y, np.arange(300) < 3)
    model = FARM(random_state=0).fit(X, y)
    assert model.shrinkage_ == 0
    assert model.get_support().sum() < 30


@pytest.mark.parametrize("standardize", [True, False])
def test_a_given_share_mixes_the_squared_distances_on_the_kept_columns(standardize, tmp_path):
    X, y = two_of(8)
    X = X * np.linspace(1, 2, 8)
    learned, mixed = (
        FARM(shrinkage=share, standardize=standardize, random_state=0).fit(X, y)
        for share in (0, 0.3)
    )
    kept = learned.get_support()
    assert_array_equal(mixed.get_support(), kept)
    assert not kept.all()
    assert_array_equal(mixed.transform(np.where(kept, X, 1e6)), mixed.transform(X))

    to_learned = pdist(learned.transform(X), "sqeuclidean")
    euclidean = pdist(scale(X[:, kept], with_std=standardize), "sqeuclidean")
    expected = 0.7 * to_learned + 0.3 * euclidean * to_learned.mean() / euclidean.mean()
    assert_allclose(pdist(mixed.transform(X), "sqeuclidean"), expected, rtol=1e-3)
    farmetric.save(mixed, tmp_path / "m.farm")
    assert farmetric.load(tmp_path / "m.farm").shrinkage_ == 0.3


@pytest.mark.parametrize("kind", [FARM, FARMMetric])
def test_random_triplets_give_the_euclidean_distance_and_a_warning(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 5))
    triplets = np.array([rng.choice(100, 3, replace=False) for _ in range(200)])
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        model = kind(random_state=0).fit_triplets(X, triplets)
    assert sum("result is the Euclidean distance" in str(each.message) for each in caught) == 1
    assert np.corrcoef(pdist(model.transform(X)), pdist(scale(X)))[0, 1] > 0.999


@pytest.mark.parametrize(
    "settings", [{"shrinkage": 0}, {"weight_alpha": 0.005}, {"n_components": 2}]
)
def test_a_chosen_objective_is_not_shrunk(settings):
    X, y = two_of(8)
    triplets = triplets_of(y, 20, np.random.default_rng(0))
    assert FARM(**settings).fit_triplets(X, triplets).shrinkage_ == 0


def test_a_very_wide_table_is_shrunk_within_its_principal_directions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3000))
    model = quietly(FARM(random_state=0).fit_triplets, X, [[0, 1, 2], [3, 4, 5]])
    assert model.transform(X).shape[1] < 200
    assert np.corrcoef(pdist(model.transform(X)), pdist(scale(X)))[0, 1] > 0.999


@pytest.mark.parametrize("share", [-0.1, 1.5, "some", True])
def test_a_bad_share_is_refused(share):
    with pytest.raises(ValueError, match="shrinkage must be 'auto' or a number from 0 to 1"):
        FARM(shrinkage=share).fit(*two_of(8))


def test_many_triplets_on_few_anchors_are_learned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 8))
    triplets = np.column_stack([rng.integers(5, size=1000), rng.integers(5, 200, (1000, 2))])
    near, far = (np.square(X[triplets[:, 0], :2] - X[triplets[:, i], :2]).sum(1) for i in (1, 2))
    triplets = np.where((near < far)[:, None], triplets, triplets[:, [0, 2, 1]])[near != far]
    model = FARM(random_state=0).fit_triplets(X, triplets)
    assert model.shrinkage_ <= 0.25
    assert set(np.argsort(-model.feature_importances_)[:2]) == {0, 1}


def test_duplicates_do_not_hide_that_labels_are_few():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 30
    X = 0.45 * rng.normal(size=(30, 200))[y] + rng.normal(size=(150, 200))
    assert FARM(random_state=0).fit(np.tile(X, (4, 1)), np.tile(y, 4)).shrinkage_ > 0
