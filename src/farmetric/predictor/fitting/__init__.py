"""This package fits a `Model` to a labelled table. A process that only predicts does not need it.

A model is a stack of parts: the nearest neighbours under a learned metric, additive column effects,
and optionally trees and a trend. Their weights, the ranges and the columns' importances all come
from out-of-fold predictions, so one cross-validation is at the centre of the fit.

The steps of a fit
------------------
The estimator runs the first step, and `fit.fit_model` runs the others. Read that function first.

1. **Prepare the rows** (`rows`). Sample a long table, find duplicates and groups, and make folds
   that do not leak. The result is a `TrainingSet`.
2. **Select the columns** (`selection`). Keep those that pass a statistical test.
3. **Cross-validate** (`cross_validation`, `stack`). Learn every part on each fold, and fit the
   stack to the parts' outputs for the held-out rows. The result is a `Validation`.
4. **Describe the columns** (`importance`, `column_path`). Permute each column for its importance,
   and score ever fewer of the most important ones.
5. **Refit** (`refit`). Average the folds' metrics, fit the other parts to all the examples, and
   calibrate the ranges.
6. **Calibrate for unusual rows** (`shifts`, `duplicate_vote`). These are rows that are later than
   the training rows, of a new subject, far from every stored row, or equal to one.

How the records fit together
----------------------------
`TrainingSet`
    It holds the raw table and every decision about its rows. Its ``rows`` are the positions of the
    *examples*, which are the rows that are learned from. It does not depend on the kept columns.
`Examples`
    It holds those same rows, encoded for one choice of columns, with their target. This is what a
    `Learner` is given.
`Fold`
    It splits the examples into training rows and held-out rows. The training set makes the folds,
    and every part uses the same ones.
`PartOutput`
    It holds one part's predictions for some rows, and the terms that the stack weighs. A dict of
    them by the parts' keys is a `PartOutputs`.
`Validation`
    It holds the examples, the parts that were learned on each fold, their outputs for all the
    held-out rows, and the stack that was fitted to those. Steps 4 to 6 start from it.

Rows are numbered in three ways. `TrainingSet.rows` and `TrainingSet.stored_positions` hold
positions in the table. A `Fold` holds positions among the examples. A validation's outputs and
predictions follow the order of `Validation.held_out`. So ``training_set.rows[validation.held_out]``
leads from each out-of-fold prediction back to its row of the table.
"""
