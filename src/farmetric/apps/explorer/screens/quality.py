"""How well the model does on rows that it had not learned from."""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote
from farmetric.apps.explorer.bodies import Nothing, Scoring
from farmetric.apps.explorer.grid import Field, Json, grid, prediction_fields, stored_fields
from farmetric.apps.explorer.screens.map import stored_file
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell
from farmetric.data.tables.matrix import sample_rows
from farmetric.embeddings.model import Adapter
from farmetric.predictor.targets import Classes
from farmetric.questions.output_formats import iter_row_dicts
from farmetric.questions.predictions import Predictions
from farmetric.questions.segments.groups import has_numbers
from farmetric.scoring.decisions import cutoff_table, wrong_rows
from farmetric.scoring.measures import NAMES
from farmetric.scoring.scored import scored_rows_frame
from farmetric.scoring.subgroups import scores_with_intervals, subgroup_scores
from farmetric.table_metric.model import TableMetric
from farmetric.workflows.summaries import verdicts
from farmetric.workflows.summaries.metric import metric_verdict

_LISTED, _PLOTTED = 10, 1500
_TILES = {
    "auc": ("AUC", "1 ranks every row rightly, and 0.5 is chance"),
    "accuracy": ("Accuracy", "rows whose likeliest class is the right one"),
    "mae": ("Average miss", "between an estimate and the truth (MAE)"),
    "rmse": ("RMSE", "counts large misses more"),
    "coverage": ("In range", "true values in their 90% range, which these rows also set"),
}


def scores(space: Workspace, _: Nothing) -> Json:
    if isinstance(record := space.record, TableMetric):
        return _of_metric(record)
    if isinstance(record, Adapter):
        return _of_adapter(record)
    scored, positive = _scored(space), _positive(space)
    tiles = [
        {
            "name": _TILES[name][0],
            "figure": verdicts.figure(name, value),
            "detail": _TILES[name][1],
            "interval": [verdicts.figure(name, end) for end in (low, high)],
        }
        for name, (value, low, high) in scores_with_intervals(scored, positive)
        if name in _TILES and np.isfinite(low)
    ]
    how = "each predicted by a model that had not learned from it"
    if not space.held_out.is_out_of_fold.any():
        how = "each left out of its own neighbours, which flatters the model somewhat"
    rows = format_count(len(space.ids), "row")
    is_sample = len(scored) < len(space.ids)
    found = {
        "title": f"On {f'{len(scored):,} of the ' * is_sample}{rows}, {how}."
        + " The counts and downloads below cover only those." * is_sample,
        "tiles": tiles,
        "rivals": _rivals(space),
    }
    if positive is not None:
        found["cutoffs"] = list(iter_row_dicts(cutoff_table(scored, positive)))
    elif "correct" in scored:
        pairs = (
            scored[~scored["correct"]].value_counts(["label", "prediction"])[:_LISTED].reset_index()
        )
        found["confusions"] = grid(
            [
                Field(a, pairs[b])
                for a, b in (("actual", "label"), ("predicted", "prediction"), ("rows", "count"))
            ]
        )
    else:
        some = scored.iloc[sample_rows(len(scored), _PLOTTED)]
        found["estimates"] = {"x": some["prediction"].tolist(), "y": some["label"].tolist()}
    return found


def subgroups(space: Workspace, body: Scoring) -> Json:
    name = (body.by or "").removeprefix("column:")
    if body.by == "segment":
        by = pd.Series(space.segments(None).labels + 1, name="segment").map("Segment {}".format)
    elif body.by == "target":
        by = pd.Series(space.row_store.labels, name=space.target or "target")
        by = by if has_numbers(space.record) else by.map(format_cell)
    elif name in space.cells:
        by = space.cells[name]
    else:
        raise InputError(f"The model stores no column {quote(name)}. Choose from the list.")
    scored, positive = _scored(space), _positive(space)
    if positive is not None:
        is_flagged = scored["positive_probability"] >= body.cutoff / 100
        scored = scored.assign(
            prediction=np.where(is_flagged, np.array(positive, object), np.array(None))
        )
    found = subgroup_scores(scored, positive, by.iloc[scored.index])
    header, lines = verdicts.written_subgroups(
        found.drop(columns="accuracy" if positive is not None else [])
    )
    return grid(
        [Field(name, cells) for name, cells in zip(header, zip(*lines, strict=True), strict=True)]
    )


def chosen(space: Workspace, body: Scoring) -> Json:
    """The flagged rows just above the cut-off, or where there is none the worst mistakes."""
    rows = _chosen(space, body)
    rows = rows[:_LISTED] if space.positive is None else rows[-_LISTED:]
    fields = stored_fields(space, rows, 3)
    return grid(
        [*fields[:2], *prediction_fields(space, space.held_out.predictions, rows), *fields[2:]],
        rows,
    )


def chosen_file(space: Workspace, body: Scoring) -> pd.DataFrame:
    return stored_file(space, _chosen(space, body))


def _chosen(space: Workspace, body: Scoring) -> Array:
    scored = _scored(space)
    if space.positive is None:
        return np.asarray(wrong_rows(scored).index)
    risks = scored["positive_probability"].sort_values(ascending=False, kind="stable")
    return np.asarray(risks.index[risks >= body.cutoff / 100])


def _positive(space: Workspace) -> object:
    target = space.model.target
    return (
        target.labels[space.positive]
        if isinstance(target, Classes) and space.positive is not None
        else None
    )


def _scored(space: Workspace) -> pd.DataFrame:
    """Indexed by the position among the stored rows."""

    def work() -> pd.DataFrame:
        rows, found, target = _representative(space), space.held_out.predictions, space.model.target
        own = Predictions(target, found.values[rows], found.ranges[rows])
        return scored_rows_frame(
            space.ids[rows], target.values[rows], own, space.positive
        ).set_axis(rows)

    return space.once("scored", work)


def _representative(space: Workspace) -> Array:
    """A long table's folds hold out more than its share of a rare class, which would skew rates."""
    model, is_known = space.model, space.held_out.is_out_of_fold
    if not is_known.any():
        return np.arange(model.n_rows)
    strata, times = model.target.strata, model.dependence.times
    sizes = np.bincount(strata if times is None else strata[times >= times[is_known].min()])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_known))
    share = np.mean(strata[rows] == sizes.argmax()) * len(rows) / sizes.max()
    turns = pd.Series(rows).groupby(strata[rows]).cumcount().to_numpy()
    return np.sort(rows[turns < share * sizes[strata[rows]]])


def _rivals(space: Workspace) -> Json | None:
    held_out = space.summary.held_out
    if held_out is None:
        return None
    methods = held_out.scores
    measure = held_out.headline
    names = ["this model" if name == "FARM" else name for name in methods]
    return {
        "title": f"From a separate test on {format_count(held_out.n_rows, 'held-out row')}.",
        "sentences": verdicts.verdicts(held_out, "This model"),
        "grid": grid(
            [
                Field("method", names),
                Field(
                    NAMES[measure],
                    [x[measure] for x in methods.values()],
                    lambda x: verdicts.figure(measure, x),
                ),
            ]
        ),
    }


def _of_metric(record: TableMetric) -> Json:
    if record.score is None:
        return {"title": "The table was too small to hold any rows out.", "tiles": []}
    found, names = (
        metric_verdict(record.score),
        ("Learned metric", "Euclidean, on all columns", "Guessing"),
    )
    tiles = [{"name": a, "figure": b} for a, b in zip(names, found.figures, strict=True)]
    return {"title": f"{found.title}; lower is better. {found.sentence}", "tiles": tiles}


def _of_adapter(record: Adapter) -> Json:
    raw, adapted = record.adaptation.scores
    if np.isnan(raw):
        return {"title": "There were too few rows to hold any out.", "tiles": []}
    tiles = [
        {"name": "Adapted", "figure": f"{adapted:.3f}"},
        {"name": "Raw", "figure": f"{raw:.3f}"},
    ]
    return {
        "title": "How well a search finds rows like a held-out one; 1 is perfect.",
        "tiles": tiles,
    }
