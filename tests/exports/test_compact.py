import pickle
import warnings
import zipfile
from dataclasses import replace
from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import r2_score

import farmetric
from farmetric.data.tables import as_table
from farmetric.numerics.threads import SERIAL
from farmetric.numerics.trees.boosting import read_trees
from farmetric.numerics.trees.forest import Forest
from farmetric.numerics.trees.shapley import LeafPaths
from tests.efforts import current_effort
from tests.loans import DEBTS, N_TRAIN, TOWN, answers, full, new_rows, small, table

TASKS = "number", "two", "three"


@pytest.mark.slow
def test_it_follows_the_full_model_about_as_closely_as_it_says(shipped):
    taught, X, truth = farmetric.compact(full("number")), new_rows(), table()[1]["number"][N_TRAIN:]
    r2 = r2_score(full("number").predict(X), taught.predict(X))
    assert r2 > 0.95
    assert taught.fidelity_["r2"] == pytest.approx(r2, abs=0.03)
    lower, upper = taught.predict_interval(X).T
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("task", TASKS)
def test_it_follows_the_full_model_for_each_task(task):
    assert r2_score(answers(full(task), new_rows()), answers(small(task), new_rows())) > 0.7


def test_ten_classes_have_trees_small_enough_to_plan_as_sql():
    X, y = load_digits(return_X_y=True)
    model = farmetric.FARMClassifier(random_state=0, n_jobs=1).fit(X[:300, 16:32], y[:300])
    with warnings.catch_warnings(action="ignore"):
        forests = farmetric.compact(model)._record.student.forests
    n_splits = sum(len(forest.values) - len(forest.roots) for forest in forests) / 2
    assert n_splits / current_effort().student_rounds <= 110


def test_its_ranges_follow_the_coverage():
    X = new_rows()
    half, usual = (small("number").predict_interval(X, x) for x in (0.5, 0.9))
    assert (
        np.diff(np.c_[usual[:, 0], half[:, 0], small("number").predict(X), half[:, 1], usual[:, 1]])
        >= 0
    ).all()


@pytest.mark.parametrize("task", ["number", "two"])
def test_a_monotone_column_holds_exactly_for_the_class_that_is_looked_for(task):
    for name, sign, grid in (DEBTS, 1, np.arange(-3, 8)), ("income", -1, np.geomspace(1, 1e7, 150)):
        rows = pd.DataFrame(new_rows().to_numpy().repeat(len(grid), 0), columns=new_rows().columns)
        rows[name] = np.tile(grid, 120)
        steps = sign * np.diff(answers(small(task), rows)[:, 0].reshape(120, -1))
        assert steps.min() >= 0
        assert steps.max() > 0
    assert getattr(small(task), "positive_", "bad") == "bad"


@pytest.mark.parametrize(
    ("task", "monotone", "message"),
    [
        ("two", {"incom": 1}, "no column 'incom'"),
        ("two", {"income": 2}, "must be 1 or -1"),
        ("two", {TOWN: 1}, "has no order"),
        ("two", ["income"], "must be a dict"),
        ("three", {"income": 1}, "3 classes"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(task, monotone, message):
    with pytest.raises(ValueError, match=message):
        farmetric.compact(full(task), monotone)


@pytest.mark.parametrize("task", TASKS)
def test_it_saves_loads_and_holds_no_row(task, tmp_path):
    farmetric.save(small(task), path := tmp_path / "small.farm")
    with zipfile.ZipFile(path) as zipped:
        content = b"".join(map(zipped.read, zipped.namelist()))
    incomes = table()[0]["income"][:N_TRAIN].dropna().to_numpy()
    for held in content, pickle.dumps(small(task)):
        assert b"L-7" not in held
        assert b"Lonelyville" not in held
        assert not any(each.tobytes() in held for each in incomes)
    loaded = farmetric.load(path)
    assert_array_equal(answers(loaded, new_rows()), answers(small(task), new_rows()))
    evaluation = farmetric.evaluate(loaded, new_rows(), table()[1][task][N_TRAIN:])
    guess = farmetric.evaluate(full(task), new_rows(), table()[1][task][N_TRAIN:]).scores.iloc[-1]
    pd.testing.assert_series_equal(evaluation.scores.iloc[-1], guess)
    assert all(evaluation.beats.values())
    with pytest.raises(TypeError, match="holds no rows"):
        farmetric.similar(loaded, new_rows())


def test_a_tree_that_reads_past_its_bins_is_refused(tmp_path):
    model = pickle.loads(pickle.dumps(small("two")))
    student = model._record.student
    bad = replace(student.forests[0], thresholds=student.forests[0].thresholds + 300)
    model._set_record(replace(model._record, student=replace(student, forests=(bad,))))
    farmetric.save(model, tmp_path / "bad.farm")
    with pytest.raises(ValueError, match="damaged"):
        farmetric.load(tmp_path / "bad.farm")


def enumerated(predict, row, background, groups):
    count = groups.max() + 1
    masks = np.array(list(product([False, True], repeat=count)))
    worths = {tuple(x): predict(np.where(x[groups], row, background)).mean() for x in masks}
    return [
        sum(
            (worths[tuple(x | own)] - worths[tuple(x)]) / (count * comb(count - 1, x.sum()))
            for x in masks[~masks[:, i]]
        )
        for i, own in enumerate(np.eye(count, dtype=bool))
    ]


@pytest.mark.parametrize("task", ["number", "two"])
def test_contributions_are_the_exact_shapley_values_of_the_trees(task):
    student, own = small(task)._record.student, answers(small(task), new_rows())[:, -1]
    X = new_rows()[(student.limits[0] < own) & (own < student.limits[1])][:3]
    groups = np.array([feature.column for feature in student.features])
    expected = [
        enumerated(lambda x: student.forests[0].predict(x, SERIAL), row, student.background, groups)
        for row in student.bins(student.encoding.cells(as_table(X)))
    ]
    assert len(set(groups)) < len(groups)
    # The trees are for the second class, and the positive one is the first.
    sign = -1 if task == "two" else 1
    assert_allclose(sign * farmetric.explain(small(task), X).contributions, expected, atol=1e-8)


def test_the_values_of_deep_trees_are_those_of_shap():
    import lightgbm
    import shap

    rows = np.random.default_rng(0).integers(9, size=(2000, 12)).astype("f")
    y = np.sin(rows[:, :3].prod(axis=1) / 40) + rows[:, 3:].max(axis=1) * rows[:, 0] / 30
    settings = {"max_depth": 8, "num_leaves": 60, "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, y), 10)
    paths = LeafPaths.of(Forest(12, 1, **read_trees(booster.model_to_string())), np.arange(12))
    theirs = shap.TreeExplainer(booster, rows[:30], feature_perturbation="interventional")
    ours = paths.shapley_values(rows[30:90], rows[:30], 12, SERIAL)
    assert_allclose(ours, theirs.shap_values(rows[30:90]), atol=1e-6)


def test_it_takes_text_vectors_and_sparse_rows_but_sql_and_onnx_refuse_the_first_two(tmp_path):
    rng = np.random.default_rng(0)
    y, words = rng.integers(2, size=200), [["late", "again", "owed"], ["paid", "early", "thanks"]]
    texts = [f"case {i} was " + " ".join(rng.choice(words[each], 4)) for i, each in enumerate(y)]
    vectors = rng.normal(size=(200, 40)) + y[:, None]
    tables = {
        "free text": pd.DataFrame({"note": texts}),
        "vectors": pd.DataFrame({"note": list(vectors)}),
    }
    for what, X in (*tables.items(), (None, sparse.csr_array(vectors[:, :8].clip(0)))):
        model = farmetric.FARMClassifier(random_state=0, n_jobs=1).fit(X[:160], y[:160])
        farmetric.export(model, tmp_path / "small.farm")
        assert farmetric.load(tmp_path / "small.farm").score(X[160:], y[160:]) > 0.7
        for name in ("a.sql", "a.onnx") if what else ():
            with pytest.raises(ValueError, match=f"Column 'note' holds {what}"):
                farmetric.export(model, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["small.farm"]


def test_it_follows_a_trend_past_the_last_date():
    rng = np.random.default_rng(0)
    days = pd.date_range("2022-01-01", periods=500)
    X = pd.DataFrame({"sold": days, "size": rng.normal(size=500)})
    y = 100 + np.arange(500) / 10 + 5 * X["size"] + rng.normal(size=500)
    model = farmetric.FARMRegressor(random_state=0, n_jobs=1).fit(X[:400], y[:400], time="sold")
    compact = farmetric.compact(model)
    assert abs(np.mean(compact.predict(X[450:]) - model.predict(X[450:]))) < 2.5
    with pytest.warns(UserWarning, match="latest training value"):
        assert compact.predict({"size": 0.0}) == compact.predict({"size": 0.0, "sold": days[399]})
