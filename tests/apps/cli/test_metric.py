"""`farmetric metric`, and the commands that take its model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import farmetric


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(240, 5)).round(3), columns=["<b>a", *"bcde"])
    frame["kind"] = np.where(frame["<b>a"] > frame["b"], "up", "down")
    frame.insert(0, "id", [f"S{i:03}" for i in range(240)])
    frame.loc[::30, "b"] = np.nan
    return frame.assign(soil=rng.choice(["clay", "sand", "loam"], 240))


@pytest.fixture
def triplets(table):
    ends = np.random.default_rng(0).integers(240, size=(600, 3))
    near, far = (abs(np.diff(table["c"].to_numpy()[ends[:, [0, i]]]))[:, 0] for i in (1, 2))
    return pd.DataFrame(
        table["id"].to_numpy()[np.where((near < far)[:, None], ends, ends[:, [0, 2, 1]])]
    )


@pytest.fixture
def learn(run, csv, table):
    return lambda *more: run("metric", csv(table), "-o", "m.farm", *more)


def test_it_prints_weights_relations_and_the_held_out_error(learn, run):
    result = learn("--target", "kind", "--columns", "columns.csv")
    model = farmetric.load("m.farm")
    assert "Kept 2 of 6 columns" in result.out
    assert float(result.line("<b>a")[1]) == pytest.approx(model.weights_[1], rel=0.01)
    assert "their difference" in result.out
    assert result.line("learned metric")[2] == f"{model.held_out_['learned']:.1%}"
    assert result.line("Euclidean")[-1] == f"{model.held_out_['euclidean']:.1%}"
    assert "does better than the Euclidean one" in result.out
    assert "chance" not in result.err
    assert pd.read_csv("columns.csv")["kept"].sum() == 2
    body = result.out[result.out.index("Kept 2") :].strip()
    assert body in run("inspect", "m.farm").out


def test_resamples_give_one_list_with_its_bound(learn, run):
    result = learn("--target", "kind", "--resamples", 6, "--columns", "c.csv", "--report", "r.html")
    assert result.line("<b>a")[1] == "100%"
    assert "The expected number of false picks is at most 1." in result.out
    assert "Kept 2" not in result.out
    columns = pd.read_csv("c.csv")
    assert columns["frequency"][:2].tolist() == [1, 1]
    stable = run("inspect", "m.farm", "--json").json["stable"]
    picks = [cluster["column"] for cluster in stable["clusters"]]
    assert sorted(picks) == sorted(columns.query("stable")["cluster"].unique())
    assert f"Stability selection: {len(picks)} picks" in result.out
    page = Path("r.html").read_text(encoding="utf-8")
    assert "false picks is at most 1." in page
    assert "<b>a" not in page


def test_a_metric_alone_refuses_an_automatic_number_of_columns(learn):
    result = learn("--target", "kind", "--max-features", "auto")
    assert "takes only a number as --max-features" in result.refusal()


def test_its_model_serves_the_other_commands(learn, run, csv, table):
    found = learn("--target", "kind", "--carry", "soil", "--json").json
    assert found["kept"] == ["<b>a", "b"]
    assert found["relations"][0]["strength"] < -0.5
    assert run("inspect", "m.farm", "--json").json == {k: found[k] for k in found if k != "notes"}
    points = run("transform", "m.farm", csv(table[["b", "id", "<b>a"]], "new.csv")).table
    np.testing.assert_allclose(
        points.iloc[:, 1:], farmetric.load("m.farm").transform(table), atol=1e-5
    )
    near = run("similar", "m.farm", "--row", "S001", "--where", "soil = clay").table
    others = points.iloc[:, 1:][(table["soil"] == "clay") & (table.index != 1)]
    distances = np.linalg.norm(others - points.iloc[1, 1:].astype(float), axis=1)
    np.testing.assert_allclose(near["distance"], np.sort(distances)[:5], atol=1e-4)
    assert "most like the query" in run("similar", "m.farm", "--query", "b=1", terminal=True).out
    for command in "predict", "evaluate", "explain":
        assert "holds a metric alone" in run(command, "m.farm", "table.csv").refusal()
    assert "It maps a row to" in run("export", "m.farm", "-o", "m.sql").err


def test_rows_are_added_with_labels_or_only_to_be_searched(learn, run, csv, table):
    assert learn("--target", "kind").code == 0
    new = table[:5].assign(id=[f"N{i}" for i in range(5)], b=table["b"][:5] + 0.01)
    unlabelled = run("add", "m.farm", csv(new[:3].drop(columns="kind"), "new.csv"))
    assert "since they have no 'kind': 3 rows" in unlabelled.err
    assert unlabelled.err.endswith(f"Added 3 rows. m.farm now holds {len(table) + 3}.\n")
    assert "was refitted" in run("add", "m.farm", csv(new[3:], "new.csv")).err
    nearest = run("similar", "m.farm", "--row", "S001").table.iloc[0]
    assert (nearest["id"], nearest["label"]) == ("N1", "")
    assert run("report", "m.farm", "table.csv", "-o", "r.html").code == 0


def test_the_report_shows_held_out_rows_or_says_that_it_flatters(learn, run, csv, table):
    assert learn("--target", "kind", "--report", "a.html").code == 0
    page = Path("a.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;a" in page
    assert "<b>" not in page
    assert "embedded out of fold" in page
    moved = table.assign(b=table["b"] + 0.05, **{"<b>a": table["<b>a"] + 0.05})
    for tables, flatters in ([], False), (["table.csv"], True), ([csv(moved, "new.csv")], False):
        assert run("report", "m.farm", *tables, "-o", "b.html").code == 0
        page = Path("b.html").read_text(encoding="utf-8")
        assert ("the map are optimistic." in page) == flatters
        assert ("On the 240 rows of" in page) == bool(tables)


def test_shuffled_labels_are_warned_of_everywhere(run, csv, table):
    path = csv(table.assign(kind=np.random.default_rng(0).permutation(table["kind"])))
    result = run("metric", path, "--target", "kind", "--json", "--report", "a.html")
    assert not result.json["held_out"]["beats_chance"]
    assert "no better than chance" in result.err
    assert any("no better than chance" in note for note in result.json["notes"])
    assert "may all be noise" in Path("a.html").read_text(encoding="utf-8")


def test_the_options_reach_the_model(learn):
    options = "--tune", "--max-features", 1, "--variant", "weights", "--penalty", "l1", "--seed", 3
    found = learn("--target", "kind", "--group", "soil", *options, "--json").json
    assert len(found["kept"]) == 1
    wanted = {"tune": True, "variant": "weights", "metric_penalty": "l1", "random_state": 3}
    assert wanted.items() <= farmetric.load("m.farm").get_params().items()
    assert found["columns"][-1]["note"] == "left out: it groups the rows"


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.slow
def test_triplets_name_rows_by_id(learn, run, csv, triplets, header):
    path = csv(triplets.set_axis(["row", "near", "far"], axis=1), "t.csv", header=header)
    result = learn("--triplets", path, "--drop", "kind", "--report", "a.html")
    assert "The 600 triplets name rows by 'id'" in result.err
    assert ("'row' is nearer to 'near' than to 'far'" in result.err) == header
    assert "Share in the wrong order, on 600 held-out comparisons" in result.out
    assert farmetric.load("m.farm").columns_["importance"].idxmax() == "c"
    assert "that learned from 240 rows of table.csv" in run("inspect", "m.farm").out
    assert run("similar", "m.farm", "--row", "S001").table["rank"].tolist() == [1, 2, 3, 4, 5]
    assert run("report", "m.farm", "-o", "b.html").code == 0


def test_pairs_take_a_score(learn, csv, table, triplets):
    values = table.set_index("id")["c"]
    gaps = abs(values[triplets[0]].to_numpy() - values[triplets[2]].to_numpy())
    found = learn(
        "--pairs", csv(triplets[[0, 2]].assign(score=-gaps).add_prefix("x"), "p.csv"), "--json"
    ).json
    assert found["columns"][0]["column"] == "c"
    assert found["held_out"]["learned"] < 0.05


def test_mistakes_are_refused_by_name(learn, run, csv, triplets, model):
    triplets = triplets.add_prefix("x")
    assert "Give one of" in learn().refusal(2)
    assert "Give one of" in learn("--target", "kind", "--pairs", "p.csv").refusal(2)
    assert "has 2 columns" in learn("--triplets", csv(triplets.iloc[:, :2], "t.csv")).refusal()
    assert (
        "lacks: 'S999'"
        in learn("--triplets", csv(triplets.replace("S001", "S999"), "t.csv")).refusal()
    )
    assert not Path("m.farm").exists()
    assert "Missing TABLE" in run("report", model, "-o", "a.html").refusal(2)


def test_the_column_that_holds_the_names_is_found_whatever_it_is_called(run, csv, table, triplets):
    path = csv(table.rename(columns={"id": "specimen"}))
    result = run("metric", path, "--triplets", csv(triplets.add_prefix("x"), "t.csv"), "--json")
    assert result.json["id"] == "specimen"
