import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import farmetric
from farmetric import FARM, FARMMetric, TableWarning, relations

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(600, 8)), columns=list("abcdefgh"))
Y = 4 * (X["a"] + X["b"] > 0) + 2 * (X["c"] > X["d"]) + (X["e"] > 0)
# Strengths are in standard units, so these change none.
RAW = X * [1, 1000, 0.01, 1, 1, 1, 1, 1] + 50


def strengths(model):
    frame = relations(model)
    return {"".join(sorted([a, b])): strength for a, b, strength in frame.itertuples(index=False)}


@pytest.mark.parametrize(
    "kind", ["FARM", "FARMCV", "FARMMetric", "FARMClassifier", "FARMRegressor", "FARMSelector"]
)
@pytest.mark.slow
def test_a_planted_sum_and_difference_come_first_with_their_signs(kind, effort, tmp_path):
    effort(metric_steps=100)
    y = np.sin(X["a"] + X["b"]) + (X["c"] - X["d"]).abs() if kind == "FARMRegressor" else Y
    more = {"n_resamples": 2} if kind == "FARMSelector" else {}
    model = getattr(farmetric, kind)(random_state=0, n_jobs=1, **more).fit(RAW, y)
    found = strengths(model)
    assert set(list(found)[:2]) == {"ab", "cd"}
    assert found["ab"] > 0.6
    assert found["cd"] < -0.6
    farmetric.save(model, tmp_path / "m.farm")
    assert strengths(farmetric.load(tmp_path / "m.farm")) == found


@pytest.mark.parametrize("variant", ["combined", "full", "weights"])
def test_strengths_and_their_order_are_those_of_the_mahalanobis_matrix(variant):
    model = FARM(variant=variant, random_state=0).fit(RAW, Y)
    matrix = model.get_mahalanobis_matrix() * np.outer(RAW.std(), RAW.std())
    frame, n_kept = relations(model), model.get_support().sum()
    assert frame.columns.tolist() == ["first", "second", "strength"]
    assert len(frame) == n_kept * (n_kept - 1) // 2
    i, j = (RAW.columns.get_indexer(frame[side]) for side in ("first", "second"))
    expected = matrix[i, j] / np.sqrt(matrix[i, i] * matrix[j, j])
    np.testing.assert_allclose(frame["strength"], expected, atol=1e-3)
    assert np.diff(np.abs(matrix[i, j])).max() <= 2e-3 * matrix.max()


def test_the_l1_penalty_leaves_the_planted_relations_and_zeroes_others():
    first = FARM(metric_penalty="l1", random_state=0).fit(X, Y)
    alpha = 30 * first.weight_alpha_
    sparse = strengths(FARM(alpha, metric_penalty="l1", random_state=0).fit(X, Y))
    dense = strengths(FARM(alpha, random_state=0).fit(X, Y))
    assert {pair for pair, strength in sparse.items() if abs(strength) > 0.1} == {"ab", "cd"}
    assert sum(strength == 0 for strength in sparse.values()) >= 4
    assert sum(strength == 0 for strength in dense.values()) <= 1


def test_gaps_and_codes_keep_a_sign_and_a_category_has_none():
    table = X[["a", "b", "c"]].assign(side=np.where(X["d"] > 0, "left", "right"))
    table.loc[::20, "a"], table.loc[5::20, "b"] = np.nan, -9
    y = 2 * (X["a"] > X["b"]) + (X["c"] > np.sign(X["d"]))
    found = strengths(FARMMetric(special_values={"b": [-9]}, random_state=0).fit(table, y))
    assert found["ab"] < -0.6
    assert min(found["aside"], found["bside"], found["cside"]) >= 0
    assert found["cside"] > 0


def test_one_column_has_no_pair_and_very_many_are_cut_with_a_warning():
    assert relations(FARM(random_state=0).fit(X[["e"]], X["e"] > 0)).shape == (0, 3)
    wide = FARM(0, n_components=2, random_state=0).fit(RNG.normal(size=(20, 3000)), [0, 1] * 10)
    with pytest.warns(TableWarning, match="Only the 1,000 most important"):
        assert len(relations(wide)) == 1000 * 999 // 2


def test_what_has_no_metric_is_refused():
    with pytest.raises(NotFittedError):
        relations(FARM())
    with pytest.raises(TypeError, match="not FARMAdapter"):
        relations(farmetric.FARMAdapter())
