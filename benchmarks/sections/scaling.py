"""The tables and plot of docs/scaling.md. A part without results is left out."""

from benchmarks import charts, large, scaling
from benchmarks.markdown import decimal, table
from benchmarks.methods import LABELS
from benchmarks.results import Results
from benchmarks.sections import long_tables
from farmetric.effort import Effort
from farmetric.objective.dealing import SHARD_ROWS

NAMES = large.ESTIMATORS | {name: LABELS[name] for name in scaling.PEERS}


def build(results, images):
    rows = {(row["set"], row["method"]): _parsed(row) for row in Results("scaling", results).rows()}
    done = {pair: row for pair, row in rows.items() if row["status"] == "done"}
    ours = {dataset: row for (dataset, name), row in done.items() if name == "farm"}
    plotted = all(ours.keys() & series.keys() for series in (scaling.ROWS, scaling.COLUMNS))
    if plotted:
        _plot(done, images / "scaling.png")
    return {
        "setup": scaling,
        "long": long_tables.build(results),
        "effort": Effort(),
        "shard_rows": SHARD_ROWS,
        "machine": next(iter(Results("machines", results).rows(set="scaling")), None),
        "plotted": plotted,
        "rows": _series(rows, scaling.ROWS, "Rows", "n_rows"),
        "columns": _series(rows, scaling.COLUMNS, "Columns", "n_columns"),
        "file": ours.get("file"),
        "sparse": _sparse(rows),
        "classes": _classes(ours),
        "cluster": _cluster(done),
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
