"""The time of predictions and reasons."""

import pandas as pd
from scipy.stats import gmean

from benchmarks import answers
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


def build(results, images):
    frame = pd.DataFrame(Results("answers", results).rows())
    if len(frame) < len(TARGETS):
        return None
    frame, lines = frame.set_index("set").drop(columns="method").astype(float), []
    for key, (job, peer) in JOBS.items():
        if peer in frame:
            ratios = frame[key] / frame[peer]
            ours, theirs = (f"{1e6 * frame[x].median():,.0f}" for x in (key, peer))
            worst = f"{decimal(ratios.max(), 2)} ({ratios.idxmax()})"
            lines.append([job, ours, f"{PEERS[peer]}: {theirs}", decimal(gmean(ratios), 2), worst])
    return {
        "setup": answers,
        "times": table(
            ["Job", "Median µs a row", "Beside it", "Ratio: geometric mean", "Worst"], lines
        ),
        "teaching": frame["teaching"],
    }
