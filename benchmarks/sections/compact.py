"""Compact models and fast reasons beside the full model."""

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks import compact
from benchmarks.markdown import decimal, table
from benchmarks.real_tables import TARGETS
from benchmarks.results import Results


def build(results, images):
    frame = pd.DataFrame(Results("compact", results).rows())
    if len(frame) < len(TARGETS) * len(compact.SEEDS):
        return None
    frame = frame.set_index(["set", "method"]).replace("", np.nan).astype(float)
    lines = []
    for name in TARGETS:
        own, ranges = frame.loc[name], ["", ""]
        if own["full_width"].notna().all():
            ranges = [
                f"{own['compact_coverage'].mean():.1%}; {own['full_coverage'].mean():.1%}",
                decimal(gmean(own["compact_width"] / own["full_width"]), 2),
            ]
        loss = f"{decimal(gmean(own['ratio']))}; {decimal(own['ratio'].max())}"
        error = f"{decimal(own['reasons'].mean(), 2)}; {decimal(own['reasons'].max(), 2)}"
        lines.append(
            [name, loss, decimal(own["r2"].mean()), *ranges, f"{own['seconds'].mean():.0f}", error]
        )
    header = ["Table", "Loss over the full model's: mean; worst", "R²", "Coverage: compact; full"]
    header += ["Width over the full model's", "CPU seconds", "Error of fast reasons: mean; worst"]
    worst = np.log(frame["ratio"]).groupby("set").mean().idxmax()
    return {
        "setup": compact,
        "table": table(header, lines),
        "mean": gmean(frame["ratio"]),
        "worst": worst,
        "others": gmean(frame["ratio"].drop(worst, level="set")),
    }
