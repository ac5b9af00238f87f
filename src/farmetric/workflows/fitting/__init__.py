"""These jobs fit a model to a file: a predictor, a metric, a selector or an adapter.

Each reads a `TrainingFile`, fits one of the public estimators, and returns a `FitResult`, which the
front end saves and describes. base.py has what they share. Read predictor.py first.

The estimators are looked up on the package `farmetric` when a job runs, so that specifying a job
does not load scikit-learn.
"""
