"""The time of a fit to a table, beside CatBoost's and against the rows."""

from scipy.stats import gmean

from benchmarks import table_speed
from benchmarks.markdown import decimal, table
from benchmarks.real_tables import CLASSES, NUMBERS
from benchmarks.results import Results


def build(results, images):
    rows = {row["set"]: row for row in Results("table_speed", results).rows()}
    if not rows.keys() >= (CLASSES | NUMBERS).keys():
        return None
    times = {
        name: (float(rows[name]["seconds"]), float(rows[name]["catboost"]))
        for name in CLASSES | NUMBERS
    }
    lines = [
        [cell for name in pair for cell in (name, *(f"{x:.1f}" for x in times[name]))]
        for pair in zip(CLASSES, NUMBERS, strict=True)
    ]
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
        "seconds": table(
            ["Classes", "farmetric", "CatBoost", "Numbers", "farmetric", "CatBoost"], lines
        ),
        "ratios": [
            gmean([times[n][0] / times[n][1] for n in names]) for names in (CLASSES, NUMBERS)
        ],
        "growth": growth
        and table(["Table", "CPU seconds", "Peak GB", "Columns kept", "Test loss"], growth),
    }
