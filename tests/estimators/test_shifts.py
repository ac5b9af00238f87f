"""Test ranges and probabilities under a distribution shift that the user has not declared."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import farmetric
from farmetric import FARMClassifier, FARMRegressor
from farmetric.predictor.parts.trend.learner import local_level_drift
from tests.estimators.samples import held, linear, rmse, seeded

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shipped")]
RISKS, HEIGHTS = np.random.default_rng(0).normal(size=(2, 400))
LOOKS = np.random.default_rng(1).normal(size=(400, 8))
WORDS = ["".join(each) for each in np.random.default_rng(2).choice(list("aeioukmnst"), (40, 6))]
NAMES = np.random.default_rng(3).permutation([f"{a} {b}" for a in WORDS[:20] for b in WORDS[20:]])


def width(model, X):
    return np.diff(model.predict_interval(X)).mean()


def visits(patients, told_by, seed):
    """A patient's own risk is most of the target. Only ``told_by`` says whose visit it is."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"dose": rng.normal(size=len(patients))})
    y = 3 * RISKS[patients] + X["dose"].to_numpy() + 0.3 * rng.normal(size=len(patients))
    if told_by == "similar measurements":
        X[list("abcdefgh")] = LOOKS[patients] + 0.15 * rng.normal(size=(len(patients), 8))
    elif told_by == "a constant measurement":
        X["height"] = HEIGHTS[patients]
    elif told_by == "an id in the order of the target":
        # As when the first patients were numbered from a sorted file.
        X["patient_id"] = np.append(np.argsort(np.argsort(RISKS[:100])), range(100, 400))[patients]
    elif told_by == "a text":
        X["who"] = NAMES[patients]
    else:
        X["who"] = patients if told_by == "a number" else [f"P{each}" for each in patients]
    return X, y


def patients_of(told_by):
    """Give the training rows, further rows of the same patients, and rows of other patients."""
    known = np.repeat(np.arange(100), 6)
    return (
        visits(known, told_by, 0),
        visits(known, told_by, 1),
        visits(np.repeat(np.arange(100, 400), 2), told_by, 2),
    )


def fitted(kind, X, y, told_by):
    return seeded(kind, column_kinds={"who": "text"} if told_by == "a text" else None).fit(X, y)


WAYS = [
    "a name",
    "a number",
    "a constant measurement",
    "similar measurements",
    "an id in the order of the target",
    "a text",
]


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
@pytest.mark.parametrize("told_by", WAYS)
def test_ranges_hold_for_known_and_for_new_subjects(told_by):
    training, known, new = patients_of(told_by)
    model = fitted(FARMRegressor, *training, told_by)
    assert held(model, *known) > 0.85
    assert held(model, *new) > 0.85
    assert width(model, known[0]) < 0.7 * width(model, new[0])


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
@pytest.mark.parametrize("told_by", WAYS)
def test_probabilities_are_sure_only_for_known_subjects(told_by):
    (X, y), known, new = patients_of(told_by)
    model = fitted(FARMClassifier, X, y > 0, told_by)
    assert log_loss(known[1] > 0, model.predict_proba(known[0])) < 0.55
    # A coin's log loss is 0.69. Shuffled folds alone give over 1.
    assert log_loss(new[1] > 0, model.predict_proba(new[0])) < 0.85


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
def test_shifts_are_saved_and_one_row_is_answered_as_in_a_batch(tmp_path):
    training, known, new = patients_of("a constant measurement")
    model = seeded(FARMRegressor).fit(*training)
    farmetric.save(model, tmp_path / "model.farm")
    loaded = farmetric.load(tmp_path / "model.farm")
    rows = pd.concat([known[0][:12], new[0][:12]])
    singly = np.vstack([loaded.predict_interval(rows[i : i + 1]) for i in range(len(rows))])
    assert_allclose(singly, model.predict_interval(rows), rtol=1e-3, atol=1e-3)


def with_natural_repeats(n_rows, seed):
    X, _ = linear(n_rows, seed)
    X.iloc[: n_rows // 8] = X.iloc[-(n_rows // 8) :].to_numpy()
    noise = np.random.default_rng(seed + 9).normal(size=n_rows)
    return X, (3 * X["a"] + X["b"] * X["n0"] + X["n1"] + X["n2"]).to_numpy() + noise


@pytest.mark.parametrize("joined_share", [1, 0.5])
def test_a_join_of_a_table_with_natural_repeats_changes_nothing(joined_share):
    rng = np.random.default_rng(0)
    X, y = with_natural_repeats(600, 0)
    new, truth = with_natural_repeats(1000, 1)
    new["batch"] = rng.random(len(new))
    rows = np.append(np.arange(600), rng.permutation(600)[: int(600 * joined_share)])
    model = seeded(FARMRegressor).fit(X.iloc[rows].assign(batch=rng.random(len(rows))), y[rows])
    assert 0.85 < held(model, new, truth) < 0.96
    assert rmse(model, new, truth) < 1.05 * rmse(seeded(FARMRegressor).fit(X, y), new, truth)


def catalogue_sales(products, seed):
    """A product's sales have equal features and different prices. Half the products vary more."""
    X, _ = linear(400)
    X = X.iloc[products].reset_index(drop=True)
    noise = np.random.default_rng(seed).normal(size=len(products))
    return X, (X["a"] * X["b"] + 2 * X["a"]).to_numpy() + np.where(products < 200, 1, 0.05) * noise


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
@pytest.mark.parametrize("n_copies", [1, 2], ids=["as sold", "after a join"])
def test_ranges_hold_for_rows_whose_stored_duplicates_disagree(n_copies):
    X, y = catalogue_sales(np.r_[:400, :200], 0)
    model = seeded(FARMRegressor).fit(pd.concat([X] * n_copies), np.tile(y, n_copies))
    assert 0.86 < held(model, *catalogue_sales(np.tile(np.arange(200), 10), 1)) < 0.96


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
def test_quiet_duplicates_do_not_narrow_the_ranges_of_noisy_rows():
    X, _ = linear(1000)
    rng = np.random.default_rng(0)
    is_quiet = (X["b"] > 1).to_numpy()
    rows = np.r_[:1000, np.flatnonzero(is_quiet)]
    signal = 2 * X["a"].to_numpy()
    y = signal[rows] + np.where(is_quiet[rows], 0.1, 1) * rng.normal(size=len(rows))
    model = seeded(FARMRegressor).fit(X.iloc[rows], y)
    assert held(model, X[~is_quiet], (signal + rng.normal(size=1000))[~is_quiet]) > 0.85


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
def test_a_forecast_is_no_duplicate_of_a_row_of_the_last_day():
    products, _ = linear(30)
    rng = np.random.default_rng(0)

    def sales(days):
        dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.repeat(days, 30), "D")
        X = pd.concat([products] * len(days), ignore_index=True).assign(date=dates)
        return X, 2 * X["a"] + 0.1 * np.repeat(days, 30) + 0.3 * rng.normal(size=len(X))

    X, y = sales(np.arange(40))
    mistyped = y[::15] + 3 * rng.normal(size=80)
    model = seeded(FARMRegressor).fit(pd.concat([X, X, X[::15]]), np.r_[y, y, mistyped])
    # The days 46 and 39, which is the last, are the same weekday.
    widths = [np.diff(model.predict_interval(sales([day])[0])).mean() for day in (45, 46)]
    assert widths[1] < 1.3 * widths[0]


def test_noisy_copies_with_one_target_are_duplicates():
    X, y = linear(300)
    copies = pd.concat([X] * 4) + 0.1 * np.random.default_rng(0).normal(size=(1200, 5))
    assert 0.85 < held(seeded(FARMRegressor).fit(copies, np.tile(y, 4)), *linear(1000, 1)) < 0.96


def sales(days, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.uniform(50, 150, len(days)), "day": days})
    return X, 20 * X["area"].to_numpy() + 3 * days + rng.normal(0, 40, len(days))


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
@pytest.mark.parametrize("time", ["day", None])
def test_a_trend_is_followed_and_the_range_grows_with_the_horizon(time):
    days = np.random.default_rng(0).permutation(400)
    model = seeded(FARMRegressor).fit(*sales(days, 0), time=time)
    near, far, farthest = (sales(np.arange(start, start + 100), 1) for start in (400, 800, 2000))
    for X, y in near, far, farthest:
        assert held(model, X, y) > 0.85
        assert abs(np.mean(model.predict(X) - y)) < 0.15 * 3 * (X["day"].mean() - 400)
    assert 2 * width(model, near[0]) < width(model, far[0]) < width(model, farthest[0]) / 2


def test_a_random_walk_widens_the_ranges_of_later_rows_only():
    coverages = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"sold": pd.date_range("2022", periods=600), "x": rng.normal(size=600)})
        y = 2 * rng.normal(size=600).cumsum() + 5 * X["x"].to_numpy() + rng.normal(size=600)
        is_later = np.arange(600) >= 500
        is_within = ~is_later & (rng.random(600) < 0.2)
        trains = ~is_later & ~is_within
        model = seeded(FARMRegressor).fit(X[trains], y[trains])
        coverages.append([held(model, X[rows], y[rows]) for rows in (is_within, is_later)])
        assert width(model, X[is_within]) < 12 < width(model, X[is_later]) / 2
    assert (np.mean(coverages, axis=0) > 0.85).all()


def test_the_drift_of_a_random_walk_is_recovered_beside_a_line_and_noise():
    rng = np.random.default_rng(0)
    times = np.linspace(0, 1, 40)
    walks = np.sqrt(9 / 39) * rng.normal(size=(40, 200)).cumsum(axis=0)
    others = 50 * times[:, None] + 0.5 * rng.normal(size=(40, 200))
    assert local_level_drift(times, walks + others) == pytest.approx(9, rel=0.2)
    assert local_level_drift(times, others) < 0.1


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
def test_crossed_ids_each_get_a_shift_and_a_blank_id_is_a_new_subject():
    def ratings(users, items, seed):
        rng = np.random.default_rng(seed)
        user = rng.choice(users, 1500)
        item = rng.choice(items, 1500)
        X = pd.DataFrame({"buyer": [f"b{x}" for x in user], "film": [f"f{x}" for x in item]})
        return X, 2 * RISKS[user] + 2 * HEIGHTS[item] + 0.5 * rng.normal(size=1500)

    X, y = ratings(range(80), range(60), 0)
    model = seeded(FARMRegressor).fit(X.assign(buyer=X["buyer"].mask(X.index % 7 == 0)), y)
    assert held(model, *ratings(range(80), range(60, 400), 1)) > 0.85
    assert held(model, *ratings(range(80, 400), range(60, 400), 1)) > 0.85
    new_users, truth = ratings(range(80, 400), range(60), 1)
    assert held(model, new_users, truth) > 0.85
    assert held(model, new_users.assign(buyer=None), truth) > 0.85


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
def test_a_numbered_subject_is_neither_taken_for_the_time_nor_exported(effort):
    effort(mixtures=3000, student_rounds=40)
    training, _, new = patients_of("a number")
    model = seeded(FARMRegressor).fit(*training)
    assert model._record.ensemble.trend is None
    assert held(farmetric.compact(model), new[0][["dose"]], new[1]) > 0.85


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
@pytest.mark.parametrize("n_rows", [16, 45])
def test_a_short_series_follows_its_trend(n_rows):
    days = pd.DataFrame({"day": pd.date_range("2024", periods=2 * n_rows)})
    y = 10 + np.arange(2 * n_rows) + np.random.default_rng(0).normal(size=2 * n_rows)
    model = seeded(FARMRegressor).fit(days[:n_rows], y[:n_rows])
    assert held(model, days[n_rows:], y[n_rows:]) > 0.85
    assert model.predict(days[-1:])[0] > y[:n_rows].max() + n_rows / 3


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
def test_the_time_is_the_date_of_a_sale_and_not_that_of_a_birth():
    X, y = sales(np.arange(500), 0)
    ages = np.random.default_rng(1).integers(7000, 25000, 500)
    X["sold"] = pd.Timestamp("2022") + pd.to_timedelta(X.pop("day"), "D")
    X["birth_date"] = pd.Timestamp("2022") - pd.to_timedelta(ages, "D")
    y = y + ages / 20
    model = seeded(FARMRegressor).fit(X[:400], y[:400])
    assert abs(np.mean(model.predict(X[400:]) - y[400:])) < 40
