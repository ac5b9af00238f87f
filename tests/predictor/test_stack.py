"""The stack's weights are compared with a general solver and with known answers."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import softmax

from farmetric.predictor.fitting.stack import fit_convex_weights, fit_stack
from farmetric.predictor.parts.base import PartOutput
from farmetric.predictor.targets import Classes, Numbers

PART = SimpleNamespace(prior=lambda target: np.ones(1))


@pytest.mark.parametrize("seed", range(3))
def test_the_weights_of_numbers_solve_the_constrained_problem(seed):
    rng = np.random.default_rng(seed)
    truth = Numbers.of(rng.random(60), rng.uniform(0.5, 1.5, 60))
    prior = rng.dirichlet(np.ones(4))
    errors = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4))

    def error(weights):
        return truth.weights @ (errors @ weights) ** 2

    reference = optimize.minimize(
        lambda w: error(w) + 3 * error(prior) / 60 * np.sum((w - prior) ** 2),
        prior,
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    ).x
    weights, mean_squared_error = fit_convex_weights(
        (truth.outputs + errors)[:, None], truth, prior
    )
    assert_allclose(weights, reference, atol=1e-5)
    assert mean_squared_error == pytest.approx(error(weights) / 60)


@pytest.mark.parametrize(("scale", "expected"), [(2.0, 0.5), (0.5, 1.0), (-1.0, 0.0)])
def test_a_correction_is_outside_the_sum_and_counts_at_most_in_full(scale, expected):
    rng = np.random.default_rng(0)
    truth = Numbers.of(rng.random(5000), np.ones(5000))
    errors = rng.normal(size=(5000, 1))
    terms = np.stack([truth.outputs + errors, -scale * errors], axis=2)
    weights, _ = fit_convex_weights(terms, truth, np.array([1.0, 0.0]))
    assert_allclose(weights, [1, expected], atol=0.01)


def test_the_weights_of_classes_are_the_true_ones_and_never_negative():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(20_000, 3, 3))
    biases = np.array([0.5, 0, -0.5])
    codes = (terms @ [1.5, 0.5, -0.1] + biases + rng.gumbel(size=(20_000, 3))).argmax(axis=1)
    truth = Classes(codes, np.ones(20_000), np.arange(3), np.arange(3), np.ones(3))
    part_outputs = {i: PartOutput(softmax(terms[..., i], 1), terms[..., i, None]) for i in range(3)}
    stack = fit_stack(dict.fromkeys(part_outputs, PART), part_outputs, truth, 20_000)
    assert_allclose(np.concatenate(list(stack.weights.values())), [1.5, 0.5, 0], atol=0.04)
    assert_allclose(stack.biases, biases, atol=0.04)
