"""Text in a frame is read by the rules for text in a file."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest

from farmetric import FARMClassifier, load, read_table, save
from farmetric._core.notes import TableWarning
from farmetric.data.tables import as_table, fit_encoding, infer_schema

N = 40
CODES = np.arange(N) % 2
SIZES = np.random.default_rng(0).uniform(1000, 9000, N).round(2)
DAYS = pd.date_range("2020-01-05", periods=N, freq="11D")
WRITTEN = {
    "day first": ("date", DAYS.strftime("%d/%m/%Y")),
    "weekday": ("date", DAYS.strftime("%a, %d %b %Y")),
    "compact": ("date", DAYS.strftime("%Y%m%d")),
    "money": ("number", [f"${size:,.2f}" for size in SIZES]),
    "thousands": ("number", [f"{size:,.0f}" for size in SIZES]),
    "comma": ("number", [f"{size:.2f}".replace(".", ",") for size in SIZES]),
    "pounds": ("number", [f"{size}lbs" for size in SIZES]),
    "share": ("number", [f"{size / 100:.1f}%" for size in SIZES]),
    "short": ("number", [f"{size / 10:.1f}k" for size in SIZES]),
    "time": ("number", [f"{1 + i % 12}:{i:02} {'AP'[i % 2]}M" for i in range(N)]),
    "stray": ("number", ["lost", *map(str, SIZES[1:])]),
    "answer": ("boolean", ["yes", "No", "?", "no"] * 10),
    "town": ("category", ["Rome", " Oslo", "?", "#N/A"] * 10),
}


def encoding_of(frame):
    table = as_table(frame)
    return fit_encoding(table, infer_schema(table, np.arange(len(frame)) % 2))


@pytest.fixture
def file(tmp_path):
    def file(**columns):
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
        return tmp_path / "t.csv"

    return file


@pytest.mark.parametrize("name", WRITTEN)
def test_pandas_and_read_table_give_the_same_inputs(file, name):
    kind, cells = WRITTEN[name]
    path = file(x=cells, other=CODES + (0 if name == "comma" else 0.25))
    frames = [pd.read_csv(path), read_table(path)]
    assert [infer_schema(as_table(frame), CODES).kinds[0] for frame in frames] == [kind] * 2
    encodings = [encoding_of(frame) for frame in frames]
    first, *others = (
        encoding.transform(as_table(frame), quiet=True)
        for encoding in encodings
        for frame in frames
    )
    for inputs in others:
        np.testing.assert_array_equal(inputs, first)


def test_times_are_seconds():
    encoding = encoding_of(pd.DataFrame({"at": WRITTEN["time"][1]}))
    inputs = encoding.transform(
        as_table(pd.DataFrame({"at": ["3:53 PM", "15:53", "57180", "3:53"]}))
    )
    assert inputs[0, 0] == inputs[1, 0] == inputs[2, 0] > inputs[3, 0]


def test_a_saved_model_reads_one_ambiguous_row_as_in_training(tmp_path):
    X = pd.DataFrame({"on": DAYS.strftime("%d/%m/%Y"), "size": WRITTEN["comma"][1]})
    settings = {"encoding": "plain", "cv": 2, "n_jobs": 1}
    model = FARMClassifier(**settings).fit(X, (SIZES > 5000) ^ (np.arange(N) > 33))
    save(model, tmp_path / "m.farm")
    encoding = load(tmp_path / "m.farm")._record.columns.encoding
    written = as_table(pd.DataFrame({"on": ["01/02/2020"], "size": ["1.234"]}))
    meant = as_table(pd.DataFrame({"on": [pd.Timestamp("2020-02-01")], "size": [1234]}))
    np.testing.assert_array_equal(encoding.transform(written), encoding.transform(meant))


def test_dates_in_an_unknown_order_are_not_guessed():
    table = as_table(pd.DataFrame({"on": ["01/02/2020", "03/04/2020"] * 20}))
    with pytest.warns(TableWarning, match="day first or the month first"):
        assert infer_schema(table, CODES).kinds == ("category",)
    with pytest.raises(ValueError, match="day first or the month first"):
        infer_schema(table, CODES, {"on": "date"})


def test_a_mix_of_percentages_and_numbers_is_a_warning():
    with pytest.warns(TableWarning, match="mixed with bare numbers in 'share'"):
        encoding_of(pd.DataFrame({"share": ["45%", "50", "60%", "55%"]}))


@pytest.mark.parametrize("read", [pd.read_csv, read_table])
def test_another_known_unit_than_in_training_is_converted(file, read):
    encoding = encoding_of(read(file(weight=[f"{size} kg" for size in SIZES], n=CODES)))
    expected = encoding.transform(as_table(read(file(weight=[2267.96185], n=[1]))))
    for cell in "5000 lbs", "2267961.85 g", "2267.96185 kilos":
        table = as_table(read(file(weight=[cell], n=[1])))
        with warnings.catch_warnings(action="error"):
            np.testing.assert_allclose(encoding.transform(table), expected, rtol=1e-6)
        read_already = encoding.read(table, encoding.locate(table))
        np.testing.assert_allclose(encoding.transform(read_already), expected, rtol=1e-6)


@pytest.mark.parametrize("read", [pd.read_csv, read_table])
def test_new_rows_in_mixed_units_are_converted_to_that_of_training(file, read):
    encoding = encoding_of(read(file(weight=[f"{size} kg" for size in SIZES], n=CODES)))
    table = as_table(read(file(weight=["300 g", "5 kg", "700 g", "10 lb"], n=[1] * 4)))
    weights = encoding.cells(table).matrix.block(slice(None))[:, 0]
    np.testing.assert_allclose(weights, [0.3, 5, 0.7, 4.5359237])


@pytest.mark.parametrize("read", [pd.read_csv, read_table])
def test_an_unknown_unit_is_a_warning(file, read):
    encoding = encoding_of(read(file(weight=[f"{size} kg" for size in SIZES], n=CODES)))
    with pytest.warns(TableWarning, match="'weight' is written in 'ft', but training had 'kg'"):
        encoding.transform(as_table(read(file(weight=["5000 ft"], n=[1]))))
    with warnings.catch_warnings(action="error"):
        for cell in "5000 KG", "5000":
            encoding.transform(as_table(read(file(weight=[cell], n=[1]))))


def test_different_texts_do_not_merge_silently():
    codes = pd.DataFrame({"icd": ["250.00", "250.0", "401.9", "250"] * 10})
    assert len(np.unique(encoding_of(codes).transform(as_table(codes)), axis=0)) == 4
    text = "size\n1.5\n1.50\n" + "\n".join(map(str, SIZES[2:]))
    schema = infer_schema(as_table(pd.read_csv(io.StringIO(text), dtype=str)), CODES)
    assert schema.kinds == ("number",)
    assert "'1.5' and '1.50' are one number" in str(schema.notes[0])
