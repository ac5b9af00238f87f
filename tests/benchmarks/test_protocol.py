import numpy as np
import pytest

from benchmarks import command, document, table1
from benchmarks.datasets import Rows
from benchmarks.isolation import Limits, NoResultError, fit_peer
from benchmarks.protocol import Fit, Method, compare, evaluate, folds, options, split, tune
from benchmarks.results import Results
from benchmarks.scores import verdict


def numbered(n_rows=40, n_columns=1):
    """Rows that hold their own number, which is odd in class 1."""
    return Rows(np.arange(n_rows)[:, None] * np.ones(n_columns), np.arange(n_rows) % 2)


def parity(train, seed, limits, shift=0):
    """Variant "even" is right when ``shift`` is even, and "odd" when it is odd."""
    predictors = {
        "even": lambda X: (X[:, 0] + shift) % 2,
        "odd": lambda X: (X[:, 0] + shift + 1) % 2,
    }
    return Fit(1.0, predictors)


def test_each_variant_is_tuned_apart_and_ties_go_to_the_first_option():
    method = Method(parity, ("even", "odd"), search=[[options(shift=[0, 1, 2, 3])]])
    chosen = tune(method, folds(numbered()), Limits())
    assert chosen == {"even": {"shift": 0}, "odd": {"shift": 1}}


def test_tuning_for_table1_never_sees_the_first_test_rows(tmp_path):
    rows, seen = numbered(), set()
    np.savez(tmp_path / "toy.npz", X=rows.X, y=rows.y)

    def spy(train, seed, limits, shift):
        def predict(X):
            if shift == 1:  # the losing option, which only tuning fits
                seen.update(train.X[:, 0], X[:, 0])
            return (X[:, 0] + shift) % 2

        return Fit(0.0, {"spy": predict})

    methods = {"spy": Method(spy, ("spy",), search=[[options(shift=[1, 0])]])}
    table1.measure("toy", "spy", tmp_path, Results("toy", tmp_path), methods)
    assert seen == set(split(rows, 0)[0].X[:, 0])


@pytest.mark.parametrize(("budget", "n_splits"), [(0, 3), (4.5, 5), (np.inf, 8)])
def test_a_budget_cuts_the_splits(budget, n_splits):
    splits = [split(numbered(), seed) for seed in range(8)]
    (row,) = evaluate(Method(parity, ("even",), budget=budget), {"even": {}}, splits, Limits())
    assert row["errors"] == [0] * n_splits


def test_a_capped_method_is_spared_only_larger_sets(tmp_path):
    def slow(train, seed, limits):
        raise NoResultError("capped", "too slow")

    results, method = Results("toy", tmp_path), Method(slow, ("slow",))
    for shape in [(40, 2), (60, 2), (60, 1)]:
        rows = numbered(*shape)
        results.add(compare("toy", "slow", method, rows, [], [split(rows, 0)], Limits(), results))
    assert [row["status"] for row in results.rows()] == ["capped", "not tried", "capped"]


def test_the_cap_stops_a_peer():
    X = np.random.default_rng(0).normal(size=(1500, 20))
    with pytest.raises(NoResultError, match=r"over 0\.01 s"):
        fit_peer("nca", X, np.arange(1500) % 2, 0, Limits(cap=0.01))


def test_a_run_resumes_and_redoes_only_what_is_chosen(tmp_path):
    measured = []

    def measure(dataset, method, folder, results):
        measured.append(dataset + method)
        return [{"set": dataset, "method": method}]

    for extra in (["--sets", "a"], [], ["--methods", "y", "--redo"]):
        command.run("toy", "", "ab", "xy", measure, arguments=["--results", str(tmp_path), *extra])
    assert measured == ["ax", "ay", "bx", "by", "ay", "by"]
    assert len(Results("toy", tmp_path).rows()) == 4


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ([0.21, 0.3, 0.42, 0.0], "win"),
        ([0.0, 0.1, 0.2], "loss"),
        ([0.3, 0.1, 0.3], "tie"),
        ([0.1, 0.2, 0.3], "tie"),
    ],
)
def test_verdicts_pair_the_shared_splits(theirs, expected):
    assert verdict([0.1, 0.2, 0.3], theirs) == expected


def test_the_page_averages_the_sets_and_skips_empty_sections(tmp_path):
    row = {"method": "farm_default", "variant": "FARM_c untuned", "status": "done"}
    errors = {name: [0.1, 0.3 if index % 2 else 0.1] for index, name in enumerate(table1.SETS)}
    Results("table1", tmp_path).add([row | {"set": s, "errors": e} for s, e in errors.items()])
    page = document.write(tmp_path, tmp_path).read_text(encoding="utf-8")
    assert "| **mean** | **.1500** |" in page
    assert "## Speed" not in page


def test_the_page_says_how_much_faster_than_an_older_release(tmp_path):
    row = {"method": "older", "status": "done", "release": "0.0.9", "times": [1.0, 2.0]}
    row |= {"errors": [0.1] * 2, "older_errors": [0.2] * 2, "kept": [3] * 2, "older_kept": [4] * 2}
    slower = {"segment": [1.0, 2.0], "usps": [4.0, 8.0]}
    Results("speed", tmp_path).add([row | {"set": s, "older_times": t} for s, t in slower.items()])
    page = document.write(tmp_path, tmp_path).read_text(encoding="utf-8")
    assert "| usps | 6.00; 1.50 | 4.00 | .2000; .1000 | 4; 3 |" in page
    assert "| **mean** |  | **2.00** |" in page
