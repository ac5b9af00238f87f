"""This package answers the questions that can be put to a fitted record.

Its functions take a record, such as a `Model`, and never an estimator. So the command line, the
explorer and the server can call them on a model file without importing scikit-learn. The public
functions in `farmetric.estimators.questions` are thin wrappers. What each kind of record can be
asked is in `farmetric.predictor.capabilities`, and what depends on the kind of target is a method
of `Target`.

Read `predictions` first: it predicts new rows, with ranges and novelty. Each other question has a
module or a folder.

- `similar` finds a row's nearest stored rows, and `explain` says why a row got its prediction.
- `comparables` adjusts those rows' values to the row that is to be valued.
- `counterfactuals` finds small changes that would give another prediction.
- `suspects` ranks the stored rows whose targets look wrong, by the predictions of `out_of_fold`.
- `segments` describes groups of stored rows, and `editing` adds and removes rows.

Four modules support those. `imputation` answers for a row that lacks columns, `training_rows`
detects queries that are training rows, `alignment` matches unnamed columns to the training table's,
and `output_formats` formats answers for files and JSON.
"""
