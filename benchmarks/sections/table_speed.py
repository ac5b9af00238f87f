"""The time of a fit to a table, beside CatBoost's and against the rows."""

import numpy as np
from scipy.stats import gmean

from benchmarks import table_speed
from benchmarks.markdown import decimal, table
from benchmarks.real_tables import CLASSES, NUMBERS
from benchmarks.results import Results

METHODS = {
    "seconds": "farmetric",
    "older": "Release 0.2.0",
    "catboost": "CatBoost",
    "lightgbm": "LightGBM",
}


def build(results, images):
    rows = {row["set"]: row for row in Results("table_speed", results).rows()}
    groups = {"classes": CLASSES, "numbers": NUMBERS, "TabArena": table_speed.ARENA}
    if not all(name in rows for names in groups.values() for name in names):
        return None
    lines = []
    for group, names in groups.items():
        fields = [key for key in METHODS if all(rows[name].get(key) for name in names)]
        times = {key: np.array([float(rows[name][key]) for name in names]) for key in fields}
        cells = {key: f"{each.sum():,.1f}" for key, each in times.items()}
        for key in fields[1:]:
            ratios = times["seconds"] / times[key]
            cells[key] += f" ({decimal(gmean(ratios), 2)}; {decimal(ratios.max(), 2)})"
        lines.append([f"{len(names)} of {group}", *(cells.get(key, "") for key in METHODS)])
    growth = [
        [
            name,
            f"{float(row['seconds']):.1f}",
            f"{float(row['peak']):.2f}",
            row["kept"],
            decimal(row["loss"]),
        ]
        for name in table_speed.GROWTH
        if (row := rows.get(name))
    ]
    return {
        "setup": table_speed,
        "seconds": table(["Tables", *METHODS.values()], lines),
        "growth": growth
        and table(["Table", "CPU seconds", "Peak GB", "Columns kept", "Test loss"], growth),
    }
