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
    fields = [key for key in METHODS if all(rows[name].get(key) for name in CLASSES)]
    lines = []
    for group, names in groups.items():
        times = np.array([[float(rows[name][key]) for key in fields] for name in names])
        ratios = times[:, :1] / times[:, 1:]
        title = f"{len(names)} tables of {group}"
        lines.append([f"{title}: seconds in all", *(f"{x:,.1f}" for x in times.sum(axis=0))])
        lines.append(
            ["farmetric's over theirs: geometric mean", "", *(decimal(x, 2) for x in gmean(ratios))]
        )
        lines.append(["and at worst", "", *(decimal(x, 2) for x in ratios.max(axis=0))])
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
        "seconds": table(["", *(METHODS[key] for key in fields)], lines),
        "growth": growth
        and table(["Table", "CPU seconds", "Peak GB", "Columns kept", "Test loss"], growth),
    }
