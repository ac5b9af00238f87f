import numpy as np
import pytest

from farmetric.predictor.parts.trend.learner import local_level_drift
from farmetric.predictor.parts.trend.part import TimeAxis

TIMES = np.linspace(0, 1, 40)


def random_walks(drift, n_series):
    steps = np.random.default_rng(0).normal(0, np.sqrt(drift / 39), (40, n_series))
    return steps.cumsum(axis=0)


@pytest.mark.parametrize("drift", [0.01, 25])
def test_the_drift_of_a_random_walk_is_recovered(drift):
    assert local_level_drift(TIMES, random_walks(drift, 200)) == pytest.approx(drift, rel=0.1)


def test_the_drift_ignores_a_line_and_scales_as_a_variance():
    walk = random_walks(1, 1)
    drift = local_level_drift(TIMES, walk)
    assert local_level_drift(TIMES, walk + 7 - 50 * TIMES[:, None]) == pytest.approx(drift)
    assert local_level_drift(TIMES, 3 * walk) == pytest.approx(9 * drift)


@pytest.mark.parametrize("n_times", [1, 2, 4])
def test_too_few_periods_give_no_drift(n_times):
    assert local_level_drift(TIMES[:n_times], random_walks(1, 1)[:n_times]) == 0


def test_a_horizon_counts_training_periods_past_the_end():
    axis = TimeAxis(position=1, start=-1, end=1, gain=np.inf)
    values = np.array([[9, -3], [9, 1], [9, 2], [9, 5]])
    assert axis.horizons(values).tolist() == [0, 0, 0.5, 2]
