import dataclasses
import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from farmetric._core.notes import TableWarning
from farmetric.data.tables import as_table, fit_encoding, infer_schema, store_rows

pytestmark = pytest.mark.filterwarnings("error")
both_forms = pytest.mark.parametrize("piecewise", [False, True])
N = 240


def fit(X, piecewise=False):
    table = as_table(X)
    return fit_encoding(
        table,
        infer_schema(table, np.arange(table.n_rows) % 2),
        "piecewise" if piecewise else "plain",
    )


def encode(X, piecewise=False):
    return fit(X, piecewise).transform(as_table(X))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(rng):
    seconds = pd.to_timedelta(rng.integers(0, 10**8, N), "s")
    return pd.DataFrame(
        {
            "id": np.arange(N),
            "size": rng.normal(size=N),
            "colour": rng.choice(np.array(["red", "NA", "007", None]), N),
            "gappy": np.where(rng.random(N) < 0.2, np.nan, rng.random(N)),
            "flag": rng.random(N) < 0.4,
            "when": pd.Timestamp("2020-01-01", tz="Europe/Paris") + seconds,
            "wait": seconds,
            "grade": pd.Categorical(rng.choice(["lo", "mid", "hi"], N), ["lo", "mid", "hi"], True),
            "count": pd.array(rng.choice(np.array([1, 2, 5, None]), N), dtype="Int64"),
        }
    )


@both_forms
def test_each_column_is_centred_with_unit_variance(frame, piecewise):
    encoding = fit(frame, piecewise)
    Z = encoding.transform(as_table(frame))
    assert Z.dtype == np.float32
    assert Z.flags.c_contiguous
    assert_allclose(Z.mean(axis=0), 0, atol=1e-5)
    assert_allclose(np.bincount(encoding.groups, Z.var(axis=0)), [0] + [1] * 8, atol=1e-4)


def test_well_behaved_columns_get_the_ordinary_z_score(rng):
    X = np.column_stack([rng.normal(size=N), rng.random(N), rng.random(N) < 0.2])
    assert_allclose(encode(X), (X - X.mean(axis=0)) / X.std(axis=0), atol=1e-5)


@both_forms
@pytest.mark.parametrize(("factor", "offset"), [(1e9, 0), (1e-9, 0), (1e200, 0), (1, 1.7e9)])
def test_units_do_not_matter(rng, factor, offset, piecewise):
    X = np.column_stack([rng.lognormal(size=N), rng.poisson(1, N), np.arange(N) == 3])
    assert_allclose(encode(X * factor + offset, piecewise), encode(X, piecewise), atol=1e-4)


@both_forms
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, bool, object, str])
def test_dtype_and_layout_do_not_matter(rng, dtype, piecewise):
    X = rng.integers(0, 2 if dtype is bool else 256, (N, 3))
    other = np.asfortranarray(X.astype(dtype))
    other.flags.writeable = False
    assert_array_equal(encode(other, piecewise), encode(X.astype(float), piecewise))


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: frame.convert_dtypes(),
        lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
        lambda frame: frame.astype(object),
        lambda frame: frame.to_numpy().tolist(),
    ],
    ids=["polars", "arrow", "nullable", "arrow dtypes", "object", "lists"],
)
def test_the_container_does_not_matter(frame, convert):
    assert_allclose(fit(frame).transform(as_table(convert(frame))), encode(frame), atol=1e-6)
    frame = frame.drop(columns="grade")  # not every container can declare an order
    assert_allclose(encode(convert(frame)), encode(frame), atol=1e-6)


def test_decimals_clock_times_and_calendar_dates(rng):
    steps = rng.integers(0, 5, N).tolist()
    columns = {
        "price": [Decimal(step) / 4 for step in steps],
        "clock": [datetime.time(step, 30) for step in steps],
        "day": [datetime.date(1960, 1, 1 + step) for step in steps],
        "arrow": pd.array([datetime.date(2020, 1, 1 + s) for s in steps], "date32[pyarrow]"),
        "period": pd.PeriodIndex([f"2020-01-0{1 + step}" for step in steps], freq="D"),
    }
    assert_allclose(encode(pd.DataFrame(columns)), encode(np.tile(steps, (5, 1)).T), atol=1e-5)


@both_forms
@pytest.mark.parametrize("n_rows", [15, N])
def test_a_wild_cell_leaves_the_scale_alone(rng, n_rows, piecewise):
    X = rng.normal(size=(n_rows, 1))
    X[0] = 1e12
    Z = encode(X, piecewise)
    assert Z[1:].var(axis=0).sum() > (0.3 if n_rows < N else 0.85)
    assert np.abs(Z).max() < 8


def test_a_heavy_tail_keeps_its_order(rng):
    X = np.sort(rng.standard_cauchy((N, 1)), axis=0)
    Z = encode(X)[:, 0]
    assert (np.diff(Z) > 0).all()
    assert 0.5 < Z.var() < 2


@both_forms
def test_a_single_non_zero_row_counts_without_blowing_up(piecewise):
    Z = encode(np.eye(50_000, 8), piecewise)  # more rows than the sample holds
    assert_allclose(np.ptp(Z, axis=0), 4, atol=1e-3)


def test_ramps_follow_the_distinct_quartiles(rng):
    mostly_zero = rng.random(N) * (rng.random(N) < 0.1)
    X = np.column_stack([rng.normal(size=N), rng.integers(0, 2, N), rng.integers(0, 3, N)])
    assert np.bincount(fit(np.c_[X, mostly_zero], True).groups).tolist() == [4, 1, 2, 1]


@pytest.mark.parametrize(
    ("periods", "step", "cycles"),
    [(20, "h", 0), (100, "h", 1), (60, "D", 1), (900, "D", 2), (200, "W", 1), (60, "MS", 1),
     (60, "ME", 1), (20, "QS", 1), (40, "YS", 0), (3000, "7h", 3)],
)  # fmt: skip
def test_dates_get_only_the_cycles_they_can_show(periods, step, cycles):
    dates = pd.DataFrame({"when": pd.date_range("2001-01-01", periods=periods, freq=step)})
    assert len(fit(dates).groups) == 1 + 2 * cycles


def test_ordered_categories_keep_their_order(frame):
    Z = fit(frame[["grade"]]).transform(as_table([["lo"], ["mid"], ["hi"]]))
    assert Z[0, 0] < Z[1, 0] < Z[2, 0]


def test_spellings_of_a_category_agree():
    encoding = fit(pd.DataFrame({"c": pd.Categorical([1, 2, "true", "007", 7] * 4)}))
    cells = [1, 1.0, "1", " 1.0", "TRUE", "true", "007", "7"]
    slots = [encoding.transform(as_table([[cell]])).argmax() for cell in [*cells, True]]
    assert pd.factorize(np.array(slots))[0].tolist() == [0, 0, 0, 0, 1, 1, 2, 3, 1]


def test_true_and_one_stay_apart_in_one_batch():
    encoding = fit([["1"], ["true"], ["other"]] * 4)
    together = encoding.transform(as_table(np.array([[1], [True]], dtype=object)))
    assert_array_equal(together, encoding.transform(as_table([["1"], ["true"]])))


def test_rare_categories_share_their_inputs_and_still_lie_apart():
    inputs = encode([[f"c{i}"] for i in range(150)] * 2)
    assert inputs.shape == (300, 57)
    assert np.array_equal(inputs[:150], inputs[150:])
    assert len(np.unique(inputs, axis=0)) == 150
    assert inputs.var(axis=0).sum() == pytest.approx(1, abs=0.03)


def test_unseen_categories_and_stray_words_are_neutral_and_reported(frame):
    encoding = fit(frame)
    with pytest.warns(TableWarning) as caught:
        Z = encoding.transform(as_table(frame.assign(colour="teal", size="big", when=3)))
    assert sorted(str(w.message).split("'")[1] for w in caught) == ["colour", "size", "when"]
    assert not Z[:, np.isin(encoding.groups, [1, 2, 5])].any()


@both_forms
def test_rows_are_encoded_independently(frame, piecewise):
    encoding = fit(frame, piecewise)
    table = as_table(frame)
    alone = [encoding.transform(table.take([row])) for row in range(6)]
    assert_array_equal(np.vstack(alone), encoding.transform(table)[:6])


@both_forms
@pytest.mark.parametrize("sources", [[2], [3, 5], [8, 2, 7]])
def test_a_kept_encoding_needs_only_its_columns_in_any_order(frame, sources, piecewise):
    encoding = fit(frame, piecewise)
    expected = encoding.transform(as_table(frame))[:, np.isin(encoding.groups, sources)]
    kept = encoding.keep(sources)
    assert set(kept.groups) == set(sources)
    assert_array_equal(kept.transform(as_table(frame.iloc[:, sources].assign(extra=1))), expected)
    assert_array_equal(kept.transform(as_table(frame.to_numpy())), expected)


def test_wrong_columns_and_infinity_are_named(frame):
    encoding = fit(frame)
    with pytest.raises(ValueError, match="needs: 'size', 'flag'"):
        encoding.transform(as_table(frame.drop(columns=["id", "size", "flag"])))
    with pytest.raises(ValueError, match="X has 1 features, but Model is expecting 9 features"):
        encoding.transform(as_table([[1]]), "Model")
    with pytest.raises(ValueError, match="'gappy' holds infinity"):
        encoding.transform(as_table(frame.assign(gappy=np.inf)))


@both_forms
def test_a_fold_where_columns_are_constant_keeps_every_group(frame, piecewise):
    table = as_table(frame)
    schema = infer_schema(table, np.arange(N) % 2)
    encoding = fit_encoding(
        table.take([frame["gappy"].isna().argmax()]), schema, "piecewise" if piecewise else "plain"
    )
    assert_array_equal(np.unique(encoding.groups), schema.used)
    assert not encoding.transform(table.take([frame["gappy"].isna().argmax()])).any()


def test_sparse_input_stays_sparse_with_the_distances_of_dense(rng):
    X = rng.lognormal(0, 2, (N, 40)) * (rng.random((N, 40)) < np.geomspace(0.005, 1, 40))
    X[:, -1] += 1000
    stored = sparse.csr_array(X)
    encoding = fit(stored, piecewise=True)
    Z = encoding.transform(as_table(stored))
    dense = encode(X)
    assert (Z.format, Z.dtype, Z.nnz) == ("csr", np.float32, stored.nnz)
    assert_allclose(Z.toarray() - Z[[0]].toarray(), dense - dense[0], atol=1e-4)
    assert_array_equal(stored.toarray(), X)
    assert_array_equal(encoding.transform(as_table(X)).toarray(), Z.toarray())
    assert_array_equal(fit(X).transform(as_table(stored)), dense)
    kept = encoding.keep([20, 39]).transform(as_table(stored))
    assert_array_equal(kept.toarray(), Z.toarray()[:, np.isin(encoding.groups, [20, 39])])


def test_sparse_gaps_are_filled_and_infinity_is_named():
    X = np.array([[0, 1], [2, 0], [np.nan, 3]])
    assert_allclose(encode(sparse.csr_array(X)).toarray()[:, 0], [0, 2, 1])
    with pytest.raises(ValueError, match="'x1' holds infinity"):
        fit(sparse.csr_array(X * [1, 0] + [0, np.inf]))


def test_stored_rows_come_back_as_they_were(frame):
    stored = store_rows(as_table(frame), range(9))
    back = stored.frame([5, 2, 9])
    expected = frame.iloc[[5, 2, 9]]
    assert back.index.tolist() == [5, 2, 9]
    for name in frame:
        assert back[name].dropna().tolist() == expected[name].dropna().tolist()
    assert str(back["when"].dt.tz) == "Europe/Paris"
    assert_array_equal(fit(frame).transform(stored.table()), encode(frame))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_stored_rows_of_an_unnamed_array(rng, container):
    X = rng.random((20, 5))
    table = as_table(container(X))
    encoding = fit(X).keep([1, 3])
    stored = store_rows(table, encoding.sources)
    assert stored.frame([4]).to_dict("index") == {4: {"x1": X[4, 1], "x3": X[4, 3]}}
    assert_array_equal(encoding.transform(stored.table()), encoding.transform(table))


def test_fitted_values_need_no_pickle(frame):
    def leaves(value):
        if dataclasses.is_dataclass(value):
            value = tuple(vars(value).values())
        return [x for part in value for x in leaves(part)] if type(value) is tuple else [value]

    table = as_table(frame)
    fitted = infer_schema(table, np.arange(N) % 2), fit(frame, True), store_rows(table, range(9))
    for leaf in leaves(fitted):
        assert type(leaf) in (str, int, float, bool, type(None), np.ndarray)
        assert not (isinstance(leaf, np.ndarray) and leaf.dtype.hasobject)
