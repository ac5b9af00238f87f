"""A baseline is a standard method that `assess` scores beside the model.

To be a fair comparison, each gets every usable column, scaled, and is tuned on the training rows.
Its `predict` returns predictions for the held-out rows, in the same form as the model's.
"""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from farmetric._core.arrays import Array, Rows
from farmetric.predictor.fitting.rows.folds import score_weights, stratified_sample
from farmetric.predictor.parts.neighbours.vote import NeighbourClasses, Vote
from farmetric.predictor.parts.neighbours.vote_tuning import calibrate_vote
from farmetric.predictor.targets import Classes, Numbers, Target
from farmetric.predictor.targets.scores import BaselineInputs
from farmetric.search.exact import NeighbourRequest, search, spans_excluding

# At this temperature, every neighbour has the same weight in a vote.
_UNIFORM_TEMPERATURE = 1e300


@dataclass(frozen=True, eq=False)
class LinearBaseline(ABC):
    """A linear model has an L2 penalty, which is chosen on a fifth of the training rows.

    Attributes
    ----------
    target : Target
        The target of the training rows.
    penalties : tuple of float
        The candidates, for inputs of variance 1.
    max_cells : int
        The rows are sampled so that rows times outputs stay below this. A logistic regression
        holds several arrays of that size.
    """

    target: Target
    penalties: tuple[float, ...] = (1000.0, 100.0, 10.0, 1.0)
    max_cells: int = 20_000_000

    @abstractmethod
    def fit_predict(self, training: Rows, rows: Array, penalty: float, queries: Rows) -> Array:
        """Fit on these ``rows`` of ``training``, and return the predictions for ``queries``."""

    def predict(self, inputs: BaselineInputs) -> Array:
        """Choose the penalty, refit with it, and predict the held-out rows."""
        training = inputs.training
        held_out = inputs.held_out
        if sparse.issparse(training):
            # scikit-learn's solvers take only 32-bit indices.
            training = sparse.csr_matrix(training)
            held_out = sparse.csr_matrix(held_out)
        max_rows = self.max_cells // self.target.n_outputs
        rows = inputs.rng.permutation(np.flatnonzero(self.target.weights))[:max_rows]
        validation_rows, fit_rows = np.split(rows, [max(1, len(rows) // 5)])
        validation_target = self.target.take(validation_rows)

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            losses = []
            for penalty in self.penalties:
                predicted = self.fit_predict(training, fit_rows, penalty, training[validation_rows])
                losses.append(validation_target.losses(predicted).sum())
            best_penalty = self.penalties[int(np.argmin(losses))]
            return self.fit_predict(training, rows, best_penalty, held_out)


@dataclass(frozen=True, eq=False)
class RidgeBaseline(LinearBaseline):
    """Ridge regression estimates a number, within the range of the training targets."""

    target: Numbers

    def fit_predict(self, training: Rows, rows: Array, penalty: float, queries: Rows) -> Array:
        target = self.target
        ridge = Ridge(penalty).fit(training[rows], target.outputs[rows, 0], target.weights[rows])
        return target.to_original_unit(ridge.predict(queries).astype(float)[:, None])


@dataclass(frozen=True, eq=False)
class LogisticBaseline(LinearBaseline):
    """Logistic regression predicts classes. The model's class weights are applied at the end."""

    target: Classes

    def fit_predict(self, training: Rows, rows: Array, penalty: float, queries: Rows) -> Array:
        codes = self.target.values[rows]
        # A class that these rows lack keeps a small probability.
        probabilities = np.full((queries.shape[0], len(self.target.labels)), 1e-6)
        if np.ptp(codes):
            logistic = LogisticRegression(C=1 / penalty, tol=1e-3)
            logistic.fit(training[rows], codes, self.target.weights[rows])
            probabilities[:, logistic.classes_] += logistic.predict_proba(queries)
        return _normalised(probabilities)

    def predict(self, inputs: BaselineInputs) -> Array:
        return _normalised(super().predict(inputs) * self.target.class_weights + 1e-12)


def _normalised(odds: Array) -> Array:
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class NeighbourBaseline:
    """Plain k-NN votes by Euclidean distance, with the model's class weights.

    Its k and the calibration of its probabilities are chosen by leave-one-out validation.

    Attributes
    ----------
    target : Classes
        The target of the training rows.
    neighbour_counts : tuple of int
        The candidates for k, ascending.
    n_tuning_rows : int
        About this many training rows are left out in turn.
    """

    target: Classes
    neighbour_counts: tuple[int, ...] = (1, 3, 5, 7, 11, 15, 21, 31, 45)
    n_tuning_rows: int = 2000

    def predict(self, inputs: BaselineInputs) -> Array:
        """Tune the vote, and return its probabilities for the held-out rows."""
        codes = self.target.values
        counts = [count for count in self.neighbour_counts if count < len(codes)]
        rows = stratified_sample(codes, self.n_tuning_rows, inputs.rng)
        neighbours = self._search(inputs, inputs.training[rows], counts[-1], exclude=rows)
        vote = self._best_vote(counts, neighbours, codes[rows])
        vote = calibrate_vote(vote, neighbours, codes[rows])
        return vote.probabilities(self._search(inputs, inputs.held_out, vote.n_neighbors))

    def _search(
        self, inputs: BaselineInputs, queries: Rows, count: int, exclude: Array | None = None
    ) -> NeighbourClasses:
        """Find each query's nearest training rows, other than its entry in ``exclude``."""
        codes = self.target.values
        if exclude is None:
            # A position past the last row excludes nothing.
            exclude = np.full(queries.shape[0], len(codes))
        request = NeighbourRequest(count, spans_excluding(exclude, len(codes)))
        [(squares, indices)] = search(queries, inputs.training, [request], inputs.pool)
        return NeighbourClasses(np.sqrt(squares, dtype=np.float64), codes[indices])

    def _best_vote(self, counts: list[int], neighbours: NeighbourClasses, truth: Array) -> Vote:
        """Choose k by accuracy, or for two classes by the Brier score."""
        class_weights = self.target.class_weights
        row_weights = score_weights(self.target.values, class_weights)[truth]

        def score(vote: Vote) -> float:
            probabilities = vote.probabilities(neighbours)
            if probabilities.shape[1] > 2:
                return float(row_weights @ (probabilities.argmax(axis=1) == truth))
            # Two classes are compared by AUC, which one neighbour's yes or no would spoil.
            return -float(class_weights[truth] @ (probabilities[:, 1] - truth) ** 2)

        votes = [Vote(count, _UNIFORM_TEMPERATURE, class_weights) for count in counts]
        return max(votes, key=score)
