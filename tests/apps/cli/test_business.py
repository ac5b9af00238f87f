"""A valuer's job and a churn list, from the shell."""

import numpy as np
import pandas as pd
import pytest

import farmetric
from tests.estimators.test_regressor import houses
from tests.estimators.test_trust import customers


@pytest.fixture(scope="module")
def valuer(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("valuer")
    for name, (frame, price, _) in {"sales": houses(300, 0), "new": houses(30, 1)}.items():
        # As a German spreadsheet writes them: 123.456,78 €.
        written = [f"{each:,.2f} €".translate(str.maketrans(",.", ".,")) for each in price]
        frame.assign(price=written).to_csv(
            folder / f"{name}.csv", sep=";", index=False, decimal=","
        )
    more = (
        "-o",
        folder / "m.farm",
        "--report",
        folder / "r.html",
        "--columns",
        folder / "columns.csv",
    )
    result = run("fit", folder / "sales.csv", "--target", "price", *more)
    assert result.code == 0, result.err
    return folder / "m.farm", folder / "new.csv", result


def test_a_number_is_recognised_scored_and_reported(valuer):
    model, _, result = valuer
    assert "'price' (regression)" in result.out
    assert "--task classification" in result.err
    assert float(result.line("R²")[1]) > 0.8
    assert "mean price is" in result.out
    assert pd.read_csv(model.with_name("columns.csv"))["kept"].tolist() == [True, True, False]
    page = model.with_name("r.html").read_text("utf-8")
    assert "Predicted against actual" in page
    assert "Largest residuals" in page


def test_estimates_come_with_ranges_comparables_and_reasons(valuer, run):
    (model, new, _), (frame, truth, _) = valuer, houses(30, 1)
    table = run("predict", model, new, "--coverage", "80%", "--carry", "door,price").table
    assert list(table) == ["row", "door", "price", "prediction", "lower", "upper"]
    assert table["price"].str.endswith("€").all()
    # The command's search rounds differently, which can swap two equally near rows.
    np.testing.assert_allclose(
        table[["lower", "upper"]], farmetric.load(model).predict_interval(frame, 0.8), rtol=0.01
    )
    comparables = run("similar", model, new, "--row", 1).table
    np.testing.assert_allclose(
        comparables["label"], houses(300, 0)[1][comparables["id"] - 1], atol=0.01
    )
    [why] = run("explain", model, new, "--row", 1, "--json").json
    assert why["baseline"] + sum(why["contributions"].values()) == pytest.approx(
        table["prediction"][0]
    )
    assert "with a 90% prediction interval of" in run("explain", model, new, "--row", 1).out
    mae = run("evaluate", model, new, "--json").json["scores"]["FARM"]["mae"]
    assert mae == pytest.approx(np.abs(table["prediction"] - truth).mean(), abs=0.01)
    assert run("inspect", model).line("RMSE") == valuer[2].line("RMSE")
    assert "are for classification" in run("predict", model, new, "--threshold", 0.5).refusal(2)


def test_task_overrules_the_guess(fit, csv, train):
    table = csv(train.assign(grade=(train["height"] // 600).astype(int)))
    guessed = fit(table, "--json", target="grade")
    assert (guessed.json["task"], "--task regression" in guessed.err) == ("classification", True)
    assert (
        fit(table, "--json", "--task", "regression", target="grade").json["estimator"]
        == "FARMRegressor"
    )
    assert "not finite numbers" in fit(table, "--task", "regression").refusal()
    assert "are for classification" in fit(table, "--positive", 1, target="height").refusal(2)


def test_a_numeric_target_may_be_missing_but_not_text(fit, csv, train):
    train["height"] = train["height"].astype(object)
    train.loc[3, "height"] = "n/a"
    assert fit(csv(train), "--json", target="height").json["n_rows"] == 89
    train.loc[4, "height"] = "tall"
    assert "in 1 of 90 rows: 'tall'" in fit(csv(train), target="height").refusal()


def test_a_churn_list(fit, run, csv):
    frame, y, _ = customers(600, 0)
    result = fit(csv(frame.assign(left=y.astype(int))), "--positive", 1, target="left")
    assert "positive class: left = 1" in result.out
    assert result.out.index("AUC") < result.out.index("accuracy")
    new = csv(customers(80, 1)[0].assign(tel=[f"0{i}" for i in range(80)]), "new.csv")
    whole = run("predict", "m.farm", new).table
    top = run(
        "predict", "m.farm", new, "--top", 9, "--threshold", 0.3, "--carry", "tel", "--json"
    ).json
    assert [row["row"] for row in top] == whole.nlargest(9, "probability_1")["row"].tolist()
    assert all(row["tel"] == f"0{row['row'] - 1}" for row in top)
    flagged = run("predict", "m.farm", new, "--threshold", 0.3).table
    assert flagged["prediction"].tolist() == (whole["probability_1"] >= 0.3).tolist()
    assert (
        run("predict", "m.farm", new, "--top", 1, "--positive", 0).table["row"][0]
        == whole["probability_0"].idxmax() + 1
    )
    assert "no class '2'" in run("predict", "m.farm", new, "--positive", 2).refusal()
    assert "probability of left = 1" in run("explain", "m.farm", new, "--row", 1).out


def test_several_classes_need_to_be_told_which_is_looked_for(run, model, csv, new):
    assert "need --positive" in run("predict", model, csv(new), "--top", 2).refusal(2)
    assert set(
        run("predict", model, "table.csv", "--top", 2, "--positive", "fir").table["prediction"]
    ) == {"fir"}


def test_weights_groups_and_time_reach_the_fit_and_only_time_is_learned_from(fit, csv):
    frame, y, _ = customers(300, 0)
    table = csv(
        frame.assign(
            left=y.astype(int), worth=1 + y, home=np.arange(300) // 2, day=np.arange(300)[::-1]
        )
    )
    roles = "--weight", "worth", "--group", "home", "--time", "day"
    result = fit(table, *roles, "--class-weight", "1=3", "--json", target="left").json
    notes = {column["column"]: column["note"] for column in result["columns"]}
    assert [notes[name].split()[3] for name in roles[1:4:2]] == ["holds", "groups"]
    model = farmetric.load("m.farm")
    assert (model.class_weight, model.cv, model.n_features_in_) == ({1: 3}, 2, 5)
    assert np.ptp(model._record.target.weights) > 0
    assert fit(table, "--time", "row", "--json", target="left").json["held_out"]["n_rows"] == 75
    assert "must hold numbers" in fit(table, "--weight", "contract", target="left").refusal()
    assert "--target and --group" in fit(table, "--group", "left", target="left").refusal(2)


def test_the_ranked_columns_are_written_by_inspect_and_select(run, model, csv, train):
    assert run("inspect", model, "--columns", "a.xlsx").code == 0
    assert run("select", csv(train), "--target", "species", "--columns", "b.csv").code == 0
    for table in pd.read_excel("a.xlsx", engine="calamine"), pd.read_csv("b.csv"):
        assert set(table["column"][:2]) == {"height", "soil"}
        assert table["importance"].is_monotonic_decreasing


@pytest.mark.slow
def test_special_values_are_shown_apart(run, csv):
    rng = np.random.default_rng(0)
    months = np.where(np.arange(300) % 4, rng.integers(60, size=300), -9)
    frame = pd.DataFrame(
        {"months": months, "debt": np.where(months < 0, 500, months) + rng.random(300)}
    )
    table = csv(frame)
    assert "where it is code -9" in run("fit", table, "--target", "debt").out
    result = run("fit", table, "--target", "debt", "--special", "months=-9", "-o", "m.farm")
    assert "where it is code -9" in result.out
    assert "--special" not in result.err
    assert "code -9" in run("explain", "m.farm", table, "--row", 1).out
    assert "names the target" in run(
        "fit", table, "--target", "debt", "--special", "debt=1"
    ).refusal(2)


def test_select_takes_groups_and_keeps_them_in_its_table(run, csv):
    rng, home = np.random.default_rng(0), np.arange(240) // 12
    frame = pd.DataFrame(
        {"home": home, "luck": rng.normal(size=20)[home], "dose": rng.normal(size=240)}
    )
    table = csv(frame.assign(y=frame["dose"] + rng.normal(size=20)[home]))
    assert run("select", table, "--target", "y", "--group", "home", "-o", "few.csv").code == 0
    assert list(pd.read_csv("few.csv")) == ["home", "dose", "y"]


def test_no_single_leader_is_named_among_ties(run, csv):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    for weight, is_tied in (1, True), (3, False):
        table = csv(frame.assign(y=weight * frame["a"] + frame["b"] + rng.normal(size=200)))
        assert ("tied for first" in run("fit", table, "--target", "y").out) == is_tied
