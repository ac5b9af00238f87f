"""Long tables, the index, and the metric alone on large input."""

import pandas as pd

from benchmarks import long_tables, scaling
from benchmarks.summaries import decimal, listed, read, two

# What the estimate is for: rows, workers of one core, and the bytes a second of each one's link.
ROWS, WORKERS, LINK = 100_000_000, 20, 125e6


def long_fits() -> pd.DataFrame:
    found, lines = read("long_tables"), []
    for name in *long_tables.MADE_UP, *long_tables.REAL:
        shell, cluster, peer = (found.loc[method, name] for method in long_tables.METHODS)
        lines.append(
            [
                name.partition("_")[0],
                f"{peer['rows']:,.0f}",
                *(decimal(x["loss"] / peer["loss"]) for x in (shell, cluster)),
                *(f"{x['seconds']:.0f}" for x in (shell, cluster, peer)),
                *(f"{x['growth']:.2f}" for x in (shell, cluster)),
            ]
        )
    header = "Table", "Rows", "Loss: shell", "cluster", "Seconds: shell", "cluster"
    return listed(lines, *header, "LightGBM", "GB: shell", "client")


def beyond_memory() -> pd.DataFrame:
    runs = {
        "`fit --max-rows`, 5,000,000 × 200 in Parquet": read("long_tables").loc["shell", "beyond"],
        "`FARM`, 300,000 × 1,000 in a memory map": read("scaling").loc["farm", "file"],
    }
    lines = [
        [name, f"{x['input']:.1f}", f"{x['cap']:.1f}", f"{x['seconds']:.0f}"]
        for name, x in runs.items()
    ]
    return listed(lines, "Fit", "GB of numbers", "GB allowed", "Seconds")


def estimate() -> pd.DataFrame:
    """A line through the two lengths of the table of two classes, on the cluster."""
    lengths = {name: n for name, (task, n) in long_tables.MADE_UP.items() if task == "classes"}
    (few, many), found = lengths.values(), read("long_tables").loc["cluster"]
    short, long = (found.loc[name] for name in lengths)
    slope = (long["seconds"] - short["seconds"]) / (many - few)
    fixed, a_row = short["seconds"] - slope * few, slope * long_tables.WORKERS
    # Of what two workers exchange, each sends half of its own. Among many it sends nearly all.
    spread = (1 - 1 / WORKERS) / (1 - 1 / long_tables.WORKERS)
    dealt, sums = 1e9 * long["shuffled"] / many, 1e9 * (long["traffic"] - long["shuffled"])
    steps = [
        ("What does not grow with the rows", f"{fixed:.0f} s", fixed),
        ("Reading and growing trees", f"{1e6 * a_row:.0f} µs a row", a_row * ROWS / WORKERS),
        (
            "Sending rows to their shards",
            f"{dealt:.0f} bytes a row",
            dealt * spread * ROWS / WORKERS / LINK,
        ),
        (
            "LightGBM's histograms",
            f"{sums / 1e9:.1f} GB",
            sums / long_tables.WORKERS * spread / LINK,
        ),
    ]
    steps.append(("**Estimate**", "", sum(seconds for *_, seconds in steps)))
    lines = [[name, measured, f"{seconds / 60:.1f}"] for name, measured, seconds in steps]
    return listed(lines, "Step", "Measured", "Minutes")


def index() -> pd.DataFrame:
    found = read("long_tables").loc["search"].loc[list(long_tables.SEARCHED)]
    lines = [
        [
            f"{long_tables.SEARCHED[x.Index]:,}",
            *(f"{1e3 * t:.1f} ms" for t in (x.exact_predict, x.index_predict, x.index_similar)),
            f"{x.index_predict_first:.0f} s",
            decimal(x.recall),
            f"{x.index_loss / x.exact_loss - 1:+z.2%}",
        ]
        for x in found.itertuples()
    ]
    header = "Stored rows", "Exact `predict`", "Indexed `predict`", "Indexed `similar`"
    return listed(lines, *header, "First answer", "Recall", "Loss")


def large_metrics() -> pd.DataFrame:
    found, lines = read("scaling"), []
    for name, data in scaling.IN_MEMORY.items():
        row, remark = found.loc["farm", name], f", {name.replace('_', ' ')}" * name[-1].isalpha()
        lines.append(
            [
                f"{data.n_rows:,} × {data.n_columns:,}{remark}",
                *(f"{row[key]:.1f}" for key in ("seconds", "peak")),
                f"{row['found']:.0f} of {row['planted']:.0f}",
                f"{row['kept'] - row['found']:.0f}",
                two(row["error"]),
            ]
        )
    return listed(lines, "Input", "Seconds", "Peak GB", "Planted columns kept", "Others", "Error")


def metric_on_cluster() -> pd.DataFrame:
    found = read("scaling").loc["two_workers"]
    lines = [
        [
            f"{scaling.ROWS[x.Index].n_rows:,} × {scaling.ROWS[x.Index].n_columns:,}",
            f"{x.seconds:.1f}",
            f"{x.round_trips:.0f}",
            *(f"{1e3 * each:.0f}" for each in (x.shuffled, x.traffic - x.shuffled)),
        ]
        for x in found.itertuples()
    ]
    return listed(lines, "On two workers", "Seconds", "Round trips", "MB shuffled", "Other MB")


SUMMARIES = long_fits, beyond_memory, estimate, index, large_metrics, metric_on_cluster
