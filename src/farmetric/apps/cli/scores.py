"""Lay out scores, the confusion matrix, cut-offs and subgroups for a person at a terminal."""

import math

import pandas as pd
from rich.cells import cell_len
from rich.text import Text

from farmetric._core.effort import Effort
from farmetric._core.wording import abbreviate, format_class, format_count, percent
from farmetric.apps.cli import terminal
from farmetric.scoring.measures import NAMES
from farmetric.scoring.scored import confusion_errors
from farmetric.scoring.search import MEASURE_NAMES, SearchEvaluation
from farmetric.workflows.summaries.model import ModelSummary
from farmetric.workflows.summaries.scores import ScoreSummary
from farmetric.workflows.summaries.verdicts import (
    format_score,
    practical_summary,
    scored_measures,
    subgroup_table,
    verdict_sentences,
)


def show_scores(
    summary: ScoreSummary, title: str, target: str | None, *, min_reliable_rows: int = 100
) -> None:
    """Show a table of the measures by method, and then the verdicts in words.

    Scores on fewer than ``min_reliable_rows`` are called rough. On under 100 rows, an accuracy can
    be off by more than 0.1.
    """
    methods = list(summary.scores)
    positive = format_class(target, summary.positive)
    terminal.heading(title if summary.positive is None else f"{title} (positive class: {positive})")
    rows = [
        [NAMES[name], *(format_score(name, summary.scores[method][name]) for method in methods)]
        for name in scored_measures(summary)
    ]
    terminal.table(["", *methods], rows, right=range(1, len(methods) + 1))
    terminal.line()
    for sentence in filter(
        None, [practical_summary(summary, positive), *verdict_sentences(summary)]
    ):
        terminal.line(sentence)
    for warning in summary.warnings or ():
        terminal.line(warning)
    if summary.has_low_recall:
        terminal.line(
            f"Recall of {positive} is low at the default threshold. Rank the rows with `predict "
            "--top N`, or set a lower --threshold."
        )
    if summary.n_rows < min_reliable_rows:
        terminal.line(f"With only {format_count(summary.n_rows, 'row')}, these scores are noisy.")


def show_held_out(model: ModelSummary, effort: Effort) -> None:
    """Show the scores of a model's test fit, if it has any. The ``effort`` is that of its job."""
    if model.held_out is None:
        return
    count = format_count(model.held_out.n_rows, "row")
    show_scores(model.held_out, f"Hold-out scores on {count}", model.target)
    if (model.n_fitted_rows or 0) > effort.training_rows:
        terminal.line(
            f"The hold-out model was trained on about {effort.assessment_rows:,} rows, so expect "
            "the final model to do better. To score that, run `evaluate` on a test set."
        )


def show_confusion(confusion: pd.DataFrame) -> None:
    """Show the confusion matrix if it fits across the screen, and else its commonest mistakes."""
    confusion = _without_absent_classes(confusion)
    true_labels = [str(label) for label in confusion.index]
    predicted_labels = [str(label) for label in confusion.columns]
    counts = confusion.to_numpy()

    label_width = max(cell_len(label) for label in [*true_labels, "true label"])
    count_width = len(f"{counts.max():,}")
    class_widths = [max(cell_len(label), count_width) for label in predicted_labels]
    if not terminal.fits([label_width, *class_widths, len("100.0%")]):
        _show_commonest_mistakes(confusion)
        return

    rows = []
    for position, (label, row_counts) in enumerate(zip(true_labels, counts, strict=True)):
        cells = [Text(f"{count:,}", "" if count else "dim") for count in row_counts]
        # The slice is empty for a label that training never saw, since that has no column.
        n_correct = row_counts[position : position + 1].sum()
        recall = percent(n_correct / row_counts.sum()) if row_counts.any() else ""
        rows.append([label, *cells, recall])
    terminal.heading("Confusion matrix (rows: true label, columns: prediction)")
    header = ["true label", *predicted_labels, "recall"]
    terminal.table(header, rows, right=range(1, len(header)))


def _without_absent_classes(confusion: pd.DataFrame) -> pd.DataFrame:
    """Drop each class that is neither in the file nor predicted, and so has only zeros."""
    counts = confusion.to_numpy()
    # The model's classes are the columns and the first rows. Any further rows are unseen labels.
    n_classes = counts.shape[1]
    is_present = counts.any(axis=1)
    is_present[:n_classes] |= counts.any(axis=0)
    return confusion.iloc[is_present, is_present[:n_classes]]


def _show_commonest_mistakes(confusion: pd.DataFrame, max_listed: int = 20) -> None:
    errors = confusion_errors(confusion)[:max_listed]
    rows = [[label, prediction, f"{count:,}"] for label, prediction, count in errors]
    terminal.heading("Most frequent errors" if rows else "No errors")
    if rows:
        terminal.table(["true label", "prediction", "rows"], rows, right=[2])
    terminal.line("The confusion matrix is too wide to show; --json gives it.")


def show_cutoffs(cutoffs: pd.DataFrame, positive: str) -> None:
    """Show what each cut-off would flag: every 10%, and the low ones that a rare class needs."""
    thresholds = [0.02, 0.05, *(tenths / 10 for tenths in range(1, 10))]
    shown = cutoffs.loc[thresholds].drop_duplicates("flagged", keep="last")
    rows = []
    for cutoff in shown.itertuples():
        # These count the flagged rows, the true and the false positives, and the false negatives.
        counts = [f"{count:,}" for count in cutoff[1:5]]
        precision = format_score("precision", cutoff.precision)
        recall = format_score("recall", cutoff.recall)
        rows.append([f"{cutoff.Index:.0%}", *counts, precision, recall])
    terminal.heading(f"Precision and recall by threshold on the probability of {positive}")
    header = [
        "threshold",
        "flagged",
        "true pos.",
        "false pos.",
        "false neg.",
        "precision",
        "recall",
    ]
    terminal.table(header, rows, right=range(len(header)))


def show_subgroups(subgroups: pd.DataFrame, max_listed: int = 30) -> None:
    """Show the largest subgroups' scores, in as many tables as it takes to fit across a screen."""
    header, rows = subgroup_table(subgroups[:max_listed])
    header[0] = abbreviate(header[0], 30)
    terminal.heading(f"By {subgroups.index.name}, with 95% confidence intervals")
    # Every table repeats the first two columns, which hold the subgroup and its size.
    n_repeated = 2
    widest_score = max(len(cell) for row in rows for cell in row[n_repeated:])
    scores_per_table = 3 if widest_score <= 20 else 2
    for start in range(n_repeated, len(header), scores_per_table):
        scores = slice(start, start + scores_per_table)
        if start > n_repeated:
            terminal.line()
        terminal.table(
            header[:n_repeated] + header[scores],
            [row[:n_repeated] + row[scores] for row in rows],
            right=range(1, n_repeated + scores_per_table),
        )
    if len(subgroups) > max_listed:
        terminal.line(f"These are the largest of {len(subgroups):,} subgroups; --json gives all.")


def show_search_scores(evaluation: SearchEvaluation) -> None:
    """Show an adapter's scores beside those of the raw embeddings, and how sure its gain is."""
    scores = evaluation.scores
    queries = format_count(len(evaluation.queries), "query", "queries")
    terminal.heading(f"Search of {format_count(evaluation.n_documents, 'row')} for {queries}")
    rows = [[method, *line.map("{:.3f}".format)] for method, line in scores.iterrows()]
    terminal.table(["", *MEASURE_NAMES.values()], rows, right=[1, 2, 3])
    if not math.isnan(evaluation.standard_error):
        gain = scores["ndcg"]["adapted"] - scores["ndcg"]["raw"]
        terminal.line(
            f"Adapting changes {MEASURE_NAMES['ndcg']} by {gain:+.3f}, with a standard error of "
            f"{evaluation.standard_error:.3f}."
        )
