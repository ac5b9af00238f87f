"""The commands that put a question to a saved model give what the library gives."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric.data.files import limits


@pytest.fixture
def small_chunks(monkeypatch, block_cells):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 600)
    block_cells(200)


def test_predict(run, model, csv, new):
    result = run("predict", model, csv(new[["soil", "tag", "height"]]))
    assert result.err == ""
    table = result.table
    assert list(table)[:3] == ["tag", "prediction", "probability_fir"]
    assert list(table["tag"]) == list(new["tag"])
    assert list(table["prediction"]) == list(new["species"])
    np.testing.assert_allclose(table.iloc[:, 2:], farmetric.load(model).predict_proba(new))


def test_rows_without_an_id_are_numbered_across_chunks(run, model, csv, train, small_chunks):
    result = run("predict", model, csv(train.drop(columns="tag")))
    assert list(result.table["row"]) == list(range(1, 91))
    assert "no 'tag'" in result.err


def test_an_id_never_hides_the_prediction(run, model, csv, new):
    table = csv(new.rename(columns={"tag": "prediction"}))
    result = run("predict", model, table, "--id", "prediction").table
    assert list(result.iloc[0, :2]) == ["T1-000", "fir"]
    assert list(result)[:2] == ["prediction (column)", "prediction"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.csv", pd.read_csv),
        ("p.parquet", pd.read_parquet),
        ("p.xlsx", lambda name: pd.read_excel(name, engine="calamine")),
        ("p.json", pd.read_json),
    ],
)
def test_the_name_sets_the_format(run, model, csv, train, small_chunks, name, read):
    result = run("predict", model, csv(train), "-o", name)
    assert (result.out, result.err) == ("", f"Wrote 90 rows to {name}.\n")
    assert list(read(name)["prediction"]) == list(train["species"])


def test_evaluate(run, model, csv, new):
    new.loc[[0, 1, 2], "species"] = ["oak", "elm", None]
    result = run("evaluate", model, csv(new))
    assert result.line("accuracy")[1] == "81.8%"
    assert result.line("oak") == ["oak", "1", "4", "0", "80.0%"]
    assert result.line("elm") == ["elm", "1", "0", "0", "0.0%"]
    assert "1 row with no label" in result.err
    assert "'elm'" in result.err
    result = run(
        "evaluate", model, csv(new.rename(columns={"species": "y"})), "--target", "Y", "--json"
    ).json
    assert result["scores"]["FARM"]["accuracy"] == pytest.approx(9 / 11)
    assert result["confusion"]["labels"] == ["fir", "oak", "palm", "elm"]
    assert result["confusion"]["counts"][1] == [1, 4, 0]
    assert "Set --target" in run("evaluate", model, "table.csv").refusal()


def test_a_matrix_wider_than_the_screen_becomes_a_list(run, model, csv, new):
    new.loc[0, "species"] = "a very long name " * 3 + "indeed"
    result = run("evaluate", model, csv(new), terminal=True)
    assert "Most frequent errors" in result.out
    assert result.line("a very long")[-2:] == ["fir", "1"]


def test_scoring_the_training_rows_is_warned_of(run, model, csv, train, new):
    assert "look like the training rows" in run("evaluate", model, csv(train)).err
    assert run("evaluate", model, csv(train.assign(height=train["height"] + 40))).err == ""


def test_similar_to_a_training_row(run, model, train):
    table = run("similar", model, "--row", "T0-007", "--n-neighbors", 3).table
    expected = farmetric.similar(farmetric.load(model), ids="T0-007", n_neighbors=3)
    assert list(table["id"]) == list(expected["id"])
    assert "T0-007" not in list(table["id"])
    assert list(table["height"]) == list(train.set_index("tag")["height"][table["id"]])
    shown = run("similar", model, "--row", "T0-007", terminal=True)
    assert shown.line(table["id"][0])[1:3] == ["fir", f"{table['distance'][0]:.3f}"]
    assert "Ids look like 'T0-000'" in run("similar", model, "--row", 7).refusal()
    assert "--row" in run("similar", model, "--id", "T0-007").refusal(2)


def test_similar_to_new_rows(run, model, csv, new):
    found = run("similar", model, "--n-neighbors", 2, csv(new), "--json").json
    assert [row["query"] for row in found] == list(new["tag"].repeat(2))
    assert [row["label"] for row in found] == list(new["species"].repeat(2))
    assert set(run("similar", model, "table.csv", "--row", "T1-011").table["label"]) == {"palm"}


def test_the_contributions_shown_add_up(run, model, csv, new):
    # Short like a palm, on the soil that only firs share with palms, but taller than any palm.
    new.loc[5, ["height", "soil"]] = 2300, "clay"
    result = run("explain", model, csv(new), "--row", "T1-005", "--row", "T1-011")
    [first, second] = run(
        "explain", model, "table.csv", "--row", "T1-005", "--row", "T1-011", "--json"
    ).json
    assert f"Row T1-005: species = {first['prediction']} (" in result.out
    assert second["prediction"] == "palm"
    assert first["values"] == {"height": 2300, "soil": "clay"}
    share = run("inspect", model, "--json").json["parts"]["neighbours"]
    assert sum(voter["vote"] for voter in second["neighbors"]) == pytest.approx(share)
    assert second["neighbors"][0]["label"] == "palm"
    assert first["baseline"] + sum(first["contributions"].values()) == pytest.approx(
        first["probability"]
    )
    for name in "height", "soil":
        assert result.line(f"{name} =")[4] == "points"
        assert float(result.line(f"{name} =")[3]) == pytest.approx(
            100 * first["contributions"][name], abs=0.5
        )


def test_explain_shows_a_few_rows_and_writes_all(run, model, csv, new):
    result = run("explain", model, csv(new))
    assert result.out.count("for this row") == 10
    assert "first 10 of 12 rows" in result.err
    table = run("explain", model, "table.csv", "-o", "-").table
    assert len(table) == 12
    total = table["baseline"] + table["contribution_height"] + table["contribution_soil"]
    np.testing.assert_allclose(total, table["probability"])
    assert "such as 'T1-000'" in run("explain", model, "table.csv", "--row", 3).refusal()


def test_categories_and_labels_may_differ_in_case(run, model, csv, new):
    loud = new.assign(soil=new["soil"].str.upper(), species=new["species"].str.title())
    result, expected = (run("evaluate", model, csv(each), "--json").json for each in (loud, new))
    assert result == expected


def test_rows_and_columns_with_nothing_to_go_on_are_pointed_out(run, model, csv, new):
    new.loc[:1, "soil"] = new["height"] = None
    notes = run("predict", model, csv(new)).err
    assert "no value in any column that the model uses: 2." in notes
    assert "'height' is empty in all 12 rows" in notes


def test_transform(run, model, csv, train, small_chunks):
    table = run("transform", model, csv(train)).table.set_index("tag")
    np.testing.assert_allclose(table, farmetric.load(model).transform(train), atol=1e-5)


def test_inspect_repeats_what_fit_said(run, fitted):
    model, said = fitted
    result = run("inspect", model)
    assert result.line("FARM ") == said.line("FARM ")
    assert result.line("height") == said.line("height")
    assert "all 90 training rows" in result.out
    facts = run("inspect", model, "--json").json
    assert (facts["target"], facts["id"], facts["kept"]) == ("species", "tag", ["height", "soil"])
    assert str(model.parent) not in json.dumps(facts)


def test_report(run, model, csv, new):
    new.loc[0, "species"], new.loc[1, "noise"] = None, np.inf
    assert run("report", model, csv(new), "-o", "r.html").code == 0
    page = Path("r.html").read_text("utf-8")
    assert "table.csv" in page
    assert "1 row with no label" in page
    plain = run("inspect", model).line("log loss")[3]
    assert plain in page.partition("When the model was fitted")[2]


def test_a_report_gets_the_dropped_columns_that_the_table_has(run, model, csv, new, monkeypatch):
    given = []
    monkeypatch.setattr(
        "farmetric.apps.report.write_report", lambda _, e, *a, **k: given.append(e.rows)
    )
    for frame in new, new.drop(columns="noise"):
        assert run("report", model, csv(frame), "-o", "r.html").code == 0
        assert list(given[-1]) == list(frame.drop(columns="species"))


def test_evaluate_keeps_to_the_limit_on_a_whole_table(run, model, csv, train, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    assert "over the limit" in run("evaluate", model, csv(train)).refusal()
    assert len(run("predict", model, "table.csv").table) == 90


@pytest.mark.parametrize("named", [True, False])
def test_a_metric_saved_from_python_transforms(run, csv, named):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc")).assign(c=1)
    given = X if named else X.to_numpy()
    model = farmetric.FARM(random_state=0).fit(given, X["a"] > 0)
    farmetric.save(model, "m.farm")
    table = csv(X[["b", "a"]] if named else X)
    result = run("transform", "m.farm", table).table.set_index("row")
    np.testing.assert_allclose(result, model.transform(given), atol=1e-6)
    assert "3 columns, saved from Python.\nIt holds no training" in run("inspect", "m.farm").out
    for command in "predict", "evaluate", "similar", "explain":
        assert "holds a FARM, " in run(command, "m.farm", table).refusal()


def test_a_selector_saved_from_python_gives_its_columns(run, csv, train, new):
    selector = farmetric.FARMSelector(
        max_features=2, n_resamples=2, encoding="plain", random_state=0
    )
    farmetric.save(selector.fit(train.drop(columns="species"), train["species"]), "m.farm")
    result = run("transform", "m.farm", csv(new), "--id", "tag").table
    assert result.equals(new[["tag", "height", "soil"]])
    assert run("inspect", "m.farm").line("height")[1] == "100%"


def test_a_classifier_fitted_on_an_array_matches_by_position(run, csv, train, new):
    model = farmetric.FARMClassifier(encoding="plain")
    farmetric.save(
        model.fit(train[["noise", "height"]].to_numpy(), train["species"] == "fir"), "m.farm"
    )
    table = csv(new.assign(fir=new["species"] == "fir")[["fir", "noise", "height"]])
    result = run("evaluate", "m.farm", table, "--target", "fir", "--json")
    assert result.json["scores"]["FARM"]["accuracy"] == 1
    assert "by position" in result.err
    first = run("similar", "m.farm", "--row", 1, "--n-neighbors", 89).table
    assert sorted(first["id"]) == list(range(2, 91))
    assert "has 3 where training had 2" in run("predict", "m.farm", table).refusal()
