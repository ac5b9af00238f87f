"""Scores of an estimator, and the public questions, which take estimators in place of records."""
