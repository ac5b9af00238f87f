"""This package fits the paper's metric to a raw table, and tunes its penalty.

The solver in `farmetric.metric.triplets` takes a matrix of numbers. A raw table is encoded first,
so one *column* can become several *inputs*, which then share one weight. The whole fit is repeated
on each fold for a held-out score, and on request on random halves of the data, for the selection in
`stability`. The result is a `model.TableMetric`, which `FARMMetric` holds.

Read `fit` first. It is written against `supervision.Supervision`, which hides whether the metric
learns from a target or from comparisons of rows. `penalty_search` chooses the penalty by
cross-validation, also for `FARMCV`, and scores each penalty by a k-NN vote.
`permutation_test` tests a held-out result against chance. `unseen` places the categories and texts
that the fit never saw.
"""
