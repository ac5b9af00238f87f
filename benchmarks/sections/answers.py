"""The time of predictions and reasons, and the server's throughput."""

import pandas as pd
from scipy.stats import gmean

from benchmarks import answers, serving
from benchmarks.markdown import decimal, table
from benchmarks.real_tables import TARGETS
from benchmarks.results import Results

PEERS = {
    "catboost_row": "CatBoost",
    "older_batch": "Release 0.2.0",
    "lightgbm_batch": "LightGBM",
    "shap": "CatBoost's SHAP",
}
JOBS = {
    "row": ("One row as a frame", "catboost_row"),
    "dict": ("One row as a dict", "catboost_row"),
    "compact_row": ("One row, compact", "catboost_row"),
    "batch": ("A batch", "older_batch"),
    "compact_batch": ("A batch, compact", "lightgbm_batch"),
    "reasons": ("Fast reasons", "shap"),
    "compact_reasons": ("Reasons, compact", "shap"),
}
SERVERS = {"full": "Full model", "compact": "Compact model", "catboost": "CatBoost"}


def build(results, images):
    frame, served = (pd.DataFrame(Results(x, results).rows()) for x in ("answers", "serving"))
    if len(frame) < len(TARGETS) or served.empty:
        return None
    frame, lines = frame.set_index("set").drop(columns="method").astype(float), []
    for key, (job, peer) in JOBS.items():
        if peer in frame:
            ratios = frame[key] / frame[peer]
            ours, theirs = (f"{1e6 * frame[x].median():,.0f}" for x in (key, peer))
            worst = f"{decimal(ratios.max(), 2)} ({ratios.idxmax()})"
            lines.append([job, ours, f"{PEERS[peer]}: {theirs}", decimal(gmean(ratios), 2), worst])
    cells = {
        (row.set, row.server): f"{float(row.rate):,.0f}; {1000 * float(row.p99):.0f}"
        for row in served.itertuples()
    }
    rates = [[name, *(cells[name, x] for x in SERVERS)] for name in served["set"].unique()]
    return {
        "setup": answers,
        "serving": serving,
        "times": table(
            ["Job", "Median µs a row", "Beside it", "Ratio: geometric mean", "Worst"], lines
        ),
        "teaching": frame["teaching"],
        "rates": table(["Table", *SERVERS.values()], rates),
        "differing": served["differing"].astype(int).sum(),
    }
