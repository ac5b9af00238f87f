"""Plain k-NN, given the same care as the model that it stands beside."""

import numpy as np

from farmetric.arrays import Array, Rows
from farmetric.estimators.classifier import FARMClassifier
from farmetric.model.vote import Neighbours, Vote
from farmetric.search.exact import Request, all_but, search
from farmetric.search.threads import threads
from farmetric.tables import Table, fit_encoding
from farmetric.training.folds import sample, score_weights

_COUNTS = (1, 3, 5, 7, 11, 15, 21, 31, 45)
# Training rows that are each left out in turn to choose k.
_TUNING_ROWS = 2000
# A temperature at which every neighbour counts the same.
_UNIFORM = 1e300


def plain_probabilities(
    model: FARMClassifier, training: Table, held_out: Table, rng: np.random.Generator
) -> Array:
    """The Euclidean vote on every usable column of ``training``, the rows ``model`` was fitted on.

    It has the model's class weights, and its probabilities are calibrated in the same way.
    """
    codes, class_weights = model._codes, model._vote.class_weights
    encoding = fit_encoding(training, model._schema)
    points = encoding.transform(training, quiet=True)
    counts = [count for count in _COUNTS if count < len(codes)]

    def neighbours(queries: Rows, count: int, own: Array | None = None) -> Neighbours:
        spans = all_but(np.full(queries.shape[0], len(codes)) if own is None else own, len(codes))
        with threads(model.n_jobs) as pool:
            [(squares, indices)] = search(queries, points, [Request(count, spans)], pool)
        return Neighbours(np.sqrt(squares, dtype=np.float64), codes[indices])

    rows = sample(codes, _TUNING_ROWS, rng)
    tuning, truth = neighbours(points[rows], counts[-1], rows), codes[rows]
    weights = score_weights(codes, class_weights)[truth]
    votes = [Vote(count, _UNIFORM, class_weights) for count in counts]
    best = max(votes, key=lambda vote: weights @ (vote.probabilities(tuning).argmax(1) == truth))
    voters = neighbours(encoding.transform(held_out, quiet=True), best.n_neighbors)
    return best.calibrated(tuning, truth).probabilities(voters)
