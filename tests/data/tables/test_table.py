import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from farmetric.data.tables import as_table, table


def test_numeric_arrays_are_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((4, 3), dtype=np.float32))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    result = as_table(mapped)
    assert np.shares_memory(result.values, mapped)
    assert (result.names, result.named, result.n_rows) == (("x0", "x1", "x2"), False, 4)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_keep_names_through_take_and_select(library):
    result = as_table(library({"a": [1, 2, 3], "b": ["x", "y", "z"]})).take([2, 0]).select([1])
    assert (result.names, result.named) == (("b",), True)
    assert result.column(0).tolist() == ["z", "x"]


def test_default_frame_labels_are_not_names():
    assert not as_table(pd.DataFrame(np.eye(2))).named
    assert as_table(pd.DataFrame(np.eye(2), columns=[2019, 2020])).names == ("2019", "2020")


def test_gaps_survive_in_lists_and_masked_arrays():
    assert as_table([["a", 1], [np.nan, 2]]).column(0).isna().tolist() == [False, True]
    masked = np.ma.masked_equal([[1, 2], [-9, 3]], -9)
    assert as_table(masked).column(0).isna().tolist() == [False, True]


def test_repeated_sparse_entries_are_summed_in_a_copy():
    X = sparse.csr_matrix(([1.0, 2.0], [0, 0], [0, 2]), shape=(1, 2))
    assert as_table(X).values.data.tolist() == [3.0]
    assert X.data.tolist() == [1.0, 2.0]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "Reshape your data"),
        (pd.Series([1, 2]), "Reshape your data"),
        (np.ones((2, 2, 2)), "got 3D"),
        (np.ones((0, 3)), r"0 sample\(s\)"),
        (np.ones((12, 0)), r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is required."),
        (np.ones((2, 2)) * 1j, "Complex data not supported"),
        ([[1, 2], [3]], "differ in length"),
        (pd.DataFrame(np.eye(2), columns=[1, "1"]), "Duplicate column names: '1'"),
        (sparse.csr_array((1, table.MAX_COLUMNS + 1)), "the limit is"),
    ],
)
def test_bad_tables_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        as_table(X)
