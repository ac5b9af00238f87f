"""The server's throughput beside CatBoost's."""

import pandas as pd

from benchmarks import serving
from benchmarks.markdown import table
from benchmarks.results import Results

SERVERS = {"full": "Full model", "compact": "Compact model", "catboost": "CatBoost"}


def build(results, images):
    served = pd.DataFrame(Results("serving", results).rows())
    if served.empty:
        return None
    cells = {
        (row.set, row.server): f"{float(row.rate):,.0f}; {1000 * float(row.p99):.0f}"
        for row in served.itertuples()
    }
    rates = [[name, *(cells[name, x] for x in SERVERS)] for name in served["set"].unique()]
    return {
        "serving": serving,
        "rates": table(["Table", *SERVERS.values()], rates),
        "differing": served["differing"].astype(int).sum(),
    }
