"""Test which rows count as duplicates, and that tuning leaves them out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_moons

from farmetric import FARMClassifier
from farmetric.predictor.fitting.rows.duplicates import (
    dissolve_conflicting_groups,
    distinct_rows,
    find_duplicates,
)
from farmetric.search.duplicates import deduplication_mask

ROWS = np.random.default_rng(0).normal(size=(200, 4))


@pytest.mark.parametrize(("n_copies", "n_left"), [(10, 210), (50, 200), (800, 200)])
def test_copies_are_traced_and_many_are_kept_from_tuning(n_copies, n_left):
    source = np.arange(200 + n_copies) % 200
    assert_array_equal(
        dissolve_conflicting_groups(find_duplicates(ROWS[source], np.arange(4)), source % 2), source
    )
    assert len(distinct_rows(ROWS[source], source % 2, np.arange(4))) == n_left


def test_a_common_case_and_equal_rows_that_disagree_are_no_copies():
    source = np.r_[:200, [0] * 20, 1, 2]
    codes = np.r_[source[:-1] % 2, 1]
    expected = np.r_[:220, 1, 221]
    assert_array_equal(
        dissolve_conflicting_groups(find_duplicates(ROWS[source], np.arange(4)), codes), expected
    )


@pytest.mark.filterwarnings("error", "ignore:The target is almost determined by")
@pytest.mark.parametrize("shape", ["line", "moons"])
def test_rows_that_are_close_but_distinct_are_no_copies(shape):
    if shape == "moons":
        X, y = make_moons(1000, noise=0.02, random_state=0)
    else:
        X = np.linspace(0, 1, 600)[:, None]
        y = np.arange(600) // 100 % 2
    assert deduplication_mask(X.astype(np.float32), y) is None
    assert len(distinct_rows(X, y, np.arange(X.shape[1]))) == len(X)
    model = FARMClassifier(cv=2, n_jobs=1, random_state=0).fit(X, y)
    assert_array_equal(model.kneighbors(X, 1)[1][:, 0], np.arange(len(X)))


def test_the_rows_of_one_category_are_no_copies():
    level = np.arange(240) % 30
    assert len(distinct_rows(np.eye(30)[level], level % 2, np.zeros(30, int))) == 240
