"""Columns that act faintly, or only through their product, are found among many noise columns."""

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import chi2
from sklearn.preprocessing import scale

from farmetric import FARM, FARMClassifier, FARMRegressor
from farmetric.metric.triplets.column_scores import class_r_squared, promising_groups
from farmetric.numerics.interactions import InteractionTest

PAIR = [17, 123]
CLASSES = {
    "sign": lambda product: product > 0,
    "terciles": lambda product: np.digitize(product, np.quantile(product, [1 / 3, 2 / 3])),
}


def table(n_rows, n_columns, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return X, X[:, PAIR].prod(axis=1)


def assert_keeps_the_pair(model):
    kept = set(model.get_support(indices=True))
    assert kept >= set(PAIR)
    assert len(kept) <= len(PAIR) + 3


@pytest.mark.parametrize("classes", CLASSES.values(), ids=CLASSES)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_pair_is_found_among_200_columns(classes, container):
    X, product = table(500, 200)
    assert_keeps_the_pair(FARM(random_state=0).fit(container(X), classes(product)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [FARM, FARMClassifier, FARMRegressor])
def test_a_pair_is_found_among_1000_columns(kind, shipped):
    X, product = table(2000, 1000)
    y = product if kind is FARMRegressor else product > 0
    assert_keeps_the_pair(kind(random_state=0).fit(X, y))


def test_correlated_noise_with_heavy_tails_is_no_interaction():
    rng = np.random.default_rng(0)
    n_discoveries = 0
    for _ in range(30):
        X = rng.standard_t(3, (300, 40)) + rng.normal(size=(300, 1))
        n_discoveries += promising_groups(X, np.arange(300) // 100, np.arange(40)).any()
    assert n_discoveries <= 3


def test_many_faint_columns_are_not_drowned_by_noise():
    rng = np.random.default_rng(0)
    y = np.arange(500) % 3
    X = rng.normal(size=(500, 500))
    X[:, :20] += 0.4 * scale(rng.normal(size=(3, 20)))[y]
    kept = FARM(random_state=0).fit(X, y).get_support()
    assert kept[:20].sum() >= 16
    assert kept[20:].sum() <= 3


@pytest.mark.parametrize("level", [0.5, 0.9, 1.1, 2])
def test_the_p_value_is_that_of_the_plain_formula(level):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    residuals = rng.normal(size=200) + 0.2 * X.prod(axis=1)
    terms = X.prod(axis=1) * residuals
    # One column is tested against two, so the Bonferroni factor is 2.
    adjusted_p_value = 2 * chi2.sf(terms.sum() ** 2 / (terms**2).sum(), 1)
    test = InteractionTest(level=level * adjusted_p_value)
    [partner] = test.find_partners(X, np.arange(2), residuals[:, None], np.array([0]))
    assert partner == (1 if level > 1 else -1)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_r_squared_is_the_share_of_the_variance_between_the_classes(container):
    labels = np.arange(60) % 3
    X = np.random.default_rng(0).normal(size=(60, 4)) + np.outer(labels, [0, 1, 3, 0])
    class_means = np.array([X[labels == label].mean(axis=0) for label in labels])
    expected = class_means.var(axis=0) / X.var(axis=0)
    np.testing.assert_allclose(class_r_squared(container(X), labels), expected, rtol=1e-3)
