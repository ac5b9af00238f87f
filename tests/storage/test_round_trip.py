"""A model that is saved and loaded gives the same results."""

import datetime
import json
import pickle
import uuid
import zipfile
from copy import deepcopy
from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import IntEnum

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from farmetric import FARM, FARMClassifier, Loss, explain, load, save, similar
from farmetric.storage import layout
from farmetric.storage.facts import get_facts, set_facts
from tests.efforts import keeping_all
from tests.storage import samples
from tests.storage.samples import LABELS, NUMBERS, TABLE

Level = IntEnum("Level", ["LOW", "HIGH"])


class OwnLoss(Loss):
    def value_and_slope(self, margins):
        return np.exp(-margins), -np.exp(-margins)


def again(model, path):
    save(model, path)
    return load(path)


def quick():
    return keeping_all(FARMClassifier(encoding="plain", cv=2, n_jobs=1, random_state=0))


def assert_same(one, other):
    if is_dataclass(one):
        assert type(one) is type(other)
        for field in fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, dict):
        assert one.keys() == other.keys()
        for key in one:
            assert_same(one[key], other[key])
    elif isinstance(one, tuple | list):
        assert type(one) is type(other)
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, pd.DataFrame):
        assert_frame_equal(one, other, check_dtype=False)
    else:
        assert_array_equal(one, other, strict=isinstance(one, np.ndarray))


@pytest.mark.parametrize("name", samples.NAMES)
def test_every_attribute_and_result_survives(models, name, path):
    loaded = again(models[name], path)
    assert type(loaded) is type(models[name])
    assert_same(vars(models[name]), vars(loaded))
    assert samples.results(name, loaded) == samples.results(name, models[name])
    first = path.read_bytes()
    save(loaded, path)
    assert path.read_bytes() == first


def test_a_loaded_classifier_explains_and_finds_the_same(models, path):
    model = models["classifier"]
    loaded = again(models["classifier"], path)
    assert_frame_equal(similar(loaded, ids="r7"), similar(model, ids="r7"))
    assert_frame_equal(explain(loaded, TABLE).contributions, explain(model, TABLE).contributions)


def test_the_file_is_json_and_plain_arrays_without_the_dropped_values(path):
    X = pd.DataFrame({"a": np.where(NUMBERS[:, 0] > 0, "ulcer", "gout")})
    X["b"] = np.where(NUMBERS[:, 1] > 0, "asthma", "flu")
    model = FARMClassifier(max_features=1, cv=2, n_jobs=1, random_state=0).fit(X, LABELS)
    save(model, path)
    with zipfile.ZipFile(path) as archive:
        manifest, *arrays = archive.namelist()
        text = archive.read(manifest).decode()
        assert all(np.load(archive.open(name)).dtype.kind in "bifU" for name in arrays)
    assert json.loads(text)["format"] == layout.FORMAT
    assert "farmetric." not in text
    assert ["ulcer" in text, "asthma" in text] == model.get_support().tolist()
    assert model.get_support().sum() == 1


@pytest.mark.parametrize(
    "pair",
    [
        np.array([False, True]),
        np.array([-1, 1], np.int8),
        np.array([1.0, 2.0]),
        np.array(["007", "NA"]),
        np.array([b"a", b"\xff"]),
        np.array(["2024-01-01", "2025-01-01"], "datetime64[D]"),
        pd.Series(["\udc80", "日本"], dtype=object),
        pd.Series([b"a", b"\xff"]),
        pd.Series([2**70, 1]),
        pd.Series([3, 4], dtype="Int64"),
        pd.Series([Decimal(1), Decimal(2)]),
        pd.Series([datetime.date(2024, 1, 1), datetime.date(2025, 1, 1)]),
        pd.Series([datetime.time(1), datetime.time(2)]),
        pd.Series([datetime.datetime(2024, 1, 1), datetime.datetime(2025, 1, 1)], dtype=object),
        pd.Series(pd.date_range("2024", periods=2, tz="Europe/Paris")),
        pd.Series(pd.period_range("2024Q1", periods=2, freq="Q")),
        pd.Series(pd.cut([1, 9], [0, 2.5, np.inf])),
    ],
    ids=lambda pair: f"{pair.dtype}-{type(pair[0]).__name__}",
)
def test_labels_keep_their_type(pair, path):
    model = quick().fit(NUMBERS[:12], pair.take(np.arange(12) % 2))
    before = model.predict(NUMBERS)
    after = again(model, path).predict(NUMBERS)
    assert_array_equal(after, before, strict=True)
    assert list(map(repr, after)) == list(map(repr, before))


def test_labels_of_an_unknown_type_become_text(path):
    model = quick().fit(NUMBERS[:12], [uuid.UUID(int=i % 2) for i in range(12)])
    with pytest.warns(UserWarning, match="labels are saved as text.*UUID"):
        loaded = again(model, path)
    assert loaded.predict(NUMBERS).tolist() == list(map(str, model.predict(NUMBERS)))


def test_odd_cells_and_ids_survive(path):
    X = pd.DataFrame(
        {
            "mixed": pd.Series([Level.LOW, "a", 2.5, None] * 15, dtype=object),
            "span": pd.to_timedelta(NUMBERS[:, 0], unit="D"),
            "count": pd.Series([1, 2, None] * 20, dtype="Int64"),
        }
    ).set_axis(pd.MultiIndex.from_product([["a", "b"], range(30)]))
    model = quick().fit(X, LABELS)
    assert_frame_equal(similar(again(model, path)), similar(model))


def test_output_and_a_later_variant_are_kept(path):
    model = FARM(n_jobs=1).fit(pd.DataFrame(NUMBERS, columns=list("abc")), LABELS)
    model.set_output(transform="pandas").set_params(variant="weights")
    X = pd.DataFrame(NUMBERS, columns=list("abc"))
    assert_frame_equal(again(model, path).transform(X), model.transform(X))


@pytest.mark.parametrize(
    ("name", "value", "default"),
    [
        ("loss", OwnLoss(), "smooth_hinge"),
        ("cv", KFold(3), None),
        ("cv", [(np.arange(3), iter([4]))], None),
        ("scoring", lambda *_: 1.0, None),
        ("random_state", np.random.RandomState(0), None),
    ],
)
def test_a_parameter_that_is_code_does_not_cost_the_model(models, path, name, value, default):
    model = deepcopy(models["farm_cv"]).set_params(**{name: value})
    with pytest.warns(UserWarning, match=f"{name} is saved as {default!r}"):
        loaded = again(model, path)
    assert loaded.get_params()[name] == default
    assert model.get_params()[name] is value
    assert_array_equal(loaded.transform(NUMBERS), model.transform(NUMBERS))


def test_folds_and_numpy_numbers_are_kept(models, path):
    folds = list(KFold(2).split(NUMBERS))
    model = deepcopy(models["farm_cv"]).set_params(cv=folds, max_features=np.int64(2))
    assert_same(again(model, path).get_params(), model.get_params())


def test_facts_last_until_the_next_fit(models, path):
    model = deepcopy(models["farm"])
    facts = {"type": "array", "scores": {"a": [0.5, float("nan")], "type": None}, "n": np.int64(3)}
    set_facts(model, facts)
    assert_same(get_facts(again(again(model, path), path)), facts)
    assert_same(get_facts(pickle.loads(pickle.dumps(model))), facts)
    assert get_facts(again(model.fit(NUMBERS, LABELS), path)) == {}


def test_only_our_fitted_estimators_are_saved(models, path):
    with pytest.raises(NotFittedError):
        save(FARM(), path)
    with pytest.raises(TypeError, match="not a Pipeline"):
        save(make_pipeline(models["farm"]), path)
    assert not path.exists()


def test_an_interrupted_save_leaves_the_old_file(models, path, monkeypatch):
    def interrupt(stream, *_, **__):
        stream.write(b"half")
        raise KeyboardInterrupt

    path.write_text("old")
    monkeypatch.setattr("numpy.lib.format.write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(models["farm"], path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
