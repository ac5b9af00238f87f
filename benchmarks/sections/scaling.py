"""The tables, targets and plot of docs/scaling.md. A part without results is left out."""

from itertools import pairwise

from benchmarks import charts, large, scaling
from benchmarks.markdown import decimal, table, target
from benchmarks.methods import LABELS
from benchmarks.results import Results
from benchmarks.sections.estimate import LATENCY, Line, break_even, on_workers
from farmetric.objective.dealing import SHARD_ROWS

NAMES = large.ESTIMATORS | {name: LABELS[name] for name in scaling.PEERS}
FAR_ROWS = 100_000_000
CLUSTERS = (4, 8, 32)


def build(results, images):
    rows = {(row["set"], row["method"]): _parsed(row) for row in Results("scaling", results).rows()}
    done = {pair: row for pair, row in rows.items() if row["status"] == "done"}
    ours = {dataset: row for (dataset, name), row in done.items() if name == "farm"}
    plotted = all(ours.keys() & series.keys() for series in (scaling.ROWS, scaling.COLUMNS))
    if plotted:
        _plot(done, images / "scaling.png")
    targets = [*_size_targets(rows, ours), *_other_targets(rows)]
    return {
        "setup": scaling,
        "large": large,
        "shard_rows": SHARD_ROWS,
        "machine": next(iter(Results("machines", results).rows(set="scaling")), None),
        "targets": _table(["What", "Target", "Measured", "Met"], targets),
        "plotted": plotted,
        "rows": _series(rows, scaling.ROWS, "Rows", "n_rows"),
        "columns": _series(rows, scaling.COLUMNS, "Columns", "n_columns"),
        "file": ours.get("file"),
        "sparse": _sparse(rows),
        "classes": _classes(ours),
        "searches": _searches(ours),
        "cluster": _cluster(done),
        "estimate": _estimate(done, ours),
    }


def _parsed(row):
    words = ("set", "method", "status", "note")
    return {key: cell if key in words else float(cell) for key, cell in row.items() if cell}


def _table(header, lines):
    return table(header, lines) if lines else ""


def _outcome(row):
    if row is None or row["status"] != "done":
        return row.get("note", row["status"]).replace("|", "/") if row else "not run"
    return f"{row['seconds']:.3g} s, {row['peak']:.2f} GB, {decimal(row['error'])}"


def _found(row):
    if row is None or "found" not in row:
        return ""
    others = row["kept"] - row["found"]
    return f"{row['found']:.0f} of {row['planted']:.0f}, and {others:.0f} others"


def _series(rows, series, title, field):
    lines = [
        [
            f"{getattr(data, field):,}",
            _outcome(rows[dataset, "farm"]),
            _found(rows[dataset, "farm"]),
            *(_outcome(rows.get((dataset, name))) for name in scaling.PEERS),
        ]
        for dataset, data in series.items()
        if (dataset, "farm") in rows
    ]
    return _table([title, "FARM", "Planted columns kept", *map(NAMES.get, scaling.PEERS)], lines)


def _sparse(rows):
    lines = [
        [NAMES[name], _outcome(real), _outcome(made), _found(made)]
        for name in large.ESTIMATORS
        for real, made in [(rows.get(("basehock", name)), rows.get(("sparse", name)))]
        if real or made
    ]
    return _table(["Estimator", "basehock", "Synthetic", "Planted columns kept"], lines)


def _classes(ours):
    many, rare = scaling.CLASSES.values()
    titles = (
        f"{many.n_classes:,} classes of {many.n_rows // many.n_classes} rows",
        f"a class of {rare.n_rows // rare.every} rows in {rare.n_rows:,}, scored alone",
    )
    lines = [
        [title, _outcome(row), _found(row), decimal(row["euclid"]), decimal(row["oracle"])]
        for title, dataset in zip(titles, scaling.CLASSES, strict=True)
        if (row := ours.get(dataset))
    ]
    header = ["Classes", "FARM", "Planted columns kept", "Euclid", "Euclid, planted columns only"]
    return _table(header, lines)


def _searches(ours):
    lines = [
        [
            f"{row['dimensions']:.0f}",
            *(f"{row[c]:.2f} s; {row['brute_' + c]:.2f} s" for c in ("kneighbors", "predict")),
            f"{row['similar']:.2f} s",
            f"{row['extra']:.3f} GB",
            f"{row['agreement']:.2%}",
        ]
        for dataset in scaling.SEARCHES
        if (row := ours.get(dataset))
    ]
    calls = [f"`{call}`: ours; scikit-learn" for call in ("kneighbors", "predict")]
    return _table(["Dimensions", *calls, "`similar`", "Our memory", "Same neighbours"], lines)


def _cluster(done):
    lines = [
        [
            f"{scaling.ROWS[dataset].n_rows:,}",
            count,
            f"{row['seconds']:.3g} s",
            f"{local['seconds']:.3g} s",
            f"{row['round_trips']:.0f}",
            f"{1000 * row['shuffled']:.0f} of {1000 * row['input']:.0f} MB",
            f"{1000 * (row['traffic'] - row['shuffled']):.1f} MB",
            f"{row['objective']:.5g}; {local['objective']:.5g}",
        ]
        for dataset in scaling.ON_CLUSTER
        for name, count in scaling.WORKERS.items()
        if (row := done.get((dataset, name))) and (local := done.get((dataset, "farm")))
    ]
    header = ["Rows", "Workers", "Time", "Without Dask", "Round trips", "Between workers; input"]
    return _table([*header, "Other traffic", "Objective; without Dask"], lines)


def _estimate(done, ours):
    sizes = {dataset: scaling.ROWS[dataset].n_rows for dataset in scaling.ON_CLUSTER}
    if any((each, name) not in done for each in sizes for name in ("farm", *scaling.WORKERS)):
        return None
    measured = {
        count: Line.through({n: done[each, name]["seconds"] for each, n in sizes.items()})
        for name, count in scaling.WORKERS.items()
    }
    by_rows = {data.n_rows: ours[each] for each, data in scaling.ROWS.items() if each in ours}
    large_fits = {n: row for n, row in by_rows.items() if n >= min(sizes.values())}
    local, extra, size = (
        Line.through({n: row[field] for n, row in large_fits.items()})
        for field in ("seconds", "extra", "input")
    )
    # Noise can turn so short a line the wrong way, and nothing follows from it then.
    if min(line.per_row for line in (local, *measured.values())) <= 0:
        return None
    trips = max(done[each, name]["round_trips"] for each in sizes for name in scaling.WORKERS)
    lines = [["This machine, given the memory", "", f"{local.at(FAR_ROWS) / 60:.0f} min"]]
    for count in CLUSTERS:
        line = on_workers(measured, trips, count)
        rows = break_even(local, line, count)
        pays = "never" if rows is None else f"about {float(f'{rows:.2g}'):,.0f} rows"
        lines.append([f"{count} workers of one thread", pays, f"{line.at(FAR_ROWS) / 60:.0f} min"])
    return {
        "table": table(["Estimate", "Faster than this machine from", "100 million rows"], lines),
        "local": local,
        "worker": on_workers(measured, trips, 1),
        "latency": LATENCY,
        "input": size.at(FAR_ROWS),
        "extra": extra.at(FAR_ROWS),
    }


def _judged(row, what, goal, measured, met):
    """A target's line. A run that was capped or failed has missed it."""
    if row is not None and row["status"] != "done":
        yield target(what, goal, _outcome(row), False)
    elif row is not None:
        yield target(what, goal, measured(row), met(row))


def _size_targets(rows, ours):
    yield from _judged(
        rows.get(("rows_1000000", "farm")),
        "1,000,000 × 100: time; memory beyond the input; planted columns",
        "at most 90 s; the input's size plus 1 GB; all",
        lambda r: f"{r['seconds']:.3g} s; {r['extra']:.2f} GB; {_found(r)}",
        lambda r: r["seconds"] <= 90 and r["extra"] <= r["input"] + 1 and _found_all(r),
    )
    decades = [f"rows_{n}" for n in (10_000, 100_000, 1_000_000)]
    if all(each in ours for each in decades):
        ratios = [ours[b]["seconds"] / ours[a]["seconds"] for a, b in pairwise(decades)]
        what = "Time for ten times the rows: from 10,000; from 100,000"
        measured = "; ".join(f"{ratio:.1f}" for ratio in ratios)
        yield target(what, "at most 12 times", measured, max(ratios) <= 12)
    yield from _judged(
        rows.get(("columns_50000", "farm")),
        "200 × 50,000: time; peak memory",
        "under 30 s; under 1 GB",
        lambda r: f"{r['seconds']:.3g} s; {r['peak']:.2f} GB",
        lambda r: r["seconds"] < 30 and r["peak"] < 1,
    )


def _other_targets(rows):
    yield from _judged(
        rows.get(("file", "farm")),
        "A fit on a file: its size; planted columns",
        "over the memory cap; all",
        lambda r: f"{r['input']:.2g} GB under a cap of {r['cap']:.2g} GB; {_found(r)}",
        lambda r: r["input"] > r["cap"] and _found_all(r),
    )
    for dataset, what in (("many_classes", "Many classes"), ("rare_class", "A rare class")):
        row = rows.get((dataset, "farm"))
        yield from _judged(row, f"{what}: planted columns", "all", _found, _found_all)
    for name in large.ESTIMATORS:
        yield from _judged(
            rows.get(("sparse", name)),
            f"Sparse, synthetic: peak memory of {NAMES[name]}",
            "under 2 GB",
            lambda r: f"{r['peak']:.2f} GB",
            lambda r: r["peak"] < 2,
        )
    for dataset, data in scaling.SEARCHES.items():
        yield from _judged(
            rows.get((dataset, "farm")),
            f"Search from {data.n_columns} columns: times as fast as scikit-learn",
            "at least 1",
            lambda r: f"{_lead(r):.2f}",
            lambda r: _lead(r) >= 1,
        )


def _found_all(row):
    return row["found"] == row["planted"]


def _lead(row):
    rivals = {"kneighbors": "kneighbors", "predict": "predict", "similar": "kneighbors"}
    return min(row[f"brute_{rival}"] / row[call] for call, rival in rivals.items())


def _plot(done, path):
    figure, grid = charts.panels(2, 2, (8, 5), sharex="col", sharey="row")
    styles = zip(("farm", *scaling.PEERS), "os^", strict=True)
    for name, marker in styles:
        colour = charts.OURS if name == "farm" else charts.THEIRS
        for column, (series, field) in enumerate(
            [(scaling.ROWS, "n_rows"), (scaling.COLUMNS, "n_columns")]
        ):
            sets = [dataset for dataset in series if (dataset, name) in done]
            sizes = [getattr(series[dataset], field) for dataset in sets]
            for axes, cost in zip(grid[:, column], ("seconds", "peak"), strict=True):
                costs = [done[dataset, name][cost] for dataset in sets]
                axes.plot(sizes, costs, marker=marker, color=colour, label=NAMES[name])
    for axes, label in zip(grid[1], ("rows, of 100 columns", "columns, of 200 rows"), strict=True):
        axes.set(xscale="log", xlabel=label)
        axes.tick_params(which="minor", labelbottom=False)
    grid[0, 0].set(yscale="log", ylabel="seconds")
    grid[1, 0].set(ylim=0, ylabel="peak memory, GB")
    grid[0, 0].legend(frameon=False)
    charts.save(figure, path)
