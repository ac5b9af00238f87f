"""Random numbers, dates, durations and headers are read as they were written."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from farmetric.data.tables.written.dates import read_dates, read_times
from farmetric.data.tables.written.durations import format_duration, format_time, read_durations
from farmetric.data.tables.written.guess import guess_kind
from farmetric.data.tables.written.numbers import read_numbers

SEEDS = range(20)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", SEEDS)
def test_numbers_in_any_notation(seed):
    rng = np.random.default_rng(seed)
    numbers = (rng.normal(size=200) * 10.0 ** rng.integers(0, 9, 200)).round(2)
    point, thousands = pick(rng, [(".", ","), (",", "."), (",", " "), (".", "'"), (".", "")])
    unit = pick(rng, ["{}", "€{}", "{} €", "{} kg", "{}lbs"])
    negative = pick(rng, ["-{}", "({})", "−{}"])
    texts = []
    for number in numbers:
        digits = f"{abs(number):,.2f}".translate({ord(","): thousands, ord("."): point})
        text = unit.format(digits)
        texts.append(negative.format(text) if number < 0 else text)
    assert read_numbers(pa.array(texts)).values[point].to_pylist() == numbers.tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_dates_in_any_notation(seed):
    rng = np.random.default_rng(seed)
    times = pd.Timestamp("1970-01-01") + pd.to_timedelta(rng.integers(5e7, size=200), "min")
    day, order = pick(
        rng,
        [
            ("%d/%m/%Y", "dmy"),
            ("%m/%d/%y", "mdy"),
            ("%d.%m.%Y", "dmy"),
            ("%Y/%m/%d", "dmy"),
            ("%B %d, %Y", "dmy"),
            ("%a, %d %b %Y", "dmy"),
        ],
    )
    time = pick(rng, [" %H:%M", " %H:%M:%S", " %I:%M %p", "T%H:%M:%SZ"])
    texts = pa.array(list(times.strftime(day + time)))
    assert read_dates(texts).values[order].to_pylist() == times.to_pydatetime().tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_durations_as_python_pandas_and_iso_write_them(seed):
    rng = np.random.default_rng(seed)
    seconds = rng.integers(-1e5, 1e6, 100)
    writers = [
        format_duration,
        lambda count: str(datetime.timedelta(seconds=count)),
        lambda count: str(pd.Timedelta(seconds=count)),
        lambda count: "-" * (count < 0) + pd.Timedelta(seconds=abs(count)).isoformat(),
    ]
    texts = pa.array(list(map(writers[seed % len(writers)], seconds.tolist())))
    assert guess_kind(texts).kind == "duration"
    assert read_durations(texts).to_pylist() == seconds.tolist()


def test_times_of_day_are_read_as_they_are_shown():
    seconds = np.random.default_rng(0).integers(4 * 86_400, size=500) / 4
    texts = pa.array([format_time(count) for count in seconds])
    assert read_times(texts).to_pylist() == seconds.tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_text_makes_a_parser_fail(seed):
    rng = np.random.default_rng(seed)
    pieces = [*"0123456789.,:-+/ dhmsPT%$(e", "12", "days", "Jan", "2024", "PM", "9" * 25]
    texts = ["".join(rng.choice(pieces, rng.integers(1, 8))) for _ in range(300)]
    cells = pa.array(texts)
    assert guess_kind(cells).kind == "string"
    for values in read_numbers(cells).first, read_dates(cells).first, read_durations(cells):
        assert len(values) == len(texts)


@pytest.mark.parametrize("seed", range(60))
def test_the_header_is_found_among_titles_units_and_descriptions(read, seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(8, 60))
    width = int(rng.integers(5, 15))
    first_number = pick(rng, [0, 1, 101, 1990])
    are_numbered = rng.random() < 0.3
    names = [str(first_number + i) if are_numbered else f"Q{i}" for i in range(width)]
    values = rng.integers(5000, size=(n_rows, width))
    above = pick(rng, [[], ["Course survey"], ["Course survey", "Exported,2024-01-31", ""]])
    questions = ",".join(["Who are you?", *(f"How good was part {name}?" for name in names)])
    below = [] if are_numbered else pick(rng, [[], [questions], ["," * width], [",(kg)" * width]])
    body = [",".join([f"r{i}x", *map(str, row)]) for i, row in enumerate(values)]

    frame = read("\n".join([*above, ",".join(["name", *names]), *below, *body]))
    assert list(frame) == ["name", *names]
    np.testing.assert_array_equal(frame[names], values)


@pytest.mark.parametrize("codes", [["2D", "3D"], ["4S", "5S", "6S"]])
def test_codes_are_no_durations(codes):
    assert guess_kind(pa.array(codes * 20)).kind == "string"


def test_three_numbered_samples_are_a_header(read):
    frame = read("gene,1,2,3\n" + "".join(f"g{i},{i * 7},{i + 40},5\n" for i in range(9)))
    assert list(frame) == ["gene", "1", "2", "3"]
