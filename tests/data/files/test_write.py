"""A table is written safely and atomically, and reads back unchanged."""

import csv
import os

import openpyxl
import pandas as pd
import pytest

from farmetric.data.files import read_table, write_table

FRAME = pd.DataFrame(
    {
        "id": ["007", 'a,"b"\nc', "é"],
        "count": pd.array([2**60 + 1, None, -3]),
        "size": [0.125, None, -1e-9],
        "ok": [True, False, True],
        "day": pd.to_datetime(["2024-01-31 00:00", None, "2024-02-01 10:30"]),
        "label": pd.Categorical(["-1", "+1", "NA"]),
    }
)
FORMULAS = ["=1+1", "+1+1", "-2*3", "@SUM(A1)", " =A1"]
ORDINARY = ["-1", "+1", "-1e-5", "-", "+/-", "-ve", "a=b", "{=1+1}", "<r>&</r>", "x;=1"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet", "t.XLSX"])
def test_chunks_read_back_as_written(tmp_path, cells, name):
    assert write_table(iter([FRAME[:1], FRAME[1:]]), tmp_path / name) == 3
    assert cells(read_table(tmp_path / name, text=["label"])) == cells(FRAME)


def test_standard_output(capsys):
    write_table(pd.DataFrame({"a": [1, 2], "b": [-0.5, None], "c": ["x", 3]}))
    assert capsys.readouterr().out == "a,b,c\n1,-0.5,x\n2,,3\n"


def test_csv_disarms_formulas_only(tmp_path):
    with pytest.warns(UserWarning, match="apostrophe"):
        write_table(pd.DataFrame({"=1+1": FORMULAS + ORDINARY}), tmp_path / "t.csv")
    written = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())]
    assert written == ["'" + text for text in ["=1+1", *FORMULAS]] + ORDINARY


def test_xlsx_keeps_text_as_text(tmp_path):
    write_table(pd.DataFrame({"=1+1": FORMULAS + ORDINARY}), tmp_path / "t.xlsx")
    column = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.value for cell in column] == ["=1+1", *FORMULAS, *ORDINARY]
    assert {cell.data_type for cell in column} == {"s"}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_an_interrupted_stream_leaves_the_old_file(tmp_path, monkeypatch, name):
    def frames():
        yield FRAME
        raise KeyboardInterrupt

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), tmp_path / name)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "old"


@pytest.mark.parametrize(
    ("frames", "name", "message"),
    [
        ([], "t.parquet", "no table"),
        ([FRAME, FRAME[["id"]]], "t.csv", "same columns"),
        (FRAME, "t.xls", "Use csv"),
        (FRAME, "t.npy", "Use csv"),
        (pd.DataFrame({"a": ["x" * 40_000]}), "t.xlsx", "more text than a cell"),
        (pd.DataFrame({"a": ["x" * 32_700 + "😀" * 60]}), "t.xlsx", "more text than a cell"),
    ],
)
def test_refusals_leave_no_file(tmp_path, frames, name, message):
    with pytest.raises(ValueError, match=message):
        write_table(frames, tmp_path / name)
    assert os.listdir(tmp_path) == []


def test_a_byte_order_mark_is_written_only_on_request(tmp_path):
    frame = pd.DataFrame({"café": ["é"]})
    write_table(frame, tmp_path / "plain.csv")
    write_table([frame, frame], tmp_path / "excel.csv", bom=True)
    assert (tmp_path / "plain.csv").read_bytes() == "café\né\n".encode()
    assert (tmp_path / "excel.csv").read_bytes() == "café\né\né\n".encode("utf-8-sig")
