"""The results as the small tables that the manual shows. Their cells are text."""

import numpy as np
import pandas as pd

from benchmarks.results import FOLDER, numbers


def read(name: str, *lists: str) -> pd.DataFrame:
    """By method and set. A cell of one of the ``lists`` is an array."""
    converters = dict.fromkeys(lists, lambda cell: np.array(numbers(cell)))
    frame = pd.read_csv(FOLDER / f"{name}.csv", converters=converters)
    return frame.set_index(["method", "set"]).sort_index()


def decimal(value: float, places: int = 3) -> str:
    """Without the leading zero, as the paper prints its errors."""
    return "" if pd.isna(value) else f"{value:.{places}f}".removeprefix("0")


def two(value: float) -> str:
    return decimal(value, 2)


def percent(share: float) -> str:
    return f"{share:.0%}"


def listed(lines: list, *header: str) -> pd.DataFrame:
    return pd.DataFrame(lines, columns=header).set_index(header[0])
