"""This package implements FARM: Ye, Zhan, Si and Jiang, "Learning Feature Aware Metric", 2016.

The metric is M̂ = diag(w) M diag(w). The sparse weights w select features, and the positive
semi-definite M relates them. A triplet (i, j, k) says that the *anchor* xᵢ should be nearer to the
*target* xⱼ than to the *impostor* xₖ. A fit minimises Equation 4,

    mean over triplets of ℓ(dist²(xᵢ, xₖ) − dist²(xᵢ, xⱼ))  +  λ₁ Ω(M)  +  λ₂ ‖w‖₁

by alternating between a step in w and a step in M. Read `objective.py` first, for
the terms of Equation 4. Then read `solver/steps.py`, which evaluates and minimises it, and `fit.py`
for the way in from the estimators.

The paper's equations and algorithm
-----------------------------------
Equation 2, M̂                        solver/state.py        `State.projection`
Equation 3, dist² under M̂            shards/shard.py        `Shard.loss_under_projection`
                                     kernels.py             `weighted_distances`
Equations 2 and 3, after the fit     ../distance.py         `Metric.transform`
Equation 4, the whole objective      solver/steps.py        `update_weights`, `update_factor`
    its penalties                    objective.py           `metric_cost`, `weight_cost`
    its loss term                    problem.py             `Problem.loss_under_projection`
    the smooth hinge ℓₛ              losses.py              `SmoothHinge`
    ℓₛ over many triplets            kernels.py             `hinge_loss`
    the choices of Ω                 penalties.py           `Frobenius`, `ElementwiseL1`, `Nuclear`
Equation 5, fix w and solve M        solver/steps.py        `update_metric`, `update_factor`
    projection onto the PSD cone     penalties.py           `Penalty.prox`
Equation 6, fix M and solve w        solver/steps.py        `update_weights`
Equation 7, FISTA's proximal step    solver/steps.py        `minimise_with_l1`
Section 3.4, the alternation         solver/alternation.py  `alternate`
Section 4, solve w first, at M = I   solver/screening.py    `Screener.screen`
Section 4, update survivors only     solver/state.py        `State.keep_groups`

The paper's symbols
-------------------
w         ``weights``, one for each group of inputs (the paper's features)
M         ``metric``
L         ``factor``, with M = LLᵀ
L̂         ``projection``, which is diag(w) L
λ₁, λ₂    ``metric_alpha`` and ``weight_alpha``, each times the number of triplets, because the
          paper sums the loss where this code takes its mean

What the paper leaves open, or does not have
--------------------------------------------
`supervision.py` and `mining.py` make triplets from labels or pairs, and `triplet_set.py` holds
them. `alphas.py` chooses λ₁ and λ₂. `solver/path.py` follows a regularisation path, and
`solver/pruning.py` drops noise columns by the tests in `column_scores.py`. `shards/` splits the
rows, so that a fit can run on a cluster, and `solver/growth.py` decides how many of them to use.
`shrinkage/` mixes a metric from few examples with the Euclidean distance. docs/method.md lists
every departure from the paper, with its reason.
"""
