"""Speed beside the peers, on MNIST, and of the first fit."""

import numpy as np
from scipy.stats import gmean

from benchmarks import charts, farm, speed
from benchmarks.markdown import decimal, table, target
from benchmarks.methods import LABELS
from benchmarks.results import Results


def build(results, images):
    stored = Results("speed", results)
    if not stored.rows():
        return None
    pairs = _pairs(stored, speed.PEERS)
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
    targets = _peer_targets(pairs, "the fastest LMNN, NCA or SCML")
    if all(stored.rows(set=each, method="itml") for each in speed.SETS):
        with_itml = _pairs(stored, (*speed.PEERS, "itml"))
        targets += _peer_targets(with_itml, "the fastest of those and ITML")
    return {
        "targets": targets + _mnist_targets(mnist) + _compile_targets(first),
        "setup": speed,
        "summary": lines and table(["Set", "FARM", "Fastest peer", "Peer", "Times faster"], lines),
        "everyone": table(["Peer", *speed.SETS], everyone),
        "mnist": mnist,
        "first": first,
    }


def _pairs(stored, names):
    """For each set: FARM's row, the fastest peer's, and the ratio of their times."""
    pairs = {}
    for dataset in speed.SETS:
        rows = stored.rows(set=dataset)
        ours, peer = speed.fastest(rows, ["farm"]), speed.fastest(rows, names)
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


def _peer_targets(pairs, rival):
    if len(pairs) < len(speed.SETS):
        return []
    ours, peers, ratios = zip(*pairs.values(), strict=True)
    error, theirs = (np.mean([float(row["error"]) for row in rows]) for rows in (ours, peers))
    mean, least = gmean(ratios), min(ratios)
    return [
        target(
            f"Times faster than {rival}: geometric mean; worst set",
            "at least 15; at least 6",
            f"{mean:.3g}; {least:.3g}",
            mean >= 15 and least >= 6,
        ),
        target(
            f"Mean error beside {rival}",
            f"at most its {decimal(theirs, 4)}",
            decimal(error, 4),
            error <= theirs,
        ),
    ]


def _mnist_targets(row):
    if row is None:
        return []
    products = float(row["seconds"]) / float(row["product"])
    error, memory = float(row["error"]), float(row["gigabytes"])
    return [
        target("MNIST: error", "at most .022", decimal(error, 4), error <= 0.022),
        target("MNIST: time, in matrix products", "at most 30", f"{products:.1f}", products <= 30),
        target("MNIST: memory beyond the input", "at most 1 GB", f"{memory:.2f} GB", memory <= 1),
    ]


def _compile_targets(row):
    if row is None:
        return []
    first, later = float(row["compiling"]), float(row["later_compiling"])
    what, measured = "Compiling: first fit; later processes", f"{first:.1f} s; {later:.2g} s"
    return [target(what, "at most 10 s; none", measured, first <= 10 and later == 0)]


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
