"""The scores that `fit` prints where some kinds of new row are harder than others."""

import numpy as np
import pandas as pd
import pytest


def patients():
    rng = np.random.default_rng(0)
    who = rng.integers(100, size=600)
    dose = rng.normal(size=600)
    is_ill = 3 * rng.normal(size=100)[who] + 0.5 * dose > 0
    return pd.DataFrame({"patient": [f"P{each}" for each in who], "dose": dose, "ill": is_ill})


@pytest.mark.slow
def test_new_and_known_subjects_each_get_a_score(run, csv):
    result = run("fit", csv(patients()), "--target", "ill", "-o", "m.farm", "--json")
    held_out = result.json["held_out"]
    new, known = held_out["cases"][:2]
    assert (new["kind"], known["kind"], new["column"]) == ("new_values", "known_values", "patient")
    assert held_out["scores"]["FARM"]["auc"] == new["auc"] < 0.75 < 0.9 < known["auc"]
    shown = " ".join(run("inspect", "m.farm").out.split())
    assert "These scores are for rows whose 'patient' is new." in shown
    assert f"rows whose 'patient' was seen in training: AUC {known['auc']:.3f}." in shown


def test_later_rows_give_the_score_of_a_target_that_moves_with_a_date(run, csv):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"sold": pd.date_range("2022", periods=400), "x": rng.normal(size=400)})
    table["price"] = 2 * rng.normal(size=400).cumsum() + 5 * table["x"]
    result = run("fit", csv(table.sample(frac=1, random_state=0)), "--target", "price", "--json")
    later, within = result.json["held_out"]["cases"][:2]
    assert (later["kind"], within["kind"]) == ("later", "within_period")
    assert result.json["held_out"]["scores"]["FARM"]["rmse"] == later["rmse"] > 1.5 * within["rmse"]


def test_independent_rows_get_one_score(run, csv):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4))).add_prefix("x")
    table["y"] = table["x0"] + table.pop("x3") > 0
    assert run("fit", csv(table), "--target", "y", "--json").json["held_out"]["cases"] == []
