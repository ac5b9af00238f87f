"""Scores of a fitted classifier on labelled rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from farmetric.analysis.rows import check_classifier, distinct_labels, query_ids
from farmetric.arrays import Array
from farmetric.estimators.classifier import FARMClassifier
from farmetric.tables import as_table
from farmetric.tables.cells import spell
from farmetric.tables.table import warn
from farmetric.wording import quoted

FARM, PLAIN, MAJORITY = "FARM", "plain k-NN", "majority class"


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate` or `assess`.

    Attributes
    ----------
    scores : DataFrame
        ``accuracy``, ``balanced_accuracy`` and ``log_loss`` by method: "FARM", "plain k-NN" (from
        `assess` only) and "majority class", which is that of the training rows. The log loss
        leaves out rows whose label was not seen in training.
    confusion : DataFrame
        Counts, with a line for each true label and a column for each class of the model.
    predictions : DataFrame
        ``id``, ``label``, ``prediction``, ``probability`` and ``correct``, indexed by the position
        in ``rows``. A row without an id has its position, from 0.
    model : FARMClassifier
        The model that was scored.
    rows : frame, array or sparse matrix
        The rows that it was scored on.
    plain_is_as_good : bool or None
        Whether FARM fails to beat plain k-NN by more than the noise of a paired comparison. On
        few rows that noise is large. None from `evaluate`.
    compared_on : str or None
        The score behind that verdict: "accuracy", or "balanced_accuracy" where a class is rare
        or the classes have weights. None from `evaluate`.
    """

    scores: pd.DataFrame
    confusion: pd.DataFrame
    predictions: pd.DataFrame = field(repr=False)
    model: FARMClassifier = field(repr=False)
    rows: Any = field(repr=False)
    plain_is_as_good: bool | None = None
    compared_on: str | None = None


def evaluate(model: FARMClassifier, X: Any, y: Any) -> Evaluation:
    """Score a fitted classifier beside the majority class.

    Parameters
    ----------
    model : FARMClassifier
        Fitted. Its own training rows would flatter it; `assess` holds rows out.
    X : frame, array or sparse matrix
    y : array of shape (n_rows,)
        The true labels; 1, 1.0 and "1" are the same, and case may differ if only one class fits.
        A label that was not seen in training counts as an error, with a warning.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = FARMClassifier(random_state=0).fit(X[::2], y[::2])
    >>> evaluate(model, X[1::2], y[1::2]).confusion.sum(axis=1).tolist()
    [25, 25, 25]
    """
    check_classifier(model, "evaluate")
    table = as_table(X)
    labels, truth = match_labels(model.classes_, y, table.n_rows)
    n_classes = len(model.classes_)
    if len(labels) > n_classes:
        warn(
            f"Labels not seen in training count as errors, in {np.sum(truth >= n_classes):,} of "
            f"{len(truth):,} rows: {quoted(labels[n_classes:])}."
        )
    probabilities = model.predict_proba(table)
    predicted = probabilities.argmax(axis=1)
    prior = np.bincount(model._codes) / len(model._codes)
    scores = {
        FARM: score(probabilities, truth),
        MAJORITY: score(np.broadcast_to(prior, probabilities.shape), truth),
    }
    counts = np.bincount(truth * n_classes + predicted, minlength=len(labels) * n_classes)
    confusion = pd.DataFrame(
        counts.reshape(-1, n_classes),
        labels.rename("label"),
        pd.Index(model.classes_, name="prediction"),
    )
    predictions = {
        "id": query_ids(model, X, table),
        "label": labels[truth],
        "prediction": model.classes_[predicted],
        "probability": probabilities.max(axis=1),
        "correct": predicted == truth,
    }
    by_method = pd.DataFrame(scores).T.rename_axis("method")
    return Evaluation(by_method, confusion, pd.DataFrame(predictions), model, X)


def score(probabilities: Array, truth: Array) -> dict[str, float]:
    """The scores of one method. A truth past the last column is a label that it never saw."""
    correct, sizes = probabilities.argmax(axis=1) == truth, np.bincount(truth)
    known = np.flatnonzero(truth < probabilities.shape[1])
    return {
        "accuracy": float(correct.mean()),
        "balanced_accuracy": float(np.average(correct, weights=1 / sizes[truth])),
        "log_loss": -np.log(probabilities[known, truth[known]]).mean() if len(known) else np.nan,
    }


def match_labels(classes: Array, y: Any, n_rows: int) -> tuple[pd.Index, Array]:
    """The classes followed by the labels that they lack, and each row's index into those."""
    codes, distinct = distinct_labels(y, n_rows)
    known = pd.Index(classes)
    exact = {label: code for code, label in enumerate(known)}
    spelled = {spell(label): code for label, code in exact.items()}
    folded = Counter(text.casefold() for text in spelled)
    loose = {
        text.casefold(): code for text, code in spelled.items() if folded[text.casefold()] == 1
    }

    def place(label: Any) -> int:
        text = spell(label)
        return exact.get(label, spelled.get(text, loose.get(text.casefold(), -1)))

    places = np.array([place(label) for label in distinct])
    unseen = places < 0
    places[unseen] = len(known) + np.arange(unseen.sum())
    return (known.append(distinct[unseen]) if unseen.any() else known), places[codes]


def mistakes(confusion: pd.DataFrame) -> list[tuple[Any, Any, int]]:
    """The true label, the prediction and the count of each kind of mistake, the commonest first."""
    counts = confusion.to_numpy()
    found = [
        (confusion.index[i], confusion.columns[j], int(counts[i, j]))
        for i, j in zip(*counts.nonzero(), strict=True)
        if i != j
    ]
    return sorted(found, key=lambda mistake: -mistake[2])
