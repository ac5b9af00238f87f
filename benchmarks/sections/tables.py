"""The table estimators beside the usual models: losses, ranges, importances and steadiness."""

import numpy as np
from scipy.stats import gmean

from benchmarks import steadiness, tables, wide
from benchmarks.markdown import decimal, table
from benchmarks.real_tables import CLASSES, MOST_ROWS, NUMBERS
from benchmarks.results import Results, numbers

LABELS = {
    "farm": "farmetric",
    "lightgbm": "LightGBM",
    "forest": "Forest",
    "linear": "Linear",
    "knn": "k-NN",
}


def build(results, images):
    rows = {(r["set"], r["method"]): r for r in Results("tables", results).rows(status="done")}
    if not all((name, "farm") in rows for name in tables.SETS):
        return None

    def mean(name, method, field="losses"):
        return np.mean(numbers(rows[name, method][field]))

    def ratio(name, method="farm"):
        return mean(name, method) / mean(name, "catboost")

    def losses(names, title, methods):
        lines = []
        for name in names:
            row, pairs = (
                rows[name, "farm"],
                (numbers(rows[name, m]["losses"]) for m in ("farm", "catboost")),
            )
            figures = [ratio(name), max(np.divide(*pairs)), *(ratio(name, m) for m in methods[1:])]
            size = f"{int(row['rows']):,} × {row['columns']}"
            lines.append([name, size, _digits(mean(name, "catboost")), *map(decimal, figures)])
        for label, summary in ("median", np.median), ("geometric mean", gmean):
            ours, *others = (decimal(summary([ratio(name, m) for name in names])) for m in methods)
            lines.append([f"**{label}**", "", "", ours, "", *others])
        return table(
            [
                "Table",
                "Size",
                title,
                "farmetric",
                "its worst split",
                *(LABELS[m] for m in methods[1:]),
            ],
            lines,
        )

    ranges = [
        [
            name,
            *(f"{mean(name, m, 'coverages'):.1%}" for m in ("farm", "quantiles")),
            decimal(mean(name, "farm", "widths") / mean(name, "quantiles", "widths"), 2),
        ]
        for name in NUMBERS
    ]
    overlaps = {name: float(rows[name, "farm"]["overlap"]) for name in CLASSES | NUMBERS}
    return {
        "setup": tables,
        "most_rows": MOST_ROWS,
        "classes": losses(CLASSES, "CatBoost's log loss", list(LABELS)[:-1]),
        "numbers": losses(NUMBERS, "CatBoost's RMSE", list(LABELS)),
        "whole": [
            (n, int(rows[f"{n}, all rows", "farm"]["rows"]), ratio(f"{n}, all rows"))
            for n in tables.WHOLE
        ],
        "ranges": table(
            ["Table", "Covered: farmetric", "Covered: LightGBM", "Width over LightGBM's"], ranges
        ),
        "overlaps": sorted(overlaps.items(), key=lambda pair: pair[1]),
        "n_seeds": steadiness.N_SEEDS,
        "n_shuffled": steadiness.N_SHUFFLED,
        "steadiness": _steadiness(Results("steadiness", results)),
        "wide_splits": wide.N_SPLITS,
        "wide": _wide(Results("wide", results).rows()),
    }


def _digits(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}".removeprefix("0")


def _steadiness(results):
    lines = []
    for row in results.rows(method="seeds"):
        losses, aucs = numbers(row["losses"]), numbers(row["aucs"]) if row["aucs"] else []
        seeds = [
            _digits(np.mean(losses)),
            _digits(max(losses)),
            f"{max(losses) / min(losses) - 1:.1%}",
        ]
        line = [row["set"], *seeds]
        line += [decimal(min(aucs)) if len(aucs) else "", f"{float(row['covered']):.0%}"]
        for noisy in results.rows(set=row["set"], method="shuffled"):
            line += [noisy["noise_kept"], f"{float(noisy['losses']) / np.mean(losses) - 1:+.1%}"]
        lines.append(line)
    header = ["Table", "Mean loss", "Worst loss", "Worst over best", "Worst AUC", "Inside the ±"]
    return lines and table([*header, "Shuffled columns kept", "Loss with them"], lines)


def _wide(rows):
    lines = [
        [
            r["set"],
            decimal(np.mean(e := numbers(r["errors"]))),
            decimal(max(e)),
            f"{np.mean(numbers(r['kept'])):,.0f} of {int(r['columns']):,}",
        ]
        for r in rows
    ]
    return lines and table(["Set", "Error", "Worst split", "Columns kept"], lines)
