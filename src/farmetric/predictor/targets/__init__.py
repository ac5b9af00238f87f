"""What is to be predicted: classes or numbers."""

from farmetric.predictor.targets.base import Target
from farmetric.predictor.targets.classes import MOST_CLASSES, Classes, each_class
from farmetric.predictor.targets.numbers import Numbers

__all__ = ["MOST_CLASSES", "Classes", "Numbers", "Target", "each_class"]
