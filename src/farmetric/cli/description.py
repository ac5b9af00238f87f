"""What `fit`, `select` and `inspect` say of a model: first as plain data, then for a person."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from farmetric.analysis.rows import column_names
from farmetric.cli import terminal
from farmetric.cli.facts import Facts
from farmetric.cli.output import records
from farmetric.wording import (
    counted,
    percent,
    quote,
    quoted,
)

# Columns listed one by one; past that, the kept ones are cut short and the others grouped.
_MOST_LISTED = 30
_MOST_CLASSES = 12
_SETTINGS = "weight_alpha", "metric_alpha", "encoding", "n_targets", "n_neighbors"

Column = dict[str, Any]


def describe(model: Any, facts: Facts) -> dict[str, Any]:
    is_classifier = hasattr(model, "predict")
    return {
        "estimator": type(model).__name__,
        "source": facts.source,
        "target": facts.target,
        "id": facts.id,
        "n_rows": len(model.row_ids_) if is_classifier else facts.n_rows,
        "classes": model.classes_.tolist() if is_classifier else None,
        "class_sizes": np.bincount(model._codes).tolist() if is_classifier else None,
        "holds_training_rows": is_classifier,
        "kept": np.array(column_names(model))[model.get_support()].tolist(),
        "columns": _columns(model, facts),
        "settings": {n: getattr(model, f"{n}_") for n in _SETTINGS if hasattr(model, f"{n}_")},
        "held_out": facts.held_out,
    }


def _columns(model: Any, facts: Facts) -> list[Column]:
    """Every column but the target, the kept ones first and by importance."""
    if hasattr(model, "columns_"):
        frame = model.columns_.reset_index()
    else:
        known = {"kept": model.get_support(), "importance": model.feature_importances_}
        frame = pd.DataFrame({"column": column_names(model), "kind": "number", **known})
        frame["note"] = "number"
    order = [key for key in ("kept", "frequency", "importance") if key in frame]
    columns = list(records(frame.sort_values(order, ascending=False, kind="stable")))
    blank = dict.fromkeys(frame.columns) | {"kept": False, "importance": 0.0}
    dropped, seen = set(facts.dropped), {facts.target, *frame["column"]}
    for name in (name for name in facts.columns if name not in seen):
        why = "--drop names it" if name in dropped else "a cluster takes only numbers"
        kind, why = ("id", "it names the rows") if name == facts.id else ("dropped", why)
        columns.append(blank | {"column": name, "kind": kind, "note": f"left out: {why}"})
    return columns


def origin(description: dict[str, Any]) -> str:
    """Such as ``'species' (3 classes) from 150 rows of iris.csv``, as far as that is known."""
    words = [quote(description["target"])]
    if description["classes"]:
        words.append(f"({len(description['classes']):,} classes)")
    if description["n_rows"]:
        words.append(f"from {description['n_rows']:,} rows")
    if description["source"]:
        words.append(f"of {description['source']}")
    return " ".join(words)


def show_classes(description: dict[str, Any]) -> None:
    """The largest and the smallest, since a slip of the pen makes a class of a row or two."""
    pairs = zip(description["classes"], description["class_sizes"], strict=True)
    parts = [f"{quote(label)} {size:,}" for label, size in sorted(pairs, key=lambda pair: -pair[1])]
    if len(parts) > _MOST_CLASSES:
        parts[_MOST_CLASSES // 2 : -_MOST_CLASSES // 2] = ["..."]
    terminal.line(f"Rows by class: {', '.join(parts)}.")


def show_columns(columns: list[Column]) -> None:
    kept = [column for column in columns if column["kept"]]
    others = [column for column in columns if not column["kept"]]
    others.sort(key=lambda column: column["note"].startswith("left out"))
    terminal.heading(f"Kept {len(kept):,} of {counted(len(columns), 'column')}")
    longest = max(column["importance"] for column in kept)
    chosen = ["chosen"] if "frequency" in kept[0] else []
    rows = [
        [
            column["column"],
            *_frequency(column),
            percent(column["importance"]),
            terminal.bar(column["importance"], longest),
            column["note"],
        ]
        for column in kept[:_MOST_LISTED]
    ]
    if rest := kept[_MOST_LISTED:]:
        share = percent(sum(column["importance"] for column in rest))
        rows.append([f"{len(rest):,} more", *[""] * len(chosen), share, "", "--json lists all"])
    terminal.table(
        ["column", *chosen, "importance", "", "read as"], rows, range(1, 2 + len(chosen))
    )
    if others:
        _show_others(others, chosen)


def _show_others(others: list[Column], chosen: list[str]) -> None:
    terminal.heading("Not kept")
    if len(others) <= _MOST_LISTED:
        rows = [[column["column"], *_frequency(column), _why_not(column)] for column in others]
        terminal.table(["column", *chosen, "why"], rows, [1] * len(chosen))
        return
    groups = defaultdict(list)
    for column in others:
        why = column["note"] if column["note"].startswith("left out") else "not needed"
        groups[why].append(column["column"])
    terminal.table(["why", "columns"], [[why, quoted(names)] for why, names in groups.items()])


def _frequency(column: Column) -> list[str]:
    if "frequency" not in column:
        return []
    return ["" if column["note"].startswith("left out") else f"{column['frequency']:.0%}"]


def _why_not(column: Column) -> str:
    if column["note"].startswith("left out"):
        return str(column["note"])
    if isinstance(column.get("stand_in"), str):
        return f"{quote(column['stand_in'])} says much the same; read as {column['note']}"
    return f"not needed; read as {column['note']}"


def privacy(description: dict[str, Any]) -> str:
    return (
        f"The model file holds the ids, labels and kept columns of all {description['n_rows']:,} "
        "training rows. Share it only as you would share that data."
    )
