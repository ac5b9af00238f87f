"""Test the explorer's answers, for every kind of model and for bad input."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import farmetric
from farmetric._core.wording import percent
from farmetric.apps.explorer.layout import MapLayout
from tests import loans
from tests.loans import DEBTS, TOWN

SAMPLES = Path(__file__).parents[2] / "storage"
X, TARGETS = loans.table()
FEW = X[:60]
NEW = loans.new_rows()[:4]
NUMBERS = np.random.default_rng(0).normal(size=(60, 4)) + 3 * np.eye(4)[np.arange(60) % 3]
TEXTS = pd.DataFrame(
    {"text": [f"my {w} is late again, case {i}" for i, w in enumerate(["card", "loan"] * 30)]}
)


def models():
    """Yield each kind's name, and a function that returns such a model and some new rows."""
    labels = np.arange(60) % 3
    unnamed = pd.DataFrame(NUMBERS[:4]).add_prefix("e")
    classifier = farmetric.FARMClassifier(random_state=0, n_jobs=1, trees=False)
    for task in "two", "three", "number":
        yield task, lambda task=task: (loans.full(task), NEW)
    yield "text", lambda: (classifier.fit(TEXTS, ["a", "b"] * 30), TEXTS[:4])
    yield "sparse", lambda: (classifier.fit(sparse.csr_array(NUMBERS), labels > 0), unnamed)
    yield (
        "metric",
        lambda: (farmetric.FARMMetric(random_state=0).fit(FEW, TARGETS["number"][:60]), NEW),
    )
    triplets = np.arange(50)[:, None] + [0, 3, 1]
    yield (
        "triplets",
        lambda: (farmetric.FARMMetric(random_state=0).fit_triplets(NUMBERS, triplets), unnamed),
    )
    adapter = farmetric.FARMAdapter(random_state=0)
    yield (
        "adapter",
        lambda: (adapter.fit(NUMBERS, labels).add_rows(NUMBERS, labels, carry=TEXTS), unnamed),
    )
    for version in 1, 2:
        yield (
            f"format {version}",
            lambda v=version: (SAMPLES / f"format_{v}" / "classifier.farm", None),
        )


MODELS = dict(models())


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.slow
def test_every_screen_that_is_offered_answers(explorer, kind):
    fitted, new = MODELS[kind]()
    model = explorer.open(fitted)
    size = model["size"]
    predicts = kind not in ("metric", "triplets", "adapter")
    assert (model["predicts"], model["hasColumns"]) == (predicts, kind != "adapter")
    assert len(explorer.ask("map/places", quick=True)["x"]) == size
    colourings = ["segment", *(f"column:{name}" for name in model["columns"])]
    if model["hasLabels"]:
        colourings.append("target")
    if predicts:
        colourings += ["prediction", "error"]
    for by in colourings:
        legend = explorer.ask("colours/legend", by=by, segments=2)
        assert sum(item["size"] for item in legend["items"]) == size
    assert explorer.ask("map/group", by="none", where=model["example"])["rows"]
    assert len(explorer.download("lists/segments_file", segments=2)) == size
    assert len(explorer.ask("lists/segments", segments=2)["rows"]) == 2
    assert explorer.ask("quality/scores")["title"]

    # Typing a row's own values into its cells moves nothing.
    fields = explorer.ask("row/form", row=3)["fields"]
    edits = {field["name"]: field["value"] for field in fields}
    answer = explorer.ask("row/answer", row=3, edits=edits, quick=True)
    assert_allclose(*np.array([answer["trail"]["x"], answer["trail"]["y"]]).T, atol=1e-4)
    assert 3 not in answer["nearest"]["rows"]
    if model["hasColumns"]:
        assert explorer.ask("columns/columns")["names"] == model["kept"][:20]
    if predicts:
        assert (
            explorer.ask("row/reasons", row=3)["total"]
            == explorer.ask("row/answer", row=3, quick=True)["answer"]["figure"]
        )
        assert len(explorer.ask("lists/suspects")["rows"]) == min(size, 200)
        assert explorer.ask("quality/subgroups", by="target")["columns"]
        assert explorer.ask("quality/chosen")["columns"]
        goal = {"label" if model["classes"] else "low": answer["answer"]["wish"]}
        for option in explorer.ask("row/changes", row=3, **goal)["options"]:
            tried = explorer.ask("row/answer", row=3, edits=option["edits"], quick=True)["answer"]
            assert option["answer"].startswith(tried["figure"])
    if new is not None:
        assert explorer.upload_new_rows(new).status_code == 200
        assert len(explorer.ask("new_rows/listed")["grid"]["rows"]) == 4
        assert len(explorer.ask("new_rows/places", quick=True)["unfamiliar"]) == 4
        assert explorer.ask("row/answer", row=1, new=True, quick=True)["nearest"]["rows"]
        assert len(explorer.download("new_rows/results_file")) == (4 if predicts else 20)
    path = explorer.folder / "again.farm"
    path.write_bytes(explorer.post("save/model").content)
    assert len(farmetric.similar(farmetric.load(path), n_neighbors=1)) == size


@pytest.mark.parametrize("kind", ["two", "metric"])
@pytest.mark.slow
def test_a_saved_model_gets_a_report(explorer, kind):
    explorer.open(MODELS[kind]()[0])
    page = explorer.post("save/report").text
    assert "<html" in page
    assert ("a little too good" in page) == (kind == "two")


def test_a_stored_row_has_its_out_of_fold_prediction_and_a_new_one_the_models(explorer):
    model = loans.full("two")
    explorer.open(model)
    suspect = farmetric.suspects(model).iloc[0]
    chance = suspect["doubt"] if suspect["given"] != model.positive_ else 1 - suspect["doubt"]
    answer = explorer.ask("row/answer", row=int(suspect.name), quick=True)
    assert answer["answer"]["figure"] == percent(chance)
    explorer.upload_new_rows(NEW)
    edited = model.predict_proba(NEW[:1].assign(**{DEBTS: 4, "income": np.nan}))[0, 0]
    answer = explorer.ask(
        "row/answer", row=0, new=True, edits={DEBTS: "4", "income": ""}, quick=True
    )
    assert answer["answer"]["figure"] == percent(edited)
    written = explorer.download("new_rows/results_file")
    assert_allclose(written["probability_bad"], model.predict_proba(NEW)[:, 0], atol=1e-6)


def test_a_long_tables_scores_keep_the_rate_of_a_rare_class(explorer, effort):
    effort(held_out_rows=300)
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    y = rows[:, 0] > 1.7
    model = farmetric.FARMClassifier(trees=False, random_state=0).fit(rows, y)
    explorer.open(model)
    first = explorer.ask("quality/scores")["cutoffs"][0]
    scored = int(explorer.ask("quality/scores")["title"].split()[1])
    assert scored < 400
    assert (first["caught"] + first["missed"]) / scored == pytest.approx(y.mean(), abs=0.005)


def test_a_drawn_group_is_described_and_downloaded(explorer):
    explorer.open(loans.full("number"))
    rows = np.flatnonzero(X[TOWN][: loans.N_TRAIN] == "O'Fallon").tolist()
    view = {"by": "target", "drawn": explorer.ask("map/remember", rows=rows)["drawn"]}
    group = explorer.ask("map/group", **view)
    assert group["rule"] == group["differences"][0]["text"] == f"{TOWN} = O'Fallon"
    written = explorer.download("map/group_file", **view, where="income > 20000")
    assert list(written["loan_id"]) == list(X.iloc[rows].query("income > 20000")["loan_id"])


def test_the_map_keeps_near_rows_near_and_fans_out_equal_ones():
    groups = np.arange(200) % 4
    points = (np.random.default_rng(0).normal(size=(200, 6)) + 9 * np.eye(6)[groups]).astype("f")
    layout = MapLayout.from_pca(points[:120]).with_tsne()
    places = layout.place(points)
    gaps = np.linalg.norm(places[120:, None] - places[:120], axis=2)
    assert (groups[gaps.argmin(axis=1)] == groups[120:]).all()
    assert len(np.unique(layout.place_without_overlap(points[[0] * 30]).round(4), axis=0)) == 30


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("row/answer", {"row": 0, "edits": {"income": "1,5"}}, "income must be a number"),
        ("row/answer", {"row": 0, "edits": {"income": "inf"}}, "income must be a number"),
        ("row/answer", {"row": 0, "edits": {"opened": "1/2/03"}}, "opened must be a date"),
        ("row/answer", {"row": 0, "edits": {"nope": "1"}}, "no column 'nope'"),
        ("row/form", {"row": 400}, "no such row"),
        ("row/form", {"row": 0, "new": True}, "no such row"),
        ("row/form", {"row": -1}, "row: "),
        ("row/changes", {"row": 0, "low": "9", "high": "1"}, "low end must be below"),
        ("row/changes", {"row": 0, "low": "9", "limits": {TOWN: "up"}}, "has no order"),
        ("colours/legend", {"by": "column:nope"}, "cannot be coloured"),
        ("map/group", {"by": "target", "where": "income >"}, "cannot be read"),
        ("map/group", {"by": "target", "drawn": "old"}, "another model"),
        ("map/remember", {"rows": [400]}, "not rows"),
        ("lists/segments", {"segments": 0}, "from 1 to 100"),
        ("table/preview", {}, "No table is open"),
        ("table/preview", {"file": "table.csv"}, "file: Extra"),
    ],
)
def test_a_bad_value_gets_a_plain_message(explorer, path, body, message):
    explorer.open(loans.full("number"))
    assert message in explorer.refusal(path, **body)


def test_a_bad_file_loses_neither_the_model_nor_the_rows_before_it(explorer):
    model = explorer.open(loans.full("two"))
    explorer.upload_new_rows(NEW)
    assert (
        "lacks columns that the model needs"
        in explorer.upload_new_rows(NEW[["loan_id", "owner"]]).text
    )
    detail = explorer.upload("bad.farm", b"PK\x03\x04 and no more").json()["detail"]
    assert detail.startswith("'bad.farm' is damaged")
    path = explorer.folder / "small.farm"
    farmetric.save(loans.small("two"), path)
    assert "nothing to explore" in explorer.upload("small.farm", path.read_bytes()).text
    assert explorer.state()["model"] == model
    assert len(explorer.ask("new_rows/listed")["grid"]["rows"]) == 4


def test_a_table_can_be_read_again_with_other_options(explorer):
    explorer.upload("../../days.csv", b"day,code,y\n01/02/2024,1,a\n03/02/2024,2,b\n")
    assert explorer.session.table.parent.parent == explorer.session.folder
    assert "“Date order”" in explorer.refusal("table/preview")
    preview = explorer.ask(
        "table/preview", reading={"date_order": "dmy"}, kinds={"code": "category"}, target="y"
    )
    assert [column["kind"] for column in preview["columns"]] == ["date", "category", "category"]
    assert preview["columns"][0]["examples"] == "2024-02-01 · 2024-02-03"
    assert preview["labels"] == ["a", "b"]


@pytest.mark.system
def test_a_fit_that_fails_says_why_and_keeps_the_model(explorer):
    model = explorer.open(loans.full("two"))
    explorer.upload("t.csv", FEW.assign(y="same").to_csv(index=False).encode())
    explorer.ask("table/learn", target="y", task="regression")
    while (state := explorer.state())["fit"]["status"] == "running":
        time.sleep(0.05)
    assert "not finite numbers" in state["fit"]["error"]
    assert "“Treat it as classes”" in state["fit"]["error"]
    assert state["model"] == model


@pytest.mark.system
def test_a_fit_sends_back_its_progress_its_notes_and_its_model(explorer):
    rows = FEW.assign(y=[1, 2, 3] * 20)
    explorer.upload("t.csv", rows.to_csv(index=False).encode())
    explorer.ask("table/learn", target="y", kinds={"loan_id": "id", TOWN: "drop"})
    while (state := explorer.state())["fit"]["status"] == "running":
        time.sleep(0.05)
    assert (state["fit"]["status"], state["fit"]["doing"]) == ("done", "Writing the report")
    assert "use “Treat it as a number”." in " ".join(state["model"]["notes"])
    assert TOWN not in state["model"]["columns"]
    assert "<html" in explorer.post("save/report").text


def test_a_target_cannot_name_another_file(explorer):
    other = explorer.folder / "other.csv"
    other.write_text("label\n" + "a\nb\n" * 30)
    explorer.upload("t.csv", FEW.assign(**{str(other): [0, 1] * 30}).to_csv(index=False).encode())
    assert "Rename the column" in explorer.refusal("table/learn", target=str(other))


def test_only_its_own_page_may_drive_it(explorer):
    explorer.open(loans.full("two"))
    client = explorer.client
    headers = {"X-Farmetric": explorer.stamp}
    assert client.post("/api/state").status_code == 403
    assert (
        client.post("/api/state", headers=headers | {"Origin": "http://127.0.0.1:9"}).status_code
        == 403
    )
    assert client.post("/api/state", headers=headers | {"Host": "other.test"}).status_code == 400
    assert (
        "access-control-allow-origin" not in client.options("/api/state", headers=headers).headers
    )
    assert client.get("/api/state").status_code == client.get("/%2e%2e/app.py").status_code == 404
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]
    assert client.post("/api/map/ids", headers={"X-Farmetric": "old"}, json={}).status_code == 409
    assert client.post("/api/map/grid", headers=headers, json={}).status_code == 404
    large = headers | {"Content-Length": "2000000001"}
    assert client.post("/api/upload?name=a", headers=large).status_code == 413
