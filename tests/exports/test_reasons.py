import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import farmetric
from tests.loans import N_TRAIN, TAUGHT, answers, full, new_rows, small, table


@pytest.mark.parametrize("task", ["number", "two", "three"])
@pytest.mark.slow
def test_fast_contributions_add_up_and_are_near_the_sampled_ones_in_any_batch(task, effort):
    effort(**TAUGHT)
    X = new_rows()
    for model in small(task), full(task):
        why, real = farmetric.explain(model, X, fast=True), answers(model, X)
        real = real.max(axis=1) if task == "three" else real[:, 0]
        assert why.contributions.index.equals(X.index)
        assert_allclose(why.baseline + why.contributions.sum(axis=1), real, atol=1e-9)
        alone = farmetric.explain(model, X.iloc[5].to_dict(), fast=True).contributions
        assert_allclose(alone, why.contributions[5:6], atol=1e-6)
    sampled = farmetric.explain(full(task), X[:6])
    assert list(sampled.contributions.index) == list(range(400, 406))
    assert_allclose(why.baseline[:6], sampled.baseline)
    exact = sampled.contributions.to_numpy()
    assert np.linalg.norm(why.contributions[:6] - exact) < 0.35 * np.linalg.norm(exact)


@pytest.mark.parametrize("kind", [full, small])
def test_reasons_and_contributions_are_for_the_positive_class(kind):
    X, model = new_rows(), kind("two")
    why = farmetric.explain(model, X, fast=True)
    reasons, points = why.reasons(3, {"income": "Low pay"}), 100 * why.contributions
    assert set(why.summary["label"]) == {"bad"}
    assert set(reasons["label"]) == {"bad"}
    assert list(reasons["id"]) == list(X["loan_id"])
    assert_allclose(reasons["probability"], model.predict_proba(X)[:, 0])
    assert 0 < reasons["reason_3"].isna().sum() < len(X)
    for index, line in reasons.iterrows():
        raising = points.loc[index].nlargest(3).loc[lambda x: x > 0]
        assert line.filter(like="points").dropna().tolist() == pytest.approx(raising.tolist())
        for rank, name in enumerate(raising.index, 1):
            assert line[f"reason_{rank}"] == {"income": "Low pay"}.get(name, name)
            assert line[f"value_{rank}"] == X.at[index, name] or pd.isna(X.at[index, name])


def test_a_named_class_is_part_of_the_model(tmp_path):
    X, targets = table()
    model = farmetric.FARMClassifier(positive="2", cv=2, random_state=0, n_jobs=1)
    farmetric.save(model.fit(X[:100], targets["three"][:100]), tmp_path / "m.farm")
    model = farmetric.load(tmp_path / "m.farm").add_rows(X[100:101], [-1])
    assert model.positive_ == 2
    assert farmetric.evaluate(model, new_rows(), targets["three"][N_TRAIN:]).positive == 2
    reasons = farmetric.explain(model, new_rows()[:2]).reasons(1)
    named = farmetric.explain(model, new_rows()[:2], label=2).contributions
    assert list(reasons.index) == [N_TRAIN, N_TRAIN + 1]
    assert_allclose(reasons["points_1"].fillna(0), 100 * named.max(axis=1).clip(0))
    with pytest.raises(ValueError, match="no class 'seven'"):
        copy.copy(model).set_params(positive="seven").fit(X[:100], targets["three"][:100])


def test_a_number_has_its_largest_reasons_either_way():
    why = farmetric.explain(small("number"), new_rows())
    assert_allclose(why.reasons(1)["points_1"].abs(), why.contributions.abs().max(axis=1))
    assert why.reasons(1)["points_1"].min() < 0
    with pytest.raises(ValueError, match="positive integer"):
        why.reasons(0)


@pytest.mark.parametrize("task", ["number", "two", "three"])
def test_a_dict_is_a_row_and_gets_the_answer_that_it_gets_in_a_batch(task):
    rows = new_rows().to_dict("records")
    for model in full(task), small(task):
        expected = answers(model, new_rows())
        assert_allclose(answers(model, rows), expected, 1e-9)
        assert_allclose(np.vstack([answers(model, row) for row in rows[:40]]), expected[:40], 1e-6)
