"""How well, and how fast, records are linked."""

import numpy as np
import pandas as pd

from benchmarks.linkage import REVIEW_SIZES
from benchmarks.linkage_data import ONE_TABLE, TWO_TABLES
from benchmarks.summaries import decimal, listed, read

# The test F1 of Magellan (Mudgal et al., SIGMOD 2018) and of Ditto (Li et al., VLDB 2020).
PUBLISHED = {
    "abt_buy": (0.436, 0.893),
    "amazon_google": (0.491, 0.756),
    "dblp_acm": (0.984, 0.990),
    "beer": (0.788, 0.944),
    "fodors_zagats": (1.0, 1.0),
}
_REVIEWED = [f"f1_{size}" for size in REVIEW_SIZES]


def _results() -> pd.DataFrame:
    return read("linkage", "f1", *_REVIEWED, "calibration", "matched")


def _mean_and_worst(scores: np.ndarray) -> str:
    return f"{decimal(scores.mean())} ({decimal(scores.min())})"


def linkage_f1() -> pd.DataFrame:
    results = _results()
    lines = []
    for name in TWO_TABLES + ONE_TABLE:
        ours = [*results.loc[("reviewed", name), ["f1", *_REVIEWED]]]
        ours.append(results.loc[("labelled", name), "f1"])
        splink = results.loc[("splink", name), "f1"].mean() if name in ONE_TABLE else np.nan
        peers = [splink, *PUBLISHED.get(name, (np.nan, np.nan))]
        lines.append([name, *map(_mean_and_worst, ours), *map(decimal, peers)])
    reviewed = [f"{size} reviewed" for size in REVIEW_SIZES]
    return listed(
        lines, "Set", "No labels", *reviewed, "Many labels", "Splink", "Magellan", "Ditto"
    )


def linkage_trust() -> pd.DataFrame:
    results = _results()
    lines = [
        [
            name,
            decimal(results.loc[("labelled", name), "calibration"].mean()),
            f"{results.loc[('disjoint', name), 'matched'].mean():.1%}",
        ]
        for name in TWO_TABLES + ONE_TABLE
    ]
    return listed(lines, "Set", "Calibration error", "Matched without overlap")


def linkage_speed() -> pd.DataFrame:
    labels = {"farm": "No labels", "farm_labelled": "A third labelled", "splink": "Splink"}
    results = read("linkage_speed").sort_values("records", kind="stable")
    lines = [
        [
            f"{row.records:,.0f}",
            labels[method],
            f"{row.seconds:.0f}",
            f"{row.peak:.1f}",
            decimal(row.f1),
        ]
        for (method, _), row in results.iterrows()
    ]
    return listed(lines, "Records", "Method", "Seconds", "Peak GB", "F1")


SUMMARIES = (linkage_f1, linkage_trust, linkage_speed)
