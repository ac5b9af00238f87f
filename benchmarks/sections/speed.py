"""Speed beside an older release and the peers, on MNIST, and of the first fit."""

import numpy as np
from scipy.stats import gmean

from benchmarks import releases, speed
from benchmarks.markdown import decimal, table
from benchmarks.methods import LABELS
from benchmarks.results import Results, numbers


def build(results, images):
    stored = Results("speed", results)
    if not stored.rows():
        return None
    mnist, first = (next(iter(stored.rows(set=name)), None) for name in ("mnist", "first_fit"))
    return {
        "older": _older(stored.rows(method="older")),
        "n_splits": releases.N_SPLITS,
        "setup": speed,
        "peers": _peers(stored),
        "mnist": mnist,
        "first": first,
    }


def _peers(stored):
    """A line for each method, with its time over FARM's as a geometric mean."""
    rows = {(row["method"], row["set"]): row for row in stored.rows()}
    lines = []
    for name in "farm", *speed.PEERS, *speed.OTHER_KINDS:
        pairs = [(rows.get((name, each)), rows.get(("farm", each))) for each in speed.SETS]
        if not all(map(all, pairs)):
            continue
        timed = [(theirs, ours) for theirs, ours in pairs if theirs["seconds"]]
        ratio = gmean([float(a["seconds"]) / float(b["seconds"]) for a, b in timed])
        over = "over " * any(theirs["status"] == "slower" for theirs, _ in timed)
        label = LABELS.get(name.partition("_")[0], "FARM") + ", one thread" * ("_" in name)
        lines.append([label, *(_outcome(theirs) for theirs, _ in pairs), f"{over}{ratio:.3g}"])
    return lines and table(["", *speed.SETS, "Time over FARM's"], lines)


def _outcome(row):
    if not row["seconds"]:
        return row["status"]
    seconds = f"{float(row['seconds']):.3g} s"
    return f"{seconds}, {decimal(row['error'])}" if row["status"] == "done" else f"over {seconds}"


def _older(rows):
    """Each set's median times, mean errors and columns kept, in an older release and in this."""
    if not rows:
        return None
    lines, ratios, errors = [], [], []
    for row in rows:
        times, error, kept = (
            np.array([numbers(row[f"older_{field}"]), numbers(row[field])])
            for field in ("times", "errors", "kept")
        )
        ratios.append(np.median(times[0] / times[1]))
        errors.append(error.mean(axis=1))
        lines.append(
            [
                row["set"],
                "{:.2f}; {:.2f}".format(*np.median(times, axis=1)),
                f"{ratios[-1]:.2f}",
                "; ".join(decimal(each, 4) for each in errors[-1]),
                "{:.0f}; {:.0f}".format(*kept.mean(axis=1)),
            ]
        )
    means = "; ".join(decimal(each, 4) for each in np.mean(errors, axis=0))
    lines.append(["**mean**", "", f"**{gmean(ratios):.2f}**", f"**{means}**", ""])
    header = ["Set", "CPU seconds", "Times as fast", "Error", "Columns kept"]
    return {"release": rows[0]["release"], "table": table(header, lines)}
