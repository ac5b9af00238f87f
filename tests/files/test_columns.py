import math

import pytest
from pandas import Timestamp


@pytest.fixture
def column(read, cells):
    def column(values, **options):
        text = "n\tx\n" + "".join(f"1\t{value}\n" for value in values.split("|"))
        return cells(read(text, **options))["x"]

    return column


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1|NA|?|NULL|\\N|#N/A|NaN|-||2", [1, *[None] * 8, 2]),
        ("9007199254740993||1", [9007199254740993, None, 1]),
        ("+1|-1", [1, -1]),
        ("1e3|2E-1", [1000, 0.2]),
        ("1.234|5.678", [1.234, 5.678]),
        ("1,234|5,5", [1.234, 5.5]),
        ("1,234|1,234,567", [1234, 1234567]),
        ("1.234|1.234,5", [1234, 1234.5]),
        ("1 234,5|1\u202f000|1'000", [1234.5, 1000, 1000]),
        ("12,34,567.5|1", [1234567.5, 1]),
        ("$1,200.50|-$3|($4.00)|$ (5)|$-6", [1200.5, -3, -4, -5, -6]),
        ("1,5 €|2 €", [1.5, 2]),
        ("50%|12.5 %", [0.5, 0.125]),
        ("−1.5|2.5-|１２", [-1.5, -2.5, 12]),
        ("12 kg|7.5 kg", [12, 7.5]),
        ("1|Inf|-inf", [1, math.inf, -math.inf]),
        ("TRUE|false|NA", [True, False, None]),
        ("NA|None|EU|?", ["NA", "None", "EU", None]),
        ("007|12|13", ["007", "12", "13"]),
        ('="007"|="8"', ["007", "8"]),
        ("0x1F|0x20", ["0x1F", "0x20"]),
        ("123456789012345678901|1", ["123456789012345678901", "1"]),
        ("2|3|4|5more|2|5more", ["2", "3", "4", "5more", "2", "5more"]),
        ("$1|€1", ["$1", "€1"]),
        ("1 kg|5 g", ["1 kg", "5 g"]),
        ("10.0.0.1|10.0.0.2", ["10.0.0.1", "10.0.0.2"]),
    ],
)
def test_cells(column, written, meant):
    assert column(written) == meant


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024-01-31", "2024-01-31"),
        ("2024/1/31", "2024-01-31"),
        ("31/01/24", "2024-01-31"),
        ("1/31/2024 1:05 PM", "2024-01-31 13:05"),
        ("1/31/2024 12:05:09 AM", "2024-01-31 00:05:09"),
        ("01.02.2024", "2024-02-01"),
        ("31-JAN-24", "2024-01-31"),
        ("January 31, 2024", "2024-01-31"),
        ("2024-01-31T10:00:00.25Z", "2024-01-31 10:00:00.25"),
        ("2024-01-31 10:00:00+05:30", "2024-01-31 04:30"),
        ("2024-01-31 10:00:00-02", "2024-01-31 12:00"),
    ],
)
def test_dates(column, written, meant):
    assert column(f"{written}|NULL") == [Timestamp(meant), None]


def test_a_stray_word_is_missing_and_noted(read, cells):
    frame = read("a,b\n1,x\nlost,y\n3,x\n4,y\n")
    assert cells(frame)["a"] == [1, None, 3, 4]
    assert frame.attrs["notes"] == [
        "Cells of 'a' read as missing, not being numbers: 1 (such as 'lost')."
    ]


def test_near_spellings_are_noted(read):
    assert "'yes' and 'YES'" in read("a,b\n1,yes\n2,YES\n").attrs["notes"][0]


def test_named_columns_stay_text(read, cells):
    frame = read("id,a, Label\n1.50,1,+1\n2,2,NA\n", text=[1, "label"])
    assert cells(frame) == {"id": ["1.50", "2"], "a": [1, 2], "Label": ["+1", "NA"]}


@pytest.mark.parametrize(
    ("cell", "option", "choice", "meant"),
    [
        ("1,234", "decimal", ".", 1234),
        ("1,234", "decimal", ",", 1.234),
        ("1.234", "decimal", ",", 1234),
        ("01/02/2024", "date_order", "dmy", Timestamp("2024-02-01")),
        ("01/02/2024", "date_order", "mdy", Timestamp("2024-01-02")),
    ],
)
def test_an_ambiguous_cell_needs_an_option_or_a_fallback(read, cell, option, choice, meant):
    text = f"a;b\n{cell};x\n"
    with pytest.raises(ValueError, match=f"column 'a'.*--{option.replace('_', '-')}"):
        read(text)
    assert read(text, **{option: choice})["a"][0] == meant
    assert read(text, fallback={option: choice})["a"][0] == meant


def test_other_columns_outrank_the_fallback(read):
    frame = read("a;b;c;d\n1.234;2,5;01/02/2024;13/02/2024\n", fallback={"decimal": "."})
    assert frame.iloc[0].tolist()[:3] == [1234, 2.5, Timestamp("2024-02-01")]
    assert frame.attrs["conventions"] == {"decimal": ",", "date_order": "dmy"}


def test_prediction_reads_the_kinds_of_training(read, cells):
    kinds = {"zip": "category", "Age": "number", "n": "number", "ok": "boolean", "day": "date"}
    text = "ZIP,age,n,ok,day,extra\n12,old,007,1,45322,01/02/2024\n13,,8,no,20240201,\n"
    frame = read(text, kinds=kinds, text=["label"])
    assert cells(frame) == {
        "zip": ["12", "13"],
        "Age": [None, None],
        "n": [7, 8],
        "ok": [True, False],
        "day": [Timestamp("2024-01-31"), Timestamp("2024-02-01")],
        "extra": ["01/02/2024", None],
    }
    assert "'Age'" in frame.attrs["notes"][0]


@pytest.mark.parametrize("kind", ["number", "boolean", "date"])
@pytest.mark.parametrize("cell", ["", "word"])
def test_a_trained_column_with_no_usable_cell(column, kind, cell):
    assert column(cell, kinds={"x": kind}) == [None]


def test_a_model_trained_without_a_header_expects_none(read):
    assert len(read("red,round\n", kinds={"column_1": "category", "column_2": "category"})) == 1


def test_a_row_to_predict_is_not_taken_for_units_or_a_footer(read):
    text = "a,b,c\nlost,gone,\n1,2,x\n3,4,y\n5,6,x\nlost,,\n"
    assert len(read(text, kinds={"a": "number", "b": "number", "c": "category"})) == 5
