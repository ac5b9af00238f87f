"""Lay out a `ModelSummary` for a person at a terminal."""

import math
from collections import defaultdict

from farmetric._core.wording import format_count, format_number, percent, quote, quote_list
from farmetric.apps.cli import terminal
from farmetric.estimators.questions.relations import format_strength
from farmetric.workflows.summaries.columns import ColumnSummary, tied_leaders
from farmetric.workflows.summaries.metric import metric_verdict
from farmetric.workflows.summaries.model import ModelSummary


def origin(summary: ModelSummary) -> str:
    """Return what is known of a phrase like "'species' (3 classes) from 150 rows of iris.csv"."""
    words = [] if summary.target is None else [quote(summary.target)]
    if summary.classes:
        words.append(f"({len(summary.classes):,} classes)")
    elif summary.task:
        words.append("(a number)")
    if n_rows := summary.n_fitted_rows or summary.n_rows:
        words.append(f"from {n_rows:,} rows")
    if summary.source:
        words.append(f"of {summary.source}")
    return " ".join(words)


def privacy(summary: ModelSummary) -> str:
    """Say what a model that stores rows reveals of them."""
    carried = f", and their {quote_list(summary.carried)}" if summary.carried else ""
    targets = ", targets" if summary.task else ""
    n_stored = summary.n_stored_rows or 0
    count = f"all {n_stored:,}" if n_stored >= (summary.n_rows or 0) else f"{n_stored:,}"
    return (
        f"The model file holds the ids{targets} and kept columns of {count} "
        f"training rows{carried}, with any groups, times and weights that the fit was given. "
        "Share it only as you would share that data."
    )


def show_classes(summary: ModelSummary, max_listed: int = 12) -> None:
    """Show any classes: the largest, and the smallest, since a typo makes a class of one row."""
    if not summary.classes or summary.class_sizes is None:
        return
    classes = zip(summary.classes, summary.class_sizes, strict=True)
    largest_first = sorted(classes, key=lambda pair: -pair[1])
    entries = [f"{quote(label)} {size:,}" for label, size in largest_first]
    if len(entries) > max_listed:
        entries[max_listed // 2 : -max_listed // 2] = ["..."]
    counts_all_rows = sum(summary.class_sizes) == (summary.n_fitted_rows or summary.n_rows)
    rows = "Rows" if counts_all_rows else "Stored rows"
    terminal.line(f"{rows} by class: {', '.join(entries)}.")


def show_columns(summary: ModelSummary, max_listed: int = 30) -> None:
    """Show the kept columns and then the others, up to ``max_listed`` of each one by one."""
    ranked = summary.ranked_columns()
    kept = [column for column in ranked if column.is_kept]
    terminal.heading(f"Kept {len(kept):,} of {format_count(summary.n_candidates, 'column')}")
    _show_kept(summary, kept, max_listed)
    terminal.line(f"  Importance is {summary.importance_meaning}.", "dim")
    if summary.is_metric and summary.has_frequencies:
        fits = format_count(summary.settings["n_resamples"], "fit")
        terminal.line(f"  Kept in: the share of {fits} to a random half that kept it.", "dim")
    if tied := tied_leaders(kept):
        terminal.line(f"  Another seed could put any of {quote_list(tied)} first.", "dim")
    if not summary.is_metric:
        _show_directions(kept, summary.target)

    others = [column for column in ranked if not column.is_kept]
    others.sort(key=lambda column: column.is_left_out)
    if not others:
        return
    is_at_limit = len(kept) == summary.max_features
    unused = f"not among the best {len(kept):,}" if is_at_limit else "not needed"
    terminal.heading("Not kept")
    if len(others) <= max_listed:
        _list_others(summary, others, unused)
    else:
        _group_others(others, unused)


def show_parts(summary: ModelSummary) -> None:
    """Show each part's share in a prediction, if there are several."""
    parts = sorted(summary.parts.items(), key=lambda pair: -pair[1])
    if len(parts) > 1:
        terminal.heading("How much each part counts in a prediction")
        rows = [[name, f"{share:.0%}", terminal.bar(share, parts[0][1])] for name, share in parts]
        terminal.table(["", "", ""], rows, [1])


def show_metric(summary: ModelSummary) -> None:
    """Show a metric's strongest relations and its held-out score, if it has them."""
    if summary.relations:
        terminal.heading("Strongest relations")
        rows = [
            [pair["first"], pair["second"], format_strength(pair), pair["reads"]]
            for pair in summary.relations
        ]
        terminal.table(["", "", "strength", "the distance reads"], rows, [2])
    if summary.metric_score is not None:
        verdict = metric_verdict(summary.metric_score)
        terminal.heading(verdict.title)
        methods = ("learned metric", "Euclidean, on all columns", "guessing")
        errors = (f"± {verdict.standard_error} (standard error)", "", "")
        terminal.table(["", "", ""], zip(methods, verdict.figures, errors, strict=True), [1])
        terminal.line(verdict.sentence)
        for warning in summary.warnings:
            terminal.line(warning)


def show_adapter(summary: ModelSummary) -> None:
    """Show an adapter's sizes, and its search scores beside those of the raw embeddings."""
    adaptation = summary.adaptation
    assert adaptation is not None
    source = f" in {summary.source}" if summary.source else ""
    terminal.line(
        f"An adapter for the embeddings{source}: {adaptation.n_features:,} numbers in, "
        f"{adaptation.n_components:,} out. It stores {format_count(summary.n_rows or 0, 'row')}."
    )
    if not math.isnan(adaptation.held_out["raw"]):
        terminal.heading("Search for held-out rows (1 is perfect)")
        rows = [(name, f"{score:.3f}") for name, score in adaptation.held_out.items()]
        terminal.table(["", ""], rows, [1])
    if not adaptation.strength:
        terminal.line("Adapting was not clearly better, so it leaves the embeddings as they are.")


def _show_kept(summary: ModelSummary, kept: list[ColumnSummary], max_listed: int) -> None:
    figures = _frequency_header(summary)
    if summary.is_metric:
        figures.append("weight")
    largest_importance = max(column.importance for column in kept)
    largest_weight = max(column.weight for column in kept)

    def row(column: ColumnSummary) -> list[object]:
        weight = [format_number(column.weight, largest_weight)] if summary.is_metric else []
        error = "" if math.isnan(column.uncertainty) else f"± {100 * column.uncertainty:.1f}"
        overlap = "" if column.substitute is None else f"; overlaps {quote(column.substitute)}"
        return [
            column.name,
            *_frequency_cell(summary, column),
            *weight,
            percent(column.importance),
            error,
            terminal.bar(column.importance, largest_importance),
            column.note + overlap,
        ]

    rows = [row(column) for column in kept[:max_listed]]
    if rest := kept[max_listed:]:
        share = percent(sum(column.importance for column in rest))
        blanks = [""] * len(figures)
        advice = "--columns FILE or --json lists all"
        rows.append([f"{len(rest):,} more", *blanks, share, "", "", advice])
    header = ["column", *figures, "importance", "", "", "read as"]
    terminal.table(header, rows, range(1, 2 + len(figures)))


def _show_directions(
    kept: list[ColumnSummary], target: str | None, max_listed: int = 8, min_importance: float = 0.02
) -> None:
    rows = [
        [column.name, column.direction.sentence(target)]
        for column in kept[:max_listed]
        if column.importance >= min_importance and column.direction is not None
    ]
    if rows:
        terminal.heading("Which way they point, among the rows learned from")
        terminal.table(["", ""], rows)


def _list_others(summary: ModelSummary, others: list[ColumnSummary], unused: str) -> None:
    """Give each column a line. ``unused`` is the reason of one that has no other."""
    rows = []
    for column in others:
        if column.is_left_out:
            reason = column.note
        elif column.substitute is not None:
            reason = f"{quote(column.substitute)} says much the same; read as {column.note}"
        else:
            reason = f"{unused}; read as {column.note}"
        rows.append([column.name, *_frequency_cell(summary, column), reason])
    numeric = [1] if summary.has_frequencies else []
    terminal.table(["column", *_frequency_header(summary), "why"], rows, numeric)


def _group_others(others: list[ColumnSummary], unused: str) -> None:
    """Give each reason a line, with the columns that share it."""
    names_by_reason = defaultdict(list)
    for column in others:
        if column.is_left_out:
            reason = column.note
        elif column.substitute is not None:
            reason = "a kept column says much the same"
        else:
            reason = unused
        names_by_reason[reason].append(column.name)
    rows = [[reason, quote_list(names)] for reason, names in names_by_reason.items()]
    terminal.table(["why", "columns"], rows)


def _frequency_header(summary: ModelSummary) -> list[str]:
    if not summary.has_frequencies:
        return []
    return ["kept in" if summary.is_metric else "chosen"]


def _frequency_cell(summary: ModelSummary, column: ColumnSummary) -> list[str]:
    if not summary.has_frequencies:
        return []
    return ["" if column.is_left_out else f"{column.frequency:.0%}"]
