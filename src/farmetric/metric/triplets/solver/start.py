"""The first step in w, at M = I, and the factor that the alternation then starts from.

With M = I a distance needs no matrix product, and a diagonal metric has too few parameters to fit
noise. So this is where most columns are dropped: cheaply, and before M can find a use for them.
"""

from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.objective import Problem
from farmetric.metric.triplets.solver.state import Settings, State
from farmetric.metric.triplets.solver.steps import best_trade, lasso
from farmetric.numerics.fista import Stopping

_EFFORT = Stopping(steps=5, tol=1e-3)
# Triplets mined among noise are mostly wrong, so until the last pass no weight may fall further
# than to this share of itself.
_FLOOR, _MOST_PASSES = 0.1, 3
# Fresh triplets reward any column a little for having helped to choose them. This much more
# penalty than the objective's own offsets that.
_REMINED_PENALTY = 2.4
# Where this share of the Euclidean triplets is the right way round, the screening does as well on
# this share of the anchors. Among many noise columns about half are, and there so few anchors
# raised the error by up to 0.03.
_IN_ORDER, _FEWER_ANCHORS = 0.8, 0.4


@dataclass(frozen=True)
class Screened:
    """One weight for each group of the problem, at M = I."""

    problem: Problem
    weights: Array
    # Ω(I) / ‖w‖₁ at the very start, which fixes how the two penalties combine in this step.
    balance: float

    def keep(self, kept: Array) -> "Screened":
        return replace(self, problem=self.problem.keep(kept), weights=self.weights[kept])


def first_triplets(problem: Problem, shards: int, most: int | None) -> tuple[Problem, int | None]:
    """Mine under the Euclidean distance, and say how many anchors the screening needs."""
    ones = np.ones_like(problem.variances)
    if most is not None:
        few = round(_FEWER_ANCHORS * most)
        trial = problem.mined(ones, shards, few)
        if trial.mass and trial.share_in_order(ones) >= _IN_ORDER:
            return trial, few
    return problem.mined(ones, shards, most), most


def origin(problem: Problem, settings: Settings) -> Screened:
    """Equal weights, under which the mean squared target distance is 1."""
    distance = problem.typical_distance(np.ones_like(problem.variances))
    weights = np.full(problem.n_groups, distance**-0.5, problem.variances.dtype)
    identity_cost = settings.penalty.value(np.ones((1, 1))) * len(problem.inputs)
    return Screened(problem, weights, identity_cost / float(weights.sum()))


def screen(start: Screened, settings: Settings) -> Screened:
    """Lower the objective over w at M = I, mining again between the passes."""
    alpha = settings.weight_alpha * best_trade(
        settings.weight_alpha, settings.metric_alpha * start.balance, settings.penalty.degree
    )
    if not settings.remine:
        return _one_pass(start, alpha, 0.0)
    for _ in range(_MOST_PASSES - 1):
        before = _remined(start, settings)
        start = _one_pass(before, alpha * _REMINED_PENALTY, _FLOOR)
        settings.report(len(start.weights))
        if start is before:
            return start
        # Unless most columns look useless, a further pass only thins out weak real ones. But the
        # paper's step in M takes the cube of the survivors.
        if settings.factored and np.mean(start.weights <= _FLOOR * before.weights) < 0.5:
            break
    return _one_pass(_remined(start, settings), alpha * _REMINED_PENALTY, 0.0)


def first_factor(start: Screened, settings: Settings) -> State:
    """The identity if the rank allows it, otherwise the weighted rows' principal components."""
    problem, dtype = start.problem, start.weights.dtype
    width = len(problem.inputs)
    if settings.rank is None or settings.rank >= width:
        return State(problem, start.weights, np.eye(width, dtype=dtype))
    weights = start.weights[problem.groups, None] / start.weights.max()
    # Two rounds of subspace iteration are enough for a start.
    basis = np.random.default_rng(settings.seed).standard_normal((width, settings.rank), dtype)
    for _ in range(2):
        basis = np.linalg.qr(weights * problem.covariance_times(weights * basis))[0]
    return State(problem, start.weights, np.ascontiguousarray(basis))


def _remined(start: Screened, settings: Settings) -> Screened:
    if not np.ptp(start.weights):
        return start
    weights = start.weights[start.problem.groups]
    problem = start.problem.mined(weights, settings.screening_shards, settings.screening_anchors)
    if not problem.mass:
        return start
    # Wrong triplets shrink all the weights towards zero, a minimum that they would never leave.
    growth = max(1.0, (problem.typical_distance(weights**2) or 1.0) ** -0.5)
    return replace(start, problem=problem, weights=start.weights * growth)


def _one_pass(start: Screened, alpha: float, floor: float) -> Screened:
    problem = start.problem

    def smooth(weights: Array, wanted: bool) -> tuple[float, Array]:
        value, gradient = problem.of_diagonal(weights[problem.groups] ** 2, wanted)
        return value, 2 * weights * problem.by_group(gradient)

    curvatures = problem.by_group(problem.variances)
    weights = lasso(smooth, start.weights, alpha, curvatures, _EFFORT, start.weights * floor).point
    if (weights <= start.weights * floor).all():
        # No column helps alone, but M may yet find some that help together.
        return start
    return replace(start, weights=weights).keep(weights > 0)
