"""`FARMMetric` keeps different unseen values apart, and scores itself on whole new records."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

import farmetric
from farmetric import FARMMetric
from farmetric.metric.triplets.supervision import Pairs
from farmetric.table_metric.supervision import merge_linked_groups

pytestmark = pytest.mark.filterwarnings("ignore::farmetric.TableWarning")


def records(n_people, seed, typos=0.1):
    """Return two records of each person, with typos in the second, and the matching pairs."""
    rng = np.random.default_rng(seed)
    letters = rng.choice(list("abcdefghiklmnoprstu"), (n_people, 3, 7))
    names = [["".join(word) for word in person] for person in letters]
    first = pd.DataFrame(names, columns=["first", "last", "town"])
    second = first.mask(rng.random(first.shape) < typos, first + "x")
    pairs = np.column_stack([np.arange(n_people), n_people + np.arange(n_people)])
    return pd.concat([first, second], ignore_index=True), pairs


@pytest.fixture(scope="module")
def linker():
    kinds = dict.fromkeys(["first", "last", "town"], "category")
    return FARMMetric(column_kinds=kinds, random_state=0).fit_pairs(*records(150, 0, typos=0.3))


def test_strangers_are_as_far_apart_as_known_people(linker):
    known = pdist(linker.transform(records(150, 0)[0][:150]))
    strangers = pdist(linker.transform(records(150, 1)[0][:150]))
    assert np.median(strangers) == pytest.approx(np.median(known), rel=0.2)
    assert strangers.min() > 0.2 * np.median(known)


def test_an_unseen_value_has_one_place_in_any_batch_and_after_saving(linker, tmp_path):
    new = records(40, 1)[0]
    farmetric.save(linker, tmp_path / "m.farm")
    alone = farmetric.load(tmp_path / "m.farm").transform(new[7:8].map(str.upper))
    np.testing.assert_allclose(alone[0], linker.transform(new)[7], atol=1e-6)


def test_the_held_out_score_is_that_of_new_records(linker):
    new, pairs = records(400, 2, typos=0.3)
    points = linker.transform(new)
    matches = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    wrong = np.mean(matches[:, None] >= pdist(points[:60]))
    assert linker.held_out_["learned"] == pytest.approx(wrong, abs=0.03)
    assert wrong < 0.1


@pytest.mark.parametrize("is_ordered", [False, True])
def test_unseen_categories_are_apart_and_favour_no_known_one(is_ordered):
    rng = np.random.default_rng(0)
    soils = pd.Categorical(rng.choice(["clay", "loam", "sand"], 200), ordered=is_ordered)
    X = pd.DataFrame({"soil": soils, "rain": rng.normal(size=200)})
    model = FARMMetric(random_state=0).fit(X, X["rain"] > np.where(soils == "clay", 1, -1))
    points = model.transform(pd.DataFrame({"soil": ["peat", "silt", "clay", "sand"], "rain": 0}))
    distances = cdist(points, points)
    assert distances[0, 1] > 0.2 * distances[2, 3]
    np.testing.assert_allclose(distances[0, 2:], distances[1, 2:], rtol=1e-5)


def test_texts_of_unknown_words_are_apart():
    rng = np.random.default_rng(0)
    topics = np.array([["refund", "invoice", "card", "my"], ["login", "error", "app", "my"]])
    y = np.arange(120) % 2
    X = pd.DataFrame({"text": [" ".join(rng.choice(topics[label], 8)) for label in y]})
    model = FARMMetric(random_state=0).fit(X, y)
    strangers = pdist(model.transform(pd.DataFrame({"text": ["zzyzx qwq", "パスワード"]})))
    assert strangers[0] > 0.2 * np.median(pdist(model.transform(X)))


def test_matching_records_are_held_out_together_but_a_long_chain_is_not():
    chain = np.column_stack([np.arange(5, 39), np.arange(6, 40)])
    pairs = np.vstack([[[0, 1], [2, 1], [3, 4]], chain])
    scores = np.r_[1, 1, 0, np.ones(len(chain))]
    codes = merge_linked_groups(Pairs(pairs, scores, 0), np.arange(40))
    assert codes.tolist() == [0, 0, 0, *range(3, 40)]
