"""What shrinkage, tuning and the short lists of columns gain and cost."""

import pandas as pd
from scipy.stats import gmean

from benchmarks import shrinkage, stability, table1
from benchmarks.real_tables import TARGETS
from benchmarks.summaries import decimal, listed, percent, read, two


def signed(value: float) -> str:
    return f"{value:+.3f}".replace("0.", ".").replace("-", "−")


def few_comparisons() -> pd.DataFrame:
    results = read("shrinkage")
    lines = []
    for method in ("pairs", "triplets"):
        for count, sets in results.loc[method].groupby("count"):
            line = [f"{count:,} {method}"]
            for name in ("shrunk", "unshrunk"):
                excess = sets[name] - sets["euclidean"]
                line += [signed(excess.mean()), f"{signed(excess.max())} ({excess.idxmax()})"]
            lines.append(line)
    return listed(lines, "Examples", "Mean", "Worst set", "Without shrinkage", "Its worst set")


def few_labels() -> pd.DataFrame:
    results = read("shrinkage").loc["labels"]
    lines = [
        [
            f"{n_classes} × {n_rows}",
            *results.loc[name, ["euclidean", "shrunk", "unshrunk"]].map(decimal),
        ]
        for name, (n_classes, n_rows) in shrinkage.EMBEDDINGS.items()
    ]
    return listed(lines, "Classes × rows", "Raw", "`FARM`", "Without shrinkage")


def tuned_and_untuned() -> pd.DataFrame:
    results = read("tuning")
    groups = {
        "The twelve small sets": list(table1.SETS),
        "madelon": ["madelon"],
        "tox_171": ["tox_171"],
    }
    lines = []
    for label, sets in groups.items():
        untuned, tuned = (results.loc[method].loc[sets] for method in ("untuned", "tuned"))
        errors = [decimal(fits["error"].mean()) for fits in (untuned, tuned)]
        worst = signed((tuned["error"] - untuned["error"]).max())
        lines.append(
            [label, *errors, worst, *(percent(fits["kept"].mean()) for fits in (untuned, tuned))]
        )
    return listed(lines, "Sets", "`FARM`", "`FARMCV`", "Worst change", "Columns kept", "Tuned")


def short_lists() -> pd.DataFrame:
    results = read("short_list").loc["farm"].loc[list(TARGETS)]
    counts = ["columns", "kept", "estimate", "short"]
    ratios = ["loss_ratio", "worst", "time_ratio"]
    lines = [
        [
            name,
            *row[counts].map("{:.0f}".format),
            two(row["loss_ratio"]),
            two(row["worst"]),
            f"{row['time_ratio']:.1f}",
        ]
        for name, row in results.iterrows()
    ]
    loss, worst, time = results[ratios].apply(gmean)
    totals = results[counts].sum().map("{:.0f}".format)
    lines.append(["**Sum, geometric mean**", *totals, two(loss), two(worst), f"{time:.1f}"])
    header = "Table", "Columns", "Kept", "Estimate", '`"auto"`', "Loss", "Worst split", "Time"
    return listed(lines, *header)


def planted_picks() -> pd.DataFrame:
    results = read("stability", "false_picks")
    lines = []
    for name, (n_rows, n_columns, n_useful, block) in stability.PLANTED.items():
        line = [
            f"{n_rows} × {n_columns:,}" + (f", in blocks of {block}" if block > 1 else ""),
            str(n_useful),
        ]
        for method in stability.METHODS:
            row = results.loc[method, name]
            line += [f"{row['found']:.1f}", f"{row['false_picks'].mean():.1f}"]
        lines.append(line)
    return listed(
        lines, "Table", "Useful", "Found", "False picks", "Lasso: found", "Lasso: false picks"
    )


def repeated_picks() -> pd.DataFrame:
    results = read("stability")
    lines = [
        [
            name,
            *(
                f"{results.loc[method, name][key]:.1f}"
                for method in stability.METHODS
                for key in ("picks", "shared")
            ),
        ]
        for name in stability.REAL
    ]
    return listed(lines, "Set", "Picks", "In both halves", "Lasso: picks", "Lasso: in both halves")


SUMMARIES = (
    few_comparisons,
    few_labels,
    tuned_and_untuned,
    short_lists,
    planted_picks,
    repeated_picks,
)
