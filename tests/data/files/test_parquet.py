"""The types and the index that Parquet files declare are respected."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from farmetric.data.files import read_chunks, read_table
from farmetric.data.tables import as_table, infer_schema

FRAME = pd.DataFrame({"x": [1.5, 2.5, 0.5, 1.0], "y": list("abab")})


def kinds(frame):
    """Return the kind that a model would infer for each column."""
    schema = infer_schema(as_table(frame), np.arange(len(frame)) % 2)
    return dict(zip(frame, schema.kinds, strict=True))


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    days = [datetime(9999, 12, 31), datetime(1, 1, 1)]
    pq.write_table(pa.table({"end": days}), tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert list(read_table(tmp_path / "t")["end"]) == days


def test_strings_of_digits_are_not_merged(read, cells):
    codes = {"version": ["1.10", "1.1", "2.0"], "icd": ["250.00", "250.0", "401.9"]}
    frame = pd.DataFrame(codes | {"code": ["12E3", "1E5", "22"], "zip": ["10", "20", "30"]})
    frame = pd.concat([frame] * 4, ignore_index=True)
    read_back = read(frame.to_parquet())
    assert cells(read_back) == cells(frame)
    assert all(
        str(note).startswith("3 categories")
        for note in infer_schema(as_table(read_back), [0, 1] * 6).notes
    )


def test_strings_that_spell_measurements_and_dates_still_are_those(read):
    frame = pd.DataFrame({"paid": [f"{i}.5" for i in range(19)] + [" "], "on": "2024-01-31"})
    frame.loc[0, "on"] = "2024-02-01"
    assert kinds(read(frame.to_parquet())) == {"paid": "number", "on": "date"}


@pytest.mark.parametrize(
    ("index", "name", "ids"),
    [
        (pd.RangeIndex(101, 105, name="plot"), "plot", [101, 102, 103, 104]),
        (pd.RangeIndex(0, 8, 2), "row_name", ["0", "2", "4", "6"]),
        (pd.Index([7, 3, 90, 4], name="plot"), "plot", [7, 3, 90, 4]),
        (
            pd.MultiIndex.from_product([["a", "b"], [0, 1]]),
            "row_name",
            ["a, 0", "a, 1", "b, 0", "b, 1"],
        ),
    ],
)
def test_the_index_is_the_id(read, index, name, ids):
    frame = read(FRAME.set_axis(index).to_parquet())
    assert list(frame[name]) == ids
    assert kinds(frame) == {name: "id", "x": "number", "y": "category"}


def test_a_range_continues_over_chunks_and_a_default_one_is_no_column(save, small_chunks):
    frame = pd.DataFrame({"x": np.ones(250)})
    assert list(read_table(save(frame.to_parquet()))) == ["x"]
    chunks = read_chunks(save(frame.rename_axis("n").to_parquet()))
    assert list(pd.concat(chunks)["n"]) == list(range(250))


def test_periods_and_categories_are_what_pandas_wrote(read):
    sizes = pd.Categorical(["low", "high", None, "low"], ["low", "mid", "high"], ordered=True)
    months = pd.PeriodIndex(["2024-01", "2024-02", None, "2024-04"], freq="M")
    frame = read(
        FRAME.assign(size=sizes, month=months, code=pd.Categorical([1, 2, 1, 2])).to_parquet()
    )
    assert frame["size"].array.equals(sizes)
    assert list(frame["month"].dropna()) == list(months.dropna().to_timestamp())
    assert kinds(frame)["code"] == "category"


def test_parts_need_no_suffix(tmp_path):
    FRAME.to_parquet(tmp_path / "20240701_144951_00037")
    (tmp_path / "manifest").write_text("a list of the parts")
    assert read_table(tmp_path).shape == (4, 2)


@pytest.mark.parametrize("inside", ["", "data"])
@pytest.mark.parametrize(
    ("name", "log"),
    [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")],
)
def test_other_tables_with_a_log_are_refused_by_name(tmp_path, name, log, inside):
    for path in tmp_path / log, tmp_path / "data" / "part.parquet":
        path.parent.mkdir()
        FRAME.to_parquet(path)
    with pytest.raises(ValueError, match=f"{name} format"):
        read_table(tmp_path / inside)
