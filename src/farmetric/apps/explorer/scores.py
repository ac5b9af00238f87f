"""Supply a predictor's scores, which the screens, the downloads and the report all read here.

There are two kinds, and no figure comes from both. `held_out_scores` say how good the model is.
They are stored in its file, but the rows of that test are not. Whatever needs rows, such as a
cut-off's counts, a subgroup's score or a list of mistakes, is of the out-of-fold `scored_rows`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.wording import format_count
from farmetric.apps.explorer.workspace import Workspace
from farmetric.questions.predictions import Predictions
from farmetric.scoring.scored import Evaluation, scored_rows_frame
from farmetric.workflows.summaries.scores import ScoreSummary

_SELECTION_BIAS_WARNING = (
    "The hold-out model used only the kept columns. Those were selected on all the rows, so its "
    "scores can be slightly optimistic."
)


def held_out_scores(workspace: Workspace) -> ScoreSummary:
    """Return the scores in the model's file. If it has none, make a test fit to its rows."""

    def compute() -> ScoreSummary:
        scores = ScoreSummary.from_evaluation(_assess_on_stored_rows(workspace))
        return replace(scores, warnings=[*workspace.score_warnings, _SELECTION_BIAS_WARNING])

    return workspace.summary.held_out or workspace.cached("test scores", compute)


def scored_rows(workspace: Workspace, cutoff: int) -> pd.DataFrame:
    """Return the held-out predictions beside the truth, indexed by the stored rows' positions."""
    rows = workspace.cached("representative rows", lambda: _representative_rows(workspace))
    held_out = workspace.held_out.predictions
    target = workspace.model.target
    predictions = Predictions(target, held_out.values[rows], held_out.ranges[rows])
    scored = scored_rows_frame(
        workspace.ids[rows], target.values[rows], predictions, workspace.positive_class
    )
    if workspace.positive_class is not None:
        scored["prediction"] = workspace.output_frame(predictions, cutoff)["prediction"]
        scored["correct"] = scored["prediction"] == scored["label"]
    return scored.set_axis(rows)


def describe_scored_rows(workspace: Workspace, n_scored: int) -> str:
    """Say how many rows are scored, and how they were held out."""
    if workspace.held_out.is_out_of_fold.any():
        method = "each predicted out of fold"
    else:
        method = "each left out of its own neighbours, which is somewhat optimistic"
    all_rows = format_count(len(workspace.ids), "row")
    count = f"{n_scored:,} of the" if n_scored < len(workspace.ids) else "all"
    return f"{count} {all_rows}, {method}"


def scored_rows_as_evaluation(workspace: Workspace, cutoff: int) -> Evaluation:
    """Return the `scored_rows` with their cells and their confusion matrix, for the report."""
    scored = scored_rows(workspace, cutoff)
    target = workspace.model.target
    confusion = None
    if target.has_classes:
        labels = workspace.class_labels
        confusion = pd.crosstab(scored["label"], scored["prediction"])
        confusion = confusion.reindex(index=labels, columns=labels, fill_value=0)
    scores = held_out_scores(workspace)
    return Evaluation(
        scores=pd.DataFrame(scores.scores).T,
        confusion=confusion,
        predictions=scored.reset_index(drop=True),
        model=workspace.estimator(),
        rows=_stored_frame(workspace).iloc[scored.index],
        positive=target.positive_label(),
        headline=scores.headline,
        beats=scores.beats,
    )


def _stored_frame(workspace: Workspace) -> pd.DataFrame:
    """Return the stored rows' kept columns, indexed by their ids."""
    table = workspace.model.rows.table()
    values = table.values.toarray() if table.is_sparse else table.values
    return pd.DataFrame(values).set_axis(table.names, axis=1).set_axis(workspace.ids)


def _assess_on_stored_rows(workspace: Workspace) -> Evaluation:
    """Fit a clone of the estimator to part of the stored rows, and score it on the others."""
    from sklearn.base import clone

    from farmetric.scoring.assessment import assess

    model = workspace.model
    kinds = workspace.saved.kinds
    schema = model.columns.schema
    X = _stored_frame(workspace)
    special_values = {
        schema.names[position]: codes
        for position, codes in schema.special
        if schema.names[position] in X
    }
    unfitted = clone(workspace.estimator()).set_params(
        column_kinds={name: kinds[name] for name in X},
        special_values=special_values or None,
        cv=None,
    )
    y = model.target.values_as_given(np.arange(len(X)))
    return assess(unfitted, X, y, groups=model.dependence.groups, time=model.dependence.times)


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
