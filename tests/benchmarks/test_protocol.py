import numpy as np
import pytest

from benchmarks import command, table1
from benchmarks.datasets import Rows
from benchmarks.isolation import Limits, NoResultError, fit_peer
from benchmarks.protocol import Fit, Method, compare, evaluate, folds, options, split, tune
from benchmarks.results import Results
from benchmarks.summaries.paper import verdict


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


def test_a_method_without_a_result_says_why():
    def slow(train, seed, limits):
        raise NoResultError("capped", "too slow")

    rows, method = numbered(), Method(slow, ("slow",))
    [row] = compare("toy", "slow", method, rows, [], [split(rows, 0)], Limits(), None)
    assert (row["status"], row["note"]) == ("capped", "too slow")


@pytest.mark.slow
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
