"""Coverage and calibration by condition, and the series in time one by one."""

import numpy as np
from scipy.stats import gmean

from benchmarks import conditions, coverage
from benchmarks.markdown import decimal, table
from benchmarks.results import Results, numbers


def build(results, images):
    rows = {(r["set"], r["method"]): r for r in Results("coverage", results).rows()}
    if not all((name, method) in rows for name in coverage.SETS for method in coverage.METHODS):
        return None
    ranges, classes = [], []
    for condition, (_, _, tables) in conditions.CONDITIONS.items():
        pairs = [[rows[f"{condition}: {x}", m] for m in coverage.METHODS] for x in tables]
        ranges.append([condition, *_cells(pairs, "held", min), _ratio(pairs, "widths")])
        classes.append([condition, *_cells(pairs, "calibration", max)])
    series = []
    for name in conditions.TIMED:
        pair = [rows[f"later rows: {name}", method] for method in coverage.METHODS]
        key = "held" if pair[0]["held"] else "calibration"
        each = (", ".join(decimal(x, 2) for x in numbers(row[key])) for row in pair)
        series.append([name, _ratio([pair], "losses"), *each, pair[0]["warned"]])
    header = ["Condition", "Mean", "Worst table", "Worst fit", "Fits that warned"]
    loss = "Loss over LightGBM's"
    return {
        "setup": conditions,
        "ranges": table(
            [*header, "MAPIE: mean", "worst table", loss, "Width over MAPIE's"], ranges
        ),
        "classes": table([*header, "LightGBM: mean", "worst table", loss], classes),
        "series": table(["Series", loss, "farmetric", "LightGBM", "Cuts that warned"], series),
    }


def _cells(pairs, key, worst):
    pairs = [pair for pair in pairs if pair[0][key]]
    ours, theirs = ([numbers(pair[i][key]) for pair in pairs] for i in (0, 1))
    fits, warned = np.concatenate(ours), sum(int(pair[0]["warned"]) for pair in pairs)

    def summary(tables):
        means = [np.mean(each) for each in tables]
        return decimal(np.mean(means)), decimal(worst(means))

    own = *summary(ours), decimal(worst(fits)), f"{warned} of {len(fits)}"
    return *own, *summary(theirs), _ratio(pairs, "losses")


def _ratio(pairs, key):
    ratios = [np.divide(numbers(a[key]), numbers(b[key])) for a, b in pairs if a[key]]
    return decimal(gmean(np.concatenate(ratios)), 2)
