"""Make house sales whose prices follow known rates."""

import numpy as np
import pandas as pd

AREA_RATE = 2000
HARBOUR_PREMIUM = 40_000
DAILY_RISE = 100


def sales(n_rows=500, daily_rise=0):
    """Return the houses, one sold every other day, and their prices."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": rng.uniform(50, 200, n_rows).round(),
            "weight": rng.integers(1, 4, n_rows),
            "district": rng.choice(["Harbour", "=Old town"], n_rows),
            "sold": pd.date_range("2022-01-01", periods=n_rows, freq="2D"),
        },
        pd.Index([f"S{number}" for number in range(n_rows)], name="sale"),
    )
    price = AREA_RATE * X["area"] + HARBOUR_PREMIUM * (X["district"] == "Harbour")
    price += 9000 * X["weight"] + 2 * daily_rise * np.arange(n_rows)
    return X, price + rng.normal(0, 3000, n_rows)
