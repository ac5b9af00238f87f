"""Reading in chunks gives the same table as reading it whole."""

import gzip

import pandas as pd
import pytest

from farmetric.data.files import read_chunks, read_table

pytestmark = pytest.mark.usefixtures("small_chunks")

ROWS = range(500)
CSV = "a,b,c\n" + "".join(f'{n},"line\n{n % 3}",true\n' for n in ROWS) + "0.5,café,\nTotal,,\n"
FILES = {
    "csv": CSV,
    "late accent": CSV.encode("cp1252"),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "libsvm": "".join(f"{n % 2} 1:{n}\n" for n in ROWS) + "1 4:1\n",
    "arff": "@relation r\n@attribute a real\n@data\n" + "".join(f"{n}\n" for n in ROWS) + "?\n",
    "parquet": pd.DataFrame({"a": pd.array([*ROWS, None])}).to_parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_chunks_share_their_types_and_add_up_to_the_table(save, cells, name):
    path = save(FILES[name])
    chunks = list(read_chunks(path))
    assert len(chunks) > 1
    assert all(chunk.dtypes.equals(chunks[0].dtypes) for chunk in chunks)
    assert list(pd.concat(chunks).index) == list(range(501))
    assert cells(pd.concat(chunks)) == cells(read_table(path))


def test_notes_add_up_over_the_chunks(save):
    path = save("a,b\n" + ("1,x\n" * 99 + "lost,x\n") * 20)
    *_, last = read_chunks(path, kinds={"a": "number"})
    assert ": 20 (such as 'lost')" in last.attrs["notes"][0]


def test_a_later_chunk_is_converted_to_the_unit_of_the_first(save):
    chunks = list(read_chunks(save("a,b\n" + "2 kg,x\n" * 500 + "500 g,x\n" * 500)))
    assert list(pd.concat(chunks)["a"]) == [2] * 500 + [0.5] * 500
    assert {chunk.attrs["units"]["a"] for chunk in chunks} == {"kg"}


def test_a_later_chunk_keeps_the_decimal_mark(save):
    *_, last = read_chunks(save("a;b\n2,5;x\n" + "1.234;x\n" * 900))
    assert set(last["a"]) == {1234}


def test_a_later_chunk_that_contradicts_a_guess_is_refused(save):
    path = save("a,b\n" + "01/02/2024,x\n" * 900 + "01/31/2024,x\n" * 20)
    with pytest.raises(ValueError, match="--date-order"):
        list(read_chunks(path, fallback={"date_order": "dmy"}))


def test_rows_come_before_the_end_is_read(save):
    chunks = read_chunks(save("a,b\n" + "1,2\n" * 2000 + "1,2,3\n"))
    assert len(next(chunks)) < 2000
    with pytest.raises(ValueError, match="Line 2002"):
        list(chunks)


def test_long_ids_keep_their_digits(save):
    assert next(read_chunks(save("id,a\n9007199254740993,1\n")))["id"][0] == "9007199254740993"
