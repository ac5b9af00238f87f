"""The commands for suspects, segments, counterfactuals, subgroups and one typed row."""

import pandas as pd
import pytest

import farmetric
from tests import loans

NEW, TARGETS = loans.new_rows(), loans.table()[1]


@pytest.fixture(autouse=True)
def _files(_own_folder):
    for task in "two", "number":
        farmetric.save(loans.full(task), f"{task}.farm")
    more = {task: TARGETS[task][loans.N_TRAIN :] for task in ("two", "number")}
    NEW.assign(**more, branch=["north", "south"] * 60, age=range(120)).to_csv(
        "new.csv", index=False
    )


def test_suspects(run):
    expected = farmetric.suspects(loans.full("two"))
    assert run("suspects", "two.farm").table["id"].tolist() == expected["id"].tolist()
    assert (
        run("suspects", "two.farm", "--top", 1, "--json").json[0]["neighbors"]
        == expected["neighbors"].iloc[0]
    )
    assert run("suspects", "number.farm", terminal=True).out.count("\n  L-") == 20


def test_segments(run):
    expected = farmetric.segments(loans.full("two"), 3)
    result = run("segments", "two.farm", "--n-segments", 3, "-o", "rows.csv", "--summary", "s.csv")
    assert expected.summary["rule"][0] in result.out
    assert pd.read_csv("rows.csv")["segment"].tolist() == (expected.labels + 1).tolist()
    assert pd.read_csv("s.csv")["size"].tolist() == expected.summary["size"].tolist()
    assigned = run("segments", "two.farm", "new.csv", "--n-segments", 3, "--carry", "branch").table
    assert assigned["segment"].tolist() == (expected.assign(NEW) + 1).tolist()


def test_counterfactuals(run):
    ask = "counterfactuals", "number.farm", "new.csv", "--row", "L-7401", "--fixed", "owner,grade"
    result = run(*ask, "--want=-500..1000")
    assert result.table["prediction"].between(-500, 1000).all()
    assert set(result.table["owner"]) == {NEW["owner"].iloc[1]}
    assert "not causal" in result.err
    assert "→" in run(*ask, "--want=-500..1000", terminal=True).out
    assert "No counterfactual" in run(*ask, "--want", "1e9..").err
    assert "100..200" in run(*ask, "--want", "100").refusal(2)


def test_evaluate_by_a_column_that_the_model_does_not_know(run):
    ask = "evaluate", "two.farm", "new.csv", "--target", "two"
    found = run(*ask, "--by", "Branch", "-o", "wrong.csv", "--json").json
    assert [(x["subgroup"], x["n_rows"]) for x in found["subgroups"]] == [
        ("north", 60),
        ("south", 60),
    ]
    wrong = pd.read_csv("wrong.csv")
    assert len(wrong) == round(120 * (1 - found["scores"]["FARM"]["accuracy"]))
    assert (wrong["label"] != wrong["prediction"]).all()
    shown = run(*ask, "--by", "age")
    assert shown.line("0 to 23")[3] == "24"
    assert int(shown.line("50%")[1]) == found["cutoffs"][49]["flagged"]
    assert "no column 'nope'" in run(*ask, "--by", "nope").refusal()
    outside = run("evaluate", "number.farm", "new.csv", "--target", "number", "-o", "-").table
    assert not outside["label"].between(outside["lower"], outside["upper"]).any()


def test_predict_one_typed_row(run):
    model = loans.full("number")
    row = NEW.dropna().iloc[0][model.feature_names_in_[model.get_support()]]
    cells = [f"--query={name}={value}" for name, value in row.items()]
    assert run("predict", "number.farm", *cells).table["prediction"][0] == pytest.approx(
        model.predict(row.to_dict())[0]
    )
    partial = run("predict", "number.farm", *cells[1:])
    assert "lacks 'income'" in partial.err
    complete = run("predict", "number.farm", *cells).table.iloc[0]
    assert partial.table["lower"][0] < complete["lower"]
    assert partial.table["upper"][0] > complete["upper"]
    assert (
        "not numbers: 'lots'" in run("predict", "number.farm", "--query", "income=lots").refusal()
    )
    assert "twice" in run("predict", "number.farm", cells[0], cells[0]).refusal()
    assert "Missing TABLE" in run("predict", "number.farm").refusal(2)
    assert "Leave one out" in run("predict", "number.farm", "new.csv", *cells).refusal(2)


def test_a_typed_row_that_lacks_columns_keeps_the_warnings_of_its_cells(run):
    assert run("predict", "two.farm", f"--query={loans.TOWN}=Atlantis").err.count("Atlantis") == 1
    far = run("predict", "number.farm", "--query=income=1e12", "--novelty")
    assert far.table["unfamiliar_column"][0] == "income"
    assert "never did in training" in run("predict", "number.farm", "--query=owner=").err


def test_counterfactuals_of_a_typed_row_start_from_typical_cells(run):
    result = run("counterfactuals", "number.farm", "--query=owner=Yes", "--want=2000..")
    income = float(result.err.split("income = ")[1].split(",")[0])
    assert 10_000 < income < 40_000
    assert (result.table["prediction"] >= 2000).all()


def test_a_compact_model_refuses_a_typed_row_that_lacks_columns(run):
    model = loans.small("number")
    farmetric.save(model, "small.farm")
    assert "no rows to impute from" in run("predict", "small.farm", "--query=owner=Yes").refusal()
    blanks = [f"--query={name}=" for name in NEW if name != "owner"]
    assert len(run("predict", "small.farm", "--query=owner=Yes", *blanks).table) == 1


def test_explore_refuses_a_missing_file_before_it_listens(run):
    assert "no such file" in run("explore", "absent.csv").refusal()


def test_reasons_are_rounded_on_the_screen_alone(run):
    ask = "explain", "two.farm", "new.csv", "--row", "L-7401", "--reasons", 1
    exact, shown = (run(*ask, terminal=x).table["probability"][0] for x in (False, True))
    assert shown == round(exact, 4) != exact
