"""The association tests keep their level under the null, and have power under an effect."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.interactions import InteractionTest
from farmetric.predictor.fitting.selection.association import (
    conditional_p_values,
    effective_cluster_mates,
    leading_coordinates,
    marginal_p_values,
)
from farmetric.predictor.parts.effects.basis import fit_basis
from farmetric.predictor.parts.effects.fit import fit_effects
from tests.efforts import BRIEF
from tests.predictor.fitting.samples import numbers, table_and_encoding

N_ROWS = 400
ROWS = np.arange(N_ROWS)
CLUSTERS = Clusters.of(ROWS // 8)


def basis_of(frame):
    table, encoding = table_and_encoding(frame)
    value_encoding = encoding.with_levels()
    return fit_basis(value_encoding.transform(table), value_encoding, 1)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": rng.normal(size=N_ROWS),
            "b": rng.normal(size=N_ROWS),
            "kind": rng.choice(list("pqrs"), N_ROWS),
            "of_cluster": rng.normal(size=50)[CLUSTERS.codes],
        }
    )


@pytest.fixture(scope="module")
def basis(frame):
    return basis_of(frame)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_under_the_null_the_p_values_are_uniform(basis, rng):
    p_values = np.array(
        [marginal_p_values(basis, ROWS, y) for y in rng.normal(size=(300, N_ROWS, 1))]
    )
    assert_allclose((p_values < 0.1).mean(axis=0), 0.1, atol=0.05)
    for column in p_values.T:
        assert stats.kstest(column, "uniform").statistic < 0.15


def test_for_a_binary_column_it_is_the_score_test_of_a_correlation(rng):
    flag = rng.random(N_ROWS) < 0.4
    y = 0.2 * flag + rng.normal(size=N_ROWS)
    p_values = marginal_p_values(basis_of(pd.DataFrame({"flag": flag})), ROWS, y[:, None])
    assert_allclose(p_values, stats.chi2.sf(N_ROWS * np.corrcoef(flag, y)[0, 1] ** 2, 1), rtol=1e-3)


@pytest.mark.parametrize(
    ("effect", "column"),
    [(lambda x: 0.4 * x.a, 0), (lambda x: 0.5 * x.b**2, 1), (lambda x: x.kind == "q", 2)],
    ids=["line", "curve", "level"],
)
def test_an_effect_is_found_in_its_own_column(frame, basis, rng, effect, column):
    y = effect(frame).to_numpy() + rng.normal(size=N_ROWS)
    p_values = marginal_p_values(basis, ROWS, y[:, None])
    assert p_values[column] < 1e-4
    assert np.delete(p_values, column).min() > 1e-3


def test_a_proxy_has_a_marginal_effect_but_no_conditional_one(rng):
    cause, proxy_noise, noise = rng.normal(size=(3, N_ROWS))
    basis = basis_of(pd.DataFrame({"cause": cause, "proxy": cause + proxy_noise}))
    target = numbers(cause + noise)
    fitted = fit_effects(basis, target, ROWS, "identity", BRIEF)
    assert marginal_p_values(basis, ROWS, target.outputs).max() < 1e-10
    of_cause, of_proxy = conditional_p_values(basis, ROWS, target.outputs, fitted)
    assert of_cause < 1e-10
    assert of_proxy > 0.01


def test_the_design_effect_restores_the_level_among_clustered_rows(basis, rng):
    mates = effective_cluster_mates(basis, ROWS, CLUSTERS)
    assert_allclose(mates, [0, 0, 0, 7], atol=0.4)
    naive = []
    corrected = []
    for _ in range(150):
        y = rng.normal(size=(50, 1))[CLUSTERS.codes] + rng.normal(size=(N_ROWS, 1))
        naive.append(marginal_p_values(basis, ROWS, y)[3])
        corrected.append(marginal_p_values(basis, ROWS, y, mates * CLUSTERS.covariance(y))[3])
    assert np.mean(np.less(naive, 0.05)) > 0.5
    assert np.mean(np.less(corrected, 0.05)) < 0.1


def test_an_interaction_is_found_in_both_its_columns(frame, basis, rng):
    y = np.sign(frame.a * frame.b).to_numpy() + rng.normal(size=N_ROWS)
    coordinates, columns = leading_coordinates(basis, ROWS, 3)
    partners = InteractionTest().find_partners(coordinates, columns, y[:, None], np.arange(4))
    assert partners.tolist() == [1, 0, -1, -1]


def test_under_the_null_interactions_keep_their_level(basis, rng):
    coordinates, columns = leading_coordinates(basis, ROWS, 3)
    test = InteractionTest(level=0.1)
    has_discovery = [
        test.find_partners(coordinates, columns, y, np.arange(4)).max() >= 0
        for y in rng.normal(size=(200, N_ROWS, 1))
    ]
    assert 0 < np.mean(has_discovery) < 0.12
