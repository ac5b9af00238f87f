"""Delimited text is read whatever its delimiter, encoding, quoting and header."""

import bz2
import gzip
import io
import lzma
import unicodedata

import pandas as pd
import pytest

from farmetric.data.files import limits, read_chunks, read_table

CLEAN = "city,size,count,label\nZürich,1.5,10,yes\nSan José,-2.25,20,no\nRome,1300.5,30,yes\n"
HEADER, BODY = CLEAN.split("\n", 1)
EXPECTED = {
    "city": ["Zürich", "San José", "Rome"],
    "size": [1.5, -2.25, 1300.5],
    "count": [10, 20, 30],
    "label": ["yes", "no", "yes"],
}
SEMICOLONS = CLEAN.replace(",", ";")
QUOTED = '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1]
# Each of these files holds the same table as CLEAN.
VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1300", "1.300"),
    "thousands commas": CLEAN.replace("1300.5", '"1,300.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("San José", '"San José"').replace(",", "   "),
    "sep line": "sep=;\n" + SEMICOLONS,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "export details": "Rows,3\nExported,2024-01-31\n" + CLEAN,
    "comments": "# one, two, three, four, five\n# more\n" + CLEAN,
    "group names": "Place,Measures,,Outcome\n" + CLEAN,
    "units": HEADER + "\n,km,,\n" + BODY,
    "rule": HEADER + "\n----,----,-----,-----\n" + BODY + "\n(3 rows affected)\n",
    "empty rows": CLEAN.replace("no\n", "no\n\n  \n,,,\n") + ",,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing commas": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "spaces round cells": CLEAN.replace(",", " , "),
    "all quoted": QUOTED,
    "space before quotes": QUOTED.replace(",", ", "),
    "total": CLEAN + "Total,1299.75,60,\n\nSource: the census\n",
    "joined files": CLEAN.replace("no\n", f"no\n{HEADER}\n"),
    "markdown": "|city|size|count|label|\n|---|---|---|---|\n"
    + "".join(f"| {line.replace(',', ' | ')} |\n" for line in BODY.splitlines()),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_messy_file_reads_like_the_clean_one(read, name):
    pd.testing.assert_frame_equal(read(VARIANTS[name]), pd.DataFrame(EXPECTED))


def test_only_guesses_and_skips_are_noted(read):
    assert read(CLEAN).attrs["notes"] == []
    assert "'Sales'" in read(VARIANTS["padded title"]).attrs["notes"][0]
    assert "'Total'" in read(VARIANTS["total"]).attrs["notes"][-1]
    assert "Windows-1252" in read(VARIANTS["windows-1252"]).attrs["notes"][0]


def test_standard_input(monkeypatch, cells):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(VARIANTS["gzip"])))
    assert cells(read_table("-")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("5.1,3.5,setosa\n4.9,?,setosa\n6.0,2.2,virginica\n", None, 3),
        ("?,?,?,a\n1,2,3,b\n4,5,6,a\n", None, 3),
        (",,3,\n1,2,3,b\n4,5,6,a\n", None, 3),
        ("red,n,y\nblue,y,?\nred,n,y\nred,y,y\nblue,n,n\n", None, 5),
        ("1,5;2,5;3\n4,5;1,25;2\n", None, 2),
        ('18.0   8   307.0\t"chevy malibu"\n15.0   8   ?\t"buick skylark"\n', None, 2),
        ("1,2,3\n", None, 1),
        ("colour,shape\nred,round\nblue,flat\n", ["colour", "shape"], 2),
        ("0,1,2\n0.5,0.25,1\n0.75,0.5,0\n", ["0", "1", "2"], 2),
        ("2019,2020,class\n" + "5,6,a\n7,8,b\n" * 5, ["2019", "2020", "class"], 10),
        ("400,402,404,class\n.1,.2,.3,1\n.2,.3,.4,0\n", ["400", "402", "404", "class"], 2),
        ("# a b\n1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", ["a", "b"], 2),
        ("size\n1,5\n2,5\n", ["size"], 2),
        ("full name\nAnn Lee\nBo Li\n", ["full name"], 2),
        ("a, a ,,a_2\n1,2,3,4\n", ["a", "a_3", "column_3", "a_2"], 1),
        ("a,tags\n1,x;y;z\n2,x;y;w\n", ["a", "tags"], 2),
        ("<script>,$x$,[red],=1+1\n1,2,3,4\n", ["<script>", "$x$", "[red]", "=1+1"], 1),
        ("time\n12:30\n13:45\n", ["time"], 2),
        ("id,time\n1,12:30\n2,13:45\n", ["id", "time"], 2),
        ("n,brand\n1,Shell\n2,Esso\n7,Total\n", ["n", "brand"], 3),
        ("brand,n\nShell,1\nEsso,2\nTotal,7\n", ["brand", "n"], 3),
        ("brand,n\nShell,1\nEsso,2\nTotal,3\n", ["brand", "n"], 2),
    ],
)
def test_the_header_and_the_rows_are_found(read, text, names, rows):
    frame = read(text)
    assert frame.shape[1] > 2 or names
    assert list(frame) == (names or [f"column_{n + 1}" for n in range(frame.shape[1])])
    assert len(frame) == rows


def test_the_numbered_header_of_a_wide_pandas_frame(read):
    assert read(pd.DataFrame([[0.5] * 150] * 2).to_csv(index=False)).shape == (2, 150)


def test_options_overrule_the_guesses(read, cells):
    assert cells(read("7,8\n1,2\n", header=True)) == {"7": [1], "8": [2]}
    assert cells(read("a\nb\n", header=False)) == {"column_1": ["a", "b"]}
    assert cells(read("x,y\n\na,b\n1,2\n", skip_rows=2)) == {"a": [1], "b": [2]}
    assert cells(read("a~b\n1~2\n", delimiter="~")) == {"a": [1], "b": [2]}
    assert cells(read("a\nМосква\n".encode("cp1251"), encoding="cp1251")) == {"a": ["Москва"]}


@pytest.mark.parametrize(
    "text",
    [",a,b\n7,1,x\n3,2,y\n", "Unnamed: 0,a,b\n7,1,x\n3,2,y\n", '"a" "b"\n"7" 1 "x"\n"3" 2 "y"\n'],
)
def test_row_names_from_pandas_and_r(read, cells, text):
    assert cells(read(text)) == {"row_name": ["7", "3"], "a": [1, 2], "b": ["x", "y"]}


@pytest.mark.parametrize(
    ("encoding", "name", "words"),
    [
        ("cp1252", "Windows-1252", "España"),
        ("cp1252", "Windows-1252", "Orléans año 5µg “é”"),
        ("cp1251", "Windows-1251", "Москва Иванов"),
        ("cp932", "CP932", "東京の顧客は、大阪に住んでいます"),
        ("utf-16-be", "UTF-16-BE", "Paris"),
        ("utf-8", None, "20°C ½ ™ 😀"),
        ("utf-8", None, "<meta charset=windows-1252> é"),
    ],
)
def test_the_encoding_is_found_and_named(read, cells, encoding, name, words):
    frame = read(f"a,b\n1,{words}\n2,{words}\n".encode(encoding))
    assert cells(frame) == {"a": [1, 2], "b": [words] * 2}
    if name is None:
        assert frame.attrs["notes"] == []
    else:
        [note] = frame.attrs["notes"]
        assert name in note


@pytest.mark.parametrize(("width", "n_ascii_rows"), [(2, 2000), (100, 0)])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва", "Казань"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp932", ["東京都", "大阪府"]),
        ("cp949", ["서울특별시", "인천"]),
        ("gb18030", ["北京市", "上海市"]),
        ("cp949", ["남", "여"]),
        ("cp932", ["ドイツ", "カナダ"]),
        ("cp1252", ["José", "Açaí"]),
        ("cp1252", ["from £5", "3 × 4 m²"]),
    ],
)
def test_a_few_words_among_many_numbers_show_the_encoding(
    read, encoding, words, width, n_ascii_rows
):
    column = ["online"] * n_ascii_rows + words * 50
    lines = ["x," * width + "place", *("0.1234," * width + word for word in column)]
    assert read("\n".join(lines).encode(encoding))["place"].tolist() == column


def test_too_few_letters_to_show_the_encoding_are_refused(read):
    with pytest.raises(ValueError, match="Set --encoding"):
        read("sex,age\nМ,30\nЖ,41\n".encode("cp1251"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_one_accent_after_megabytes_of_ascii(read, encoding):
    text = "a,b\n" + f"1,{'x' * 200}\n" * 8000 + "2,José\n"
    assert read(text.encode(encoding))["b"].iloc[-1] == "José"


@pytest.mark.parametrize("units", ["-,-,-", "[-],,-", "-,years,-"])
def test_a_row_of_units_with_dashes_is_skipped_in_new_rows_too(save, units):
    path = save(f"id,age,plan\n{units}\nA,31,x\nB,45,y\nC,52,x\n")
    [new] = read_chunks(path, kinds={"age": "number", "plan": "category"})
    assert new["age"].tolist() == read_table(path)["age"].tolist() == [31, 45, 52]


def test_quotes(read, cells):
    text = 'a,b\n1,"two\nlines, ""quoted"""\n2,5" disk\n3,x\n'
    assert cells(read(text))["b"] == ['two\nlines, "quoted"', '5" disk', "x"]
    assert cells(read('a,b\n1,"say \\"hi\\", ok"\n'))["b"] == ['say "hi", ok']


def test_short_rows_are_filled_in_place(read, cells):
    frame = read("a,b,c\n1,2,3\n4,5\n6,7,8\n")
    assert cells(frame) == {"a": [1, 4, 6], "b": [2, 5, 7], "c": [3, None, 8]}
    assert "Short rows" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "Line 3 has 3 cells"),
        ("a,b\n1,2,5\n3,4,5\n", {}, "Line 2 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', {}, "Line 3 opens a quote"),
        ('a,b\n1,"x\n2,"y\n3,z\n', {}, "Line 2 opens a quote"),
        ("a\né\n".encode("cp1252"), {"encoding": "utf-8"}, "--encoding"),
        (bytes(range(256)), {}, "not text"),
        ('[{"a": 1}]', {}, "JSON"),
        (VARIANTS["gzip"][:-12], {}, "cannot be read"),
        (b"PK\x03\x04 cut short", {}, "workbook"),
        (b"PAR1\0 cut short", {}, "cannot be read"),
        (CLEAN, {"sheet": 1}, "not a workbook"),
        (CLEAN, {"decimal": ";"}, "--decimal"),
        (CLEAN, {"encoding": "klingon"}, "unknown"),
        (CLEAN, {"text": ["lable"]}, "Near names: 'label'"),
    ],
)
def test_bad_input_gets_one_line(read, content, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(content, **options)
    assert "\n" not in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.csv: There is no such file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("limit", ["MAX_COLUMNS", "MAX_CELLS", "MAX_ROW_CHARACTERS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 5)
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(ValueError, match="limit"):
        read(CLEAN)
