"""Excel, Parquet, ARFF and LIBSVM files are read with the kinds that they declare."""

from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from farmetric.data.files import read_chunks, read_table
from farmetric.data.tables import as_table, infer_schema


@pytest.fixture
def workbook(tmp_path):
    """Return a function that saves lists of rows as named sheets, and returns the path."""

    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_excel(workbook, cells):
    rows = [
        [],
        [None, "Report"],
        [None, "code", "size", 2024, "day", "ok"],
        [None, "007", 1.234, 1, date(2024, 1, 2), True],
        [None, 1.5, "2,5", "#N/A", datetime(2024, 1, 2, 3, 4), False],
        [None, "NA", 3, 3, None, True],
        [None, "Total", 6.734, 4],
    ]
    path = workbook(Cover=[["Read me"]], Data=rows)
    frame = read_table(path, text=["code"])
    assert cells(frame) == {
        "code": ["007", "1.5", "NA"],
        "size": [1.234, 2.5, 3],
        "2024": [1, None, 3],
        "day": [datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4), None],
        "ok": [True, False, True],
    }
    assert "'Cover'" in frame.attrs["notes"][0]
    assert read_table(path, sheet=2, skip_rows=2).shape == (3, 5)
    with pytest.raises(ValueError, match="'Cover', 'Data'"):
        read_table(path, sheet="Other")


def test_parquet(tmp_path, cells):
    columns = {
        "id": [2**60 + 1, None],
        "price": [Decimal("1.250"), None],
        "when": pa.array([0, None], pa.timestamp("ns", "Asia/Tokyo")),
        "grade": pa.array(["1", "2"]).dictionary_encode(),
        "label": [1.0, None],
        "tags": [[1], []],
    }
    pq.write_table(pa.table(columns), tmp_path / "t")
    frame = read_table(tmp_path / "t", text=["label"])
    assert cells(frame) == {
        "id": [2**60 + 1, None],
        "price": [1.25, None],
        "when": [datetime(1970, 1, 1), None],
        "grade": ["1", "2"],
        "label": ["1", None],
    }
    assert "'tags'" in frame.attrs["notes"][0]
    kinds = {"grade": "number", "label": "boolean", "id": "category"}
    assert next(read_chunks(tmp_path / "t", kinds=kinds)).loc[0, list(kinds)].tolist() == [
        1,
        True,
        str(2**60 + 1),
    ]


def test_a_partitioned_folder(tmp_path, cells):
    pd.DataFrame({"a": [1, 2], "part": [2, 10]}).to_parquet(tmp_path, partition_cols=["part"])
    (tmp_path / "_SUCCESS").touch()
    assert cells(read_table(tmp_path)) == {"a": [1, 2], "part": [2, 10]}
    pd.DataFrame({"b": [1]}).to_parquet(tmp_path / "z.parquet")
    with pytest.raises(ValueError, match=r"z\.parquet has other columns"):
        read_table(tmp_path)


ARFF = """% A comment
@RELATION test
@attribute 'the size' REAL
@attribute note string
@attribute class{0, 1}
@DATA
"""


@pytest.mark.parametrize(
    ("rows", "sizes", "notes"),
    [
        ("1.234,a,1\n?, ? ,0\n", [1.234, None], ["a", None]),
        ("1,'it\\'s, 5%',1 % why\n\n2,\"b c\",'0'\n", [1, 2], ["it's, 5%", "b c"]),
        ("{0 2.5, 1 'a b', 2 1}\n{}\n", [2.5, 0], ["a b", None]),
    ],
)
def test_arff(read, cells, rows, sizes, notes):
    assert cells(read(ARFF + rows)) == {"the size": sizes, "note": notes, "class": ["1", "0"]}


@pytest.mark.parametrize("row", ["1,a", "{7 1}", "1,a,1,{2}"])
def test_a_bad_arff_row_is_named(read, row):
    with pytest.raises(ValueError, match="Line 8"):
        read(f"{ARFF}1,a,1\n{row}\n")


def test_libsvm(read, cells):
    assert cells(read("+1 1:0.5 3:2 # first\n\n-1 qid:4 2:1e1\n+1\n", text=["label"])) == {
        "label": ["+1", "-1", "+1"],
        "feature_1": [0.5, 0, 0],
        "feature_2": [0, 10, 0],
        "feature_3": [2, 0, 0],
    }
    assert list(read("1 1:1")) == ["label", "feature_1"]
    assert list(read("1 0:1 1:1\n")) == ["label", "feature_0", "feature_1"]


def test_libsvm_for_prediction_has_the_trained_features(read, cells):
    frame = read("2:5 3:1 99:1\n", kinds={"feature_2": "number", "feature_7": "number"})
    assert cells(frame) == {"label": [None], "feature_2": [5], "feature_7": [0]}


@pytest.mark.parametrize(("row", "message"), [("1 2:x", "Line 3"), ("1 99999999:1", "limit")])
def test_bad_libsvm(read, row, message):
    with pytest.raises(ValueError, match=message):
        read(f"1 1:1\n\n{row}\n")


def test_labels_with_commas_are_text(read):
    assert list(read("1,10 1:1\n1,1 2:3\n2 1:4\n")["label"]) == ["1,10", "1,1", "2"]


def test_each_arff_date_has_its_own_pattern(read):
    written = {
        "dd/MM/yyyy": "01/02/2024",
        "MM/dd/yyyy": "02/01/2024",
        "yy-MM-dd": "24-02-01",
        "yyyyddMM": "20240102",
        "EEE, d MMM yyyy 'at' h:mm a Z": "Thu, 1 Feb 2024 at 1:00 AM +0100",
        "": "2024-02-01T00:00:00",
    }
    header = "".join(f'@attribute a{i} date "{pattern}"\n' for i, pattern in enumerate(written))
    row = ",".join(f'"{cell}"' for cell in written.values())
    assert set(read(f"@relation r\n{header}@data\n{row}\n").iloc[0]) == {datetime(2024, 2, 1)}
    with pytest.raises(ValueError, match="'ww' in its date pattern"):
        read("@relation r\n@attribute a date yyyy-ww\n@data\n2024-05\n")


def test_nominal_digits_stay_categories_for_a_model(read):
    frame = read(ARFF + "1.5,1.10,1\n2.5,1.1,0\n3.5,1.1,0\n3.5,1.10,1\n")
    assert infer_schema(as_table(frame), [0, 1, 0, 1]).kinds == ("number", "category", "category")
