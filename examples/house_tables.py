"""Write a spreadsheet of made-up house sales, and one of two houses to value."""

import numpy as np
import pandas as pd

rng, n = np.random.default_rng(0), 402
houses = pd.DataFrame(
    {
        "Sale": [f"S-{number:03}" for number in range(1, n + 1)],
        "Area": rng.lognormal(4.8, 0.3, n).round(),
        "District": rng.choice(["Harbour", "Hillside", "Old town"], n),
        "Built": rng.integers(1930, 2024, n),
        "Garage": rng.choice(["yes", "no"], n),
        "Door colour": rng.choice(["red", "green", "black"], n),
    }
)
rates = {"Harbour": 2400, "Hillside": 3600, "Old town": 3000}
worth = houses["Area"] * houses["District"].map(rates)
worth *= (1 + (houses["Built"] - 1975) / 300) * np.where(houses["Garage"] == "yes", 1.06, 1)
houses["Price"] = (worth * rng.lognormal(0, 0.07, n)).round(-3).astype(int)
houses[:400].to_excel("sales.xlsx", index=False)
houses[400:].drop(columns="Price").to_excel("to-value.xlsx", index=False)
