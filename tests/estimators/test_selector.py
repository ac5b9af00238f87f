"""Test which columns `FARMSelector` keeps."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import load_wine

from farmetric import FARMSelector
from tests.estimators.samples import mixed_frame, quick, short_tuning, two_of

FRAME, LABELS = mixed_frame()


@pytest.fixture(scope="module")
def selector():
    return FARMSelector(n_resamples=8, random_state=0, n_jobs=1).fit(FRAME, LABELS)


def test_a_raw_frame(selector):
    assert selector.get_feature_names_out().tolist() == ["dose", "clinic"]
    assert selector.get_support(indices=True).tolist() == [1, 2]
    frequency = selector.columns_.frequency
    assert frequency[["dose", "clinic"]].min() > 0.8
    assert frequency.drop(["dose", "clinic"]).max() < 0.5
    np.testing.assert_array_equal(frequency, selector.frequencies_)
    assert selector.feature_importances_[[1, 2]].sum() == pytest.approx(1)


def test_kept_columns_come_out_as_they_went_in(selector):
    wanted = FRAME[["dose", "clinic"]]
    pd.testing.assert_frame_equal(selector.transform(FRAME), wanted)
    assert selector.transform(pl.from_pandas(FRAME)).equals(pl.from_pandas(wanted))
    assert selector.transform(pa.table(FRAME)).column_names == ["dose", "clinic"]
    assert selector.transform(FRAME.to_numpy())[:, 1].tolist() == FRAME.clinic.tolist()


def test_output_is_no_view_of_the_input():
    X, y = two_of(5)
    frame = pd.DataFrame(X.copy())
    with short_tuning((2.0,)):
        selector = quick(FARMSelector, max_features=5).fit(X, y)
    for rows in X, frame:
        assert not np.shares_memory(selector.transform(rows), X)
    np.testing.assert_array_equal(selector.transform(sparse.coo_array(X)).toarray(), X)


def test_noise_stays_out_of_a_real_table():
    X, y = load_wine(return_X_y=True)
    noise = np.random.default_rng(0).normal(size=(len(y), 100))
    kept = quick(FARMSelector, n_resamples=10).fit(np.hstack([X, noise]), y).get_support()
    assert kept[:13].sum() >= 3
    assert kept[13:].sum() <= 2


def test_finds_columns_that_matter_only_together(shipped):
    X = np.random.default_rng(0).normal(size=(500, 15))
    selector = quick(FARMSelector).fit(X, X[:, 3] * X[:, 7] > 0)
    assert selector.get_feature_names_out().tolist() == ["x3", "x7"]


def test_pure_noise_is_warned_of():
    with pytest.warns(UserWarning, match="No column beats shuffled copies"):
        selector = quick(FARMSelector, n_resamples=10).fit(two_of(10)[0], np.arange(150) % 2)
    assert selector.get_support().sum() == 1


@pytest.mark.parametrize(("count", "expected"), [(1, 1), (4, 4), (50, 7)])
def test_max_features_keeps_that_many_of_the_usable_columns(count, expected):
    with short_tuning((2.0, 6.0)):
        names = quick(FARMSelector, max_features=count).fit(FRAME, LABELS).get_feature_names_out()
    assert len(names) == expected
    assert len({"dose", "clinic"} & set(names)) == min(count, 2)


def test_a_needed_column_is_not_lost_to_its_copy():
    kept = quick(FARMSelector).fit(FRAME.assign(region=FRAME.clinic), LABELS).columns_.kept
    assert kept["dose"]
    assert kept["clinic"] or kept["region"]


@pytest.mark.filterwarnings("ignore:The target is almost determined by")
@pytest.mark.parametrize(
    ("y", "duplicates"),
    [(FRAME.dose > 0, {"dose", "dose_mg"}), (FRAME.clinic == "south", {"clinic", "region"})],
    ids=["number", "category"],
)
def test_a_dropped_column_names_its_stand_in(y, duplicates):
    frame = FRAME.assign(
        dose_mg=1000 * FRAME.dose + np.random.default_rng(1).normal(0, 400, len(FRAME)),
        region=FRAME.clinic.map({"north": "x", "south": "y", "NA": "z"}),
    )
    with short_tuning((2.0, 6.0)):
        selector = quick(FARMSelector, max_features=1).fit(frame, y)
    [(dropped, stand_in)] = selector.columns_.stand_in.dropna().items()
    assert {dropped, stand_in} == duplicates
    assert selector.get_feature_names_out().tolist() == [stand_in]
