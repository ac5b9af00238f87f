"""Gradient-boosted trees find the thresholds and interactions that a smooth distance blurs.

They split on the numbers and dates as they are, and on categories through target encoding, which is
in `target_statistics`. The boosting itself and the `Forest` are in `farmetric.numerics.trees`.

Read `part` first, and then `learner`, which grows the trees on rows in memory. `long_table` does
the same in passes over a table of which the other parts see only a sample.
"""
