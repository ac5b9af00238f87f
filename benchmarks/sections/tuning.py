"""The time of the self-tuning estimators."""

from benchmarks import tuning
from benchmarks.markdown import table
from benchmarks.results import Results


def build(results, images):
    rows = Results("tuning", results).rows()
    if not (seconds := {(row["set"], row["method"]): float(row["seconds"]) for row in rows}):
        return None
    shown = {key: f"{value:.1f}" for key, value in seconds.items()}
    lines = [
        [each, *(shown.get((each, name), "not run") for name in tuning.METHODS)]
        for each in tuning.REPEATS
    ]
    seconds = table(["Wall seconds", *tuning.METHODS], lines)
    return {"setup": tuning, "seconds": seconds}
