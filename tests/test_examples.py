"""The examples run, and show what they claim. CI also runs the shell one from a wheel."""

import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import farmetric
from farmetric.apps.cli import main

pytestmark = pytest.mark.system
EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a script in an empty folder, and give its variables."""
    monkeypatch.chdir(tmp_path)
    yield lambda name: runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    plt.close("all")


def run_commands(name):
    """In this process, since a new one for each command would spend its time on imports."""
    for line in (EXAMPLES / name).read_text(encoding="utf-8").splitlines():
        if line.startswith("farmetric "):
            assert main(shlex.split(line)[1:]) == 0


def test_the_method_drops_the_noise_and_beats_the_euclidean_distance(run):
    names = run("method.py")
    assert names["errors"]["FARM"] < names["errors"]["Euclidean"]
    assert sum(name.startswith("noise") for name in names["kept"]) <= 1
    assert plt.imread("metric.png").std() > 0


def test_the_valuation_is_near_the_true_worth(run, capsys):
    worth = run("house_tables.py")["worth"][400:].to_numpy()
    run_commands("valuation.sh")
    estimates = pd.read_csv("estimates.csv")
    grid = pd.read_excel("comparables.xlsx", engine="calamine", header=None, index_col=0)
    assert ((estimates["lower"] < worth) & (worth < estimates["upper"])).all()
    assert set(grid.loc["District"]) == {estimates["District"][0], 0}
    assert grid.loc["Indicated Price", 1] == pytest.approx(worth[0], rel=0.15)
    assert "baseline Price" in capsys.readouterr().out


def test_declined_loans_have_reasons_and_the_scores_of_the_sql(run):
    names, declines = run("loans.py"), pd.read_csv("declines.csv")
    assert (
        names["made_up"].set_index("loan_id")["outcome"][declines["id"]] == "default"
    ).mean() > 0.6
    assert declines["reason_1"].isin(names["wording"].values()).all()
    assert names["difference"] < 1e-9


def test_tickets_are_routed_and_the_odd_one_is_flagged(run):
    run("ticket_tables.py")
    run_commands("tickets.sh")
    routed, past = pd.read_csv("routed.csv"), pd.read_csv("past.csv")
    assert routed["prediction"][:3].tolist() == ["billing", "delivery", "account"]
    assert routed["unfamiliar"].tolist() == [False, False, False, True]
    assert past["label"][:15].tolist() == routed["prediction"][:3].repeat(5).tolist()
    assert (past["opened"] >= "2025-07-01").all()


def test_the_spreadsheet_gives_right_predictions(run):
    truth = run("messy_tables.py")["table"].set_index("Customer no.")[" Left "]
    run_commands("spreadsheet.sh")

    columns = farmetric.load("customers.farm").columns_
    assert set(columns["importance"].nlargest(3).index) == {
        *("Monthly fee", "Support calls", "Contract")
    }
    predictions = pd.read_csv("predictions.csv", dtype=str)
    assert predictions["Customer no."].tolist() == truth.index[250:].tolist()
    assert (predictions["prediction"] == truth[250:].to_numpy()).mean() > 0.8
    assert "Support calls" in Path("customers.html").read_text(encoding="utf-8")


def test_the_pipeline_beats_plain_neighbours(run, shipped):
    names = run("pipeline.py")
    assert names["accuracy"]["FARM"] > names["accuracy"]["plain k-NN"] + 0.05
    assert sum(name.startswith("noise") for name in names["kept"]) < 15
    assert plt.imread("pipeline.png").std() > 0


def test_the_search_improves_from_labels_and_from_triplets(run):
    precisions = run("image_search.py")["precisions"]
    for source in "from labels", "from triplets":
        assert precisions[source] > precisions["raw features"] + 0.03


def test_reviewing_a_hundred_pairs_improves_the_links(run):
    script = (EXAMPLES / "linkage.sh").read_text(encoding="utf-8").splitlines()
    commands = [shlex.split(line)[1:] for line in script if line.startswith("farmetric ")]
    for helper, command in zip(("product_tables.py", "fill_review.py"), commands, strict=True):
        run(helper)
        assert main(command) == 0
    true_pairs = pd.read_csv("true-pairs.csv")
    before, after = (
        2 * len(matches.merge(true_pairs)) / (len(matches) + len(true_pairs))
        for matches in map(pd.read_csv, ("unlabelled.csv", "matches.csv"))
    )
    assert 0.8 < before < after - 0.04
