"""Lay out a `ModelSummary` for a person at a terminal."""

import math
from collections import defaultdict

from farmetric._core.wording import format_count, format_number, percent, quote, quote_list
from farmetric.apps.cli import terminal
from farmetric.estimators.questions.relations import format_strength
from farmetric.workflows.summaries.columns import ColumnSummary, tied_leaders
from farmetric.workflows.summaries.metric import metric_verdict
from farmetric.workflows.summaries.model import ModelSummary
from farmetric.workflows.summaries.stability import StableList


def training_phrase(summary: ModelSummary) -> str:
    """Return what is known of a phrase like "'species' (3 classes) from 150 rows of iris.csv"."""
    words = [] if summary.target is None else [quote(summary.target)]
    if summary.classes:
        words.append(f"({len(summary.classes):,} classes)")
    elif summary.task:
        words.append("(regression)")
    n_rows = summary.n_fitted_rows or summary.n_rows
    if n_rows:
        words.append(f"from {n_rows:,} rows")
    if summary.source:
        words.append(f"of {summary.source}")
    return " ".join(words)


def privacy_notice(summary: ModelSummary) -> str:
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
    """Show the kept columns and then the rest. At most ``max_listed`` of each get a line."""
    ranked = summary.ranked_columns()
    kept = [column for column in ranked if column.is_kept]
    if summary.stable_list is not None:
        _show_stable_list(summary.stable_list, max_listed)
        columns = format_count(summary.n_candidates, "column")
        terminal.line(
            f"  The distance itself uses {len(kept):,} of {columns}, weak ones too.", "dim"
        )
        return
    terminal.heading(f"Kept {len(kept):,} of {format_count(summary.n_candidates, 'column')}")
    _show_kept(summary, kept, max_listed)
    terminal.line(f"  Importance is {summary.importance_meaning}.", "dim")
    _show_sufficient_count(summary, len(kept))
    tied = tied_leaders(kept)
    if tied:
        terminal.line(f"  Statistically tied for first: {quote_list(tied)}.", "dim")
    if not summary.is_metric:
        _show_directions(kept, summary.target)

    not_kept = [column for column in ranked if not column.is_kept]
    not_kept.sort(key=lambda column: column.is_left_out)
    if not not_kept:
        return
    is_at_limit = len(kept) == summary.max_features
    default_reason = f"not among the best {len(kept):,}" if is_at_limit else "not needed"
    terminal.heading("Not kept")
    if len(not_kept) <= max_listed:
        _list_not_kept(summary, not_kept, default_reason)
    else:
        _group_not_kept(not_kept, default_reason)


def show_parts(summary: ModelSummary) -> None:
    """Show each part's share in a prediction, if there are several."""
    parts = sorted(summary.parts.items(), key=lambda pair: -pair[1])
    if len(parts) > 1:
        terminal.heading("Weight of each part in the stack")
        _, largest = parts[0]
        rows = [[name, f"{share:.0%}", terminal.bar(share, largest)] for name, share in parts]
        terminal.table(["", "", ""], rows, right=[1])


def show_metric(summary: ModelSummary) -> None:
    """Show a metric's strongest relations and its held-out score, if it has them."""
    if summary.relations:
        terminal.heading("Strongest relations")
        rows = [
            [pair["first"], pair["second"], format_strength(pair), pair["reads"]]
            for pair in summary.relations
        ]
        terminal.table(["", "", "strength", "the distance uses"], rows, right=[2])
    if summary.metric_score is not None:
        verdict = metric_verdict(summary.metric_score)
        terminal.heading(verdict.title)
        methods = ("learned metric", "Euclidean, on all columns", "baseline")
        errors = (f"± {verdict.standard_error} (standard error)", "", "")
        terminal.table(["", "", ""], zip(methods, verdict.figures, errors, strict=True), right=[1])
        terminal.line(verdict.sentence)
        for warning in summary.warnings:
            terminal.line(warning)


def show_adapter(summary: ModelSummary) -> None:
    """Show an adapter's sizes, and its search scores beside those of the raw embeddings."""
    adaptation = summary.adaptation
    assert adaptation is not None
    source = f" in {summary.source}" if summary.source else ""
    terminal.line(
        f"An adapter for the embeddings{source}: {adaptation.n_features:,} dimensions in, "
        f"{adaptation.n_components:,} out. It stores {format_count(summary.n_rows or 0, 'row')}."
    )
    if not math.isnan(adaptation.held_out["raw"]):
        terminal.heading(f"Search for held-out queries ({adaptation.measure}; 1 is perfect)")
        rows = [(name, f"{score:.3f}") for name, score in adaptation.held_out.items()]
        terminal.table(["", ""], rows, right=[1])
    if not adaptation.strength:
        terminal.line("Adapting was not clearly better, so it leaves the embeddings as they are.")


def _show_sufficient_count(summary: ModelSummary, n_kept: int) -> None:
    """Say how few columns would do, unless that is all of them or the user has set their number."""
    count = summary.n_sufficient
    if count is not None and count < n_kept and summary.max_features is None:
        terminal.line(
            f"  About {count:,} of them are enough to stay within 1% of the held-out loss. "
            "--max-features auto finds the fewest."
        )


def _show_stable_list(stable_list: StableList, max_listed: int) -> None:
    """Show the clusters of columns that stability selection chose."""
    terminal.heading(stable_list.title)
    rows = [
        [
            cluster.column,
            f"{cluster.frequency:.0%}",
            quote_list(cluster.correlated) if cluster.correlated else "",
        ]
        for cluster in stable_list.clusters[:max_listed]
    ]
    if len(stable_list.clusters) > max_listed:
        rows.append([f"and {len(stable_list.clusters) - max_listed:,} more", "", ""])
    if rows:
        terminal.table(["column", "chosen", "correlated with"], rows, right=[1])
    terminal.line(f"  {stable_list.sentence}", "dim")


def _show_kept(summary: ModelSummary, kept: list[ColumnSummary], max_listed: int) -> None:
    """Show a table of the kept columns, whose last line sums up any beyond ``max_listed``."""
    extra_headers = _frequency_header(summary)
    if summary.is_metric:
        extra_headers.append("weight")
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
            column.note_text + overlap,
        ]

    rows = [row(column) for column in kept[:max_listed]]
    unlisted = kept[max_listed:]
    if unlisted:
        share = percent(sum(column.importance for column in unlisted))
        blanks = [""] * len(extra_headers)
        advice = "--columns FILE or --json lists all"
        rows.append([f"{len(unlisted):,} more", *blanks, share, "", "", advice])
    header = ["column", *extra_headers, "importance", "", "", "read as"]
    terminal.table(header, rows, right=range(1, 2 + len(extra_headers)))


def _show_directions(
    kept: list[ColumnSummary], target: str | None, max_listed: int = 8, min_importance: float = 0.02
) -> None:
    """Say how the target varies with each of the most important columns."""
    rows = [
        [column.name, column.direction.sentence(target)]
        for column in kept[:max_listed]
        if column.importance >= min_importance and column.direction is not None
    ]
    if rows:
        terminal.heading("Directions: the mean target by value, in the training rows")
        terminal.table(["", ""], rows)


def _list_not_kept(
    summary: ModelSummary, not_kept: list[ColumnSummary], default_reason: str
) -> None:
    """Give each column a line. ``default_reason`` is for a column with no reason of its own."""
    rows = []
    for column in not_kept:
        if column.is_left_out:
            reason = column.note_text
        elif column.substitute is not None:
            reason = f"redundant with {quote(column.substitute)}; read as {column.note_text}"
        else:
            reason = f"{default_reason}; read as {column.note_text}"
        rows.append([column.name, *_frequency_cell(summary, column), reason])
    numeric = [1] if summary.has_frequencies else []
    terminal.table(["column", *_frequency_header(summary), "why"], rows, right=numeric)


def _group_not_kept(not_kept: list[ColumnSummary], default_reason: str) -> None:
    """Give each reason a line, with the columns that share it."""
    names_by_reason = defaultdict(list)
    for column in not_kept:
        if column.is_left_out:
            reason = column.note_text
        elif column.substitute is not None:
            reason = "redundant with a kept column"
        else:
            reason = default_reason
        names_by_reason[reason].append(column.name)
    rows = [[reason, quote_list(names)] for reason, names in names_by_reason.items()]
    terminal.table(["why", "columns"], rows)


def _frequency_header(summary: ModelSummary) -> list[str]:
    """Return the header of the selection frequencies, or nothing if the model has none."""
    if not summary.has_frequencies:
        return []
    return ["kept in" if summary.is_metric else "chosen"]


def _frequency_cell(summary: ModelSummary, column: ColumnSummary) -> list[str]:
    """Return a column's cell under `_frequency_header`, or nothing if there is none."""
    if not summary.has_frequencies:
        return []
    return ["" if column.is_left_out else f"{column.frequency:.0%}"]
