import numpy as np
import pytest

from benchmarks import scaling
from benchmarks.results import Results
from benchmarks.synthetic import Counts, Planted


@pytest.mark.parametrize("data", [Planted(4000, 1000, planted=5), Counts(4000, 1000, planted=5)])
def test_only_the_planted_columns_differ_between_the_classes(data):
    train = data.train()
    means = np.array([train.X[train.y == label].mean(axis=0) for label in range(10)])
    assert set(np.argsort(means.std(axis=0))[-5:]) == set(range(5))


@pytest.mark.system
def test_a_job_is_measured_in_its_own_process(tmp_path):
    [row] = scaling.measure("rows_2000", "farm", None, Results("scaling", tmp_path))
    assert (row["status"], row["input"]) == ("done", 2000 * 100 * 4 / 1e9)
    assert row["found"] >= 9
    assert row["error"] < 0.3
