"""FARMSelector on the real tables, beside Boruta and knockoffs."""

import numpy as np
from scipy.stats import gmean, sem

from benchmarks import table_selector
from benchmarks.markdown import decimal, table
from benchmarks.real_tables import TARGETS
from benchmarks.results import Results, numbers

LABELS = {"farm": "FARMSelector", "boruta": "Boruta", "knockoffs": "Knockoffs"}


def build(results, images):
    rows = {(r["set"], r["method"]): r for r in Results("table_selector", results).rows()}
    if (simulation := rows.get((table_selector.SIMULATION, "farm"))) is None:
        return None
    ours, shares = [rows[name, "farm"] for name in TARGETS], numbers(simulation["false_shares"])
    lines = [
        [name, rows[name, "farm"]["real"], *(_cell(rows.get((name, m))) for m in LABELS)]
        for name in TARGETS
    ]
    seconds = [
        [float(rows[name, m]["seconds"]) for m in ("farm", "boruta")]
        for name in table_selector.COMPARED
    ]
    return {
        "setup": table_selector,
        "kept": table(["Table", "Real columns", *LABELS.values()], lines),
        "noise": np.mean([int(row["noise_kept"]) for row in ours]),
        "ratio": gmean([float(row["ratio"]) for row in ours]),
        "time": gmean([a / b for a, b in seconds]),
        "rate": (np.mean(shares), sem(shares), float(simulation["power"])),
    }


def _cell(row):
    if row is None:
        return ""
    ratio = decimal(row["ratio"], 2) if row["ratio"] else "no loss"
    return f"{row['real_kept']} + {row['noise_kept']}; {ratio}; {float(row['seconds']):.0f} s"
