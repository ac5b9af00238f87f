"""Generate seeded columns of every kind, in every notation that the exports read."""

import datetime
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd

N_ROWS = 40
TOWNS = ["Åre", "Straße", "O'Fallon", "north", "NORTH", "b", "É", "Москва", "서울", "a b", "{0}|%"]
TOWNS += ["", "İzmir", "12", "1.5", "true", "None"]


def _amounts(rng):
    signs = rng.choice([-1, 1, 1], N_ROWS)
    magnitudes = 10 ** rng.uniform(-1, 7, N_ROWS)
    return (signs * magnitudes).round(3)


def _times(rng):
    return pd.to_datetime(rng.integers(1e8, 2.1e9, N_ROWS), unit="s")


def _swap_marks(text):
    return text.translate(str.maketrans(",.", ".,"))


def _accounting(amount):
    return f"(${-amount:,.2f})" if amount < 0 else f"${amount:,.2f}"


def _numbers(format_number):
    """Return a function that draws a column of numbers and formats each."""
    return lambda rng: [format_number(amount) for amount in _amounts(rng)]


def _dates(date_format, zone=None):
    """Return a function that draws a column of times and formats each, in the zone if given."""

    def column(rng):
        times = _times(rng)
        if zone:
            times = times.tz_localize("UTC").tz_convert(zone)
        return list(times.strftime(date_format))

    return column


def _words(*words):
    """Return a function that draws a column in which each word occurs at least twice."""
    return lambda rng: [*words, *words, *rng.choice(words, N_ROWS - 2 * len(words)).tolist()]


# Each notation has a function that draws a column of text from a random generator. The tests
# derive their seeds from these names.
TEXT_COLUMNS = {
    "plain": _numbers(lambda x: f"{x}"),
    "exponent": _numbers(lambda x: f"{x:.5e}"),
    "thousands": _numbers(lambda x: f"{x:,.2f}"),
    "whole thousands": _numbers(lambda x: f"{x + 0.6:,.0f}"),
    "decimal comma": _numbers(lambda x: _swap_marks(f"{x:,.2f}")),
    "three decimals after a comma": _numbers(lambda x: _swap_marks(f"{x:,.3f}")),
    "spaced thousands": _numbers(lambda x: f"{x:,.1f}".replace(",", "\u202f").replace(".", ",")),
    "apostrophes": _numbers(lambda x: f"{x:,.2f}".replace(",", "'")),
    "dollars": _numbers(_accounting),
    "euros": _numbers(lambda x: _swap_marks(f"{x:,.2f} €")),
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
# A model can also be trained on columns that are not text.
TRAINING_COLUMNS = TEXT_COLUMNS | {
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
    integer_codes = [code for code in codes if isinstance(code, int)]
    return {
        "DOUBLE PRECISION": [float(code) for code in codes],
        "BIGINT": integer_codes,
        "DECIMAL(10, 2)": _decimals(integer_codes, 2),
        "BOOLEAN": [True, False],
    }


# `mutate` inserts these into cells.
_PIECES = [*"0159.,-+:/ eEkMB%$()TZ'\t\r\u00a0\u0301\u2003\u2060ſ", "00", " PM", "UTC", "+02", ".0"]
# These cells are at the edge of one grammar or another.
ODD_CELLS = [
    *("", " ", "?", "\\N", "#DIV/0!", "#n/a", "NA", "null", "nan", "inf", "-", " - ", "$-", "."),
    *("1,234", "1.234", "2,5", "12B", "0x1F", "1_000", "１２", "1e5", "5.", ".5", "007", "1.00"),
    *("45322", "20240230", "20240131.0", "2023-02-29", "01/02/2024", "2024-13-01", "25:00"),
    *("2024-03-10 02:30", "2024-11-03 01:30", "1950-06-01", "2024-01-31 24:00", "13:00 PM"),
    *("2012-13", "1234-05", "2022-00", "2022-1", "2022-12 09:30", "2022Q4", "OCT-2022", "1/2022"),
    *("12:15 AM", "2024-10-06 02:30", '="b"', "t", "B", "é", "ß", "Nowhere", "Zürich", "Киев"),
]


def mutate(text, rng):
    """Return the text with another case, normal form or padding, or with one piece changed."""
    position = rng.integers(len(text) + 1)
    piece = _PIECES[rng.integers(len(_PIECES))]
    choices = [
        text.upper(),
        text.swapcase(),
        unicodedata.normalize("NFD", text),
        f"{piece}{text}",
        f"{text}{piece}",
        text[:position] + piece + text[position:],
        text[:position] + piece + text[position + 1 :],
        text[:position] + text[position + 1 :],
        text[:position],
    ]
    return choices[rng.integers(len(choices))]
