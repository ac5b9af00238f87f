"""This package learns a metric by maximising the marginal likelihood of a Gaussian process.

It suits numeric targets and noisy classes. The metric has FARM's form, diag(w) M diag(w), with
M = diag(s²) + UUᵀ for a U of low rank. Gaussian priors take the place of FARM's penalties, so
weights shrink but never reach zero.

The exact likelihood is cubic in the rows, so each step of Adam sees one *block*: the rows nearest
to a random centre. `objective.block_likelihood` gives the loss of a block and its gradients.
`fit.fit_by_likelihood` runs the descent, and returns the metric as an `Embedding`.

Read `objective.py` first, and then `fit.py`.
"""
