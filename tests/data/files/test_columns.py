"""The cells of a file become numbers, dates, booleans or text."""

import math

import pytest
from pandas import Timestamp


@pytest.fixture
def column(read, cells):
    """Return a function that reads cells, separated by "|", as one column of a file."""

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
        ("1 kg|500 g|2 kg|3", [1, 0.5, 2, 3]),
        ("90 min|1,5 h|30 min|2 Hours|5 min", [90, 90, 30, 120, 5]),
        ("1 kg|5 m", ["1 kg", "5 m"]),
        ("124.9lbs|1lb|7 LBS", [124.9, 1, 7]),
        ("3 days|1 day|12 days", [3, 1, 12]),
        ("30mpg|25.5mpg", [30, 25.5]),
        ("800 sq ft|1,200.5 sq ft", [800, 1200.5]),
        ("1.2 M|950000", [1_200_000, 950_000]),
        ("302.5k|17k|900", [302_500, 17_000, 900]),
        ("$1.5bn|$20m|$3 million|$950K", [1.5e9, 2e7, 3e6, 950_000]),
        ("1,5 Mio. €|20 k€", [1_500_000, 20_000]),
        ("300 K|273.15 K", [300, 273.15]),
        ("$1,234|$5,678", [1234, 5678]),
        ("1st|2nd|3rd|4th", ["1st", "2nd", "3rd", "4th"]),
        ("12|12B|14|14B", ["12", "12B", "14", "14B"]),
        ("2WD|4WD", ["2WD", "4WD"]),
        ("1Story|2Story", ["1Story", "2Story"]),
        ("3.5GHz|2GHz", [3.5, 2]),
        ("3pm|4pm", ["3pm", "4pm"]),
        ("12E3|1E5|22", ["12E3", "1E5", "22"]),
        ("20230101|20231301", [20230101, 20231301]),
        (" $1,234.50 | $-   | $(5.00)", [1234.5, 0, -5]),
        (" 12.00 | -   | -   | 3.00 ", [12, 0, 0, 3]),
        (" 1,200,000 | - | 5 ", [1_200_000, 0, 5]),
        (" 1,50 € | -   € ", [1.5, 0]),
        (" 12 | - | 3 ", [12, None, 3]),
        ("1.25 |-    |3.25 ", [1.25, None, 3.25]),
        ("x|#SPILL!|#CALC!|#GETTING_DATA", ["x", None, None, None]),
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
        ("Sun, 01 Jan 2023", "2023-01-01"),
        ("Sun, 01 Jan 2023 10:00:00 +0100", "2023-01-01 09:00"),
        ("Wednesday, August 2nd, 2023", "2023-08-02"),
        ("1st August 2023", "2023-08-01"),
        ("31August2023", "2023-08-31"),
        ("Sun Jan  1 10:00:00 2023", "2023-01-01 10:00"),
        ("20230131T103000Z", "2023-01-31 10:30"),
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
        "Cells of 'a' read as missing, not being numbers: 1 (such as 'lost'). "
        "For text, set --kind or column_kinds."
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


def test_eight_digits_are_dates_if_all_of_them_can_be(read, column):
    assert column("20230101||20240229") == [Timestamp("2023-01-01"), None, Timestamp("2024-02-29")]
    assert column("20230101|20240229", column_kinds={"x": "number"}) == [20230101, 20240229]
    assert "--kind" in read("a,b\n20230101,x\n20240229,y\n").attrs["notes"][0]


@pytest.mark.parametrize(("bare", "meaning"), [("50", "50 is read"), ("0.5", "0.5 is read")])
def test_a_bare_number_among_percentages_gets_their_scale_and_a_note(read, bare, meaning):
    frame = read(f"a,b\n45%,x\n{bare},y\n60%,x\n")
    assert list(frame["a"]) == [0.45, 0.5, 0.6]
    assert f"mixed with bare numbers in 'a' ({meaning}" in frame.attrs["notes"][0]


def test_mixed_units_are_named(read):
    assert "'a' (kg and ft)" in read("a,b\n1 kg,x\n2 kg,y\n5 ft,x\n6 ft,y\n").attrs["notes"][0]


def test_converted_units_are_named(read):
    notes = " ".join(read("a,b\n1 kg,x\n2 kg,y\n5 lb,x\n").attrs["notes"])
    assert "converted in 'a' (lb to kg)" in notes
    assert "mixed" not in notes


def test_two_digit_years_in_the_future_are_noted(read):
    assert "future in 'born' (up to 2055)" in read("born,b\n13/01/55,x\n").attrs["notes"][0]
    assert read("born,due\n13/01/99,13/01/2055\n").attrs["notes"] == []


def test_notes_of_a_kind_are_merged_and_lost_cells_come_first(read):
    header = ",".join(f"c{i}" for i in range(16))
    rows = [f"{'NA,' * 16}{size}\n{'EU,' * 16}1\n" for size in ("2", "lost", "3")]
    lost, kept = read(f"{header},size\n{''.join(rows)}").attrs["notes"]
    assert "'size'" in lost
    assert "'c0', 'c1', 'c2', 'c3', 'c4' and 11 more" in kept


def test_column_kinds_overrule_the_guesses(read, cells):
    kinds = {"zip": "category", "N": "number", 3: "boolean", "day": "date"}
    frame = read("zip,n,ok,day\n1.10,007,y,45322\n1.1,8,n,45323\n", column_kinds=kinds)
    assert frame["zip"].dtype == "category"
    assert cells(frame.iloc[:1]) == {
        "zip": ["1.10"],
        "n": [7],
        "ok": [True],
        "day": [Timestamp("2024-01-31")],
    }
    with pytest.raises(ValueError, match="'float' is not a valid kind"):
        read("a\n1\n", column_kinds={"a": "float"})


def test_a_few_percent_signs_do_not_change_the_scale_of_a_column(read):
    frame = read("a,b\n45,x\n50%,y\n60,x\n")
    assert list(frame["a"]) == [45, 50, 60]
    assert "50% is read as 50" in frame.attrs["notes"][0]
