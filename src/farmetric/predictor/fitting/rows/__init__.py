"""This package decides which rows a fit learns from, what each weighs, and how they are split.

Cross-validation is honest only if a held-out row relates to the training rows as a new row will.
A nearest-neighbour model is unforgiving here: one duplicate across a split is a perfect prediction
under any metric. So most of this package finds rows that depend on each other, and keeps them from
leaking between folds.

Start with `training_set`. Its `prepare_training_set` uses the other modules in this order:

1. `long_table` and `sampling` draw a sample of a table that is too long to learn from whole.
2. `frequency_weights` expands a table whose weights are counts of cases. Otherwise `duplicates` and
   `stamps` find repeated rows, and `groups` merges those with the caller's groups and ids.
3. `time_order` ranks the rows by time, if the caller gave one, and finds the column that holds it.
4. `training_folds` makes the folds, with the splitters of `folds` and `time_order`.

A *split* is a pair of arrays of positions: the training rows and the held-out rows. A `Fold` adds
the weights of a sample of the held-out rows, and the rows that may be their neighbours.
"""
