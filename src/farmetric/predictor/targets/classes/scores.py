"""Score predictions of classes."""

from farmetric.predictor.targets.scores import Scorer


class ClassScorer(Scorer):
    """It scores predictions of classes."""
