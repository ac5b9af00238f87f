"""Speed beside an older release and the peers, on MNIST, and of the first fit."""

import numpy as np
from scipy.stats import gmean

from benchmarks import charts, farm, releases, speed
from benchmarks.markdown import decimal, table
from benchmarks.methods import LABELS
from benchmarks.results import Results, numbers


def build(results, images):
    stored = Results("speed", results)
    if not stored.rows():
        return None
    pairs = _pairs(stored)
    if pairs:
        _plot(pairs, images / "speed.png")
    lines = [
        [dataset, _outcome(ours), _label(peer["method"]), _outcome(peer), f"{ratio:.1f}"]
        for dataset, (ours, peer, ratio) in pairs.items()
    ]
    everyone = [
        [_label(name), *(_outcome(*stored.rows(set=each, method=name)) for each in speed.SETS)]
        for name in (*speed.PEERS, *speed.OTHER_KINDS)
    ]
    mnist, first = (next(iter(stored.rows(set=name)), None) for name in ("mnist", "first_fit"))
    return {
        "ratio": pairs and gmean([ratio for *_, ratio in pairs.values()]),
        "older": _older(stored.rows(method="older")),
        "n_splits": releases.N_SPLITS,
        "setup": speed,
        "summary": lines and table(["Set", "FARM", "Fastest peer", "Peer", "Times faster"], lines),
        "everyone": table(["Peer", *speed.SETS], everyone),
        "mnist": mnist,
        "first": first,
    }


def _pairs(stored):
    """For each set: FARM's row, the fastest peer's, and the ratio of their times."""
    pairs = {}
    for dataset in speed.SETS:
        rows = stored.rows(set=dataset)
        ours, peer = speed.fastest(rows, ["farm"]), speed.fastest(rows, speed.PEERS)
        if ours and peer:
            pairs[dataset] = ours, peer, float(peer["seconds"]) / float(ours["seconds"])
    return pairs


def _label(name):
    peer, _, form = name.partition("_")
    forms = {"": "", "rank": f", rank {farm.DEFAULT_RANK}", "single": ", one thread"}
    return LABELS[peer] + forms[form]


def _outcome(row=None):
    if row is None or row["status"] not in ("done", "slower"):
        return row["status"] if row else "not run"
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


def _plot(pairs, path):
    figure, ((axes,),) = charts.panels(1, 1, (8, 3.2))
    ours, peers, ratios = zip(*pairs.values(), strict=True)
    places = np.arange(len(pairs))
    faster = [f"FARM, {ratio:.1f} times faster" for ratio in ratios]
    names = [_label(row["method"]) for row in peers]
    sides = (ours, faster, -0.2, charts.OURS), (peers, names, 0.2, charts.THEIRS)
    for rows, labels, shift, colour in sides:
        bars = axes.barh(
            places + shift, [float(row["seconds"]) for row in rows], 0.38, color=colour
        )
        axes.bar_label(bars, labels, padding=4, fontsize="small")
    axes.set(yticks=places, yticklabels=list(pairs))
    axes.set_xlabel("seconds for one fit, beside the fastest LMNN, NCA or SCML")
    axes.margins(x=0.25)
    axes.invert_yaxis()
    charts.save(figure, path)
