"""Errors on TabArena's tables over those published for CatBoost's defaults, and mean ranks."""

import numpy as np
from scipy.stats import gmean

from benchmarks import tabarena
from benchmarks.markdown import decimal, table
from benchmarks.results import Results, numbers

BASE, *PEERS = tabarena.PUBLISHED


def build(results, images):
    rows = {(r["set"], r["method"]): r for r in Results("tabarena", results).rows()}
    if not all((name, method) in rows for name in tabarena.SETS for method in tabarena.METHODS):
        return None
    lines, ratios, ranks = [], [], []
    for name in tabarena.SETS:
        ours, published = rows[name, "farm"], rows[name, "published"]
        seeds, field = numbers(ours["errors"]), np.array(numbers(published["errors"]))
        own = [seeds[0], max(seeds), float(rows[name, "no trees"]["errors"])]
        theirs = [float(published[peer]) for peer in PEERS]
        ratios.append(np.divide([*own, *theirs], float(published[BASE])))
        # Each is ranked among all the published methods, with our first seed beside them.
        ranks.append(
            [1 + np.sum(field < x) for x in own]
            + [1 + np.sum(field < x) + (seeds[0] < x) for x in theirs]
        )
        size = f"{int(ours['rows']):,} × {ours['columns']}"
        lines.append([name, size, *map(decimal, ratios[-1])])
    lines.append(["**geometric mean**", "", *map(decimal, gmean(ratios))])
    lines.append(["**worst**", "", *map(decimal, np.max(ratios, axis=0))])
    lines.append(["**mean rank**", "", *(f"{x:.1f}" for x in np.mean(ranks, axis=0))])
    header = ["Table", "Size", "farmetric", "its worst seed", "without trees", *PEERS]
    return {"setup": tabarena, "ratios": table(header, lines)}
