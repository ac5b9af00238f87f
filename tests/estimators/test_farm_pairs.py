"""Test `FARM.fit_pairs`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.datasets import load_wine
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import farmetric
from farmetric import FARM

_rng = np.random.default_rng(0)
X = _rng.normal(size=(300, 8))
PAIRS = _rng.integers(300, size=(1500, 2))
# Only two columns make rows alike.
GAPS = np.linalg.norm((X[PAIRS[:, 0]] - X[PAIRS[:, 1]])[:, [2, 5]], axis=1)
ALIKE = GAPS < 1


def fitted(rows, *pairs):
    return FARM(random_state=0, n_jobs=1).fit_pairs(rows, *pairs)


@pytest.mark.parametrize(
    ("rows", "given"),
    [
        (X, (PAIRS[ALIKE],)),
        (X, (PAIRS, ALIKE)),
        (X, (PAIRS, -GAPS)),
        (X, (PAIRS, 5 - np.minimum(GAPS.round(), 4))),
        (sparse.csr_array(X), (PAIRS, ALIKE)),
    ],
    ids=["similar", "binary", "graded", "stars", "sparse"],
)
def test_every_kind_of_score_teaches_the_distance_behind_it(rows, given):
    model = fitted(rows, *given)
    assert model.feature_importances_[[2, 5]].sum() > 0.8
    assert spearmanr(model.pair_distance(X[PAIRS]), GAPS).statistic > 0.97


def test_only_the_order_of_the_scores_counts():
    for first, second in (ALIKE, 2 * ALIKE - 1), (-GAPS, np.exp(-GAPS)):
        assert_array_equal(*(fitted(X, PAIRS, each).components_ for each in (first, second)))


def test_pairs_of_wines_beat_the_euclidean_distance_on_new_wines(tmp_path):
    wines, kinds = load_wine(return_X_y=True)
    seen = 2 * np.random.default_rng(0).integers(89, size=(900, 2))
    model = fitted(wines, seen[kinds[seen[:, 0]] == kinds[seen[:, 1]]])
    new = seen + 1
    differ = kinds[new[:, 0]] != kinds[new[:, 1]]
    euclidean = np.linalg.norm(np.subtract(*scale(wines)[new.T]), axis=1)
    learned = model.pair_distance(wines[new])
    assert roc_auc_score(differ, learned) > roc_auc_score(differ, euclidean) + 0.03
    farmetric.save(model, tmp_path / "wines.farm")
    assert_array_equal(farmetric.load(tmp_path / "wines.farm").pair_distance(wines[new]), learned)


def test_bad_pairs_are_named():
    with pytest.raises(ValueError, match=r"Pair 1 is \[2, 300\]"):
        fitted(X, [[0, 1], [2, 300]])
    with pytest.raises(ValueError, match="No pair has a score above 0"):
        fitted(X, PAIRS, np.zeros(len(PAIRS)))
