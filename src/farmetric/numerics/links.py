"""Define the link functions of generalised linear models, each with its loss.

A link maps a row's *scores*, its linear predictor, to the *mean* of its target. Scores, means and
targets have the shape (n_rows, n_outputs). Every link here is canonical, so the gradient of its
loss with respect to the scores is the mean minus the target.
"""

from abc import ABC, abstractmethod

import numpy as np

from farmetric._core.arrays import Array


# SciPy has these two, but importing it would take a tenth of a command's time on a few rows.
def expit(scores: Array) -> Array:
    """Apply the logistic function, without overflow."""
    return np.asarray(np.exp(-np.logaddexp(0, -scores)))


def softmax(scores: Array) -> Array:
    """Turn each row of scores into probabilities that sum to 1."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class Link(ABC):
    """A link converts between scores and means, and measures the loss of scores."""

    # This is true if the targets' variance follows from their mean, as it does for classes.
    has_fixed_dispersion = False
    # A strongly predictive column gives scores of about this variance.
    score_variance = 1.0

    @abstractmethod
    def mean(self, scores: Array) -> Array:
        """Return the expected targets, by applying the inverse link to the scores."""

    @abstractmethod
    def scores(self, mean: Array) -> Array:
        """Return scores that give this mean, by applying the link."""

    @abstractmethod
    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """Return each row's loss, which is half its deviance, and the `mean` of the scores."""

    def curvature(self, mean: Array) -> Array:
        """Return the loss's second derivative in each score, which is the slope of the mean."""
        return np.ones_like(mean)


class Identity(Link):
    """The score is the mean itself, and the loss is half the squared error."""

    def mean(self, scores: Array) -> Array:
        return scores

    def scores(self, mean: Array) -> Array:
        return mean

    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        return ((scores - targets) ** 2).sum(axis=1) / 2, scores


class Log(Link):
    """Effects multiply, and the loss is Poisson's. Unlike a log transform, this allows zeros."""

    def mean(self, scores: Array) -> Array:
        # The cap keeps an extreme score from overflowing.
        return np.asarray(np.exp(np.minimum(scores, 20)))

    def scores(self, mean: Array) -> Array:
        return np.asarray(np.log(mean))

    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        from scipy.special import kl_div

        mean = self.mean(scores)
        return kl_div(targets, mean).sum(axis=1), mean

    def curvature(self, mean: Array) -> Array:
        return mean


class Logit(Link):
    """The mean is the probability of the second of two classes, and the loss is the log loss."""

    has_fixed_dispersion = True
    score_variance = 4.0

    def mean(self, scores: Array) -> Array:
        return expit(scores)

    def scores(self, mean: Array) -> Array:
        return np.asarray(np.log(mean) - np.log1p(-mean))

    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        losses = (softplus - targets * scores).sum(axis=1)
        probabilities = np.exp(scores - softplus)
        return losses, probabilities

    def curvature(self, mean: Array) -> Array:
        return np.asarray(mean * (1 - mean))


class Softmax(Logit):
    """The mean holds one probability per class, and the loss is the cross-entropy."""

    def mean(self, scores: Array) -> Array:
        return softmax(scores)

    def scores(self, mean: Array) -> Array:
        return np.asarray(np.log(mean))

    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        scores = scores - scores.max(axis=1, keepdims=True)
        odds = np.exp(scores)
        totals = odds.sum(axis=1)
        losses = np.log(totals) - np.vecdot(scores, targets)
        probabilities = odds / totals[:, None]
        return losses, probabilities


LINKS: dict[str, Link] = {
    "identity": Identity(),
    "log": Log(),
    "logit": Logit(),
    "softmax": Softmax(),
}
