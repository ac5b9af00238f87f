"""The figures of docs/scaling.md for the classifier and the regressor."""

from benchmarks import long_tables as setup
from benchmarks.markdown import table
from benchmarks.results import Results

_TITLES = {"classes": "two classes", "rare": "one row in 500 of a class", "number": "a number"}
# What the estimate is for: rows, workers of one core, and the bytes a second of each one's link.
ROWS, WORKERS, LINK = 100_000_000, 20, 125e6


def build(results) -> dict:
    rows = {
        (row.pop("set"), row.pop("method")): {key: float(x) for key, x in row.items() if x}
        for row in Results("long_tables", results).rows()
    }
    fits = {
        dataset: [rows[dataset, method] for method in setup.METHODS]
        for dataset in (*setup.MADE_UP, *setup.REAL)
        if all((dataset, method) in rows for method in setup.METHODS)
    }
    searches = {n: rows[x, "search"] for x, n in setup.SEARCHED.items() if (x, "search") in rows}
    return {
        "setup": setup,
        "fits": fits and _fits(fits),
        "beyond": rows.get(("beyond", "shell")),
        "searches": searches and _searches(searches),
        "estimate": _estimate(fits),
        "machine": next(iter(Results("machines", results).rows(set="long_tables")), None),
    }


def _fits(fits) -> str:
    lines = [
        [
            _TITLES[setup.MADE_UP[dataset][0]] if dataset in setup.MADE_UP else dataset,
            f"{peer['rows']:,.0f}",
            *(f"{each['loss']:#.4g}" for each in (shell, cluster, peer)),
            *(f"{each['seconds']:.0f}" for each in (shell, cluster, peer)),
            *(f"{each['growth']:.2f}" for each in (shell, cluster)),
        ]
        for dataset, (shell, cluster, peer) in fits.items()
    ]
    header = ["Table", "Rows", "Loss: shell", "cluster", "LightGBM", "Seconds: shell", "cluster"]
    return table([*header, "LightGBM", "GB: shell", "client"], lines)


def _searches(searches) -> str:
    def both(row, call, unit=1e3, form=".1f"):
        return "; ".join(f"{unit * row[f'{way}_{call}']:{form}}" for way in ("exact", "index"))

    lines = [
        [
            f"{n_rows:,}",
            both(row, "predict"),
            both(row, "similar"),
            both(row, "batch", form=".2f"),
            f"{row['index_predict_first']:.0f} s",
            f"{row['recall']:.3f}",
            f"{row['index_loss'] / row['exact_loss'] - 1:+.2%}",
        ]
        for n_rows, row in searches.items()
    ]
    header = ["Stored rows", "One prediction", "One `similar`", "A row of a batch"]
    return table([*header, "First answer", "Recall", "Change in loss"], lines)


def _estimate(fits) -> dict | None:
    """A line through the two lengths of the table of two classes, on the cluster."""
    found = [fits[x] for x, (task, _) in setup.MADE_UP.items() if task == "classes" and x in fits]
    if len(found) < 2:
        return None
    (_, short, few), (_, long, many) = found
    slope = (long["seconds"] - short["seconds"]) / (many["rows"] - few["rows"])
    # Of what two workers exchange, each sends half of its own. Among many it sends nearly all.
    spread = (1 - 1 / WORKERS) / (1 - 1 / setup.WORKERS)
    between = long["traffic"] - long["shuffled"]
    parts = {
        "fixed": short["seconds"] - slope * few["rows"],
        "work": slope * setup.WORKERS * ROWS / WORKERS,
        "dealing": 1e9 * long["shuffled"] / many["rows"] * spread * ROWS / WORKERS / LINK,
        "sums": 1e9 * between / setup.WORKERS * spread / LINK,
    }
    return parts | {
        "total": sum(parts.values()),
        "row_seconds": slope * setup.WORKERS,
        "row_bytes": 1e9 * long["shuffled"] / many["rows"],
        "between": between,
        "rows": ROWS,
        "workers": WORKERS,
    }
