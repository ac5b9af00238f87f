import numpy as np
import pytest

from benchmarks.embeddings import few, map_at_r


def test_few_takes_as_many_of_each_class():
    labels = np.repeat(["a", "b", "c"], [50, 5, 20])
    rows = few(labels, 5, np.random.default_rng(0))
    assert np.unique(labels[np.unique(rows)], return_counts=True)[1].tolist() == [5, 5, 5]


def test_map_at_r_by_hand():
    angles = np.array([0, 0.1, 0.25, 0.45, 0.7])
    rows = np.column_stack([np.cos(angles), np.sin(angles)])
    # The rows of class 0 find (hit, miss), (hit, miss) and (miss, miss); those of 1 find nothing.
    assert map_at_r(rows, np.array([0, 0, 1, 0, 1])) == pytest.approx((0.5 + 0.5) / 5)
