"""The model files of every release open whole, and serve everything that a new model does."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.metrics import r2_score

import farmetric
from farmetric import explain, load, relations
from farmetric.apps.cli import main
from farmetric.storage.archive import MANIFEST
from farmetric.storage.facts import get_facts
from farmetric.storage.migrations.records import upgrade_facts
from tests.loans import answers
from tests.storage import samples
from tests.storage.samples import LABELS, TABLE

HERE = Path(__file__).parent
OLD_FILES = sorted(HERE.glob("format_*/*.farm"))


def again(model, path):
    farmetric.save(model, path)
    return load(path)


@pytest.mark.parametrize(
    ("version", "name"),
    [
        (version, name)
        for version, count in samples.COUNTS.items()
        for name in samples.NAMES[:count]
    ],
)
def test_files_of_every_format_open(version, name):
    folder = HERE / f"format_{version}"
    model = load(folder / f"{name}.farm")
    expected = json.loads((folder / "results.json").read_text())[name]
    if name == "selector":
        assert samples.results(name, model) == expected
    else:
        assert_allclose(samples.results(name, model), expected, atol=1e-4)
    if name != "linker":  # which has no target, and so no facts
        assert get_facts(model) == {"target": "answer"}


@pytest.mark.parametrize("version", [1, 2, 3])
def test_notes_on_columns_keep_their_text(version):
    path = HERE / f"format_{version}/classifier.farm"
    schemas = []

    def collect_schemas(node):
        if node.get("type") == "schema":
            schemas.append(node["fields"])
        return node

    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read(MANIFEST), object_hook=collect_schemas)
    assert load(path).columns_["note"].tolist() == schemas[0]["notes"]


def test_a_classifier_of_format_1_is_whole_and_can_be_saved_again(path):
    old = load(HERE / "format_1/classifier.farm")
    assert old.encoding_ == "piecewise"
    assert old.columns_["uncertainty"].isna().all()
    rows = TABLE[:3].assign(size=0.1)
    why = explain(old, rows)
    saved = again(old, path)
    assert_allclose(why.baseline + why.contributions.sum(axis=1), old.predict_proba(rows)[:, 1])
    assert_frame_equal(saved.columns_, old.columns_)
    assert_frame_equal(explain(saved, rows).neighbors, why.neighbors)


@pytest.mark.parametrize(
    "name", ["classifier", "sparse_classifier", "regressor", "text_classifier"]
)
def test_a_model_of_format_2_can_be_saved_again(path, name):
    old = load(HERE / f"format_2/{name}.farm")
    assert set(old._record.ensemble.shares()) == {"neighbours", "column effects"}
    assert samples.results(name, again(old, path)) == samples.results(name, old)


def test_a_model_of_format_1_has_novelty_and_takes_rows(tmp_path):
    model = farmetric.load(HERE / "format_1/classifier.farm")
    odd = TABLE[:1].assign(id="odd", size=2.5, when=pd.Timestamp("2026-01-01", tz="UTC"))
    usual, own = (model.kneighbors(rows, 3)[0].mean(axis=1) for rows in (None, odd))
    assert model.novelty(odd) == np.mean(usual < own) > 0.5
    farmetric.save(model.add_rows(odd, ["maybe"], relearn=False), tmp_path / "m.farm")
    assert farmetric.load(tmp_path / "m.farm").predict(odd).tolist() == ["maybe"]


@pytest.mark.parametrize(
    "name", ["format_1/classifier", "format_2/regressor", "format_3/forecaster"]
)
def test_a_file_of_an_earlier_format_is_refitted(name):
    model = farmetric.load(HERE / f"{name}.farm")
    table = samples.rows(name.split("/")[1])
    labels = model._record.row_store.labels
    new = table[:20].assign(id=[f"new{row}" for row in range(20)], size=np.arange(20) / 21)
    kept = model.get_support()
    importances = model.feature_importances_
    model.add_rows(new, labels[:20])
    assert_array_equal(model.get_support(), kept)
    assert len(model.row_ids_) == 80
    assert not np.allclose(model.feature_importances_, importances)
    if "day" in table:
        assert_array_equal(model._record.log.arguments.times, [*table["day"], *new["day"]])


@pytest.mark.parametrize(
    ("version", "name"), [(1, "classifier"), (2, "regressor"), (2, "text_classifier")]
)
def test_a_model_of_an_earlier_release_can_be_made_compact(version, name):
    model = farmetric.load(HERE / f"format_{version}/{name}.farm")
    X = samples.rows(name)
    assert r2_score(*(answers(each, X)[:, -1] for each in (model, farmetric.compact(model)))) > 0.6


@pytest.mark.parametrize("old", OLD_FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_old_file_can_be_inspected_and_saved_again(old, path, capsys):
    model = load(old)
    assert samples.results(old.stem, again(model, path)) == samples.results(old.stem, model)
    if old.stem == "linker":
        assert main(["link", "--model", str(old)]) == 0
        return
    assert main(["inspect", str(old), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["estimator"] == type(model).__name__


@pytest.mark.parametrize("version", [1, 2, 3])
def test_parameters_that_no_longer_exist_are_dropped(version):
    model = load(HERE / f"format_{version}/classifier.farm")
    assert model.get_params()["class_weight"] == {"no": 2}
    assert not {"weight_alpha", "n_targets"} & {*model.get_params(), *model.path_}
    assert clone(model).fit(TABLE, LABELS).score(TABLE, LABELS) > 0.8


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("command", ["predict", "evaluate", "explain", "similar", "transform"])
def test_the_commands_answer_from_an_old_classifier(version, command, tmp_path, capsys):
    table = tmp_path / "table.csv"
    TABLE[:6].assign(size=0.1, answer=LABELS[:6]).to_csv(table, index=False)
    model = HERE / f"format_{version}/classifier.farm"
    assert main([command, str(model), str(table), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)


def test_a_model_of_format_1_says_what_its_importances_are(capsys):
    main(["inspect", str(HERE / "format_1/classifier.farm")])
    printed = " ".join(capsys.readouterr().out.split())
    assert "as release 0.1 stored it" in printed
    assert "Directions: the mean target by value" in printed


def test_an_old_selector_has_no_relations():
    with pytest.raises(ValueError, match="Fit it again"):
        relations(load(HERE / "format_2/selector.farm"))


def test_the_scores_of_release_0_1_get_a_headline_and_a_verdict():
    scores = {"n_rows": 500, "scores": {"FARM": {"accuracy": 0.82}}}
    old = scores | {"plain_is_as_good": True, "compared_on": "accuracy"}
    new = scores | {"headline": "accuracy", "beats": {"plain k-NN": False}, "positive": None}
    assert upgrade_facts({"held_out": old}) == {"held_out": new}
