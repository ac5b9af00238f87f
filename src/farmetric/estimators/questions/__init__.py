"""These are the public functions that put a question to a fitted estimator.

Each one checks its arguments, takes the estimator's record with `records`, and calls
`farmetric.questions`, which does the work. Read `functions` first: it has `similar`, `explain`,
`suspects` and `counterfactuals`. `segments` and `relations` have a module each, and `fast` caches
the trees that fast explanations use.
"""
