"""Test the estimates and the ranges of `FARMRegressor`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_friedman1

from farmetric import FARMRegressor, FARMSelector, TableWarning
from farmetric._core.effort import Effort
from farmetric.data.tables import as_table
from farmetric.estimators.task import holds_numbers
from tests.efforts import using
from tests.estimators.samples import linear, quick


def houses(n, seed):
    """Return houses, and prices whose effects and noise multiply."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({
        "area": rng.lognormal(4.7, 0.4, n).round(),
        "district": rng.choice(["hill", "port", "vale"], n),
        "door": rng.choice(["red", "blue"], n),
    })  # fmt: skip
    worth = (2000 * frame.area * frame.district.map({"hill": 2, "port": 1, "vale": 0.6})).to_numpy()
    return frame, worth * rng.lognormal(0, 0.1, n), worth


FRAME, PRICE, _ = houses(500, 0)
NEW, TRUTH, WORTH = houses(2000, 1)


@pytest.fixture(scope="module")
def model():
    with using(Effort()):
        return quick(FARMRegressor, cv=None).fit(FRAME, PRICE)


@pytest.fixture(scope="module")
def brief():
    return quick(FARMRegressor, cv=None).fit(FRAME, PRICE)


def test_prices_are_estimated_and_a_useless_column_is_dropped(model):
    assert np.median(np.abs(model.predict(NEW) / WORTH - 1)) < 0.03
    assert model.columns_.kept.tolist() == [True, True, False]
    assert model.columns_.direction["district"].endswith("where it is vale")
    assert model.kneighbors(NEW[:3], 4)[0].shape == (3, 4)


@pytest.fixture(scope="module")
def models(model):
    """Fit four samples of houses, since the coverage of one fit scatters with its sample."""
    samples = [houses(len(PRICE), seed) for seed in (2, 3, 4)]
    with using(Effort()):
        others = [quick(FARMRegressor, cv=None).fit(frame, prices) for frame, prices, _ in samples]
    return [model, *others]


@pytest.mark.parametrize("coverage", [0.5, 0.9])
@pytest.mark.slow
def test_ranges_cover_what_they_promise_for_cheap_and_dear_alike(models, coverage):
    lower, upper = np.array([model.predict_interval(NEW, coverage) for model in models]).T
    estimates = np.array([model.predict(NEW) for model in models]).T
    assert ((lower <= estimates) & (estimates <= upper)).all()
    inside = (lower <= TRUTH[:, None]) & (TRUTH[:, None] <= upper)
    dear = np.median(WORTH) < WORTH
    # The standard error of a coverage, from the finite numbers of training rows and of new ones.
    n_training_rows = len(models) * len(PRICE)
    error = (coverage * (1 - coverage) * (1 / n_training_rows + 1 / len(TRUTH))) ** 0.5
    error_of_half = 2**0.5 * error
    assert inside.mean() == pytest.approx(coverage, abs=3 * error)
    assert_allclose([inside[dear].mean(), inside[~dear].mean()], coverage, atol=3 * error_of_half)
    assert np.median((upper - lower)[dear]) > 1.7 * np.median((upper - lower)[~dear])


def test_ranges_are_wider_where_neighbours_disagree_or_are_far():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (900, 2))
    y = np.sin(3 * X[:, 0] * X[:, 1]) + rng.normal(size=900) * np.where(X[:, 0] > 0, 0.3, 0.03)
    calm, noisy, far = np.ptp(
        quick(FARMRegressor).fit(X, y).predict_interval([[-0.5, 0], [0.5, 0], [-4, 0]]), axis=1
    )
    assert noisy > 2 * calm
    assert far > calm


@pytest.mark.slow
def test_columns_that_act_together_are_learned(shipped):
    X, y = make_friedman1(1600, 15, noise=0.3, random_state=0)
    model = FARMRegressor(random_state=0, n_jobs=1).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.985
    assert model.get_support()[:5].all()
    assert model.get_support()[5:].sum() <= 1


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e150, 0), (1, -1e9)])
def test_the_unit_and_the_offset_change_nothing(brief, factor, offset):
    moved = quick(FARMRegressor, cv=None).fit(FRAME, PRICE * factor + offset)
    assert_allclose(
        (moved.predict_interval(NEW) - offset) / factor, brief.predict_interval(NEW), rtol=1e-3
    )


@pytest.mark.parametrize("wild", [[1e9], [99_999_999] * 8, [-1e8, 1e10]])
def test_wild_values_are_named_and_do_no_harm(wild):
    with pytest.warns(
        TableWarning, match=f"target is (an extreme outlier|99999999) in {len(wild)} row"
    ):
        model = quick(FARMRegressor).fit(FRAME, np.r_[wild, PRICE[len(wild) :]])
    assert np.median(np.abs(model.predict(NEW) / WORTH - 1)) < 0.04


def test_far_values_that_a_column_foretells_are_learned():
    is_castle = np.arange(500) % 50 == 0
    frame = FRAME.assign(district=FRAME.district.mask(is_castle, "castle"))
    model = quick(FARMRegressor).fit(frame, np.where(is_castle, 5e7 + PRICE, PRICE))
    assert model.predict(NEW[:9].assign(district="castle")).min() > 3e7


def test_a_target_of_mostly_zeros():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    mean = np.exp(1.2 * X[:, 0] - 2.5)
    y = rng.poisson(mean) * rng.gamma(4, 25, 4000)
    model = quick(FARMRegressor).fit(X[:1500], y[:1500])
    estimates = model.predict(X[1500:])
    (lower, upper) = model.predict_interval(X[1500:]).T
    assert lower.min() == 0
    assert estimates.mean() == pytest.approx(100 * mean[1500:].mean(), rel=0.25)
    assert np.corrcoef(estimates, mean[1500:])[0, 1] > 0.8
    assert np.mean((lower <= y[1500:]) & (y[1500:] <= upper)) > 0.87


def test_sparse_rows_and_max_features():
    X = sparse.random_array((300, 30), density=0.3, random_state=0, format="csr")
    y = X[:, [3, 7, 9]] @ np.array([3, 2, 0.5])
    model = quick(FARMRegressor, max_features=2).fit(X[:200], y[:200])
    assert model.get_support(indices=True).tolist() == [3, 7]
    assert model.score(X[200:], y[200:]) > 0.9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full(500, 7), "is 7 in every row"),
        (["1", "dear", *PRICE[2:]], "text, such as 'dear' in row 1"),
        (np.r_[PRICE[1:], np.inf], "infinity, first in row 499"),
        ([None, *PRICE[1:]], "missing value, first in row 0"),
        (pd.date_range("2020", periods=500), "not numbers"),
        (PRICE[1:], "500 rows but y has 499"),
    ],
)
def test_a_bad_target_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        quick(FARMRegressor).fit(FRAME, y)


@pytest.mark.parametrize("coverage", [0, 1, 90, "high", np.nan])
def test_a_bad_coverage_is_refused(model, coverage):
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(NEW, coverage)


def test_the_selector_takes_numbers():
    assert quick(FARMSelector).fit(FRAME, PRICE.round()).get_feature_names_out().tolist() == [
        "area",
        "district",
    ]


DRAW = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (PRICE.round(-3), True),
        (DRAW.poisson(10, 4000), True),
        (DRAW.normal(40, 12, 30_000).round().clip(17, 80), True),
        (DRAW.negative_binomial(1, 0.1, 2000), True),
        (np.repeat(np.arange(1000), 108), False),
        (DRAW.integers(77, size=3000), False),
        (np.repeat(DRAW.choice(99_999, 40), DRAW.integers(10, 200, 40)), False),
        (DRAW.integers(3, 10, 500).astype(float), False),
        (pd.Series(np.arange(50), dtype="category"), False),
        (["a", "b"], False),
    ],
)
def test_numbers_are_told_from_classes(y, expected):
    assert holds_numbers(y) is expected


@pytest.mark.parametrize("seed", range(5))
def test_the_columns_tell_a_quantity_from_numbered_classes(seed):
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(40, size=1200))
    noise = rng.normal(size=(len(y), 6))
    centres = rng.normal(size=(40, 6))
    assert holds_numbers(y, as_table(noise + np.outer(y / 40, centres[0] + 2)))
    assert not holds_numbers(y, as_table(noise + centres[y]))
    assert not holds_numbers(y, as_table(pd.DataFrame({"text": [f"no. {i}" for i in range(1200)]})))
    # Classes may be numbered by theme, and a file may be sorted by class and have row numbers.
    assert not holds_numbers(y, as_table(noise + centres[y] + y[:, None] / 5))
    assert not holds_numbers(y, as_table(np.column_stack([noise, np.arange(len(y))])))


@pytest.mark.parametrize(("asked", "used"), [("auto", "both"), ("piecewise",) * 2, ("plain",) * 2])
def test_the_encoding_that_it_names_gives_the_same_model(asked, used):
    X, y = linear(80)
    first = quick(FARMRegressor, encoding=asked).fit(X, y)
    again = quick(FARMRegressor, encoding=first.encoding_).fit(X, y)
    assert first.encoding_ == used
    np.testing.assert_array_equal(first.transform(X), again.transform(X))
