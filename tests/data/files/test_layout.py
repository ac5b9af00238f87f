"""Titles, remarks and totals around a table are skipped, and its data is kept."""

import io
import zipfile

import numpy as np
import pytest

from farmetric.data.files import limits

GRADES = "grade,size,weight,label\n" + "Good,1.5,10,a\nPoor,2.5,30,b\n" * 3


@pytest.mark.parametrize("row", ["Average,7.5,,a", "Average,7.5,9,", "Mean,2.5,11,", "Total,,9,a"])
def test_a_last_row_that_does_not_sum_up_is_kept_with_a_note(read, row):
    frame = read(f"{GRADES}{row}\n")
    assert len(frame) == 7
    assert "so it is kept" in frame.attrs["notes"][0]


@pytest.mark.parametrize("row", ["Average,2,20,", "Total,12,120,", "Total,5,7,", "Average,,,"])
def test_a_row_that_sums_up_is_skipped(read, row):
    assert len(read(f"{GRADES}{row}\n")) == 6


@pytest.mark.parametrize("n_rows", [5, 400])
@pytest.mark.parametrize(("header", "end"), [("a,b,c,\n", ","), ("a,b,c\n", ""), ("", ",")])
def test_a_remark_beside_the_table_is_skipped(read, small_chunks, header, end, n_rows):
    frame = read(header + f"1,2.5,x{end}\n" * n_rows + ",,,checked\n")
    assert frame.shape == (n_rows, 3)
    assert any("'checked'" in note for note in frame.attrs["notes"])


@pytest.mark.parametrize(
    "header",
    [
        "id,Before,,After,\n,weight,height,weight,height\n",
        ",Before,,After,\nid,weight,height,weight,height\n",
        "Trial,,,,\nid,Before,Before,After,After\n,weight,height,weight,height\n",
    ],
)
def test_two_rows_of_names_are_joined(read, header):
    frame = read(header + "p1,70,170,68,171\np2,71,172,69,173\np3,72,174,70,175\n")
    assert list(frame) == ["id", "Before weight", "Before height", "After weight", "After height"]
    assert len(frame) == 3


@pytest.mark.parametrize(
    "rows",
    ["c\td\td\n\t\tclass\n", "continuous\t1 2\tdiscrete\n\tmeta\tclass\n", "c\td\td\n\t\t\n"],
)
def test_oranges_types_and_roles_are_skipped(read, cells, rows):
    frame = read(f"size\tcode\tlabel\n{rows}1.5\t1\tx\n2.5\t2\ty\n")
    assert cells(frame) == {"size": [1.5, 2.5], "code": ["1", "2"], "label": ["x", "y"]}
    assert "Orange" in frame.attrs["notes"][0]


def test_letters_that_are_also_oranges_types_are_data(read):
    assert len(read("cap\tstem\nc\td\nm\tc\nc\ts\nx\td\n")) == 4


def test_another_format_is_named(read):
    arrays = io.BytesIO()
    packed = io.BytesIO()
    np.savez(arrays, X=np.eye(2))
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("sales.csv", "a\n1\n")
    causes = {
        arrays.getvalue(): "NumPy archive",
        packed.getvalue(): "zip archive of 'sales.csv'",
        b"ARROW1\0\0": "Feather",
    }
    for content, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            read(content)


@pytest.mark.parametrize("cell", ["x" * 3000, '"' + "line\n" * 600 + '"'], ids=["line", "quoted"])
def test_a_row_over_the_limit_is_refused_with_the_limit(read, small_chunks, monkeypatch, cell):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 500)
    with pytest.raises(ValueError, match="limit of 500 characters for one row"):
        read(f"a,b\n1,{cell}\n")


def test_a_long_run_of_dashes_that_is_no_rule_is_data(read):
    """A search that backtracks would take minutes over this cell."""
    assert len(read(f"a,b\n{'-' * 200_000}x,1\ny,2\n")) == 2
