"""A target is what a model predicts. It owns everything that depends on its kind.

Read `base.Target` first: it lists what the rest of the library may ask. Each kind has a folder with
its `Target`, the `Stack` that makes its predictions and ranges, and the `StackFitter` that fits
that stack.

A new kind of target subclasses those three, and a `Scorer` for `evaluate`. With the abstract
methods it can be fitted, and can predict. Each further feature, such as counterfactuals, has a few
methods of its own, which raise an error until the new kind defines them.
``tests/predictor/test_seams.py`` has a minimal target for multi-label data.
"""

from farmetric.predictor.targets.base import Target
from farmetric.predictor.targets.classes.target import MAX_CLASSES, Classes, with_column_per_class
from farmetric.predictor.targets.numbers.target import Numbers

__all__ = ["MAX_CLASSES", "Classes", "Numbers", "Target", "with_column_per_class"]
