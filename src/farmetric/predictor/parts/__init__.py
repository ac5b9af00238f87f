"""A model is a stack of parts, each of which predicts the target in its own way.

- `neighbours` takes a weighted mean of the nearest stored rows under the learned metric.
- `effects` is an additive model, with a curve for each number and a value for each category.
- `trees` are gradient-boosted, and find the thresholds that a smooth distance blurs.
- `trend` continues the effect of a time column past the last training row.

The parts are not all independent: the neighbours and the trend both build on the effects.

Each folder has a ``part.py`` and a ``learner.py``. The `Part` (see `base`) is a frozen record of
arrays that predicts, and that a model file stores. The `Learner` (see `learner`) fits it, and is
not loaded by a process that only predicts. Read `base` and `learner` first, and then `trees`, which
is the simplest pair.
"""
