"""Scoring a saved model on a file, and showing scores."""

import warnings
from argparse import Namespace
from typing import Any

import pandas as pd
from rich.cells import cell_len
from rich.text import Text

from farmetric.analysis import Evaluation, evaluate
from farmetric.cli import terminal
from farmetric.cli.messages import counted, note
from farmetric.cli.saved import NewRows
from farmetric.cli.training import labelled_rows
from farmetric.files.limits import check_size

_MOST_MISTAKES = 20
# On fewer held-out rows, an accuracy can be off by over a tenth.
_FEW_ROWS = 100


def evaluate_file(model: Any, options: Namespace) -> tuple[Evaluation, NewRows]:
    rows = NewRows(model, options, labelled=True)
    frames, notes = [], list[str]()
    for frame in rows.chunks():
        frames.append(frame)
        check_size(frame.shape[1], sum(map(len, frames)))
    X, y = labelled_rows(pd.concat(frames), str(rows.target), notes)
    note(*notes)
    rows.notes += notes
    if len(X) == len(model.row_ids_) and model.kneighbors(X[:1000], 1)[0].max() < 1e-3:
        warnings.warn(
            "These look like the training rows, each of which votes for itself, so the scores are "
            "too good. Use other rows, or the held-out score that `farmetric fit` gives.",
            stacklevel=1,
        )
    return evaluate(model, X, y), rows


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
            terminal.percent(score["accuracy"]),
            terminal.percent(score["balanced_accuracy"]),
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
    farm, plain, majority = (scores[m][measure] for m in ("FARM", "plain k-NN", "majority class"))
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
                terminal.percent(line[i : i + 1].sum() / line.sum()) if line.any() else "",
            ]
            for i, (label, line) in enumerate(zip(labels, counts, strict=True))
        ]
        terminal.table(["true label", *classes, "right"], rows, range(1, len(classes) + 2))
        return
    mistakes = [(i, j) for i, j in zip(*counts.nonzero(), strict=True) if i != j]
    mistakes.sort(key=lambda pair: -counts[pair])
    terminal.heading("Commonest mistakes" if mistakes else "No mistakes")
    if mistakes:
        rows = [[labels[i], classes[j], f"{counts[i, j]:,}"] for i, j in mistakes[:_MOST_MISTAKES]]
        terminal.table(["true label", "prediction", "rows"], rows, [2])
    terminal.line("The confusion matrix is too wide to show; --json gives it.")
