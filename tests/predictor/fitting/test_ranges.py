"""Calibrated ranges hold their share of new rows, on synthetic outputs of the parts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from farmetric.numerics.design_effect import Clusters
from farmetric.predictor.parts.base import NEIGHBOURS, PartOutput
from farmetric.predictor.targets import Numbers
from farmetric.predictor.targets.numbers.ranges import (
    RangeCalibrator,
    forecast_limits,
    observed_limits,
)
from farmetric.predictor.targets.numbers.spread import SPREAD, Spread
from farmetric.predictor.targets.numbers.stack import NumberStack, warn_if_unsupported
from tests.predictor.fitting.samples import numbers

UNCALIBRATED = NumberStack(
    {NEIGHBOURS: np.ones(1), SPREAD: np.empty(0)},
    exponents=np.empty(0),
    residuals=np.empty(0),
    quantile_levels=np.empty(0),
    limits=np.array([-np.inf, np.inf]),
)


def simulate(n_rows, seed, noise=np.random.Generator.standard_normal):
    """Return the parts' outputs and the target, for rows whose errors have a known scale."""
    rng = np.random.default_rng(seed)
    estimates = rng.uniform(50, 60, (n_rows, 1))
    scales = rng.choice([0.5, 2.0], (n_rows, 1))
    values = (estimates + scales * noise(rng, (n_rows, 1)))[:, 0]
    part_outputs = {
        NEIGHBOURS: PartOutput(estimates, estimates[..., None]),
        SPREAD: Spread.to_output(scales),
    }
    return part_outputs, Numbers(values, np.ones(n_rows), low=0, high=100, origin=0, unit=1)


def calibrate(part_outputs, truth, **settings):
    clusters = Clusters.of(np.arange(len(truth.values)))
    return RangeCalibrator(**settings).calibrate(UNCALIBRATED, part_outputs, truth, clusters)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_ranges_cover_both_quiet_and_noisy_rows(coverage):
    stack = calibrate(*simulate(4000, 0))
    part_outputs, truth = simulate(20_000, 1)
    lower, upper = stack.ranges(part_outputs, truth, coverage).T
    is_covered = (lower <= truth.values) & (truth.values <= upper)
    is_noisy = part_outputs[SPREAD].expected[:, 0] > 1
    assert_allclose(
        [is_covered[is_noisy].mean(), is_covered[~is_noisy].mean()], coverage, atol=0.03
    )


def test_a_spread_below_all_the_held_out_ones_narrows_the_range_no_further():
    stack = calibrate(*simulate(400, 0))
    estimates = np.full((3, 1), 55.0)
    part_outputs = {
        NEIGHBOURS: PartOutput(estimates, estimates[..., None]),
        SPREAD: Spread.to_output(np.array([[0.0], [0.5], [2.0]])),
    }
    _, truth = simulate(3, 1)
    unseen, quiet, noisy = np.diff(stack.ranges(part_outputs, truth, 0.9))[:, 0]
    assert unseen == quiet < noisy


def test_skewed_errors_miss_equally_often_on_each_side():
    def skewed(rng, shape):
        return rng.exponential(size=shape) - 1

    stack = calibrate(*simulate(4000, 0, skewed))
    part_outputs, truth = simulate(20_000, 1, skewed)
    lower, upper = stack.ranges(part_outputs, truth, 0.9).T
    assert_allclose(
        [np.mean(truth.values < lower), np.mean(truth.values > upper)], 0.05, atol=0.015
    )


def test_the_ranks_are_conformal_and_few_rows_widen_the_residuals():
    held_out = simulate(12, 0)
    stack = calibrate(*held_out)
    assert_allclose(stack.quantile_levels, np.arange(1, 13) / 13)
    assert_allclose(stack.residuals, (1 + 6 / 12) * calibrate(*held_out, optimism=0).residuals)


def test_a_range_holds_its_estimate_even_if_all_errors_have_one_sign():
    part_outputs, truth = simulate(100, 0, np.random.Generator.random)
    stack = calibrate(part_outputs, truth)
    lower, upper = stack.ranges(part_outputs, truth, 0.5).T
    assert_array_equal(lower, stack.predict(part_outputs, truth, None)[:, 0])
    assert (upper > lower).all()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.arange(10.0, 21), [6, 24]),
        (np.arange(1.0, 12), [0, 15]),
        (-np.arange(1.0, 12), [-15, 0]),
        (np.r_[10.0:20, [20] * 5], [6, 20]),
    ],
    ids=["open", "positive", "negative", "capped"],
)
def test_observed_limits(values, expected):
    assert_array_equal(observed_limits(values), expected)


def test_a_forecast_is_limited_only_by_the_sign():
    assert_array_equal(forecast_limits(numbers([1, 5])), [0, np.inf])
    assert_array_equal(forecast_limits(numbers([-1, 5])), [-np.inf, np.inf])


@pytest.mark.filterwarnings("error")
def test_a_coverage_of_ninety_percent_takes_nineteen_rows():
    warn_if_unsupported(19, 0.9)
    with pytest.warns(UserWarning, match="18 held-out rows, which support a coverage of 89.5%"):
        warn_if_unsupported(18, 0.9)
