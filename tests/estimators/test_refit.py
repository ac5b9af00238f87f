"""After `add_rows` or `remove_rows`, a model is the one that a fit to the resulting rows gives."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import farmetric
from farmetric import FARMAdapter, FARMClassifier, FARMMetric, FARMRegressor, TableWarning
from tests.estimators.samples import linear, quick
from tests.storage import samples

N_OLD = 200


def sales(n_rows=260):
    """Return a table in which every column but ``noise`` matters, and its prices."""
    rng = np.random.default_rng(0)
    days = np.arange(n_rows)
    area = rng.uniform(500, 3000, n_rows).round(1)
    floor = rng.integers(0, 12, n_rows)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=n_rows),
            "area": [f"{number:,} m2" for number in area],
            "town": np.where(days < 230, rng.choice(["Ayr", "Ely"], n_rows), "Rye"),
            "grade": pd.Categorical.from_codes(days % 3, ["low", "mid", "high"], ordered=True),
            "floor": np.where(days % 7, floor, -99),
            "sold": pd.Timestamp("2023", tz="Europe/Paris") + pd.to_timedelta(days, "D"),
        },
        pd.Index([f"S-{day}" for day in days], name="sale"),
    )
    premium = X["town"].map({"Ayr": 0, "Ely": 20, "Rye": 60})
    price = area / 100 + premium + 9 * (days % 3) + 2 * X["floor"].clip(0) + days / 8
    return X, price + rng.normal(size=n_rows)


X, PRICE = sales()
ARGUMENTS = {
    "plain": {},
    "groups": {"groups": np.array([f"g{row % 50}" for row in range(len(X))])},
    "weights": {"sample_weight": 1 + np.arange(len(X)) % 4},
    "time": {"time": X["sold"].to_numpy()},
}


def part(arguments, rows):
    return {name: values[rows] for name, values in arguments.items()}


def assert_same_model(edited, fresh, rows):
    kept = edited.get_support()
    assert fresh.get_support().all()
    assert_allclose(edited.feature_importances_[kept], fresh.feature_importances_, atol=1e-6)
    method = "predict_interval" if isinstance(edited, FARMRegressor) else "predict_proba"
    narrow = rows.loc[:, kept] if isinstance(rows, pd.DataFrame) else rows[:, kept]
    assert_allclose(getattr(edited, method)(rows), getattr(fresh, method)(narrow), atol=1e-6)


def content(model, path):
    farmetric.save(model, path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize("name", ARGUMENTS)
@pytest.mark.slow
def test_adding_and_removing_equal_a_fit_on_the_kept_columns(name, tmp_path):
    arguments = ARGUMENTS[name]
    old = slice(N_OLD)
    new = slice(N_OLD, None)
    model = quick(FARMRegressor).fit(X[old], PRICE[old], **part(arguments, old))
    farmetric.save(model, tmp_path / "m.farm")
    model = farmetric.load(tmp_path / "m.farm")
    model.add_rows(X[new], PRICE[new], **part(arguments, new)).remove_rows(["S-5", "S-210"])

    stays = ~X.index.isin(["S-5", "S-210"])
    assert list(model.row_ids_) == list(X.index[stays])
    assert list(model.columns_.index) == list(X)
    kept = X.loc[stays, model.get_support()]
    fresh = quick(FARMRegressor).fit(kept, PRICE[stays], **part(arguments, stays))
    assert_same_model(model, fresh, X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_matrix_is_refitted_with_a_new_class_and_the_seed_that_was_drawn(form):
    frame, y = linear(260)
    rows = frame[["n0", "a", "n1", "b"]].clip(lower=-0.5).to_numpy() + 0.5
    labels = np.where(np.arange(260) < N_OLD, y > 0, np.digitize(y, [0, 3]))
    model = quick(FARMClassifier, random_state=np.random.RandomState(3))
    model.fit(form(rows[:N_OLD]), labels[:N_OLD]).add_rows(form(rows[N_OLD:]), labels[N_OLD:])
    fresh = quick(FARMClassifier, random_state=3).fit(form(rows[:, model.get_support()]), labels)
    assert model.classes_.tolist() == [0, 1, 2]
    assert_same_model(model, fresh, form(rows))


@pytest.mark.slow
def test_groups_and_times_come_from_the_columns_of_the_fit_or_are_asked_for():
    old = X[:N_OLD]
    new = X[N_OLD:]
    model = quick(FARMRegressor).fit(old, PRICE[:N_OLD], time="sold")
    with pytest.raises(ValueError, match="Add the column 'sold'"):
        model.add_rows(new.drop(columns="sold"), PRICE[N_OLD:])
    with pytest.raises(ValueError, match="fitted without groups"):
        model.add_rows(new, PRICE[N_OLD:], groups=new["town"])
    model.add_rows(new, PRICE[N_OLD:])
    fresh = quick(FARMRegressor).fit(X.loc[:, model.get_support()], PRICE, time="sold")
    assert_same_model(model, fresh, X)

    streets = pd.Series(np.arange(len(X)) % 50, X.index, name="street")
    model = quick(FARMRegressor).fit(old, PRICE[:N_OLD], groups=streets[:N_OLD])
    with pytest.raises(ValueError, match="groups="):
        model.add_rows(new, PRICE[N_OLD:])
    model.add_rows(new.assign(street=streets), PRICE[N_OLD:])
    fresh = quick(FARMRegressor).fit(X.loc[:, model.get_support()], PRICE, groups=streets)
    assert_same_model(model, fresh, X)


@pytest.mark.parametrize("kind", [FARMRegressor, FARMMetric])
def test_the_file_does_not_depend_on_what_a_removed_row_held(kind, tmp_path):
    def without_the_row(secret, number):
        levels = ["low", "mid", "high", secret]
        table = X.assign(grade=X["grade"].cat.set_categories(levels), remark="none", spare="1")
        table.loc["S-9", ["grade", "town", "remark", "spare"]] = secret
        table.loc["S-9", ["area", "floor", "noise"]] = f"{number} m2", number // 300, np.nan
        price = PRICE.mask(X.index == "S-9", number / 1000)
        groups = np.where(X.index == "S-9", secret, ARGUMENTS["groups"]["groups"])
        # The choice of columns may depend on the row, so it is left no room to.
        inputs = table[["town", "spare"]] if kind is FARMMetric else table.drop(columns="remark")
        model = kind(random_state=0, n_jobs=1, max_features=1 if kind is FARMMetric else 3)
        model.fit(inputs, price, groups=groups, carry=table[["remark"]])
        assert secret.encode() in content(model, tmp_path / "m.farm")
        return content(model.remove_rows("S-9"), tmp_path / "m.farm")

    first = without_the_row("Archbishop", 3_101)
    assert b"Archbishop" not in first
    assert first == without_the_row("Zookeeper", 3_777)


def test_a_word_and_a_class_go_with_their_only_rows(tmp_path):
    texts = pd.DataFrame({"text": samples.TEXTS["text"].astype(object)})
    texts.loc[[3, 4], "text"] = ["row says quixotic and one", "row says quixotic and two"]
    labels = np.where(texts["text"].str.contains("quixotic"), "odd one", samples.LABELS)
    model = quick(FARMClassifier).fit(texts, labels)
    assert b"quix" in content(model, tmp_path / "m.farm")
    after = content(model.remove_rows([3, 4]), tmp_path / "m.farm")
    assert b"quix" not in after
    assert b"odd one" not in after
    assert model.classes_.tolist() == ["no", "yes"]


def test_a_model_that_cannot_be_refitted_says_what_remains():
    rows, y = linear(200)
    model = quick(FARMRegressor, max_rows=80).fit(rows, y)
    with pytest.warns(TableWarning, match="only a sample.*removed rows remains"):
        model.remove_rows(model.row_ids_[0])
    with pytest.warns(TableWarning, match="only a sample.*have not learned"):
        model.add_rows(*linear(5, seed=1))
    assert len(model.row_ids_) == 84
    assert model.row_ids_[-5:].min() >= 200

    order = np.argsort(y)
    triplets = np.column_stack([order[:99], order[1:100], order[101:]])
    metric = FARMMetric(random_state=0).fit_triplets(rows, triplets)
    with pytest.warns(TableWarning, match="comparisons.*remains"):
        metric.remove_rows(0)


def test_an_emptied_adapter_does_not_reuse_its_row_numbers():
    adapter = FARMAdapter(random_state=0).fit(samples.VECTORS, samples.LABELS)
    with pytest.warns(TableWarning, match="its map still reflects them"):
        adapter.add_rows(samples.VECTORS[:3]).remove_rows([0, 1, 2])
    adapter.add_rows(samples.VECTORS[3:6])
    assert set(farmetric.similar(adapter, samples.VECTORS[:1])["id"]) == {3, 4, 5}


def test_folds_that_list_rows_give_way_to_the_default_ones():
    rows, y = linear(120)
    model = quick(FARMRegressor, cv=[(np.arange(80), np.arange(80, 120))]).fit(rows, y)
    with pytest.warns(TableWarning, match="default folds"):
        model.remove_rows(119)
    assert len(model.row_ids_) == 119
