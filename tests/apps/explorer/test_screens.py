"""Test the explorer's answers, for every kind of model and for bad input."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import farmetric
from farmetric.apps.explorer.layout import MapLayout
from tests import loans
from tests.loans import TOWN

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
    assert len(explorer.ask("lists/segments", segments=2)["table"]["rows"]) == 2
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
        suspects = explorer.ask("lists/suspects")["table"]
        assert suspects["total"] == len(explorer.download("lists/suspects_file")) < size / 2
        assert explorer.ask("quality/decisions")["rows"]
        assert explorer.ask("quality/subgroups", by="target")["table"]["total"]
        chosen = explorer.ask("quality/chosen")["table"]
        assert chosen["total"] == len(explorer.download("quality/chosen_file"))
        goal = {"label" if model["classes"] else "low": answer["answer"]["goal"]}
        for option in explorer.ask("row/changes", row=3, **goal)["options"]:
            tried = explorer.ask("row/answer", row=3, edits=option["edits"], quick=True)["answer"]
            assert option["answer"].startswith(tried["figure"])
    assert model["hasComparables"] == (kind == "number")
    if new is not None:
        body = {"new_rows": explorer.read_new_rows(new)}
        assert explorer.ask("new_rows/listed", **body)["table"]["total"] == 4
        assert len(explorer.ask("new_rows/places", quick=True, **body)["unfamiliar"]) == 4
        assert explorer.ask("row/answer", row=1, new=True, quick=True, **body)["nearest"]["rows"]
        assert len(explorer.download("new_rows/results_file", **body)) == (4 if predicts else 20)
    assert len(farmetric.similar(farmetric.load(explorer.save()), n_neighbors=1)) == size


@pytest.mark.parametrize("kind", ["two", "metric"])
@pytest.mark.slow
def test_a_saved_model_gets_a_report(explorer, kind):
    explorer.open(MODELS[kind]()[0])
    page = explorer.reply("saving/report_file").text
    assert "<html" in page
    assert ("slightly optimistic" in page) == (kind == "two")


def test_a_long_tables_scores_keep_the_rate_of_a_rare_class(explorer, effort):
    effort(held_out_rows=300)
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    y = rows[:, 0] > 1.7
    model = farmetric.FARMClassifier(trees=False, random_state=0).fit(rows, y)
    explorer.open(model)
    decisions = explorer.ask("quality/decisions")
    first = decisions["cutoffs"][0]
    scored = int(decisions["rows"].split()[0])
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


def test_a_search_lists_its_matches_unless_an_id_is_exact(explorer):
    rows = pd.DataFrame({"id": [123, 12300, 51234, *range(57)], "x": NUMBERS[:, 0]})
    explorer.open(farmetric.FARMMetric(random_state=0).fit(rows, np.arange(60) % 3))

    def found(text):
        answer = explorer.ask("map/find", text=text)
        return answer["isExact"], [match["label"] for match in answer["matches"]]

    assert found("123") == (True, ["123"])
    assert found("230") == (False, ["12300"])
    assert found("1234") == (False, ["51234"])
    assert "No row has '999'" in explorer.refusal("map/find", text="999")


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
        ("row/answer", {"row": 0, "edits": {"income": "1,5,"}}, "income must be a number"),
        ("row/answer", {"row": 0, "edits": {"income": "inf"}}, "income must be a number"),
        ("row/answer", {"row": 0, "edits": {"opened": "1/2/03"}}, "opened must be a date"),
        ("row/answer", {"row": 0, "edits": {"nope": "1"}}, "no column 'nope'"),
        ("row/form", {"row": 400}, "no such row"),
        ("row/form", {"row": 0, "new": True}, "Choose a file of new rows"),
        ("row/form", {"row": -1}, "a setting that cannot be used"),
        ("row/changes", {"row": 0, "low": "9", "high": "1"}, "lower must be below"),
        ("row/changes", {"row": 0, "low": "9", "limits": {TOWN: "up"}}, "has no order"),
        ("colours/legend", {"by": "column:nope"}, "cannot be coloured"),
        ("map/group", {"by": "target", "where": "income >"}, "cannot be read"),
        ("map/group", {"by": "target", "drawn": "old"}, "another model"),
        ("map/remember", {"rows": [400]}, "not rows"),
        ("lists/segments", {"segments": 0}, "from 1 to 100"),
        ("table/preview", {"file": "table.csv"}, "no longer open"),
        ("table/preview", {"file": "", "reading": {"skip_rows": "x"}}, "“Rows to skip” must be"),
        ("opening/page", {"key": "old"}, "out of date"),
    ],
)
def test_a_bad_value_gets_a_plain_message(explorer, path, body, message):
    explorer.open(loans.full("number"))
    assert message in explorer.refusal(path, **body)
