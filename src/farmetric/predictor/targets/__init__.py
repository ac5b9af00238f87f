"""A target is what a model predicts. It owns everything that depends on its kind.

`base.Target` lists what the rest of the library may ask. Each kind has a folder with its `Target`,
the `Stack` that makes its predictions and ranges, and the `StackFitter` that fits that stack.

A new kind of target subclasses those three. ``tests/predictor/test_seams.py`` has one for
multi-label data.
"""

from farmetric.predictor.targets.base import Target
from farmetric.predictor.targets.classes.target import MOST_CLASSES, Classes, each_class
from farmetric.predictor.targets.numbers.target import Numbers

__all__ = ["MOST_CLASSES", "Classes", "Numbers", "Target", "each_class"]
