"""How the summed effects of a row's columns become its expected target, and what a miss costs.

Each link comes with its own deviance, whose slope is the mean minus the target.
"""

from abc import ABC, abstractmethod

import numpy as np

from farmetric._core.arrays import Array


# SciPy has these two, but importing them is a tenth of a command's time on a few rows.
def expit(scores: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -scores)))


def softmax(scores: Array) -> Array:
    """Of each row."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class Link(ABC):
    # Whether the targets' variance follows from their mean, as for classes.
    knows_variance = False
    # The variance of the scores that a strong column gives.
    unit = 1.0

    @abstractmethod
    def mean(self, scores: Array) -> Array: ...

    @abstractmethod
    def scores(self, mean: Array) -> Array: ...

    @abstractmethod
    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """Each row's loss, which is never negative, and its mean."""

    def curvature(self, mean: Array) -> Array:
        """The slope of the mean."""
        return np.ones_like(mean)


class Identity(Link):
    def mean(self, scores: Array) -> Array:
        return scores

    def scores(self, mean: Array) -> Array:
        return mean

    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        return (scores - targets)[:, 0] ** 2 / 2, scores


class Log(Link):
    """Effects that multiply, with Poisson's deviance. Unlike a logged target, it allows zeros."""

    def mean(self, scores: Array) -> Array:
        return np.asarray(np.exp(np.minimum(scores, 20)))

    def scores(self, mean: Array) -> Array:
        return np.asarray(np.log(mean))

    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        from scipy.special import kl_div

        mean = self.mean(scores)
        return kl_div(targets, mean)[:, 0], mean

    def curvature(self, mean: Array) -> Array:
        return mean


class Logit(Link):
    """Two classes, as the probability of the second."""

    knows_variance, unit = True, 4.0

    def mean(self, scores: Array) -> Array:
        return expit(scores)

    def scores(self, mean: Array) -> Array:
        return np.asarray(np.log(mean) - np.log1p(-mean))

    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return (softplus - targets * scores)[:, 0], np.exp(scores - softplus)

    def curvature(self, mean: Array) -> Array:
        return np.asarray(mean * (1 - mean))


class Softmax(Logit):
    def mean(self, scores: Array) -> Array:
        return softmax(scores)

    def scores(self, mean: Array) -> Array:
        return np.asarray(np.log(mean))

    def deviance(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        scores = scores - scores.max(axis=1, keepdims=True)
        odds = np.exp(scores)
        totals = odds.sum(axis=1)
        return np.log(totals) - np.vecdot(scores, targets), odds / totals[:, None]


LINKS: dict[str, Link] = {
    "identity": Identity(),
    "log": Log(),
    "logit": Logit(),
    "softmax": Softmax(),
}
