"""This package trains gradient-boosted trees with LightGBM, and evaluates them without it.

A `Forest` holds the trees as a few plain arrays, so a model file needs no pickle and a prediction
needs no LightGBM. Read `forest` first. Its compiled traversals are in `kernels`.

`boosting` trains trees on rows in memory, and parses LightGBM's model into a forest's arrays.
`long_boosting` does the same for a table that arrives in chunks, with its features already binned.
`shapley` computes a forest's exact Shapley values.
"""
