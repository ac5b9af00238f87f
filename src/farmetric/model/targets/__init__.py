"""What is to be predicted: classes or numbers."""

from farmetric.model.targets.base import Target
from farmetric.model.targets.classes import MOST_CLASSES, Classes, each_class
from farmetric.model.targets.numbers import Numbers

__all__ = ["MOST_CLASSES", "Classes", "Numbers", "Target", "each_class"]
