"""Plain k-NN and a linear model, given the same care as the model that they stand beside."""

import warnings
from typing import cast

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables import Table, fit_encoding
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.folds import sample, score_weights
from farmetric.predictor.model import Model
from farmetric.predictor.parts.neighbours.vote import Nearest, Vote
from farmetric.predictor.targets import Classes, Numbers
from farmetric.scoring.measures import LINEAR, PLAIN
from farmetric.search.exact import NeighbourRequest, search, spans_excluding
from farmetric.table_metric.votes import calibrated

_COUNTS = (1, 3, 5, 7, 11, 15, 21, 31, 45)
# Training rows that are each left out in turn to choose k.
_TUNING_ROWS = 2000
# A temperature at which every neighbour counts the same.
_UNIFORM = 1e300
# Ridge penalties on inputs of variance 1, among which a fifth of the training rows choose.
_PENALTIES = (1000.0, 100.0, 10.0, 1.0)
# Rows times classes. A logistic regression holds several arrays of that size.
_MOST_CELLS = 20_000_000


def baseline_answers(
    model: Model, training: Table, held_out: Table, rng: np.random.Generator, pool: ThreadPool
) -> dict[str, Array]:
    """From every usable column of ``training``, the rows that ``model`` was fitted on."""
    columns, target = model.columns, cast(Classes | Numbers, model.target)
    encoding = fit_encoding(training, columns.schema, known=columns.encoding)
    points, queries = (encoding.transform(each, quiet=True) for each in (training, held_out))
    answers = {LINEAR: _linear(points, target, queries, rng)}
    if isinstance(target, Classes):
        answers[PLAIN] = _plain(points, target, queries, rng, pool)
    return answers


def _plain(
    points: Rows, target: Classes, queries: Rows, rng: np.random.Generator, pool: ThreadPool
) -> Array:
    """The Euclidean vote, with the model's class weights and calibrated probabilities."""
    codes, class_weights = target.values, target.class_weights
    counts = [count for count in _COUNTS if count < len(codes)]

    def neighbours(queries: Rows, count: int, own: Array | None = None) -> Nearest:
        spans = spans_excluding(
            np.full(queries.shape[0], len(codes)) if own is None else own, len(codes)
        )
        [(squares, indices)] = search(queries, points, [NeighbourRequest(count, spans)], pool)
        return Nearest(np.sqrt(squares, dtype=np.float64), codes[indices])

    rows = sample(codes, _TUNING_ROWS, rng)
    tuning, truth = neighbours(points[rows], counts[-1], rows), codes[rows]
    weights = score_weights(codes, class_weights)[truth]
    votes = [Vote(count, _UNIFORM, class_weights) for count in counts]

    def score(vote: Vote) -> float:
        probabilities = vote.probabilities(tuning)
        if probabilities.shape[1] > 2:
            return float(weights @ (probabilities.argmax(axis=1) == truth))
        # Two classes are compared on their ranking, which one neighbour's yes or no would spoil.
        return -float(class_weights[truth] @ (probabilities[:, 1] - truth) ** 2)

    best = max(votes, key=score)
    return calibrated(best, tuning, truth).probabilities(neighbours(queries, best.n_neighbors))


def _linear(
    points: Rows, target: Classes | Numbers, queries: Rows, rng: np.random.Generator
) -> Array:
    """Ridge or logistic regression."""

    def fitted(rows: Array, penalty: float, asked: Rows) -> Array:
        if isinstance(target, Numbers):
            ridge = Ridge(penalty).fit(points[rows], target.outputs[rows, 0], target.weights[rows])
            return target.restored(ridge.predict(asked).astype(float)[:, None])
        probabilities = np.full((asked.shape[0], len(target.labels)), 1e-6)
        if np.ptp(target.values[rows]):
            logistic = LogisticRegression(C=1 / penalty, tol=1e-3)
            logistic.fit(points[rows], target.values[rows], target.weights[rows])
            probabilities[:, logistic.classes_] += logistic.predict_proba(asked)
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    if sparse.issparse(points):
        # scikit-learn's solvers take only 32-bit indices.
        points, queries = (sparse.csr_matrix(each) for each in (points, queries))
    rows = rng.permutation(np.flatnonzero(target.weights))[: _MOST_CELLS // target.n_outputs]
    check, train = np.split(rows, [max(1, len(rows) // 5)])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        losses = [
            target.take(check).losses(fitted(train, p, points[check])).sum() for p in _PENALTIES
        ]
        answers = fitted(rows, _PENALTIES[int(np.argmin(losses))], queries)
    if isinstance(target, Numbers):
        return answers[:, 0]
    answers = answers * target.class_weights + 1e-12
    return np.asarray(answers / answers.sum(axis=1, keepdims=True))
