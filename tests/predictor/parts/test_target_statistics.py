from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from farmetric.predictor.parts.trees.target_statistics import INNER_FOLDS, cross_fit, level_totals
from farmetric.predictor.targets import Numbers

N = 300
RNG = np.random.default_rng(0)
TARGET = Numbers.of(RNG.normal(size=N), RNG.uniform(0.5, 2, N))
ROWS = np.arange(N)


def encode(n_levels, target=TARGET, groups=ROWS):
    values = (ROWS % n_levels)[:, None]
    return cross_fit(values, 0, n_levels, target, groups, np.random.default_rng(1))


def test_a_new_row_gets_its_levels_shrunk_mean_and_count():
    statistics, _ = encode(30)
    outputs = TARGET.outputs[:, 0]
    overall = np.average(outputs, weights=TARGET.weights)
    frame = pd.DataFrame({"output": outputs * TARGET.weights, "weight": TARGET.weights})
    sums = frame.groupby(ROWS % 30).sum()
    means = (sums["output"] + 5 * overall) / (sums["weight"] + 5)
    features = statistics.transform(np.arange(-1, 30)[:, None])
    assert_allclose(features[:, 0], [overall, *means])
    assert features[:, 1].tolist() == [0] + [10] * 30


@pytest.mark.parametrize("group_size", [1, 3])
def test_no_row_sees_its_own_target_or_its_groups(group_size):
    # Rows 0, 30 and 60 have one level. With a size of 3 they have one group too.
    groups = ROWS % 30 + 30 * (ROWS // (30 * group_size))
    is_changed = groups == 0
    # Another level makes up for the change, so that the overall mean stays.
    values = TARGET.values + 0.25 * is_changed
    values[1] -= 0.25 * TARGET.weights[is_changed].sum() / TARGET.weights[1]

    statistics, features = encode(30, groups=groups)
    new_statistics, new_features = encode(30, replace(TARGET, values=values), groups)
    assert np.count_nonzero(is_changed) == group_size
    assert_allclose(new_features[is_changed], features[is_changed])
    assert new_statistics.table[0, 0] > statistics.table[0, 0] + 0.001


def test_few_levels_are_not_cross_fitted():
    statistics, features = encode(4)
    assert_allclose(features, statistics.table[ROWS % 4])


def test_the_totals_of_chunks_add_up():
    def totals(rows):
        return level_totals(rows % 7, 7, TARGET.take(rows), rows % INNER_FOLDS)

    assert_allclose(totals(ROWS[:110]) + totals(ROWS[110:]), totals(ROWS))
