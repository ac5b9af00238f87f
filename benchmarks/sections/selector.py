"""FARMSelector beside the usual selectors."""

from benchmarks import selector
from benchmarks.markdown import decimal, table
from benchmarks.results import Results

LABELS = {
    "farm": "FARMSelector",
    "boruta": "Boruta",
    "relieff": "ReliefF",
    "l1_logistic": "ℓ1 LR",
    "k_best": "SelectKBest",
    "all": "All columns",
}


def build(results, images):
    rows = {(row["set"], row["method"]): row for row in Results("selector", results).rows()}
    if not rows:
        return None
    names = [name for name in LABELS if any((each, name) in rows for each in selector.SETS)]
    selectors = [name for name in names if name != "all"]

    def tabulate(title, sets, methods, cell):
        lines = [[s, *(_cell(rows.get((s, name)), cell) for name in methods)] for s in sets]
        return table([title, *(LABELS[name] for name in methods)], lines)

    known = [*selector.NOISY, "planted", "madelon"]
    return {
        "setup": selector,
        "kept": tabulate("Real + noise columns kept", known, names, _kept),
        "errors": tabulate("Error (columns)", selector.SETS, names, _error),
        "seconds": tabulate("CPU seconds", selector.SETS, selectors, _seconds),
    }


def _cell(row, cell):
    return "not run" if row is None else cell(row) if row["status"] == "done" else row["status"]


def _kept(row):
    return f"{row['real_kept']} + {row['noise_kept']}"


def _error(row):
    return f"{decimal(row['error'])} ({int(row['real_kept']) + int(row['noise_kept'])})"


def _seconds(row):
    return f"{float(row['seconds']):.2f}"
