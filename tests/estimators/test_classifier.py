"""Test the interface and the predictions of `FARMClassifier`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss, roc_auc_score

from farmetric import FARMClassifier, TableWarning
from farmetric._core.effort import Effort
from tests.efforts import using
from tests.estimators.samples import mixed_frame, quick, two_of

FRAME, LABELS = mixed_frame()
NEW, TRUTH = mixed_frame(seed=1)
X, Y = two_of(5, n_rows=100)


def fixed(**settings):
    return quick(FARMClassifier, **settings)


@pytest.fixture(scope="module")
def model():
    with using(Effort()):
        return FARMClassifier(random_state=0, n_jobs=1).fit(FRAME, LABELS)


def test_a_raw_frame_with_defaults(model):
    assert model.score(NEW, TRUTH) > 0.9
    assert FRAME.columns[model.get_support()].tolist() == ["dose", "clinic"]
    assert model.feature_importances_.sum() == pytest.approx(1)
    np.testing.assert_array_equal(model.feature_importances_ > 0, model.get_support())


def test_columns_are_reported_by_name(model):
    columns = model.columns_
    assert columns.index.tolist() == FRAME.columns.tolist()
    assert " ".join(columns.kind) == "id number category category boolean date number constant text"
    left_out = columns.index[columns.note.str.startswith("left out: ")]
    assert left_out.tolist() == ["patient_id", "country"]
    assert model.row_ids_.tolist() == FRAME.patient_id.tolist()


def test_probabilities_are_smooth_and_calibrated(shipped):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 3))
    chance = 1 / (1 + np.exp(-2 * rows[:, 0]))
    y = rng.random(900) < chance
    model = FARMClassifier(random_state=0, n_jobs=1).fit(rows[:400], y[:400])
    new = rows[400:]
    truth = y[400:]
    best = chance[400:]
    probabilities = model.predict_proba(new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() > 0
    assert len(np.unique(probabilities.round(6))) > 300
    assert log_loss(truth, probabilities) < log_loss(truth, best) + 0.06
    assert roc_auc_score(truth, probabilities[:, 1]) > roc_auc_score(truth, best) - 0.04
    np.testing.assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(new))


def test_a_row_is_predicted_alike_in_any_batch(model, block_cells):
    whole = model.predict_proba(NEW)
    np.testing.assert_allclose(model.predict_proba(NEW.iloc[[7]]), whole[[7]], atol=1e-4)
    block_cells(600)
    np.testing.assert_allclose(model.predict_proba(NEW), whole, atol=1e-4)


def test_polars_equals_pandas():
    ours = fixed().fit(pl.from_pandas(FRAME), pl.Series(LABELS))
    theirs = fixed().fit(FRAME, LABELS)
    pd.testing.assert_frame_equal(ours.columns_, theirs.columns_)
    np.testing.assert_allclose(ours.predict_proba(pl.from_pandas(NEW)), theirs.predict_proba(NEW))


def test_an_unseen_category_is_named_once(model):
    with pytest.warns(TableWarning, match="'clinic'.*'west'") as caught:
        assert len(model.predict(NEW.assign(clinic="west"))) == len(NEW)
    assert len(caught) == 1
    assert caught[0].filename == __file__


def test_a_declared_leak_is_kept_with_a_warning():
    frame = FRAME.assign(bill=np.where(LABELS == "ill", "due", "none"))
    with pytest.warns(TableWarning, match="determined by 'bill'") as caught:
        leaky = fixed(column_kinds={"bill": "category"}).fit(frame, LABELS)
    assert leaky.columns_.kept["bill"]
    assert caught[0].filename == __file__


def test_kneighbors_are_the_nearest_after_transform(model):
    distances, indices = model.kneighbors(NEW, 4)
    between = cdist(model.transform(NEW), model.transform(FRAME))
    np.testing.assert_allclose(distances, np.sort(between)[:, :4], atol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(between, indices, 1), distances, atol=1e-4)
    assert model.kneighbors(NEW, return_distance=False).shape == (300, model.n_neighbors_)
    with pytest.raises(ValueError, match="n_neighbors=300, but there are 299 rows"):
        model.kneighbors(n_neighbors=300)


def test_a_training_row_is_left_out_by_index_and_its_copies_stay():
    model = fixed().fit(np.vstack([X, X[[7, 7]]]), np.append(Y, Y[[7, 7]]))
    distances, indices = model.kneighbors(n_neighbors=2)
    assert indices[[7, 100, 101]].tolist() == [[100, 101], [7, 101], [7, 100]]
    assert not distances[[7, 100, 101]].any()


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"])[Y],
        Y.astype(bool),
        2 * Y - 1,
        pd.Series(Y, dtype="Int64"),
        pd.Series(Y, dtype="boolean"),
        pd.Categorical.from_codes(Y, [30, 10]),
        pd.Series(pd.Categorical.from_codes(Y, ["None", "007", "unused"])),
    ],
)
def test_labels_come_back_in_their_own_type(labels):
    predicted = fixed(n_neighbors=1).fit(X, labels).predict(X)
    given = np.asarray(labels).tolist()
    assert predicted.tolist() == given
    assert type(predicted.tolist()[0]) is type(given[0])


def test_choices_can_be_fixed():
    model = fixed(encoding="piecewise", n_neighbors=7).fit(X, Y)
    assert (model.encoding_, model.n_neighbors_) == ("piecewise", 7)
    assert fixed(n_neighbors=500).fit(X, Y).n_neighbors_ == 100


def test_numpy_integers_as_settings():
    model = fixed(n_neighbors=np.uint8(90), max_features=np.uint8(40)).fit(X, Y)
    np.testing.assert_array_equal(
        model.predict_proba(X), fixed(n_neighbors=90).fit(X, Y).predict_proba(X)
    )
    assert model.kneighbors(X, np.uint8(99))[0].shape == (100, 99)


def test_piecewise_is_chosen_for_bent_columns():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 6))
    y = np.abs(rows).sum(axis=1) > 4.7
    assert quick(FARMClassifier, encoding="auto").fit(rows, y).encoding_ == "both"


def test_a_wild_cell_and_a_heavy_tail_wreck_nothing():
    rows, y = two_of(6, n_rows=500)
    rows[3, 1] = 1e12
    rows[:, 4] = np.sinh(2 * rows[:, 4])
    assert quick(FARMClassifier).fit(rows[:200], y[:200]).score(rows[200:], y[200:]) > 0.85


def test_max_features_counts_source_columns():
    model = fixed(max_features=2, encoding="piecewise").fit(FRAME, LABELS)
    assert FRAME.columns[model.get_support()].tolist() == ["dose", "clinic"]


def test_max_features_keeps_the_column_that_predicts_best_alone():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=200), "b": rng.choice(list("pqrstu"), 200)})
    y = frame.b.isin(list("prt")) ^ (frame.a > 1.3)
    model = quick(FARMClassifier, max_features=1).fit(frame, y)
    assert model.get_support().tolist() == [False, True]


def test_class_weight_moves_the_boundary():
    rng = np.random.default_rng(0)
    y = np.where(np.arange(300) % 5, "common", "rare")
    train, new = rng.normal(size=(2, 300, 2)) + (y == "rare")[:, None]
    plain, balanced, heavy = (
        np.mean(fixed(class_weight=weight).fit(train, y).predict(new)[y == "rare"] == "rare")
        for weight in (None, "balanced", {"rare": 30})
    )
    assert plain + 0.1 < balanced < heavy


def test_a_class_of_weight_zero_is_not_predicted_where_others_are_near():
    assert fixed(class_weight={0: 0}, n_neighbors=100).fit(X, Y).predict(X).all()


@pytest.mark.parametrize("weight", [{"x": 1}, {0: -1}, {0: 0, 1: 0}, {0: "a"}, "even", [1, 2]])
def test_bad_class_weight(weight):
    with pytest.raises(ValueError, match=r"^class_weight"):
        fixed(class_weight=weight).fit(X, Y)


def test_the_model_does_not_follow_later_changes_to_the_callers_array():
    rows = X.copy()
    model = fixed().fit(rows, Y)
    before = model.predict_proba(X)
    np.testing.assert_array_equal(rows, X)
    rows[:] = 0
    np.testing.assert_array_equal(model.predict_proba(X), before)
