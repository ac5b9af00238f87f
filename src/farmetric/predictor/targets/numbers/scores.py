"""Score predictions of numbers."""

from farmetric.predictor.targets.scores import Scorer


class NumberScorer(Scorer):
    """It scores predictions of numbers."""
