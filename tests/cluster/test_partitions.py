import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from farmetric import FARM


@pytest.fixture(scope="module")
def table():
    values = np.random.default_rng(0).normal(size=(300, 4))
    return pd.DataFrame(values, np.arange(300) * 2, list("abcd"))


@pytest.mark.parametrize("variant", ["combined", "weights"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_an_array_of_unknown_chunks_is_transformed(table, variant, dtype):
    X = (table.to_numpy() * 10).astype(dtype)
    model = FARM(variant=variant, random_state=0).fit(X, table.a + table.c > 0)
    chunked = da.from_array(X, ((100, 0, 200), (3, 1)))
    lazy, expected = model.transform(chunked[chunked[:, 1] > 0]), model.transform(X[X[:, 1] > 0])
    assert (lazy.dtype, lazy.shape[1]) == (expected.dtype, expected.shape[1])
    assert_allclose(lazy.compute(), expected, rtol=1e-6, strict=True)


def test_a_frame_keeps_its_index_and_the_model_it_was_given(table):
    model = FARM(random_state=0).fit(table, table.a + table.c > 0)
    lazy = model.transform(dd.from_pandas(table, npartitions=3))
    expected = model.set_output(transform="pandas").transform(table)
    model.fit(table, table.b > 0)
    pd.testing.assert_frame_equal(lazy.compute(), expected, check_column_type=False)


def test_columns_are_checked_at_once_and_values_when_computed(table):
    model = FARM(random_state=0).fit(table, table.a > 0)
    frame = dd.from_pandas(table, npartitions=3)
    with pytest.raises(ValueError, match="same order"):
        model.transform(frame[list("bacd")])
    lazy = model.transform(frame.assign(b=np.inf))
    with pytest.raises(ValueError, match="Column 'b' contains infinity"):
        lazy.compute()
