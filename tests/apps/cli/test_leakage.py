"""What the commands do with copies of the target, codes in it, and lists of labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import farmetric

WARNING = "is almost determined by 'status'"


def tickets(n_rows=300):
    rng = np.random.default_rng(0)
    age = rng.normal(size=n_rows)
    is_late = age + rng.normal(size=n_rows) > 0.5
    status = np.where(is_late, "closed", "open")
    return pd.DataFrame({"age": age, "status": status, "late": is_late.astype(int)})


def readings(code):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sensor": rng.uniform(1, 9, 300), "wind": rng.uniform(1, 9, 300)})
    gas = 0.8 * table["sensor"] + rng.uniform(0, 1, 300)
    return table.assign(gas=gas.round(1).mask(np.arange(300) % 10 == 0, code))


def test_a_copy_of_the_target_is_neither_learned_nor_scored(run, csv):
    table = tickets()
    result = run("fit", csv(table), "--target", "late", "-o", "m.farm", "--json")
    assert result.json["kept"] == ["age"]
    assert result.json["warnings"] == []
    assert result.json["held_out"]["scores"]["FARM"]["auc"] < 0.95
    assert result.err.count("Left out 'status' as leakage") == 1
    predictions = run("predict", "m.farm", csv(table.assign(status="open"), "new.csv")).table
    assert predictions["probability_1"].mean() == pytest.approx(table["late"].mean(), abs=0.05)


@pytest.mark.slow
def test_the_warning_of_a_near_copy_stands_beside_every_score(run, csv):
    table = tickets()
    table.loc[table["late"].idxmax(), "status"] = "open"
    fitted = run("fit", csv(table), "--target", "late", "-o", "m.farm")
    for result in fitted, run("inspect", "m.farm"), run("evaluate", "m.farm", "table.csv"):
        assert WARNING in " ".join(result.out.partition("(positive class:")[2].split())
    assert WARNING in run("inspect", "m.farm", "--json").json["warnings"][0]
    assert WARNING in run("evaluate", "m.farm", "table.csv", "--json").json["warnings"][0]
    assert run("report", "m.farm", "table.csv", "-o", "report.html").code == 0
    assert "is almost determined by" in Path("report.html").read_text("utf-8")
    with pytest.warns(farmetric.TableWarning, match=WARNING):
        farmetric.evaluate(farmetric.load("m.farm"), table, table["late"])


@pytest.mark.parametrize("code", [-200, -9, 99999])
@pytest.mark.slow
def test_a_code_in_the_target_is_left_out_of_the_fit_and_the_scores(run, csv, code):
    table = readings(code)
    result = run("fit", csv(table), "--target", "gas", "-o", "m.farm", "--json")
    assert result.err.count(f"The target 'gas' is {code} in") == 1
    assert result.json["held_out"]["scores"]["FARM"]["rmse"] < 0.4
    assert run("predict", "m.farm", "table.csv").table["lower"].min() > 0
    scored = run("evaluate", "m.farm", csv(table[:12], "few.csv"), "--json")
    assert scored.json["scores"]["FARM"]["rmse"] < 0.5
    assert scored.json["n_rows"] == 10
    assert f"The target is {code} in 2 rows" in scored.err
    full = farmetric.load("m.farm")
    for model in full, farmetric.compact(full):
        with pytest.warns(farmetric.TableWarning, match="left out of the scores"):
            assert model.score(table, table["gas"]) > 0.9


@pytest.mark.parametrize("name", ["tags.csv", "tags.parquet"])
def test_lists_of_labels_are_refused(run, name):
    table = tickets(60).assign(tags=[["billing"], ["billing", "refund"]] * 30)
    table.to_csv("tags.csv", index=False)
    table.to_parquet("tags.parquet")
    assert "holds lists of values" in run("fit", name, "--target", "tags").refusal()


def test_bins_are_labels(fit, csv):
    table = tickets(60)
    table["late"] = np.where(table["late"], "[10, 20]", "[0, 9]")
    assert fit(csv(table), "--json", target="late").json["classes"] == ["[0, 9]", "[10, 20]"]
