"""The fast paths of reading and encoding must agree with the full parser."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.data.tables.reader import ColumnReader

RNG = np.random.default_rng(0)
N = 60
FRAME = pd.DataFrame(
    {
        "amount": np.where(RNG.random(N) < 0.2, np.nan, RNG.lognormal(size=N)),
        "count": RNG.integers(5, size=N),
        "small": RNG.normal(size=N).astype("f"),
        "answer": RNG.choice(["Yes", "No"], N),
        "flag": RNG.random(N) < 0.5,
        "town": RNG.choice(np.array(["Oslo", "Bern", "O'Fallon", None]), N),
        "size": pd.Categorical(RNG.choice(["S", "M", "L"], N), ["S", "M", "L"], ordered=True),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(2000, size=N), "D"),
        "written": [f"2021-03-{day:02} 10:20:30" for day in RNG.integers(1, 29, N)],
        "zoned": pd.date_range("2024-03-30", periods=N, freq="90min", tz="Europe/Oslo")[::-1],
    }
)


@pytest.mark.parametrize("style", ["plain", "both"])
def test_one_row_a_few_and_many_are_encoded_alike(style):
    table = as_table(FRAME[:50])
    schema = infer_schema(table, np.zeros(50, int), {"zoned": "date"})
    encoding = fit_encoding(table, schema, style)
    new = FRAME.assign(amount=FRAME["amount"] ** 3, town=FRAME["town"].replace("Bern", " bern"))
    new.loc[::7, "town"] = "Lima"
    many = encoding.transform(as_table(new), quiet=True)
    assert len(encoding.names) == FRAME.shape[1]
    for rows in [new[i : i + 1] for i in range(N)], new.to_dict("records"), [new[:30], new[30:]]:
        separately = [encoding.transform(as_table(row), quiet=True) for row in rows]
        assert_allclose(np.vstack(separately), many, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("number", [1, 2.5, -0.0, 2**62, None, np.nan, pd.NA, np.int64(3)]),
        ("boolean", ["Yes", "NO", "t", True, 0, 1.0, None]),
        ("date", ["2024-02-29", "1950-01-01T23:59:59", pd.Timestamp("1969-12-31 12:00+02"), None]),
    ],
)
def test_a_plain_cell_is_read_as_the_parser_reads_it(kind, cells):
    column = ColumnReader(kind)
    parsed = [column.parse(pd.Series([cell], dtype=object, name="x"))[0][0] for cell in cells]
    assert_array_equal([column.read_plain(cell) for cell in cells], parsed)
    assert [column.read_plain(odd) for odd in ("2023-02-29", "1,5", [1])] == [None] * 3


def test_a_few_rows_and_many_are_warned_of_the_same_unseen_words():
    table = as_table(FRAME[["town", "count"]])
    encoding = fit_encoding(table, infer_schema(table, np.zeros(N, int)), "plain")
    for towns in ["Lima", "Oslo", "Lima", "TRUE"], ["Lima", "oslo", " Quito", "?"]:
        new = pd.DataFrame({"town": towns, "count": 1})
        outcomes = []
        for rows in new, pd.concat([new] * 50):
            with pytest.warns(UserWarning, match="'town' has categories not seen") as caught:
                inputs = encoding.transform(as_table(rows))[:4].tolist()
            outcomes.append((inputs, [str(warning.message) for warning in caught]))
        assert outcomes[0] == outcomes[1]
