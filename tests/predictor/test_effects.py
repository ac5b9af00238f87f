import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from farmetric._core.effort import Effort
from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.predictor.fitting.selection.association import (
    conditional_p_values,
    marginal_p_values,
)
from farmetric.predictor.parts.effects.basis import fit_basis
from farmetric.predictor.parts.effects.fit import fit_effects
from farmetric.predictor.targets import Classes, Numbers

N = 400
ROWS = np.arange(N)
ONES = np.ones(N)


def basis_of(frame):
    table = as_table(frame)
    levels = fit_encoding(table, infer_schema(table, np.zeros(N, int))).with_levels()
    return fit_basis(levels.transform(table), levels, 1)


def columns(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({
        "bent": rng.normal(size=N),
        "kind": rng.choice(list("abcde"), N, p=[0.6, 0.2, 0.1, 0.05, 0.05]),
        "skewed": np.where(rng.random(N) < 0.1, np.nan, rng.lognormal(size=N)),
        "flag": rng.random(N) < 0.3,
    })  # fmt: skip


FRAME = columns(0)
SIGNAL = (np.abs(FRAME.bent) + (FRAME.kind == "b")).to_numpy()


@pytest.mark.parametrize("link", ["identity", "log", "logit"])
def test_at_its_penalties_the_fit_is_scikit_learns(link):
    rng = np.random.default_rng(1)
    basis = basis_of(FRAME)
    y = SIGNAL + rng.normal(0, 0.5, N)
    target = (
        Classes.of(np.arange(2), (y > 1).astype(int), ONES, ONES[:2])
        if link == "logit"
        else Numbers.of(y, ONES)
    )
    fitted = fit_effects(
        basis, target, ROWS, link, Effort(effects_steps=(15, 15, 500), effects_tol=1e-13)
    )
    scaled = (basis.design @ basis.rotation).toarray() / fitted.penalties.T**0.5
    outputs = target.outputs[:, 0]
    if link == "logit":
        theirs = (
            LogisticRegression(tol=1e-9, max_iter=999)
            .fit(scaled, outputs)
            .predict_proba(scaled)[:, 1]
        )
    else:
        peer = (
            Ridge() if link == "identity" else PoissonRegressor(alpha=1 / N, tol=1e-9, max_iter=999)
        )
        theirs = peer.fit(scaled, outputs).predict(scaled)
    assert_allclose(
        fitted.effects.mean(fitted.effects.scores(basis.design))[:, 0], theirs, atol=1e-3
    )


def test_a_curve_is_found_and_useless_columns_are_shrunk_away():
    basis = basis_of(FRAME)
    target = Numbers.of(SIGNAL + np.random.default_rng(1).normal(0, 0.3, N), ONES)
    effects = fit_effects(basis, target, ROWS, "identity", Effort()).effects
    new = columns(2)
    values = effects.terms.encoding.transform(as_table(new))
    estimates = target.to_original_unit(effects.expected(values))[:, 0]
    assert np.std(estimates - np.abs(new.bent) - (new.kind == "b")) < 0.1
    assert np.std(basis.design @ (effects.coefficients[:, 0] * (effects.terms.groups > 1))) < 0.02


@pytest.mark.parametrize("n_classes", [2, 5])
def test_by_chance_the_p_values_are_uniform(n_classes):
    rng = np.random.default_rng(0)
    basis = basis_of(FRAME)
    labels = (np.eye(n_classes)[rng.integers(n_classes, size=N)] for _ in range(500))
    p_values = np.array([marginal_p_values(basis, ROWS, outputs) for outputs in labels])
    assert np.abs((p_values < 0.05).mean(axis=0) - 0.05).max() < 0.03
    assert stats.kstest(p_values[:, 3], "uniform").statistic < 0.15


def test_a_column_that_matters_only_beside_another_is_seen():
    noise, signal = np.random.default_rng(0).normal(size=(2, N))
    basis = basis_of(pd.DataFrame({"both": signal + noise, "noise": noise}))
    target = Numbers.of(signal, ONES)
    fitted = fit_effects(basis, target, ROWS, "identity", Effort())
    assert marginal_p_values(basis, ROWS, target.outputs)[1] > 0.01
    assert conditional_p_values(basis, ROWS, target.outputs, fitted)[1] < 1e-10
