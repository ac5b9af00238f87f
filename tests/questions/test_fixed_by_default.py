"""A counterfactual quotes no other person's text or name, and does not move the time."""

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric.apps.cli import main
from farmetric.questions.counterfactuals.goals import FIXED, FREE, UP, fixed_by_default, freedoms

WORDS = ["late", "parcel", "login", "reset", "invoice", "wrong", "charge", "thanks"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    people = rng.integers(0, 50, 400)
    is_steady = rng.random(400) < 0.5
    X = pd.DataFrame(
        {
            "x": rng.normal(size=400),
            "contact": [f"p{person}@example.org" for person in people],
            "note": [
                f"{' '.join(rng.choice(WORDS, 4))} {'steady job' if steady else 'lost work'} {i}"
                for i, steady in enumerate(is_steady)
            ],
            "week": rng.integers(0, 100, 400),
            "born": pd.Timestamp("1960") + pd.to_timedelta(rng.integers(0, 9000, 400), "D"),
        }
    )
    y = X["x"] + 2 * (people % 2) + 2 * is_steady + X["week"] / 30 + X["born"].dt.year / 8
    return X, y - y.mean()


@pytest.fixture(scope="module")
def model(table):
    return farmetric.FARMRegressor(cv=2, random_state=0).fit(*table, time="week")


def changed(found):
    return {change.partition(":")[0] for line in found["changes"] for change in line.split("; ")}


def test_only_ordinary_columns_change_unless_freed(model, table):
    X, y = table
    rows = X[(y < -0.5) & (y > -1.5)][:5]
    assert fixed_by_default(model._record) == ["contact", "note", "week", "born"]
    assert changed(farmetric.counterfactuals(model, rows, (0, None))) == {"x"}
    assert changed(farmetric.counterfactuals(model, rows, (0, None), "x", free="note")) == {"note"}
    with pytest.warns(UserWarning, match="Free more columns.*'note'"):
        assert farmetric.counterfactuals(model, rows, (0, None), "x").empty


def test_a_direction_frees_a_column_and_fixed_wins(model):
    limits = freedoms(model._record, "note", "week", (), ["note", "contact"])
    assert limits.tolist() == [FREE, FREE, FIXED, UP, FIXED]


def test_the_shell_has_the_same_default(model, table, tmp_path, monkeypatch):
    X, y = table
    monkeypatch.chdir(tmp_path)
    farmetric.save(model, "m.farm")
    X[(y < -0.5) & (y > -1.5)][:5].to_csv("new.csv", index=False)
    command = ["counterfactuals", "m.farm", "new.csv", "--want", "0..", "-o", "out.csv"]
    assert main(command) == 0
    assert changed(pd.read_csv("out.csv")) == {"x"}
    assert main([*command, "--fixed", "x", "--free", "note"]) == 0
    assert changed(pd.read_csv("out.csv")) == {"note"}
