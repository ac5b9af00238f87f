"""Scores of a fitted classifier or regressor on rows whose target is known."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import quote_list
from farmetric.data.lazy import in_memory
from farmetric.data.tables import as_table
from farmetric.estimators.checks import as_numbers, check_weights
from farmetric.estimators.questions.records import fitted_record
from farmetric.predictor.fitting.rows.folds import score_weights
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes, Numbers
from farmetric.predictor.targets.classes.labels import match_labels
from farmetric.predictor.targets.numbers.outliers import scoring_weights
from farmetric.questions.predictions import Predictions
from farmetric.scoring.measures import (
    FARM,
    MAJORITY,
    MEAN,
    PLAIN,
    class_scores,
    clearly_beats,
    number_scores,
)
from farmetric.scoring.scored import Evaluation, scored_rows, weights_of
from farmetric.scoring.subgroups import subgroup_scores

# A coverage below this, or a calibration error above that, gets a warning unless it is chance.
_POOR, _MISCALIBRATED = 0.85, 0.03


def evaluate(
    model: Any, X: Any, y: Any, *, positive: Any = None, sample_weight: Any = None, by: Any = None
) -> Evaluation:
    """Score a fitted model beside the trivial guess.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor or CompactModel
        Fitted. Its own training rows would flatter it; `assess` holds rows out.
    X : frame, array or sparse matrix
    y : array of shape (n_rows,)
        The true targets. As labels 1, 1.0 and "1" are the same, and case may differ if only one
        class fits. A label that was not seen in training counts as an error, with a warning.
    positive : label, optional
        The class that is looked for. By default the model's ``positive_``.
    sample_weight : array of shape (n_rows,), optional
        What each row counts in the scores.
    by : column name, or array of shape (n_rows,), optional
        What parts the rows into ``subgroups``. The model need not know this column.

    Returns
    -------
    Evaluation

    Warns
    -----
    TableWarning
        If the ranges hold clearly too few rows, or the probabilities are clearly off.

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
    weights, groups = check_weights(sample_weight, as_table(X).n_rows), _grouping(X, by)
    record = fitted_record(model, "evaluate")
    if isinstance(record.target, Numbers):
        truth = as_numbers(y, len(weights), "evaluate")
        weights = scoring_weights(record.target, truth, weights)
    evaluation = evaluate_beside(model, X, y, positive, {}, weights)
    for sentence in record.columns.score_warnings:
        warn(sentence)
    warn_if_off(evaluation)
    if groups is None:
        return evaluation
    scores = subgroup_scores(evaluation.predictions, evaluation.positive, groups)
    return replace(evaluation, subgroups=scores)


def _grouping(X: Any, by: Any) -> pd.Series | None:
    if by is None:
        return None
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


def warn_if_off(evaluation: Evaluation) -> None:
    ours, weights = evaluation.scores.loc[FARM], weights_of(evaluation)
    # So many standard errors of a rate of a half, with uneven weights counted as fewer rows.
    chance = 1.5 * np.linalg.norm(weights) / weights.sum()
    cause = "They differ from the training rows, as later rows can: fit again with some of them."
    if (held := ours.get("coverage", 1)) < min(COVERAGE - 0.6 * chance, _POOR):
        warn(f"The {COVERAGE:.0%} ranges held only {held:.0%} of these rows. {cause}")
    target = fitted_record(evaluation.model, "evaluate").target
    is_plain = isinstance(target, Classes) and not np.ptp(target.class_weights)
    if is_plain and (off := ours["calibration_error"]) > _MISCALIBRATED + 1.5 * chance:
        warn(f"The probabilities are off by {100 * off:.0f} points on these rows. {cause}")


def evaluate_beside(
    model: Any, X: Any, y: Any, positive: Any, others: dict[str, Array], weights: Array
) -> Evaluation:
    """``others`` holds other methods' answers for the same rows."""
    target = cast(Classes | Numbers, fitted_record(model, "evaluate").target)
    place = target.positive_class(positive)
    weights = weights / weights.mean()
    if isinstance(target, Numbers):
        found = _of_numbers(model, target, X, y, others, weights)
    else:
        found = _of_classes(model, target, X, y, place, others, weights)
    return (
        replace(found, predictions=found.predictions.assign(weight=weights))
        if np.ptp(weights)
        else found
    )


def _of_numbers(
    model: Any, target: Numbers, X: Any, y: Any, others: dict[str, Array], weights: Array
) -> Evaluation:
    record, table = fitted_record(model, "evaluate"), as_table(X)
    truth = as_numbers(y, table.n_rows, "evaluate")
    found = model._predict(table, COVERAGE)
    estimates, (lower, upper) = found.values[:, 0], found.ranges.T
    mean = np.full(len(truth), np.average(target.values, weights=target.weights))
    answers = {FARM: estimates, **others, MEAN: mean}
    scored = weights > 0
    answers = {method: answer[scored] for method, answer in answers.items()}
    scores = {
        m: number_scores(answer, truth[scored], weights[scored]) for m, answer in answers.items()
    }
    scores[FARM]["coverage"] = float(
        np.average((lower <= truth) & (truth <= upper), weights=weights)
    )
    predictions = scored_rows(record.query_ids(X, table), truth, found)
    beats = _beats(answers, truth[scored], "rmse", None, weights[scored])
    return Evaluation(_by_method(scores), None, predictions, model, X, headline="rmse", beats=beats)


def _of_classes(
    model: Any,
    target: Classes,
    X: Any,
    y: Any,
    positive: int | None,
    others: dict[str, Array],
    weights: Array,
) -> Evaluation:
    table, classes, n_classes = as_table(X), target.labels, len(target.labels)
    labels, truth = match_labels(classes, y, table.n_rows)
    if len(labels) > n_classes:
        warn(
            f"Labels not seen in training count as errors, in {np.sum(truth >= n_classes):,} of "
            f"{len(truth):,} rows: {quote_list(labels[n_classes:])}."
        )
    probabilities = model.predict_proba(table)
    predicted = probabilities.argmax(axis=1)
    sizes = np.bincount(target.values, target.weights) + 1e-9
    prior = np.broadcast_to(sizes / sizes.sum(), probabilities.shape)
    # Plain k-NN comes next to FARM, which is the same method with a learned distance.
    plain = {PLAIN: others[PLAIN]} if PLAIN in others else {}
    answers = {FARM: probabilities, **plain, MAJORITY: prior, **others}
    # A slice spares the copies, which are large for thousands of classes.
    scored = slice(None) if weights.all() else weights > 0
    answers, known = {m: answer[scored] for m, answer in answers.items()}, truth[scored]
    scores = {
        m: class_scores(answer, known, positive, weights[scored]) for m, answer in answers.items()
    }
    counts = np.bincount(truth * n_classes + predicted, minlength=len(labels) * n_classes)
    confusion = pd.DataFrame(
        counts.reshape(-1, n_classes), labels.rename("label"), pd.Index(classes, name="prediction")
    )
    ids, found = (
        fitted_record(model, "evaluate").query_ids(X, table),
        Predictions(target, probabilities, probabilities[:, :0]),
    )
    codes = np.repeat(np.arange(n_classes), fitted_record(model, "evaluate").sizes)
    is_uneven = np.ptp(score_weights(codes, target.class_weights)) > 0
    headline = "balanced_accuracy" if is_uneven else "accuracy"
    if positive is not None:
        headline = "auc" if np.isfinite(scores[FARM]["auc"]) else headline
    return Evaluation(
        scores=_by_method(scores),
        confusion=confusion,
        predictions=scored_rows(ids, truth, found, positive, labels),
        model=model,
        rows=X,
        positive=None if positive is None else classes.tolist()[positive],
        headline=headline,
        beats=_beats(answers, known, headline, positive, weights[scored]),
    )


def _by_method(scores: dict[str, dict[str, float]]) -> pd.DataFrame:
    return pd.DataFrame(list(scores.values()), pd.Index(list(scores), name="method"))


def _beats(
    answers: dict[str, Array], truth: Array, measure: str, positive: int | None, weights: Array
) -> dict[str, bool]:
    rivals = {method: answer for method, answer in answers.items() if method != FARM}
    return {
        m: clearly_beats(answers[FARM], x, truth, measure, positive, weights)
        for m, x in rivals.items()
    }
