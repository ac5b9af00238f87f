"""FARMSelector beside the usual selectors."""

from benchmarks import selector
from benchmarks.markdown import decimal, table, target
from benchmarks.results import Results

LABELS = {
    "farm": "FARMSelector",
    "boruta": "Boruta",
    "relieff": "ReliefF",
    "l1_logistic": "ℓ1 LR",
    "k_best": "SelectKBest",
    "all": "All columns",
}
MOST_NOISE = 2
MADELON_ERROR = 0.12


def build(results, images):
    rows = {(row["set"], row["method"]): row for row in Results("selector", results).rows()}
    if not rows:
        return None
    names = [name for name in LABELS if any((each, name) in rows for each in selector.SETS)]
    selectors = [name for name in names if name != "all"]

    def tabulate(title, sets, methods, cell):
        lines = [[s, *(_cell(rows.get((s, name)), cell) for name in methods)] for s in sets]
        return table([title, *(LABELS[name] for name in methods)], lines)

    done = {key: row for key, row in rows.items() if row["status"] == "done"}
    known = [*selector.NOISY, "planted", "madelon"]
    return {
        "targets": _targets(done),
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


def _targets(rows):
    ours, found = {each: row for (each, name), row in rows.items() if name == "farm"}, []
    if ours.keys() >= set(selector.NOISY):
        noise = [int(ours[each]["noise_kept"]) for each in selector.NOISY]
        what = f"FARMSelector: of {selector.N_NOISE} noise columns added to real tables, those kept"
        measured = ", ".join(map(str, noise))
        found.append(target(what, f"at most {MOST_NOISE}", measured, max(noise) <= MOST_NOISE))
    if row := ours.get("planted"):
        what = "FARMSelector, planted task: real + noise columns kept"
        met = row["real_kept"] == row["real"] and int(row["noise_kept"]) <= MOST_NOISE
        found.append(target(what, f"{row['real']} + at most {MOST_NOISE}", _kept(row), met))
    if row := ours.get("madelon"):
        what = "FARMSelector, madelon: irrelevant columns kept; 3-NN error"
        met = row["noise_kept"] == "0" and float(row["error"]) <= MADELON_ERROR
        measured = f"{row['noise_kept']}; {decimal(row['error'])}"
        found.append(target(what, f"0; at most {decimal(MADELON_ERROR)}", measured, met))
    return found
