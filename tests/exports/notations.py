"""Seeded columns of every kind, in every notation that the exports read."""

import datetime
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd

N_ROWS = 40
TOWNS = ["Åre", "Straße", "O'Fallon", "north", "NORTH", "b", "É", "Москва", "서울", "a b", "{0}|%"]
TOWNS += ["", "İzmir", "12", "1.5", "true", "None"]


def _amounts(rng):
    return (rng.choice([-1, 1, 1], N_ROWS) * 10 ** rng.uniform(-1, 7, N_ROWS)).round(3)


def _times(rng):
    return pd.to_datetime(rng.integers(1e8, 2.1e9, N_ROWS), unit="s")


def _swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


def _accounting(amount):
    return f"(${-amount:,.2f})" if amount < 0 else f"${amount:,.2f}"


def _numbers(write):
    return lambda rng: [write(amount) for amount in _amounts(rng)]


def _dates(form, zone=None):
    def column(rng):
        times = _times(rng)
        return list((times.tz_localize("UTC").tz_convert(zone) if zone else times).strftime(form))

    return column


def _words(*words):
    return lambda rng: [*words, *words, *rng.choice(words, N_ROWS - 2 * len(words)).tolist()]


# By name, a function from a generator to a column of text.
WRITTEN = {
    "plain": _numbers(lambda x: f"{x}"),
    "exponent": _numbers(lambda x: f"{x:.5e}"),
    "thousands": _numbers(lambda x: f"{x:,.2f}"),
    "whole thousands": _numbers(lambda x: f"{x + 0.6:,.0f}"),
    "decimal comma": _numbers(lambda x: _swapped(f"{x:,.2f}")),
    "three decimals after a comma": _numbers(lambda x: _swapped(f"{x:,.3f}")),
    "spaced thousands": _numbers(lambda x: f"{x:,.1f}".replace(",", "\u202f").replace(".", ",")),
    "apostrophes": _numbers(lambda x: f"{x:,.2f}".replace(",", "'")),
    "dollars": _numbers(_accounting),
    "euros": _numbers(lambda x: _swapped(f"{x:,.2f} €")),
    "francs": _numbers(lambda x: f"CHF {x:.2f}"),
    "percent": _numbers(lambda x: f"{x % 100:.1f}%"),
    "unit": _numbers(lambda x: f"{x:.1f} kg"),
    "unit with a digit": _numbers(lambda x: f"{abs(x):.0f} m2"),
    "powers": _numbers(lambda x: f"{x % 900:.1f}{'kMB'[int(x) % 3]}"),
    "clock": _dates("%H:%M"),
    "clock with seconds": _dates("%I:%M:%S %p"),
    "iso day": _dates("%Y-%m-%d"),
    "iso time": _dates("%Y-%m-%dT%H:%M:%S.%f"),
    "compact day": _dates("%Y%m%d"),
    "day first": _dates("%d/%m/%Y %H:%M"),
    "month first": _dates("%m/%d/%y %I:%M %p"),
    "dotted day": _dates("%d.%m.%Y"),
    "month's name": _dates("%d %b %Y"),
    "month's name first": _dates("%B %d, %Y"),
    "month in capitals": lambda rng: [x.upper() for x in _dates("%d-%b-%y %H:%M:%S")(rng)],
    "year and month": _dates("%Y-%m"),
    "month and year": _dates("%m/%Y"),
    "month's name and year": _dates("%B %Y"),
    "utc": _dates("%Y-%m-%d %H:%M:%S UTC"),
    "offset": _dates("%Y-%m-%dT%H:%M:%S+0930"),
    "summer time": _dates("%Y-%m-%d %H:%M:%S %z", "America/Los_Angeles"),
    "yes and no": _words("Yes", "No"),
    "true and false": _words("TRUE", "false"),
    "towns": _words(*TOWNS),
}
TRAINED = WRITTEN | {
    "floats": _amounts,
    "floats of a wide table": _amounts,
    "zoned times": lambda rng: _times(rng).tz_localize("UTC").tz_convert("Australia/Sydney"),
    "codes": lambda rng: pd.Categorical(_words(np.nan, 10, 20, -3, 1.5, 1e-5, 0.1 + 0.2)(rng)),
    "boolean categories": lambda rng: pd.Categorical(_words("", "true", "false", "maybe")(rng)),
    "grades": lambda rng: pd.Categorical(_words("Low", "Élevé", "3")(rng), ordered=True),
}


def _decimals(numbers, places):
    return [Decimal(f"{number:.{places}f}") for number in numbers]


def typed_columns(kind, rng):
    """Return, by SQL type, the cells of typed columns that this kind of column must read."""
    amounts = np.r_[_amounts(rng), 1.234, -12.345, 1e-7, 1e15]
    times = _times(rng)
    if kind == "number":
        return {
            "DOUBLE PRECISION": amounts.tolist(),
            "BIGINT": amounts.astype(int).tolist(),
            "DECIMAL(20, 3)": _decimals(amounts, 3),
        }
    if kind == "date":
        return {
            "DATE": [*times.date, datetime.date(2000, 2, 29)],
            "TIMESTAMP": list(times),
            "TIMESTAMPTZ": list(times.tz_localize("Asia/Kolkata")),
        }
    codes = [0, 1] if kind == "boolean" else [10, 12, -3, 3, 1.5, 77]
    return {
        "DOUBLE PRECISION": [float(code) for code in codes],
        "BIGINT": [int(code) for code in codes if code != 1.5],
        "DECIMAL(10, 2)": _decimals([code for code in codes if code != 1.5], 2),
        "BOOLEAN": [True, False],
    }


_PIECES = [*"0159.,-+:/ eEkMB%$()TZ'\t\r\u00a0\u0301\u2003\u2060ſ", "00", " PM", "UTC", "+02", ".0"]
ODD_CELLS = [
    *("", " ", "?", "\\N", "#DIV/0!", "#n/a", "NA", "null", "nan", "inf", "-", " - ", "$-", "."),
    *("1,234", "1.234", "2,5", "12B", "0x1F", "1_000", "１２", "1e5", "5.", ".5", "007", "1.00"),
    *("45322", "20240230", "20240131.0", "2023-02-29", "01/02/2024", "2024-13-01", "25:00"),
    *("2024-03-10 02:30", "2024-11-03 01:30", "1950-06-01", "2024-01-31 24:00", "13:00 PM"),
    *("2012-13", "1234-05", "2022-00", "2022-1", "2022-12 09:30", "2022Q4", "OCT-2022", "1/2022"),
    *("12:15 AM", "2024-10-06 02:30", '="b"', "t", "B", "é", "ß", "Nowhere", "Zürich", "Киев"),
]


def mutated(text, rng):
    """Return the text with another case, normal form or padding, or with one piece changed."""
    at = rng.integers(len(text) + 1)
    piece = _PIECES[rng.integers(len(_PIECES))]
    choices = [
        text.upper(),
        text.swapcase(),
        unicodedata.normalize("NFD", text),
        f"{piece}{text}",
        f"{text}{piece}",
        text[:at] + piece + text[at:],
        text[:at] + piece + text[at + 1 :],
        text[:at] + text[at + 1 :],
        text[:at],
    ]
    return choices[rng.integers(len(choices))]
