"""Score a fitted model on rows whose target is known."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.data.lazy import in_memory
from farmetric.data.tables import as_table
from farmetric.distillation.model import Compact
from farmetric.estimators.adapter import FARMAdapter
from farmetric.estimators.checks import normalised_weights
from farmetric.estimators.questions.records import predicting_record
from farmetric.numerics.threads import threads
from farmetric.predictor.model import Model
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Target
from farmetric.predictor.targets.scores import Truth
from farmetric.scoring.measures import FARM, METHOD_ORDER
from farmetric.scoring.scored import Evaluation, rows_frame, scored_row_weights
from farmetric.scoring.search import evaluate_search
from farmetric.scoring.subgroups import subgroup_scores


def evaluate(
    model: Any, X: Any, y: Any, *, positive: Any = None, sample_weight: Any = None, by: Any = None
) -> Any:
    """Score a fitted model beside a constant baseline, or an adapter beside the raw embeddings.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor, CompactModel or FARMAdapter
        Fitted. Scores on its own training rows are optimistic; `assess` holds rows out.
    X : frame, array or sparse matrix
        For an adapter, the queries.
    y : array of shape (n_rows,)
        The true targets. As labels 1, 1.0 and "1" are the same, and case may differ if only one
        class fits. A label that was not seen in training counts as an error, with a warning.
        For an adapter, judgements as in `FARMAdapter.fit_queries`, of the rows that it stores.
    positive : label, optional
        The positive class. By default the model's ``positive_``.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row in the scores.
    by : column name, or array of shape (n_rows,), optional
        The values that divide the rows into ``subgroups``. The model need not use this column.

    Returns
    -------
    Evaluation or SearchEvaluation
        The second is for an adapter.

    Warns
    -----
    TableWarning
        If the prediction intervals clearly undercover, or the probabilities are clearly
        miscalibrated.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = FARMClassifier(random_state=0).fit(X[::2], y[::2])
    >>> evaluate(model, X[1::2], y[1::2]).confusion.sum(axis=1).tolist()
    [25, 25, 25]
    """
    X, y, sample_weight, by = in_memory(X, y, sample_weight, by)
    if isinstance(model, FARMAdapter):
        if not (positive is None and sample_weight is None and by is None):
            raise InputError("An adapter's search is scored without positive, sample_weight or by.")
        with threads(model.n_jobs) as pool:
            return evaluate_search(model._fitted(), X, y, pool)
    weights = normalised_weights(sample_weight, as_table(X).n_rows)
    subgroup_column = None if by is None else _subgroup_column(X, by)
    record = predicting_record(model, "evaluate")
    target = record.target

    truth = read_truth(target, y, weights, positive)
    truth = target.scorer().without_sentinels(target, truth)
    evaluation = score_model(model, X, truth, baselines={})
    for sentence in record.columns.score_warnings:
        warn(sentence)
    _warn_if_miscalibrated(target, evaluation)

    if subgroup_column is None:
        return evaluation
    subgroups = subgroup_scores(evaluation.predictions, evaluation.positive, subgroup_column)
    return replace(evaluation, subgroups=subgroups)


def read_truth(target: Target, y: Any, weights: Array, positive: Any) -> Truth:
    """Read the true targets. ``positive`` is a label, or None for the model's positive class."""
    position = target.positive_class(positive)
    return replace(target.scorer().read_truth(target, y, weights), positive=position)


def score_model(model: Any, X: Any, truth: Truth, baselines: dict[str, Array]) -> Evaluation:
    """Predict ``X``, and score the model beside a constant baseline and the ``baselines``.

    ``baselines`` holds other methods' predictions for the same rows, by name.
    """
    record = predicting_record(model, "evaluate")
    target = record.target
    scorer = target.scorer()
    table = as_table(X)
    truth = replace(truth, weights=truth.weights / truth.weights.mean())

    predictions = model._predict(table, COVERAGE if target.has_ranges else None)
    trivial = np.broadcast_to(scorer.trivial_guess(target), predictions.values.shape)
    by_method = {FARM: predictions.values, scorer.trivial_method: trivial, **baselines}

    # Rows of weight 0 are listed, but not scored. Where there are none, a slice avoids copies,
    # which are large for thousands of classes.
    weighted = slice(None) if truth.weights.all() else truth.weights > 0
    weighted_truth = truth.take(weighted)
    by_method = {method: by_method[method][weighted] for method in sorted(by_method, key=_rank)}
    scores = {
        method: scorer.measures(values, weighted_truth) for method, values in by_method.items()
    }
    scores[FARM] |= scorer.range_measures(predictions.ranges, truth)
    headline = scorer.headline(target, scores[FARM], _training_values(record))
    beats = {
        method: scorer.clearly_beats(target, by_method[FARM], values, weighted_truth, headline)
        for method, values in by_method.items()
        if method != FARM
    }

    listed_rows = rows_frame(record.query_ids(X, table), predictions, truth)
    if np.ptp(truth.weights):
        listed_rows = listed_rows.assign(weight=truth.weights)
    return Evaluation(
        scores=pd.DataFrame(list(scores.values()), pd.Index(list(scores), name="method")),
        confusion=scorer.confusion(target, predictions.values, truth),
        predictions=listed_rows,
        model=model,
        rows=X,
        positive=None if truth.positive is None else scorer.class_label(target, truth.positive),
        headline=headline,
        beats=beats,
    )


def _rank(method: str) -> int:
    """Return a method's place in the table of scores. A new kind of target's methods come last."""
    return METHOD_ORDER.index(method) if method in METHOD_ORDER else len(METHOD_ORDER)


def _training_values(record: Model | Compact) -> Array:
    """Return a target value for each training row. A compact model has only values and counts."""
    if isinstance(record, Compact):
        return np.repeat(record.target.values, record.sizes)
    return record.target.values


def _subgroup_column(X: Any, by: Any) -> pd.Series:
    """Return the column of ``X`` that ``by`` names, or else ``by`` itself as a named series."""
    table = as_table(X)
    if not pd.api.types.is_list_like(by):
        if str(by) not in table.names:
            raise InputError(f"X has no column {by!r} to group by. Pass a name, or an array.")
        return table.column(table.names.index(str(by)))
    if np.shape(by) != (table.n_rows,):
        raise InputError(
            f"by must be one column's name, or a value for each of the {table.n_rows} rows."
        )
    return pd.Series(by).rename(getattr(by, "name", None) or "subgroup")


def _warn_if_miscalibrated(target: Target, evaluation: Evaluation) -> None:
    """Warn if the ranges or the probabilities are further off than chance explains."""
    weights = scored_row_weights(evaluation)
    # This is three standard errors of a rate of 0.5, at the weights' effective sample size.
    margin = float(1.5 * np.linalg.norm(weights) / weights.sum())
    finding = target.scorer().miscalibration(target, evaluation.scores.loc[FARM], margin)
    if finding is not None:
        warn(
            f"{finding} This suggests drift from the training data: refit with some of these rows."
        )
