"""The paper's experiments, beside the figures that it prints."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean, ttest_rel

from benchmarks import figure1, figure2, figure3, table1, table3
from benchmarks.summaries import decimal, listed, read, two

LEVEL = 0.05
# An error that is so much above the paper's is marked as a miss.
SMALL_MISS, LARGE_MISS = 0.01, 0.002
UNTUNED = "FARM_c untuned"
# Ours, and the paper's names for them.
PEERS = {
    "Euclid": "Euclid",
    "PyLMNN": "LMNN",
    "mlpack LMNN": "LMNN",
    "ITML": "ITML",
    "SCML": "SCML",
    "NCA": None,
    "rMLR (ours)": "rMLR",
    **{x: x for x in ("LASSO + NN", "LASSO", "ℓ1 SVM + NN", "ℓ1 SVM", "ℓ1 LR + NN", "ℓ1 LR")},
    "ReliefF": "ReliefF",
}
TIMED = UNTUNED, "PyLMNN", "ITML", "SCML", "NCA"


def quoted(*names: str) -> pd.DataFrame:
    folder = Path(__file__).parents[1] / "quoted"
    frame = pd.concat([pd.read_csv(folder / f"{x}.csv", index_col="set") for x in names], axis=1)
    return frame.loc[:, ~frame.columns.duplicated()]


def by_variant(name: str, column: str) -> pd.DataFrame:
    """Sets by variants."""
    return read(name, "errors").reset_index().pivot(index="set", columns="variant", values=column)


def verdict(ours: np.ndarray, theirs: np.ndarray) -> str:
    """Win, tie or loss for ``ours``, by a paired t-test over the splits that both have."""
    shared = min(len(ours), len(theirs))
    gaps = np.round(np.subtract(ours[:shared], theirs[:shared]), 9)
    # Equal gaps have no variance for the test to divide by.
    differ = gaps.any() if np.ptp(gaps) == 0 else ttest_rel(gaps, 0 * gaps).pvalue < LEVEL
    return "tie" if not differ else "win" if gaps.mean() < 0 else "loss"


def beside_the_paper(ours: pd.DataFrame, theirs: pd.DataFrame, margin: float) -> pd.DataFrame:
    ours, theirs = (pd.concat([x, x.mean().to_frame("Mean").T]) for x in (ours, theirs))
    frame = ours.map(decimal)
    for name in ours.columns.intersection(theirs.columns):
        is_miss = ours[name].round(3) > theirs[name][ours.index] + margin + 1e-9
        frame[name] = frame[name].mask(is_miss, "**" + frame[name] + "**")
        frame[name] += " (" + theirs[name].map(decimal) + ")"
    return frame.rename_axis("Set")


def small_sets() -> pd.DataFrame:
    names = ["FARM_c", "FARM_f", "FARM_w", "Euclid", UNTUNED, "FARM_c fixed"]
    ours = by_variant("table1", "error").loc[sorted(table1.SETS), names]
    return beside_the_paper(ours, quoted("table1", "table2"), SMALL_MISS)


def small_peers() -> pd.DataFrame:
    errors, paper, lines = by_variant("table1", "errors"), quoted("table1", "table2"), []
    for name, theirs in PEERS.items():
        both = errors[errors[name].map(len) > 0]
        counts = Counter(map(verdict, both["FARM_c"], both[name]))
        lines.append(
            [
                name,
                decimal(both[name].map(np.mean).mean()),
                decimal(paper.loc[both.index, theirs].mean()) if theirs else "",
                "/".join(str(counts[each]) for each in ("win", "tie", "loss")),
            ]
        )
    return listed(lines, "Peer", "Mean error", "In the paper", "FARM_c wins/ties/loses")


def large_sets() -> pd.DataFrame:
    names = ["FARM_c", "FARM_f", "FARM_w", "Euclid", UNTUNED]
    ours = by_variant("table3", "error").loc[list(table3.SETS), names]
    return beside_the_paper(ours, quoted("table3").loc[ours.index], LARGE_MISS)


def slowdowns() -> pd.Series:
    """Each method's time over untuned FARM's, on the sets that it finished."""
    seconds = by_variant("figure3", "seconds").loc[list(figure3.SETS), list(TIMED)]
    return seconds.div(seconds[UNTUNED], axis=0).apply(lambda x: gmean(x.dropna()))


def large_peers() -> pd.DataFrame:
    errors, lines = by_variant("figure3", "error").loc[list(figure3.SETS)], []
    for name in TIMED[1:]:
        both = errors[[name, UNTUNED]].dropna()
        lines.append([name, str(len(both)), *both.mean().map(decimal), f"{slowdowns()[name]:.0f}"])
    return listed(lines, "Peer", "Sets finished", "Mean error", "FARM's", "Time over FARM's")


def noise_columns() -> pd.DataFrame:
    found = read("figure1", "noise_dropped")
    dropped = found["noise_dropped"].map(lambda x: min(x, default=0))
    dropped = dropped.map(" ({:.0f})".format).where(dropped > 0, "")
    cells = (found["error"].map(decimal) + dropped).unstack()
    return cells.loc[list(figure1.LABELS)].rename(figure1.LABELS).rename_axis("Method")


def planted_columns() -> pd.DataFrame:
    found, lines = read("figure2", "weights").droplevel("set"), []
    for name, label in figure2.LABELS.items():
        row = found.loc[name]
        weights = row["weights"] / row["weights"].max()
        others = str(np.count_nonzero(np.delete(weights, figure2.RELEVANT)))
        lines.append([label, decimal(row["error"]), *map(two, weights[figure2.RELEVANT]), others])
    numbers = (str(column + 1) for column in figure2.RELEVANT)
    return listed(lines, "Method", "Error", *numbers, "Others kept")


SUMMARIES = small_sets, small_peers, large_sets, large_peers, noise_columns, planted_columns
