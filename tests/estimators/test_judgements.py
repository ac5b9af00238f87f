"""Test an adapter that learns from relevance judgements, and the scores of its search."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.metrics import ndcg_score
from sklearn.preprocessing import normalize

import farmetric
from farmetric import FARMAdapter, TableWarning
from tests.embeddings import judged_search

DOCUMENTS, QUERIES, RELEVANCE = judged_search()
N_TRAIN = 150
JUDGEMENTS = np.argwhere(RELEVANCE[:N_TRAIN])
LATER_QUERIES = QUERIES[N_TRAIN:]
LATER_JUDGEMENTS = np.argwhere(RELEVANCE[N_TRAIN:])


def adapter(**settings):
    return FARMAdapter(**{"random_state": 0, "n_jobs": 1} | settings)


def later_ndcg(embed):
    return ndcg_score(RELEVANCE[N_TRAIN:], embed(LATER_QUERIES) @ embed(DOCUMENTS).T, k=10)


@pytest.fixture(scope="module")
def fitted():
    return adapter().fit_queries(QUERIES[:N_TRAIN], DOCUMENTS, JUDGEMENTS)


def test_the_search_for_new_queries_gains_about_what_the_fit_reports(fitted):
    gain = later_ndcg(fitted.transform) - later_ndcg(normalize)
    assert gain > 0.15
    assert fitted.scores_["adapted"] - fitted.scores_["raw"] == pytest.approx(gain, abs=0.08)


def test_the_raw_score_of_the_fit_is_ndcg_at_10_over_the_whole_corpus(fitted):
    cosines = normalize(QUERIES[:N_TRAIN]) @ normalize(DOCUMENTS).T
    assert fitted.scores_["raw"] == pytest.approx(ndcg_score(RELEVANCE[:N_TRAIN], cosines, k=10))


def test_only_the_documents_are_stored():
    ids = pd.Index([f"d{position}" for position in range(len(DOCUMENTS))], name="doc")
    documents = pd.DataFrame(DOCUMENTS, ids).add_prefix("e").assign(year=2000)
    queries = pd.DataFrame(QUERIES[:N_TRAIN]).add_prefix("e").iloc[:, ::-1]
    model = adapter().fit_queries(queries, documents, JUDGEMENTS, carry="year")
    assert model.strength_ > 0
    everything = farmetric.similar(model, queries[:1], n_neighbors=10_000)
    assert sorted(everything["id"]) == sorted(ids)
    assert (everything["year"] == 2000).all()


@pytest.mark.parametrize("method", ["queries", "pairs", "triplets"])
def test_hard_negatives_do_no_harm(method, fitted):
    queries = QUERIES[:N_TRAIN]
    cosines = np.where(RELEVANCE[:N_TRAIN], -9, normalize(queries) @ normalize(DOCUMENTS).T)
    negatives = np.argsort(-cosines)[:, :7]
    pairs = np.vstack([JUDGEMENTS, np.c_[np.arange(N_TRAIN).repeat(7), negatives.ravel()]])
    grades = np.arange(len(pairs)) < len(JUDGEMENTS)
    one_table = np.vstack([DOCUMENTS, queries])
    if method == "queries":
        model = adapter().fit_queries(queries, DOCUMENTS, np.c_[pairs, grades])
    elif method == "pairs":
        model = adapter().fit_pairs(one_table, pairs + np.r_[len(DOCUMENTS), 0], grades)
    else:
        triplets = np.c_[JUDGEMENTS, negatives[JUDGEMENTS[:, 0], 0]]
        model = adapter().fit_triplets(one_table, triplets + np.r_[len(DOCUMENTS), 0, 0])
    assert later_ndcg(model.transform) > later_ndcg(fitted.transform) - 0.02


def test_repeated_queries_do_not_confirm_random_judgements():
    clicked = np.random.default_rng(0).integers(len(DOCUMENTS), size=15).repeat(10)
    queries = QUERIES[:15].repeat(10, axis=0)
    with pytest.warns(TableWarning, match="did not clearly beat"):
        model = adapter().fit_queries(queries, DOCUMENTS, np.c_[np.arange(150), clicked])
    assert model.strength_ == 0


def test_it_warns_if_shortening_loses_what_the_raw_embeddings_found():
    with pytest.warns(TableWarning, match="do worse than the raw ones|only reduced"):
        adapter(n_components=2).fit_queries(QUERIES[:N_TRAIN], DOCUMENTS, JUDGEMENTS)


def test_threads_change_nothing(fitted):
    threaded = adapter(n_jobs=2).fit_queries(QUERIES[:N_TRAIN], DOCUMENTS, JUDGEMENTS)
    assert_array_equal(threaded.components_, fitted.components_)
    assert threaded.scores_ == fitted.scores_


def test_evaluate_scores_the_stored_rows_beside_the_raw_embeddings(tmp_path):
    model = adapter(n_components=8).fit_queries(QUERIES[:N_TRAIN], DOCUMENTS, JUDGEMENTS)
    farmetric.save(model, tmp_path / "m.farm")
    loaded = farmetric.load(tmp_path / "m.farm")
    scores = farmetric.evaluate(loaded, LATER_QUERIES, LATER_JUDGEMENTS).scores
    assert list(scores) == ["ndcg", "recall", "mrr"]
    assert scores["ndcg"]["adapted"] == pytest.approx(later_ndcg(model.transform))
    assert scores["ndcg"]["raw"] == pytest.approx(later_ndcg(normalize), abs=1e-3)

    loaded.add_rows(-DOCUMENTS[:5]).remove_rows(len(DOCUMENTS) + np.arange(5), relearn=False)
    assert_frame_equal(farmetric.evaluate(loaded, LATER_QUERIES, LATER_JUDGEMENTS).scores, scores)


def test_evaluate_warns_of_the_queries_of_the_fit(fitted):
    with pytest.warns(UserWarning, match="trained on 150 of these 300 queries"):
        farmetric.evaluate(fitted, QUERIES.astype(np.float32), np.argwhere(RELEVANCE))


@pytest.mark.parametrize(
    ("queries", "judgements", "message"),
    [
        (QUERIES[:3], [[3, 0]], "names the query 3, but .* 0 to 2"),
        (QUERIES[:3], [[0, 1], [0, -1]], "Judgement 1 names the document -1"),
        (QUERIES[:3], [[0, 0.5]], "whole numbers"),
        (QUERIES[:3], [["q1", "d1"]], "ids into positions"),
        (QUERIES[:3], [[0, 0, 0], [1, 1, -1]], "no document is relevant"),
        (QUERIES[:3], [[0, 0, np.nan]], "grade of judgement 0"),
        (QUERIES[:3, :5], [[0, 0]], "queries have 5 dimensions"),
        (QUERIES[:3] * np.nan, [[0, 0]], "queries contains NaN"),
    ],
)
def test_bad_input_is_named(queries, judgements, message):
    with pytest.raises(ValueError, match=message):
        adapter().fit_queries(queries, DOCUMENTS, judgements)
