"""Summaries describe a model and its scores as plain data, for all the front ends alike.

A `ModelSummary` (model.py) says what a model is, with a `ColumnSummary` (columns.py) for each
column of its table. A `ScoreSummary` (scores.py) holds a predictor's scores beside the baselines'.
The terminal, JSON, the report, the explorer and the server only lay these out, and so they cannot
disagree. verdicts.py puts a predictor's scores into words, and metric.py a metric's.

Read model.py first. A saved model can be summarised without loading scikit-learn.
"""
