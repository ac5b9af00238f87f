"""Questions put to a fitted record, for the estimators and the command line alike.

A function here takes records, never estimators, and loads no scikit-learn. It returns an `Answer`,
and raises an `InputError` for the caller's mistakes.
"""
