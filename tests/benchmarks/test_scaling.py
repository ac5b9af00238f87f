import numpy as np
import pytest

from benchmarks import scaling, scaling_page
from benchmarks.results import Results
from benchmarks.synthetic import Counts, Planted


def fit(n_rows, seconds, method="farm", **changes):
    size = n_rows * 4e-7
    row = {"set": f"rows_{n_rows}", "method": method, "status": "done", "seconds": seconds}
    row |= {"input": size, "extra": 2 * size, "peak": 1.0, "error": 0.1, "objective": 0.5}
    row |= {"round_trips": 1000, "traffic": 0.1, "shuffled": 0.05}
    return row | {"kept": 10, "found": 10, "planted": 10} | changes


def page(folder, rows):
    Results("scaling", folder).add(rows)
    return scaling_page.write(folder, folder).read_text(encoding="utf-8")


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


def test_a_stopped_peer_is_spared_larger_inputs(tmp_path):
    results = Results("scaling", tmp_path)
    results.add([{"set": "rows_2000", "method": "nca", "status": "capped"}])
    [row] = scaling.measure("rows_30000", "nca", None, results)
    assert row["status"] == "not tried"


def test_a_stopped_peer_is_shown_beside_the_plot(tmp_path):
    stopped = {"set": "columns_500", "method": "nca", "status": "capped", "note": "over 10 s"}
    text = page(tmp_path, [fit(2000, 1.0), fit(200, 2.0, set="columns_500"), stopped])
    assert "| 500 | 2 s, 1.00 GB, .100 | 10 of 10, and 0 others | not run | over 10 s |" in text
    assert (tmp_path / "images" / "scaling.png").is_file()
