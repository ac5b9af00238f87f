import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.predictor.parts.effects.basis import TermChooser, fit_basis
from farmetric.predictor.parts.effects.part import CURVE, FLAT, LEVELS, LINE, Effects

N = 400


@pytest.fixture(scope="module")
def encoded():
    """Give the values of a number, a category and a flag, in that order, and their encoding."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": rng.normal(size=N),
            "kind": rng.choice(list("abcde"), N),
            "flag": rng.random(N) < 0.3,
        }
    )
    table = as_table(frame)
    encoding = fit_encoding(table, infer_schema(table, np.zeros(N, int))).with_levels()
    return encoding.transform(table), encoding


@pytest.fixture(scope="module")
def basis(encoded):
    return fit_basis(*encoded, n_outputs=1)


def random_effects(terms):
    coefficients = np.random.default_rng(1).normal(size=(len(terms.knots), 1))
    return Effects(terms, coefficients, np.ones(1), "identity")


def test_a_number_gets_the_root_of_the_rows_as_knots_and_a_category_its_levels(encoded, basis):
    values, _ = encoded
    assert basis.terms.forms.tolist() == [CURVE, LEVELS, LINE]
    assert basis.terms.sizes.tolist() == [20, 5, 1]
    assert basis.terms.knots[[0, 19]].tolist() == [values[:, 0].min(), values[:, 0].max()]


def test_small_budgets_give_lines_and_leave_categories_out(encoded):
    terms = TermChooser(knot_budget=9, level_budget=4).choose(*encoded, n_outputs=1)
    assert terms.forms.tolist() == [LINE, FLAT, LINE]


def test_the_time_gets_one_straight_piece(encoded):
    terms = TermChooser().choose(*encoded, n_outputs=1, time_position=0)
    assert (terms.forms[0], terms.sizes[0]) == (CURVE, 2)


def test_the_waves_of_a_curve_are_white_and_ever_wigglier(basis):
    is_wave = basis.term_indices == 0
    coordinates = (basis.design @ basis.rotation).toarray()
    waves = coordinates[:, is_wave]
    assert_allclose(waves.mean(axis=0), 0, atol=1e-9)
    assert_allclose(waves.T @ waves / N, np.eye(19), atol=1e-9)
    assert_allclose(coordinates.var(axis=0), basis.variances, atol=1e-9)

    heights = basis.rotation.toarray()[:20, is_wave]
    n_crossings = np.count_nonzero(np.diff(np.sign(heights), axis=0), axis=0)
    assert n_crossings[:10].tolist() == basis.ranks[:10].tolist() == list(range(1, 11))


def test_effects_interpolate_between_knots_and_ignore_an_unseen_level(basis):
    effects = random_effects(basis.terms)
    heights, by_level, slope = np.split(effects.coefficients[:, 0], [20, 25])
    values = np.array([[-99, 0, 1], [0.1, 4, 0], [0.7, -1, 2], [99, 2, 0]], np.float32)
    curve = np.interp(values[:, 0], basis.terms.knots[:20], heights)
    levels = np.append(by_level, 0)[values[:, 1].astype(int)]
    expected = 1 + curve + levels + slope * values[:, 2]
    assert_allclose(effects.expected(values)[:, 0], expected)
    assert_allclose([effects.expected(row[None]).item() for row in values], expected)


def test_a_curve_can_be_held_flat_from_a_point_on(basis):
    effects = random_effects(basis.terms)
    values = np.zeros((50, 3))
    values[:, 0] = np.linspace(-3, 3, 50)
    clipped = np.minimum(values, 0.3)
    assert_allclose(effects.flat_after(0, 0.3).expected(values), effects.expected(clipped))
