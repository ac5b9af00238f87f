"""This package calibrates a model for distribution shifts: rows that shuffled folds do not cover.

A held-out row of a shuffled fold usually has a stored row nearby, a known subject and a date within
the training period. A new row may lack any of these, and its error is then larger. So each such
shift gets its own stack and ranges. `farmetric.predictor.shifts` applies them to new rows.

Start with `calibration`, which runs the other three modules:

1. `columns` finds the columns that may hold a time or identify a subject.
2. `folds` holds out the latest rows, whole subjects, whole regions of the learned space, or rows
   whose duplicates stay among the training rows.
3. `fitter` refits the parts on those folds, and fits a stack to their held-out rows.

A *position* indexes a row's encoded values, and a *source* indexes the table's columns.
"""
