"""An honest score: from rows that neither the fit nor its tuning saw."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from farmetric.analysis.baseline import plain_probabilities
from farmetric.analysis.evaluation import (
    FARM,
    MAJORITY,
    PLAIN,
    Evaluation,
    evaluate,
    match_labels,
    score,
)
from farmetric.analysis.rows import check_classifier, number_rows, row_ids
from farmetric.analysis.split import split_rows
from farmetric.arrays import Array
from farmetric.estimators.checks import draw_seed, encode_labels
from farmetric.estimators.classifier import FARMClassifier
from farmetric.tables import TableWarning, as_table, infer_schema
from farmetric.training.folds import score_weights

_STANDARD_ERRORS = 1.96


def assess(estimator: FARMClassifier, X: Any, y: Any, *, random_state: Any = 0) -> Evaluation:
    """Fit a copy of a classifier on three quarters of the rows, and score it on the rest.

    Beside it stand the majority class and plain k-NN, which gets every usable column, scaled,
    and the k that does best on the training rows. The split is stratified, and a class's only row
    always trains. Of a large table about 20,000 rows train and 5,000 are scored, so a model that
    is fitted on all of it will tend to do better.

    Copies of a row stay on one side of the split, since a held-out row would find its own label
    among them, and they are scored once. Rows with the same id, such as one patient's visits, stay
    on one side too; an index gives ids only if it has a name.

    Parameters
    ----------
    estimator : FARMClassifier
        Fitted or not. Only its parameters are used, and it is left as it is.
    X : frame, array or sparse matrix of shape (n_rows, n_features)
    y : array of shape (n_rows,)
    random_state : int, RandomState or None, default=0
        Seeds the split, and the fit if the estimator has no seed of its own.

    Returns
    -------
    Evaluation
        Its ``model`` is the copy, and its ``rows`` are the held-out ones.

    Raises
    ------
    ValueError
        If the rows are too few to hold any out.

    Warns
    -----
    TableWarning
        If a tenth of the rows or more are copies of others, or repeat another's id.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> assess(FARMClassifier(), *load_iris(return_X_y=True)).scores.index.tolist()
    ['FARM', 'plain k-NN', 'majority class']
    """
    check_classifier(estimator, "assess", fitted=False)
    table, seed = as_table(X), draw_seed(random_state)
    classes, codes = encode_labels(y, table.n_rows, "assess")
    rng = np.random.default_rng(seed)
    schema = infer_schema(table, codes)
    # A row number is told by its unbroken run, which a split breaks. Left in, it would give away
    # the labels of a file that is sorted by class.
    id_columns = [i for i, kind in enumerate(schema.kinds) if kind == "id"]
    ids = row_ids(X, table, id_columns[0] if id_columns else None)
    train, held_out = split_rows(table, schema, codes, ids, rng)
    if table.is_sparse:
        training, rows = table.values[train], table.values[held_out]
    else:
        frame = pd.DataFrame(table.values, copy=False).set_axis(list(table.names), axis=1)
        frame = frame.set_axis(ids.rename("row" if ids.name is None else ids.name))
        training = frame.iloc[train].drop(columns=frame.columns[id_columns])
        rows = frame.iloc[held_out]

    model = clone(estimator)
    if model.random_state is None:
        model.set_params(random_state=seed)
    try:
        encode_labels(codes[train], len(train), "assess")
        infer_schema(as_table(training), codes[train])
    except ValueError as error:
        raise ValueError(
            f"The table is too small for a held-out score: with {len(held_out):,} of its "
            f"{len(codes):,} rows held out, the rest cannot be fitted. Add rows to each class."
        ) from error
    model.fit(training, classes[codes[train]])
    if table.is_sparse:
        number_rows(model, train)
    with warnings.catch_warnings():
        # A category that only the held-out rows have is our doing, and no fault in the data.
        warnings.simplefilter("ignore", TableWarning)
        result = evaluate(model, rows, classes[codes[held_out]])
    plain = plain_probabilities(model, as_table(training), as_table(rows), rng)
    truth = match_labels(model.classes_, classes[codes[held_out]], len(held_out))[1]
    result = replace(result, predictions=result.predictions.assign(id=ids[held_out]))
    return _beside(result, plain, truth)


def _beside(result: Evaluation, plain: Array, truth: Array) -> Evaluation:
    """Add plain k-NN, and McNemar's test of it on the score that the tuning aimed at."""
    scores = result.scores.reindex([FARM, PLAIN, MAJORITY])
    scores.loc[PLAIN] = pd.Series(score(plain, truth))
    balanced = np.ptp(score_weights(result.model._codes, result.model._vote.class_weights)) > 0
    wins = result.predictions["correct"].to_numpy(float) - (plain.argmax(axis=1) == truth)
    if balanced:
        wins /= np.bincount(truth)[truth]
    return replace(
        result,
        scores=scores,
        plain_is_as_good=bool(wins.sum() <= _STANDARD_ERRORS * np.linalg.norm(wins)),
        compared_on="balanced_accuracy" if balanced else "accuracy",
    )
