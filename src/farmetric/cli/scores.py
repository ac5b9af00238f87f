"""Scores and the confusion matrix, as plain data and for a person."""

from typing import Any

import pandas as pd
from rich.cells import cell_len
from rich.text import Text

from farmetric.analysis import Evaluation
from farmetric.analysis.evaluation import FARM, MAJORITY, PLAIN, mistakes
from farmetric.cli import terminal
from farmetric.wording import (
    counted,
    percent,
)

_MOST_MISTAKES = 20
# On fewer held-out rows, an accuracy can be off by over a tenth.
_FEW_ROWS = 100


def scores_of(evaluation: Evaluation) -> dict[str, Any]:
    result = {"n_rows": len(evaluation.predictions), "scores": evaluation.scores.to_dict("index")}
    if evaluation.plain_is_as_good is not None:
        result["plain_is_as_good"] = evaluation.plain_is_as_good
        result["compared_on"] = evaluation.compared_on
    return result


def show_scores(scores: dict[str, dict[str, float]]) -> None:
    rows = [
        [
            method,
            percent(score["accuracy"]),
            percent(score["balanced_accuracy"]),
            "" if pd.isna(score["log_loss"]) else f"{score['log_loss']:.3f}",
        ]
        for method, score in scores.items()
    ]
    terminal.table(["method", "accuracy", "balanced accuracy", "log loss"], rows, [1, 2, 3])


def show_held_out(held_out: dict[str, Any] | None) -> None:
    if held_out is None:
        return
    count = counted(held_out["n_rows"], "row")
    terminal.heading(f"Held-out accuracy, on {count} that neither fit nor tuning saw")
    scores, measure = held_out["scores"], held_out["compared_on"]
    show_scores(scores)
    terminal.line()
    farm, plain, majority = (scores[m][measure] for m in (FARM, PLAIN, MAJORITY))
    words = measure.replace("_", " ")
    if not held_out["plain_is_as_good"]:
        terminal.line(f"FARM beats plain k-NN by {100 * (farm - plain):.1f} points of {words}.")
    elif farm > plain:
        terminal.line("Plain k-NN is about as good here: FARM's lead could be chance.")
    else:
        terminal.line("Plain k-NN is as good here, or better.")
    if farm <= majority:
        terminal.line("FARM does no better than always giving the commonest label.", "bold")
    if held_out["n_rows"] < _FEW_ROWS:
        terminal.line(f"With only {count} held out, take these scores as rough.")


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
    rows = [[label, guess, f"{count:,}"] for label, guess, count in mistakes(confusion)]
    terminal.heading("Commonest mistakes" if rows else "No mistakes")
    if rows:
        terminal.table(["true label", "prediction", "rows"], rows[:_MOST_MISTAKES], [2])
    terminal.line("The confusion matrix is too wide to show; --json gives it.")
