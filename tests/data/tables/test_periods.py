"""Months and quarters are dates to a model, and the codes that look like them are not."""

import numpy as np
import pandas as pd
import pytest

from farmetric import read_table
from farmetric.data.tables import as_table, fit_encoding, infer_schema

MONTHS = pd.period_range("2009-01", "2012-12", freq="M")
QUARTERS = pd.period_range("2009Q1", "2012Q4", freq="Q")


def encoding_of(frame):
    table = as_table(frame)
    target = np.random.default_rng(0).integers(2, size=len(frame))
    return fit_encoding(table, infer_schema(table, target))


def numbers_of(encoding, frame):
    return encoding.cells(as_table(frame)).matrix.block(slice(None))[:, 0].tolist()


def through_a_file(frame, tmp_path):
    frame.assign(other=1).to_csv(tmp_path / "table.csv", index=False)
    return read_table(tmp_path / "table.csv")[["when"]]


@pytest.mark.parametrize(
    ("periods", "form"),
    [
        *((MONTHS, form) for form in (None, "%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y")),
        *((QUARTERS, form) for form in (None, "%YQ%q", "%Y-Q%q", "%Y Q%q", "Q%q %Y")),
    ],
)
def test_a_period_is_its_first_day(periods, form, tmp_path):
    frame = pd.DataFrame({"when": periods.strftime(form) if form else periods})
    expected = [period.start_time.timestamp() for period in periods]
    for table in frame, through_a_file(frame, tmp_path):
        encoding = encoding_of(table)
        assert numbers_of(encoding, table) == expected
        # Alone, 2010-11 could be a season.
        alone = [numbers_of(encoding, table.iloc[[row]])[0] for row in range(len(table))]
        assert alone == expected


@pytest.mark.parametrize(
    "codes",
    [
        ["2010-11", "2011-12"],
        ["2010-11", "2011-12", "2012-13"],
        [f"{year}/{year - 1999:02}" for year in range(2000, 2013)],
        ["1234-05", "1234-06", "2020-07"],
        [f"2020-{week:02}" for week in range(1, 14)],
        ["Lot 2020", "Lot 2021", "May 2021"],
    ],
)
def test_seasons_and_codes_stay_categories(codes, tmp_path):
    frame = pd.DataFrame({"when": codes * 20})
    for table in frame, through_a_file(frame, tmp_path):
        [column] = encoding_of(table).reader.columns
        assert sorted(column.levels) == sorted(codes)


def test_a_model_that_took_months_as_categories_still_finds_them_in_a_file(tmp_path):
    frame = pd.DataFrame({"when": ["2022-01", "2022-02", "2022-03"] * 20})
    encoding = encoding_of(frame.astype("category"))
    levels = encoding.reader.columns[0].levels
    expected = [levels.index(month) for month in frame["when"]]
    assert numbers_of(encoding, through_a_file(frame, tmp_path)) == expected
