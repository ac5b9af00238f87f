"""The column effects are a generalised additive model, with one term for each encoded value.

A number's term is a piecewise linear curve, and a category's has a coefficient for each level.
Besides being a part of their own, the effects adjust the neighbours' targets, carry the trend, and
supply the tests that select the columns.

Read `part` first: `Terms` expands rows into a design matrix, and `Effects` adds the coefficients.
`basis` places the knots, and reparametrises each curve so that its smoothing penalty is diagonal.
`fit` finds the coefficients and, by empirical Bayes, the penalties. `learner` cross-validates that
fit and chooses the link function.
"""
