import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from farmetric import FARMRegressor, TableWarning, assess, evaluate
from farmetric.estimators.questions.records import fitted_model
from farmetric.predictor.targets.classes.measures import gains
from farmetric.predictor.targets.classes.scores import ClassScorer
from farmetric.predictor.targets.numbers.scores import NumberScorer
from farmetric.predictor.targets.scores import Truth

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore:No column is more", "ignore:The target is almost determined"
    ),
]
PATIENT = np.repeat(np.arange(100), 4)


def visits(seed=0):
    """Each patient has a look of their own, and a label that is pure chance."""
    rng = np.random.default_rng(seed)
    looks = rng.normal(size=(100, 4))[PATIENT] + 0.2 * rng.normal(size=(400, 4))
    order = rng.permutation(400)
    frame = pd.DataFrame(looks).add_prefix("x").assign(patient_id=PATIENT)
    return frame.iloc[order].reset_index(drop=True), (rng.random(100) < 0.5)[PATIENT][order]


def test_the_scores_of_a_rare_class_are_scikit_learns(quick):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(1400) < 0.1, "bad", "good")
    X = rng.normal(size=(1400, 2)) + 1.2 * (y == "bad")[:, None]
    model, hits = quick().fit(X[:400], y[:400]), y[400:] == "bad"
    result, risks = evaluate(model, X[400:], y[400:]), model.predict_proba(X[400:])[:, 0]
    assert (result.positive, result.headline, result.beats) == (
        "bad",
        "auc",
        {"majority class": True},
    )
    expected = {
        "auc": metrics.roc_auc_score(hits, risks),
        "average_precision": metrics.average_precision_score(hits, risks),
        "precision": metrics.precision_score(hits, risks > 0.5),
        "recall": metrics.recall_score(hits, risks > 0.5),
        "lift": hits[np.argsort(-risks)[:100]].mean() / hits.mean(),
    }
    assert result.scores.loc["FARM", list(expected)].to_dict() == pytest.approx(expected)
    assert result.scores.loc["majority class", ["auc", "lift"]].tolist() == pytest.approx([0.5, 1])
    assert evaluate(model, X[400:], y[400:], positive="good").scores["recall"]["FARM"] > 0.9


def test_tied_rows_are_found_together():
    rows, found = gains(np.array([0.9, 0.5, 0.5, 0.1]), np.arange(4) < 2, np.ones(4))
    assert (rows.tolist(), found.tolist()) == ([0, 0.25, 0.75, 1], [0, 0.5, 1, 1])


@pytest.mark.parametrize("measure", ["auc", "accuracy", "rmse"])
def test_a_lead_by_chance_is_seldom_called_clear(measure):
    scorer = NumberScorer() if measure == "rmse" else ClassScorer()
    rng = np.random.default_rng(0)
    calls = []
    for _ in range(300):
        truth = Truth(rng.integers(2, size=200), np.ones(200), positive=1)
        guesses = truth.values + rng.normal(size=(3, 200)) * [[1], [1], [0.4]]
        if measure == "rmse":
            rival, *ours = guesses[..., None]
        else:
            rival, *ours = [np.c_[1 - p, p] for p in stats.norm.cdf(guesses - 0.5)]
        calls.append([scorer.clearly_beats(None, each, rival, truth, measure) for each in ours])
    by_chance, real = np.mean(calls, axis=0)
    assert 0.005 < by_chance < 0.05
    assert real > 0.95


def test_a_regressor_stands_beside_the_mean_and_a_linear_model():
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = X[:, 0] ** 2 + X[:, 1] + 0.2 * X[:, 2]
    result = assess(FARMRegressor(cv=2, n_jobs=1), X[:, :2], y)
    rows, ours = result.predictions, result.scores.loc["FARM"]
    assert result.beats == {"linear model": True, "mean": True}
    assert ours["rmse"] == pytest.approx(
        metrics.root_mean_squared_error(y[rows["id"]], rows["prediction"])
    )
    assert ours["mae"] == pytest.approx(
        metrics.mean_absolute_error(rows["label"], rows["prediction"])
    )
    assert ours["r2"] == pytest.approx(metrics.r2_score(rows["label"], rows["prediction"]))
    assert ours["coverage"] == rows["label"].between(rows["lower"], rows["upper"]).mean()


def test_a_repeated_whole_number_id_is_held_out_whole(quick):
    X, y = visits()
    result = assess(quick(), X, y)
    assert set(result.rows["patient_id"]).isdisjoint(X["patient_id"][result.model.row_ids_])
    assert result.scores["accuracy"]["FARM"] < 0.75


def test_a_column_of_groups_is_held_out_whole_and_not_learned_from(quick):
    X, y = visits()
    X = X.rename(columns={"patient_id": "person"})
    result = assess(quick(), X, y, groups="person")
    assert "person" not in result.model.columns_.index
    assert set(X["person"][result.predictions["id"]]).isdisjoint(X["person"][result.model.row_ids_])


def test_copies_that_differ_by_an_export_time_stay_together(quick):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 4))[PATIENT]).add_prefix("x")
    X["exported"] = pd.Timestamp("2024") + pd.to_timedelta(np.arange(400) % 4, "D")
    with pytest.warns(TableWarning, match="duplicates except for 'exported'"):
        result = assess(quick(), X, (rng.random(100) < 0.5)[PATIENT])
    assert set(PATIENT[result.predictions["id"]]).isdisjoint(PATIENT[result.model.row_ids_])


def test_duplicates_with_different_labels_are_scored_in_their_true_proportions(quick):
    # Nine in ten cases of each profile have the label that its first column suggests.
    X = pd.DataFrame(np.tile(np.random.default_rng(0).normal(size=(200, 4)), (10, 1)))
    y = (X[0] > 0) ^ (X.index < 200)
    with pytest.warns(TableWarning, match="are duplicates"):
        result = assess(quick(), X.add_prefix("x"), y)
    assert result.scores["accuracy"]["FARM"] == pytest.approx(0.9, abs=0.1)


def test_rows_linked_through_ids_and_copies_together_stay_on_one_side(quick):
    # Each patient's last visit was filed again under the next patient, in chains of five.
    X, patient = np.random.default_rng(0).normal(size=(400, 4)), PATIENT.copy()
    copied = np.flatnonzero((np.arange(400) % 4 == 0) & (patient % 5 > 0))
    X[copied] = X[copied - 1]
    with pytest.warns(TableWarning):
        result = assess(
            quick(), pd.DataFrame(X, pd.Index(patient, name="patient")), patient // 5 % 2
        )
    assert set(result.predictions["id"] // 5).isdisjoint(result.model.row_ids_ // 5)


@pytest.mark.parametrize("shuffled", [False, True])
def test_labels_in_runs_are_scored_on_later_rows_if_anything_tells_the_time(quick, shuffled):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)).cumsum(axis=0)).add_prefix("x")
    X["day"], y = pd.date_range("2020", periods=600), pd.Series(np.repeat(rng.random(30) < 0.5, 20))
    X = X.sample(frac=1, random_state=0) if shuffled else X.drop(columns="day")
    if shuffled:
        assert sorted(assess(quick(), X, y[X.index]).predictions["id"]) == list(range(450, 600))
    else:
        with pytest.warns(TableWarning, match="Consecutive rows.*--time row"):
            assess(quick(), X, y)
    result = assess(quick(), X, y[X.index], time="day" if shuffled else np.arange(600))
    assert sorted(result.predictions["id"]) == list(range(450, 600))
    record = fitted_model(result.model, "test")
    assert X.index[X.index < 450][record.out_of_fold.rows].min() >= 450 * 2 // 5 - 1


def test_independent_rows_get_no_warning_even_when_sorted_by_class(quick, recwarn):
    X = np.random.default_rng(0).normal(size=(400, 4)).round(1)
    X = X[np.argsort(X[:, 0] + X[:, 1] > 0, kind="stable")]
    assess(quick(), X, X[:, 0] + X[:, 1] > 0)
    assert not recwarn


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("when", "no column 'when'"),
        ([1] * 400, "same in every row"),
        (["1/2/24"] * 400, "not text"),
        ([None, *range(399)], "missing in 1"),
    ],
)
def test_a_bad_time_is_refused(quick, time, message):
    with pytest.raises(ValueError, match=message):
        assess(quick(), *visits(), time=time)


def test_a_column_of_groups_goes_with_an_array_of_times(quick):
    X, y = visits()
    order = np.argsort(X["patient_id"].to_numpy(), kind="stable")
    X, y = X.iloc[order].reset_index(drop=True), y[order]
    result = assess(quick(), X, y, groups="patient_id", time=np.arange(400))
    assert result.predictions["id"].min() >= 300


def test_held_out_rows_without_weight_are_refused_by_name(quick):
    with pytest.raises(ValueError, match="weight of 0"):
        assess(quick(), *visits(), time=np.arange(400), sample_weight=np.arange(400) < 280)
