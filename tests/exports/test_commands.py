import io
import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import farmetric
from farmetric.apps.cli import main
from tests.loans import DEBTS, N_TRAIN, TAUGHT, full, new_rows, small, table


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    farmetric.save(full("two"), "full.farm")
    farmetric.save(small("two"), "small.farm")
    new_rows().assign(outcome=table()[1]["two"][N_TRAIN:]).to_csv("new.csv", index=False)

    def run(*words, code=0):
        assert main(list(words)) == code
        return capsys.readouterr()

    return run


def test_an_exported_model_goes_through_the_other_commands(run, tmp_path, effort):
    effort(**TAUGHT)
    flags = "--increasing", DEBTS, "--decreasing", "income"
    said = run("export", "full.farm", "-o", "new.farm", *flags).err
    assert "held-out rows" in said
    assert "A greater 'income' never raises the probability of label = bad." in said
    found = pd.read_csv(io.StringIO(run("predict", "new.farm", "new.csv").out))
    assert list(found["loan_id"]) == list(new_rows()["loan_id"])
    assert_allclose(found.iloc[:, 2:], small("two").predict_proba(new_rows()))
    assert "AUC" in run("evaluate", "new.farm", "new.csv", "--target", "outcome").out
    assert "It holds no training rows" in run("inspect", "new.farm").out
    assert json.loads(run("inspect", "new.farm", "--json").out)["monotone"] == {
        DEBTS: 1,
        "income": -1,
    }
    assert "baseline probability" in run("explain", "new.farm", "new.csv", "--row", "L-7401").out
    assert len(json.loads(run("explain", "new.farm", "new.csv", "--json").out)) == 120
    run("report", "new.farm", "new.csv", "--target", "outcome", "-o", "r.html")
    assert "this is a compact model" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("command", ["similar", "transform", "add", "remove", "predict --novelty"])
def test_what_needs_rows_says_that_a_compact_model_has_none(run, command):
    assert "give the full model" in run(*command.split(), "small.farm", "new.csv", code=1).err


def test_reasons_in_the_users_own_words(run, tmp_path):
    (tmp_path / "words.csv").write_text("column,words\nincome,=Pay is low\n")
    expected = farmetric.explain(small("two"), new_rows()).reasons(2, {"income": "=Pay is low"})
    run(
        "explain",
        "small.farm",
        "new.csv",
        "--reasons",
        "2",
        "--wording",
        "words.csv",
        "-o",
        "r.xlsx",
    )
    found = pd.read_excel("r.xlsx", engine="calamine", dtype={"value_1": str})
    assert list(found)[:6] == ["loan_id", "label", "probability", "reason_1", "value_1", "points_1"]
    assert list(found["reason_1"].fillna("")) == list(expected["reason_1"].fillna(""))
    assert_allclose(found["points_2"], expected["points_2"])
    pay = (found["reason_1"] == "=Pay is low").to_numpy()
    assert_allclose(
        pd.to_numeric(found["value_1"][pay], errors="coerce"), new_rows()["income"][pay]
    )
    fast = run("explain", "full.farm", "new.csv", "--reasons", "1", "--fast").out
    assert_allclose(
        pd.read_csv(io.StringIO(fast))["probability"], full("two").predict_proba(new_rows())[:, 0]
    )


def test_the_default_names_fast_before_a_long_wait(run, monkeypatch):
    monkeypatch.setattr("farmetric.questions.explain.explanation.MANY_ROWS", 2)
    new_rows()[:3].to_csv("new.csv", index=False)
    assert run("explain", "full.farm", "new.csv", "-o", "why.csv").err.count("With --fast") == 1
    with pytest.warns(UserWarning, match="With fast=True"):
        farmetric.explain(full("two"), new_rows()[:3]).reasons()


@pytest.mark.parametrize("listed", ["L-7001\nL-7002\n", "why,loan_id\nleft,L-7001\nasked,L-7002\n"])
def test_remove_replaces_the_file_whole_or_not_at_all(run, tmp_path, listed):
    before = (tmp_path / "full.farm").read_bytes()
    assert "no row was removed" in run("remove", "full.farm", "L-7000", "L-1", code=1).err
    assert (tmp_path / "full.farm").read_bytes() == before
    (tmp_path / "ids.csv").write_text(listed)
    assert "Removed 3 rows" in run("remove", "full.farm", "L-7000", "--ids", "ids.csv").err
    assert farmetric.load("full.farm").row_ids_[0] == "L-7003"
