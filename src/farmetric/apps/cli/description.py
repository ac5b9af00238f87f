"""What the commands say of a model: first as plain data, then for a person."""

from argparse import Namespace
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.wording import format_count, format_number, percent, quote, quote_list
from farmetric.apps.cli import terminal
from farmetric.apps.cli.facts import Facts
from farmetric.apps.cli.messages import note, say
from farmetric.apps.cli.options import NOT_SAVED
from farmetric.apps.cli.output import write_rows
from farmetric.apps.cli.training import ROLES
from farmetric.distillation.model import Compact
from farmetric.estimators.compact import CompactModel
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.predictor import Predictor
from farmetric.estimators.questions.records import column_names
from farmetric.estimators.questions.relations import strongest_relations
from farmetric.estimators.tabular import WithColumns
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes, Numbers
from farmetric.questions.layouts import records
from farmetric.workflows.summaries.drivers import importance_meaning, shown_directions, tied_leaders

# Columns listed one by one; past that, the kept ones are cut short and the others grouped.
_MOST_LISTED = 30
_MOST_CLASSES = 12
_MOST_DIRECTIONS, _NOTABLE = 8, 0.02
_SETTINGS = "weight_alpha", "metric_alpha", "encoding", "n_targets", "n_neighbors"
_METRIC_SETTINGS = "variant", "metric_penalty", "tune", "n_resamples"

Column = dict[str, Any]


def describe(model: Any, facts: Facts) -> dict[str, Any]:
    record = model._record if isinstance(model, Predictor | FARMMetric | CompactModel) else None
    target, carried = getattr(record, "target", None), getattr(record, "carried", None)
    is_compact = isinstance(record, Compact)
    sizes = record.sizes if isinstance(record, Compact) else target and target.summary()[1]
    n_rows = record.n_rows if isinstance(record, Compact) else record and len(record.points)
    classes = target if isinstance(target, Classes) else None
    tasks: dict[type, str] = {Classes: "classification", Numbers: "regression"}
    description = {
        "estimator": type(model).__name__,
        "task": None if target is None else tasks[type(target)],
        "source": facts.source,
        "target": facts.target,
        "id": facts.id,
        "n_rows": record.n_learned if isinstance(record, Model) else n_rows or facts.n_rows,
        "n_fitted_rows": facts.n_rows,
        "n_stored_rows": None if is_compact else n_rows,
        "classes": None if classes is None else classes.labels.tolist(),
        "class_sizes": None if classes is None else np.asarray(sizes).tolist(),
        "positive": getattr(model, "positive_", None),
        "holds_training_rows": record is not None and not is_compact,
        "carried": [] if carried is None else list(carried.names),
        "importance_is": importance_meaning(model),
        "max_features": model.get_params().get("max_features"),
        "kept": np.array(column_names(model))[model.get_support()].tolist(),
        "columns": _columns(model, facts),
        "parts": record.ensemble.shares() if isinstance(record, Model) else {},
        "settings": {n: getattr(model, f"{n}_") for n in _SETTINGS if hasattr(model, f"{n}_")},
        "held_out": facts.held_out,
        "warnings": [] if record is None else record.columns.score_warnings,
    }
    if is_compact:
        description |= {"fidelity": model.fidelity_, "monotone": model.monotone_}
    if isinstance(model, FARMMetric):
        settings = {name: getattr(model, name) for name in _METRIC_SETTINGS}
        relations = strongest_relations(model)
        description |= {"settings": settings, "relations": relations, "held_out": model.held_out_}
    return description


def _columns(model: Any, facts: Facts) -> list[Column]:
    """Every column but the target, the kept ones first and by importance."""
    if isinstance(model, WithColumns):
        frame = model.columns_.reset_index()
        frame["direction"] = None
        for each in shown_directions(model, facts.positive):
            frame.loc[each.column, "direction"] = each.sentence(facts.target)
    else:
        known = {"kept": model.get_support(), "importance": model.feature_importances_}
        frame = pd.DataFrame({"column": column_names(model), "kind": "number", **known})
        frame["note"] = "number"
    order = [key for key in ("kept", "importance", "frequency") if key in frame]
    columns = list(records(frame.sort_values(order, ascending=False, kind="stable")))
    blank = dict.fromkeys(frame.columns) | {"kept": False, "importance": 0.0}
    dropped, seen = set(facts.dropped), {facts.target, *frame["column"]}
    for name in (name for name in facts.columns if name not in seen):
        why = "--drop names it" if name in dropped else "a cluster takes only numbers"
        why = ROLES.get(facts.roles.get(name, ""), why)
        kind, why = ("id", "it names the rows") if name == facts.id else ("dropped", why)
        columns.append(blank | {"column": name, "kind": kind, "note": f"left out: {why}"})
    return columns


def origin(description: dict[str, Any]) -> str:
    """Such as ``'species' (3 classes) from 150 rows of iris.csv``, as far as that is known."""
    words = [] if description["target"] is None else [quote(description["target"])]
    if description["classes"]:
        words.append(f"({len(description['classes']):,} classes)")
    elif description["task"]:
        words.append("(a number)")
    if n_rows := description["n_fitted_rows"] or description["n_rows"]:
        words.append(f"from {n_rows:,} rows")
    if description["source"]:
        words.append(f"of {description['source']}")
    return " ".join(words)


def show_classes(description: dict[str, Any]) -> None:
    """The largest and the smallest, since a slip of the pen makes a class of a row or two."""
    pairs = zip(description["classes"], description["class_sizes"], strict=True)
    parts = [f"{quote(label)} {size:,}" for label, size in sorted(pairs, key=lambda pair: -pair[1])]
    if len(parts) > _MOST_CLASSES:
        parts[_MOST_CLASSES // 2 : -_MOST_CLASSES // 2] = ["..."]
    is_all = sum(description["class_sizes"]) == (
        description["n_fitted_rows"] or description["n_rows"]
    )
    rows = "Rows" if is_all else "Stored rows"
    terminal.line(f"{rows} by class: {', '.join(parts)}.")


def write_columns(description: dict[str, Any], output: str | None) -> None:
    if output is not None:
        write_rows([pd.DataFrame(description["columns"])], output)


def show_columns(description: dict[str, Any]) -> None:
    columns = description["columns"]
    kept = [column for column in columns if column["kept"]]
    others = [column for column in columns if not column["kept"]]
    others.sort(key=lambda column: column["note"].startswith("left out"))
    count = sum(each["kind"] not in ("id", "dropped") for each in columns)
    terminal.heading(f"Kept {len(kept):,} of {format_count(count, 'column')}")
    longest = max(column["importance"] for column in kept)
    is_metric = "weight" in kept[0]
    chosen = ["kept in" if is_metric else "chosen"] if "frequency" in kept[0] else []
    weighed, heaviest = ["weight"] * is_metric, max(column.get("weight", 0) for column in kept)
    rows = [
        [
            column["column"],
            *_frequency(column),
            *(format_number(column["weight"], heaviest) for _ in weighed),
            percent(column["importance"]),
            "" if pd.isna(error := column.get("uncertainty")) else f"± {100 * error:.1f}",
            terminal.bar(column["importance"], longest),
            column["note"] + _overlap(column),
        ]
        for column in kept[:_MOST_LISTED]
    ]
    if rest := kept[_MOST_LISTED:]:
        share = percent(sum(column["importance"] for column in rest))
        rows.append(
            [
                f"{len(rest):,} more",
                *[""] * len(chosen + weighed),
                share,
                "",
                "",
                "--columns FILE or --json lists all",
            ]
        )
    figures = [*chosen, *weighed, "importance"]
    terminal.table(["column", *figures, "", "", "read as"], rows, range(1, 1 + len(figures)))
    terminal.line(f"  Importance is {description['importance_is']}.", "dim")
    if is_metric and chosen:
        fits = format_count(description["settings"]["n_resamples"], "fit")
        terminal.line(f"  Kept in: the share of {fits} to a random half that kept it.", "dim")
    if tied := tied_leaders(
        [(each["column"], each["importance"], each.get("uncertainty")) for each in kept]
    ):
        terminal.line(f"  Another seed could put any of {quote_list(tied)} first.", "dim")
    if not is_metric:
        _show_directions(kept)
    if others:
        is_cut = len(kept) == description["max_features"]
        _show_others(
            others, chosen, f"not among the best {len(kept):,}" if is_cut else "not needed"
        )


def show_parts(description: dict[str, Any]) -> None:
    parts = sorted(description["parts"].items(), key=lambda pair: -pair[1])
    if len(parts) > 1:
        terminal.heading("How much each part counts in a prediction")
        rows = [[name, f"{share:.0%}", terminal.bar(share, parts[0][1])] for name, share in parts]
        terminal.table(["", "", ""], rows, [1])


def _overlap(column: Column) -> str:
    return (
        f"; overlaps {quote(column['stand_in'])}" if isinstance(column.get("stand_in"), str) else ""
    )


def _show_directions(kept: list[Column]) -> None:
    leading = [column for column in kept[:_MOST_DIRECTIONS] if column["importance"] >= _NOTABLE]
    rows = [
        [each["column"], each["direction"]]
        for each in leading
        if isinstance(each.get("direction"), str)
    ]
    if rows:
        terminal.heading("Which way they point, among the rows learned from")
        terminal.table(["", ""], rows)


def _show_others(others: list[Column], chosen: list[str], unused: str) -> None:
    terminal.heading("Not kept")
    if len(others) <= _MOST_LISTED:
        rows = [
            [column["column"], *_frequency(column), _why_not(column, unused)] for column in others
        ]
        terminal.table(["column", *chosen, "why"], rows, [1] * len(chosen))
        return
    groups = defaultdict(list)
    for column in others:
        why = column["note"] if column["note"].startswith("left out") else unused
        if why == unused and isinstance(column.get("stand_in"), str):
            why = "a kept column says much the same"
        groups[why].append(column["column"])
    terminal.table(["why", "columns"], [[why, quote_list(names)] for why, names in groups.items()])


def _frequency(column: Column) -> list[str]:
    if "frequency" not in column:
        return []
    return ["" if column["note"].startswith("left out") else f"{column['frequency']:.0%}"]


def _why_not(column: Column, unused: str) -> str:
    if column["note"].startswith("left out"):
        return str(column["note"])
    if isinstance(column.get("stand_in"), str):
        return f"{quote(column['stand_in'])} says much the same; read as {column['note']}"
    return f"{unused}; read as {column['note']}"


def tell_of_files(description: dict[str, Any], options: Namespace) -> None:
    """After a fit, write --columns and say what became of the report and the model."""
    write_columns(description, options.columns)
    if options.report is not None:
        say(f"Wrote the report to {options.report}.")
    if options.output is None:
        note(NOT_SAVED)
    elif description["holds_training_rows"]:
        say(f"Saved {options.output}. {privacy(description)}")
    else:
        say(f"Saved {options.output}. It serves `transform` and `inspect`, and holds no rows.")


def privacy(description: dict[str, Any]) -> str:
    carried = f", and their {quote_list(description['carried'])}" if description["carried"] else ""
    targets = ", targets" if description["task"] else ""
    count = description["n_stored_rows"]
    return (
        f"The model file holds the ids{targets} and kept columns of "
        f"{'all ' * (count >= description['n_rows'])}{count:,} "
        f"training rows{carried}, with any groups, times and weights that the fit was given. "
        "Share it only as you would share that data."
    )
