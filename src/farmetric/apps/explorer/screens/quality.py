"""Show how well the model does on rows that it had not learned from."""

from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote
from farmetric.apps.explorer.bodies import EmptyBody, ScoreOptions
from farmetric.apps.explorer.grid import (
    GridColumn,
    Json,
    build_grid,
    prediction_columns,
    stored_row_columns,
)
from farmetric.apps.explorer.screens.map import stored_rows_file
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell
from farmetric.data.tables.matrix import sample_rows
from farmetric.questions.output_formats import iter_row_dicts
from farmetric.questions.predictions import Predictions
from farmetric.scoring.decisions import cutoff_table, wrong_rows
from farmetric.scoring.measures import FARM, NAMES
from farmetric.scoring.scored import scored_rows_frame
from farmetric.scoring.subgroups import scores_with_intervals, subgroup_scores
from farmetric.table_metric.model import Score
from farmetric.workflows.summaries import verdicts
from farmetric.workflows.summaries.metric import metric_verdict
from farmetric.workflows.summaries.model import AdaptationSummary

# These measures get a tile, with this name and this explanation.
_TILES = {
    "auc": ("AUC", "1 ranks every row rightly, and 0.5 is chance"),
    "accuracy": ("Accuracy", "rows whose likeliest class is the right one"),
    "mae": ("Average miss", "between an estimate and the truth (MAE)"),
    "rmse": ("RMSE", "counts large misses more"),
    "coverage": ("In range", "true values in their 90% range, which these rows also set"),
}


def scores(workspace: Workspace, _: EmptyBody) -> Json:
    """Return the held-out scores of a predictor, a metric or an adapter."""
    summary = workspace.summary
    if summary.is_metric:
        return _metric_scores(summary.metric_score)
    if summary.adaptation is not None:
        return _adapter_scores(summary.adaptation)
    return _predictor_scores(workspace)


def subgroups(workspace: Workspace, body: ScoreOptions) -> Json:
    """Return a grid of the scores in each subgroup of the rows."""
    subgroup_keys = _subgroup_keys(workspace, body.by)
    scored = _scored_rows(workspace)
    positive = workspace.model.target.positive_label()
    if positive is not None:
        is_flagged = scored["positive_probability"] >= body.cutoff / 100
        flagged_labels = np.where(is_flagged, np.array(positive, object), np.array(None))
        scored = scored.assign(prediction=flagged_labels)
    table = subgroup_scores(scored, positive, subgroup_keys.iloc[scored.index])
    if positive is not None:
        # The accuracy is not that of the chosen cut-off.
        table = table.drop(columns="accuracy")
    headings, lines = verdicts.subgroup_table(table)
    columns = zip(*lines, strict=True)
    return build_grid(
        [GridColumn(heading, cells) for heading, cells in zip(headings, columns, strict=True)]
    )


def chosen(workspace: Workspace, body: ScoreOptions, *, max_rows: int = 10) -> Json:
    """Return a grid of the rows just above the cut-off, or without one of the worst mistakes."""
    rows = _flagged_or_wrong_rows(workspace, body)
    rows = rows[:max_rows] if workspace.positive_class is None else rows[-max_rows:]
    ids, targets, *inputs = stored_row_columns(workspace, rows, n_inputs=3)
    predictions = prediction_columns(workspace, workspace.held_out.predictions, rows)
    return build_grid([ids, targets, *predictions, *inputs], rows)


def chosen_file(workspace: Workspace, body: ScoreOptions) -> pd.DataFrame:
    """Return all the rows that reach the cut-off, or without one all the mistakes."""
    return stored_rows_file(workspace, _flagged_or_wrong_rows(workspace, body))


def _predictor_scores(
    workspace: Workspace, *, max_confusions: int = 10, max_plotted: int = 1500
) -> Json:
    """Return the tiles and the baselines, with the cut-offs, the confusions or the estimates."""
    scored = _scored_rows(workspace)
    target = workspace.model.target
    positive = target.positive_label()
    screen: Json = {
        "title": _describe_scored_rows(workspace, len(scored)),
        "tiles": _score_tiles(scored, positive),
        "rivals": _baseline_comparison(workspace),
    }
    if positive is not None:
        screen["cutoffs"] = list(iter_row_dicts(cutoff_table(scored, positive)))
    elif target.has_classes:
        mistakes = scored[~scored["correct"]]
        pairs = mistakes.value_counts(["label", "prediction"])[:max_confusions].reset_index()
        screen["confusions"] = build_grid(
            [
                GridColumn("actual", pairs["label"]),
                GridColumn("predicted", pairs["prediction"]),
                GridColumn("rows", pairs["count"]),
            ]
        )
    else:
        sample = scored.iloc[sample_rows(len(scored), max_plotted)]
        screen["estimates"] = {"x": sample["prediction"].tolist(), "y": sample["label"].tolist()}
    return screen


def _describe_scored_rows(workspace: Workspace, n_scored: int) -> str:
    """Say how many rows were scored, and how they were held out."""
    if workspace.held_out.is_out_of_fold.any():
        method = "each predicted by a model that had not learned from it"
    else:
        method = "each left out of its own neighbours, which flatters the model somewhat"
    all_rows = format_count(len(workspace.ids), "row")
    if n_scored < len(workspace.ids):
        return (
            f"On {n_scored:,} of the {all_rows}, {method}. "
            "The counts and downloads below cover only those."
        )
    return f"On {all_rows}, {method}."


def _score_tiles(scored: pd.DataFrame, positive: Any) -> list[Json]:
    """Return a tile for each of the main measures that has a confidence interval."""
    tiles = []
    for measure, (value, low, high) in scores_with_intervals(scored, positive):
        if measure in _TILES and np.isfinite(low):
            name, explanation = _TILES[measure]
            tiles.append(
                {
                    "name": name,
                    "figure": verdicts.format_score(measure, value),
                    "detail": explanation,
                    "interval": [
                        verdicts.format_score(measure, low),
                        verdicts.format_score(measure, high),
                    ],
                }
            )
    return tiles


def _baseline_comparison(workspace: Workspace) -> Json | None:
    """Compare the model with the baselines, if its file has the scores of a test fit."""
    held_out = workspace.summary.held_out
    if held_out is None:
        return None
    measure = held_out.headline
    names = ["this model" if method == FARM else method for method in held_out.scores]
    values = [method_scores[measure] for method_scores in held_out.scores.values()]
    columns = [
        GridColumn("method", names),
        GridColumn(NAMES[measure], values, lambda value: verdicts.format_score(measure, value)),
    ]
    return {
        "title": f"From a separate test on {format_count(held_out.n_rows, 'held-out row')}.",
        "sentences": verdicts.verdict_sentences(held_out, "This model"),
        "grid": build_grid(columns),
    }


def _metric_scores(score: Score | None) -> Json:
    if score is None:
        return {"title": "The table was too small to hold any rows out.", "tiles": []}
    verdict = metric_verdict(score)
    learned, euclidean, guessing = verdict.figures
    return {
        "title": f"{verdict.title}; lower is better. {verdict.sentence}",
        "tiles": [
            {"name": "Learned metric", "figure": learned},
            {"name": "Euclidean, on all columns", "figure": euclidean},
            {"name": "Guessing", "figure": guessing},
        ],
    }


def _adapter_scores(adaptation: AdaptationSummary) -> Json:
    raw = adaptation.held_out["raw"]
    adapted = adaptation.held_out["adapted"]
    if np.isnan(raw):
        return {"title": "There were too few rows to hold any out.", "tiles": []}
    return {
        "title": "How well a search finds rows like a held-out one; 1 is perfect.",
        "tiles": [
            {"name": "Adapted", "figure": f"{adapted:.3f}"},
            {"name": "Raw", "figure": f"{raw:.3f}"},
        ],
    }


def _subgroup_keys(workspace: Workspace, by: str | None) -> pd.Series:
    """Return the value by which each stored row is put into a subgroup."""
    if by == "segment":
        numbers = pd.Series(workspace.segments(None).labels + 1, name="segment")
        return numbers.map("Segment {}".format)
    if by == "target":
        labels = pd.Series(workspace.row_store.labels, name=workspace.target_heading)
        return labels if workspace.record.has_numeric_labels else labels.map(format_cell)
    name = (by or "").removeprefix("column:")
    if name not in workspace.cells:
        raise InputError(f"The model stores no column {quote(name)}. Choose from the list.")
    return workspace.cells[name]


def _flagged_or_wrong_rows(workspace: Workspace, body: ScoreOptions) -> Array:
    """Return the positions of the rows that reach the cut-off, the likeliest first.

    Without a positive class, return those of the mistakes, the worst first.
    """
    scored = _scored_rows(workspace)
    if workspace.positive_class is None:
        return np.asarray(wrong_rows(scored).index)
    probabilities = scored["positive_probability"].sort_values(ascending=False, kind="stable")
    return np.asarray(probabilities.index[probabilities >= body.cutoff / 100])


def _scored_rows(workspace: Workspace) -> pd.DataFrame:
    """Return the held-out predictions beside the truth, indexed by the stored rows' positions."""

    def compute() -> pd.DataFrame:
        rows = _representative_rows(workspace)
        held_out = workspace.held_out.predictions
        target = workspace.model.target
        predictions = Predictions(target, held_out.values[rows], held_out.ranges[rows])
        scored = scored_rows_frame(
            workspace.ids[rows], target.values[rows], predictions, workspace.positive_class
        )
        return scored.set_axis(rows)

    return workspace.cached("scored rows", compute)


def _representative_rows(workspace: Workspace) -> Array:
    """Return a stratified sample of the out-of-fold rows, or all the rows if there are none.

    A long table's folds hold out more than its share of a rare class, which would skew the rates.
    So no stratum may have a higher sampling rate than the largest one.
    """
    model = workspace.model
    is_out_of_fold = workspace.held_out.is_out_of_fold
    if not is_out_of_fold.any():
        return np.arange(model.n_rows)
    strata = model.target.strata
    times = model.dependence.times
    if times is None:
        stratum_sizes = np.bincount(strata)
    else:
        # Folds that run forward in time never hold out the earliest rows.
        stratum_sizes = np.bincount(strata[times >= times[is_out_of_fold].min()])

    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_out_of_fold))
    row_strata = strata[rows]
    is_in_largest = row_strata == stratum_sizes.argmax()
    sampling_rate = np.mean(is_in_largest) * len(rows) / stratum_sizes.max()
    ranks_in_stratum = pd.Series(rows).groupby(row_strata).cumcount().to_numpy()
    return np.sort(rows[ranks_in_stratum < sampling_rate * stratum_sizes[row_strata]])
