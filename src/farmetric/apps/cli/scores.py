"""Scores and the confusion matrix, for a person."""

import pandas as pd
from rich.cells import cell_len
from rich.text import Text

from farmetric._core.effort import Effort
from farmetric._core.wording import format_class, format_count, percent
from farmetric.apps.cli import terminal
from farmetric.scoring.measures import NAMES
from farmetric.scoring.scored import confusion_errors
from farmetric.workflows.summaries.model import ModelSummary
from farmetric.workflows.summaries.scores import ScoreSummary
from farmetric.workflows.summaries.verdicts import (
    figure,
    highlight,
    measures,
    verdicts,
    written_subgroups,
)

_MOST_MISTAKES = 20
_MOST_SUBGROUPS = 30
# On fewer rows, an accuracy can be off by over a tenth.
_FEW_ROWS = 100


def show_scores(summary: ScoreSummary, title: str, target: str | None) -> None:
    """Show a line a measure and a column a method, and then what the scores come to."""
    methods = list(summary.scores)
    positive = format_class(target, summary.positive)
    terminal.heading(title if summary.positive is None else f"{title}, looking for {positive}")
    rows = [
        [NAMES[name], *(figure(name, summary.scores[method][name]) for method in methods)]
        for name in measures(summary)
    ]
    terminal.table(["", *methods], rows, range(1, len(methods) + 1))
    terminal.line()
    for sentence in filter(None, [highlight(summary, positive), *verdicts(summary)]):
        terminal.line(sentence)
    for warning in summary.warnings or ():
        terminal.line(warning)
    if summary.has_low_recall:
        terminal.line(
            f"It seldom predicts {positive} outright. Rank the rows with `predict --top N`, or set "
            "a lower --threshold."
        )
    if summary.n_rows < _FEW_ROWS:
        terminal.line(
            f"With only {format_count(summary.n_rows, 'row')}, take these scores as rough."
        )


def show_held_out(model: ModelSummary, effort: Effort) -> None:
    """Show the scores of a model's test fit, if it has any. The ``effort`` is that of its job."""
    if model.held_out is None:
        return
    count = format_count(model.held_out.n_rows, "row")
    show_scores(model.held_out, f"Scores on {count} held out from a test fit", model.target)
    if (model.n_fitted_rows or 0) > effort.training_rows:
        terminal.line(
            f"The test fit had about {effort.assessment_rows:,} rows, so expect the model to do "
            "better. For its own score, run `evaluate` on rows that you kept aside."
        )


def show_confusion(confusion: pd.DataFrame) -> None:
    """The matrix if it fits across the screen, and otherwise its largest mistakes."""
    # A class that is neither in the file nor predicted would only add zeros.
    present = confusion.to_numpy().any(axis=1)
    present[: confusion.shape[1]] |= confusion.to_numpy().any(axis=0)
    confusion = confusion.iloc[present, present[: confusion.shape[1]]]
    labels, classes = [str(x) for x in confusion.index], [str(x) for x in confusion.columns]
    counts = confusion.to_numpy()
    digits = len(f"{counts.max():,}")
    widths = [max(map(cell_len, [*labels, "true label"])), len("100.0%")]
    if terminal.fits(widths + [max(cell_len(name), digits) for name in classes]):
        terminal.heading("Confusion matrix: a line a true label, a column a prediction")
        rows = [
            [
                label,
                *(Text(f"{count:,}", "" if count else "dim") for count in line),
                # A label that training never saw has no column.
                percent(line[i : i + 1].sum() / line.sum()) if line.any() else "",
            ]
            for i, (label, line) in enumerate(zip(labels, counts, strict=True))
        ]
        terminal.table(["true label", *classes, "right"], rows, range(1, len(classes) + 2))
        return
    rows = [[label, guess, f"{count:,}"] for label, guess, count in confusion_errors(confusion)]
    terminal.heading("Commonest mistakes" if rows else "No mistakes")
    if rows:
        terminal.table(["true label", "prediction", "rows"], rows[:_MOST_MISTAKES], [2])
    terminal.line("The confusion matrix is too wide to show; --json gives it.")


def show_cutoffs(cutoffs: pd.DataFrame, positive: str) -> None:
    """Every tenth, and the low ones that a rare class needs."""
    lines = cutoffs.loc[[0.02, 0.05, *(step / 10 for step in range(1, 10))]].drop_duplicates(
        "flagged", keep="last"
    )
    rows = [
        [
            f"{x.Index:.0%}",
            *(f"{n:,}" for n in x[1:5]),
            figure("precision", x.precision),
            figure("recall", x.recall),
        ]
        for x in lines.itertuples()
    ]
    terminal.heading(f"Flagging the rows from a chance of {positive} up")
    header = ["cut-off", "flagged", "caught", "false alarms", "missed", "precision", "recall"]
    terminal.table(header, rows, range(len(header)))


def show_subgroups(subgroups: pd.DataFrame) -> None:
    """In as many tables as it takes to fit across a screen."""
    header, lines = written_subgroups(subgroups[:_MOST_SUBGROUPS])
    terminal.heading(f"By {subgroups.index.name}, with 95% intervals")
    step = 3 if max(len(cell) for line in lines for cell in line[2:]) <= 20 else 2
    for start in range(2, len(header), step):
        places = [0, 1, *range(len(header))[start : start + step]]
        if start > 2:
            terminal.line()
        terminal.table(
            [header[i] for i in places], [[x[i] for i in places] for x in lines], range(1, 5)
        )
    if len(subgroups) > _MOST_SUBGROUPS:
        terminal.line(f"These are the largest of {len(subgroups):,} subgroups; --json gives all.")
