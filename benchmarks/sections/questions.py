"""Suspects, segments and counterfactuals."""

import pandas as pd

from benchmarks import questions
from benchmarks.markdown import decimal, table
from benchmarks.real_tables import CLASSES, NUMBERS, TARGETS
from benchmarks.results import Results


def build(results, images):
    stored = Results("questions", results)
    if len(stored.rows()) < len(TARGETS) * len(questions.METHODS):
        return None
    suspects, segments, changes = (
        pd.DataFrame(stored.rows(method=name))
        .set_index("set")
        .apply(pd.to_numeric, errors="coerce")
        for name in questions.METHODS
    )
    lines = []
    for name in TARGETS:
        ours, found = suspects.loc[name], changes.loc[name]
        lines.append(
            [
                name,
                _pair(ours, "precision", _short),
                _short(segments.loc[name, "agreement"]),
                *(_pair(found, key, write) for key, write in _CHANGES.items()),
            ]
        )
    header = [
        "Table",
        "Suspects: average precision",
        "Segments: agreement",
        "Counterfactuals: valid",
        "Changes",
        "Familiar",
        "Seconds a row",
    ]
    return {
        "setup": questions,
        "table": table(header, lines),
        "classes": suspects.loc[list(CLASSES)].mean(),
        "numbers": suspects.loc[list(NUMBERS)].mean(),
        "segments": segments,
        "changes": changes,
    }


def _short(value: float) -> str:
    return decimal(value, 2)


def _pair(line: pd.Series, key: str, write) -> str:
    return "; ".join("none" if pd.isna(x) else write(x) for x in line[[key, f"peer_{key}"]])


_CHANGES = {
    "valid": "{:.0%}".format,
    "changes": "{:g}".format,
    "familiar": "{:.0%}".format,
    "seconds": _short,
}
