"""Show how well the model does on rows that it had not learned from."""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote
from farmetric.apps.explorer.bodies import Grouping, Settings
from farmetric.apps.explorer.paging import Json, PagedTable, TableColumn
from farmetric.apps.explorer.scores import describe_scored_rows, held_out_scores, scored_rows
from farmetric.apps.explorer.screens.map import stored_rows_file
from farmetric.apps.explorer.table_columns import prediction_columns, stored_row_columns
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell
from farmetric.data.tables.matrix import sample_rows
from farmetric.questions.output_formats import iter_row_dicts
from farmetric.scoring.decisions import cutoff_table, wrong_rows
from farmetric.scoring.measures import FARM, NAMES
from farmetric.scoring.subgroups import subgroup_scores
from farmetric.table_metric.model import Score
from farmetric.workflows.summaries import verdicts
from farmetric.workflows.summaries.metric import metric_verdict
from farmetric.workflows.summaries.model import AdaptationSummary

# These measures get a tile, with this name and this explanation.
_TILES = {
    "auc": ("AUC", "area under the ROC curve; 0.5 is random, 1 is perfect"),
    "accuracy": ("Accuracy", "share of rows classified correctly"),
    "mae": ("MAE", "mean absolute error"),
    "rmse": ("RMSE", "root mean squared error"),
    "coverage": ("Coverage", "of the 90% prediction intervals"),
}


def scores(workspace: Workspace, _: Settings) -> Json:
    """Return the held-out scores of a predictor, a metric or an adapter."""
    summary = workspace.summary
    if summary.is_metric:
        return _metric_scores(summary.metric_score)
    if summary.adaptation is not None:
        return _adapter_scores(summary.adaptation)
    return _predictor_scores(workspace)


def decisions(workspace: Workspace, body: Settings, *, max_plotted: int = 1500) -> Json:
    """Return what the out-of-fold rows show: each cut-off's counts, or confusions, or estimates."""
    scored = scored_rows(workspace, body.cutoff)
    target = workspace.model.target
    positive = target.positive_label()
    screen: Json = {"rows": describe_scored_rows(workspace, len(scored))}
    if positive is not None:
        screen["cutoffs"] = list(iter_row_dicts(cutoff_table(scored, positive)))
    elif target.has_classes:
        pairs = scored[~scored["correct"]].value_counts(["label", "prediction"]).reset_index()
        columns = [
            TableColumn("actual", pairs["label"]),
            TableColumn("predicted", pairs["prediction"]),
            TableColumn("rows", pairs["count"]),
        ]
        screen["confusions"] = PagedTable(columns, page_size=10)
    else:
        sample = scored.iloc[sample_rows(len(scored), max_plotted)]
        screen["estimates"] = {"x": sample["prediction"].tolist(), "y": sample["label"].tolist()}
    return screen


def subgroups(workspace: Workspace, body: Grouping) -> Json:
    """Return a table of the scores in each subgroup of the rows."""
    scored = scored_rows(workspace, body.cutoff)
    positive = workspace.model.target.positive_label()
    figures = subgroup_scores(scored, positive, _subgroup_keys(workspace, body).iloc[scored.index])
    if body.by == "segment":
        figures = figures.sort_index(key=lambda names: names.astype(int))
    headings, lines = verdicts.subgroup_table(figures)
    # The subgroups come in their own order, and each other column sorts by its figure.
    measures = [name for name in figures if f"{name}_low" in figures]
    sort_keys = [range(len(figures)), *(figures[name] for name in ("n_rows", *measures))]
    columns = [
        TableColumn(heading, texts, sort_keys=keys)
        for heading, texts, keys in zip(headings, zip(*lines, strict=True), sort_keys, strict=True)
    ]
    return {"table": PagedTable(columns, page_size=20)}


def chosen(workspace: Workspace, body: Settings) -> Json:
    """Return a table of the rows that reach the cut-off, or without one of the mistakes."""
    rows = _flagged_or_wrong_rows(workspace, body.cutoff)
    ids, targets, *inputs = stored_row_columns(workspace, rows, n_inputs=3)
    predictions = prediction_columns(workspace, workspace.held_out.predictions, rows, body.cutoff)
    return {"table": PagedTable([ids, targets, *predictions, *inputs], rows, page_size=10)}


def chosen_file(workspace: Workspace, body: Settings) -> pd.DataFrame:
    """Return the rows of `chosen`."""
    return stored_rows_file(workspace, _flagged_or_wrong_rows(workspace, body.cutoff), body.cutoff)


def _predictor_scores(workspace: Workspace) -> Json:
    """Return the tiles of the test's main measures, and its comparison with the baselines."""
    held_out = held_out_scores(workspace)
    tiles = [
        {"name": name, "figure": verdicts.format_score(measure, value), "detail": explanation}
        for measure, (name, explanation) in _TILES.items()
        if (value := held_out.model_scores.get(measure)) is not None
    ]
    headline = held_out.headline
    methods = ["this model" if method == FARM else method for method in held_out.scores]
    values = [method_scores[headline] for method_scores in held_out.scores.values()]
    columns = [
        TableColumn("method", methods),
        TableColumn(NAMES[headline], values, lambda value: verdicts.format_score(headline, value)),
    ]
    n_rows = format_count(held_out.n_rows, "row")
    shown_everywhere = workspace.score_warnings
    return {
        "title": f"On a hold-out set of {n_rows}, with a model fitted on the other rows.",
        "tiles": tiles,
        "notes": [
            warning for warning in held_out.warnings or () if warning not in shown_everywhere
        ],
        "baselines": PagedTable(columns),
        "sentences": verdicts.verdict_sentences(held_out, "This model"),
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
            {"name": "Baseline", "figure": guessing},
        ],
    }


def _adapter_scores(adaptation: AdaptationSummary) -> Json:
    raw = adaptation.held_out["raw"]
    adapted = adaptation.held_out["adapted"]
    if np.isnan(raw):
        return {"title": "There were too few rows to hold any out.", "tiles": []}
    return {
        "title": f"The {adaptation.measure} of a search for held-out queries; 1 is perfect.",
        "tiles": [
            {"name": "Adapted", "figure": f"{adapted:.3f}"},
            {"name": "Raw", "figure": f"{raw:.3f}"},
        ],
    }


def _subgroup_keys(workspace: Workspace, body: Grouping) -> pd.Series:
    """Return the value by which each stored row is put into a subgroup."""
    if body.by == "segment":
        # As numbers, they would be cut into ranges.
        return pd.Series(workspace.segments(body.segments).labels + 1, name="segment").astype(str)
    if body.by == "target":
        labels = pd.Series(workspace.row_store.labels, name=workspace.target_heading)
        return labels if workspace.record.has_numeric_labels else labels.map(format_cell)
    name = body.by.removeprefix("column:")
    if name not in workspace.cells:
        raise InputError(f"The model stores no column {quote(name)}. Choose from the list.")
    return workspace.cells[name]


def _flagged_or_wrong_rows(workspace: Workspace, cutoff: int) -> Array:
    """Return the positions of the rows that reach the cut-off, the likeliest first.

    Without a positive class, return those of the mistakes, the worst first.
    """
    scored = scored_rows(workspace, cutoff)
    if workspace.positive_class is None:
        return np.asarray(wrong_rows(scored).index)
    flagged = scored[scored["prediction"] == workspace.model.target.positive_label()]
    ranking = flagged["positive_probability"].sort_values(ascending=False, kind="stable")
    return np.asarray(ranking.index)
