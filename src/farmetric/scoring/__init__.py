"""This package measures how well a model predicts rows whose target is known.

There are two entry points, and both return an `Evaluation`, which `scored` defines. Read
`evaluation` first: its `evaluate` scores a fitted model on the rows that the user gives. In
`assessment`, `assess` holds rows out itself, with the leak-free split of `split`, fits a copy of
the estimator, and compares it with tuned baselines. Where new subjects or later rows are harder to
predict than shuffled ones, `cases` scores each such kind of row.

Whatever depends on the kind of target, such as the measures, the baselines and the paired test,
belongs to the target's `Scorer`, in `predictor.targets.scores`. So a new kind of target needs no
change here.

`subgroups` and `decisions` work from the table of scored rows alone. They give the scores within
subgroups, the effect of each threshold, and the worst errors. `measures` has the names that the
front ends show. `search` scores an adapter, whose rows have relevance judgements and no target.
"""
