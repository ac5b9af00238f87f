"""Shrinkage mixes a learned squared distance with the Euclidean one that the fit started from.

From few examples a metric overfits, and drops columns that each hold a little. Its nearest
neighbours can then be worse than those without any learning. With a *share* s the result is

    (1 − s) × learned  +  s × Euclidean

where both are scaled to the same total variance. The paper has no such step.

`choice.py` is the entry point, and chooses s by cross-validation. `scores.py` scores a distance on
held-out rows, and `mixture.py` builds the mixed metric.
"""
