"""The screening is the first step in w, at M = I, with which Section 4 starts a fit.

With M = I a distance needs no matrix product, and a diagonal metric has too few parameters to fit
noise. So this is where most columns are dropped: cheaply, and before M can find a use for them.

The functions are in the order in which a fit calls them.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric.metric.triplets.problem import Problem
from farmetric.metric.triplets.solver.state import Settings, State
from farmetric.metric.triplets.solver.steps import minimise_with_l1, optimal_rescaling
from farmetric.numerics.fista import StoppingRule


@dataclass(frozen=True)
class DiagonalState:
    """This state holds the metric M̂ = diag(w²), which is Equation 2 at M = I."""

    problem: Problem
    # w, with one weight for each surviving group.
    weights: Array
    # Ω(I) / ‖w‖₁ at the very start, which fixes how the two penalties combine in the screening.
    penalty_ratio: float

    def keep_groups(self, group_mask: Array) -> "DiagonalState":
        """Return the state on only the groups in this mask."""
        problem = self.problem.keep_groups(group_mask)
        return replace(self, problem=problem, weights=self.weights[group_mask])


def mine_first_triplets(
    problem: Problem,
    n_shards: int,
    max_anchors: int | None,
    *,
    easy_accuracy: float = 0.8,
    easy_anchor_share: float = 0.4,
) -> tuple[Problem, int | None]:
    """Mine under the Euclidean distance. Also return how many anchors the screening needs.

    If the Euclidean distance already orders ``easy_accuracy`` of the triplets correctly, the
    screening does as well on ``easy_anchor_share`` of the anchors. Among many noise columns the
    accuracy is about a half, and so few anchors would raise the error rate by up to 0.03.
    """
    ones = np.ones_like(problem.variances)
    if max_anchors is not None:
        fewer_anchors = round(easy_anchor_share * max_anchors)
        trial = problem.mine_triplets(ones, n_shards, fewer_anchors)
        if trial.total_weight and trial.triplet_accuracy(ones) >= easy_accuracy:
            return trial, fewer_anchors
    return problem.mine_triplets(ones, n_shards, max_anchors), max_anchors


def initial_weights(problem: Problem, settings: Settings) -> DiagonalState:
    """Start from equal weights, under which the mean squared target distance is 1.

    Neighbours that were found among many noise columns say little about a faint column, and nothing
    about two that act only through their product. So where few groups pass a test of their effect,
    those start with as much of the distance as all the others.
    """
    distance = problem.mean_target_distance(np.ones_like(problem.variances))
    weights = np.full(problem.n_groups, distance**-0.5, problem.variances.dtype)
    identity_penalty = settings.penalty.value(np.ones((1, 1))) * len(problem.inputs)
    penalty_ratio = identity_penalty / float(weights.sum())
    if settings.tests_first:
        is_promising = problem.promising_groups()
        others_per_promising = np.sum(~is_promising) / max(1, is_promising.sum())
        weights[is_promising] *= max(1, others_per_promising) ** 0.5
    return DiagonalState(problem, weights, penalty_ratio)


@dataclass(frozen=True)
class Screener:
    """A screener solves Equation 6 at M = I, in a few passes that each mine new triplets."""

    max_passes: int = 3
    # The budget of FISTA in each pass.
    stopping: StoppingRule = field(default_factory=lambda: StoppingRule(steps=5, tol=1e-3))
    # Triplets mined among noise are mostly wrong, so in a pass before the last, no weight may fall
    # below this share of its value.
    floor: float = 0.1
    # Fresh triplets reward any column a little for having helped to choose them. Multiplying the
    # penalty by this offsets that.
    remining_multiplier: float = 2.4

    def screen(self, state: DiagonalState, settings: Settings) -> DiagonalState:
        """Lower the objective over w at M = I, and drop the groups whose weight reaches zero."""
        # M is held at I, so fold the best trade of scale between w and M into the penalty on w.
        alpha = settings.weight_alpha * optimal_rescaling(
            settings.weight_alpha,
            settings.metric_alpha * state.penalty_ratio,
            settings.penalty.degree,
        )
        if not settings.remine:
            return self._run_pass(state, alpha, floor=0.0)

        alpha = alpha * self.remining_multiplier
        for _ in range(self.max_passes - 1):
            before = _remine(state, settings)
            state = self._run_pass(before, alpha, self.floor)
            settings.report(len(state.weights))
            if state is before:
                return state
            # Unless most columns look useless, a further pass only thins out weak real ones. The
            # paper's solver gets it all the same, since its step in M is cubic in the survivors.
            if settings.factored and np.mean(state.weights <= self.floor * before.weights) < 0.5:
                break
        return self._run_pass(_remine(state, settings), alpha, floor=0.0)

    def _run_pass(self, state: DiagonalState, alpha: float, floor: float) -> DiagonalState:
        """Run FISTA on fixed triplets. If every weight falls to its floor, return ``state``."""
        problem = state.problem

        def loss_and_gradient(weights: Array, with_gradient: bool) -> tuple[float, Array]:
            diagonal = weights[problem.groups] ** 2
            loss, diagonal_gradient = problem.loss_under_diagonal(diagonal, with_gradient)
            return loss, 2 * weights * problem.sum_by_group(diagonal_gradient)

        curvatures = problem.sum_by_group(problem.variances)
        lower_bounds = state.weights * floor
        weights = minimise_with_l1(
            loss_and_gradient, state.weights, alpha, curvatures, self.stopping, lower_bounds
        ).point
        if (weights <= lower_bounds).all():
            # No column helps alone, but M may yet find some that help together.
            return state
        return replace(state, weights=weights).keep_groups(weights > 0)


def _remine(state: DiagonalState, settings: Settings) -> DiagonalState:
    """Mine new triplets under the current weights, and keep the old ones if there are none."""
    if not np.ptp(state.weights):
        # Equal weights give the Euclidean neighbours, which the first triplets came from.
        return state
    weights = state.weights[state.problem.groups]
    problem = state.problem.mine_triplets(
        weights, settings.screening_shards, settings.screening_anchors
    )
    if not problem.total_weight:
        return state
    # Wrong triplets shrink all the weights towards zero, a minimum that they would never leave. So
    # scale them back up, until the mean squared target distance is at least 1.
    distance = problem.mean_target_distance(weights**2) or 1.0
    growth = max(1.0, distance**-0.5)
    return replace(state, problem=problem, weights=state.weights * growth)


def initial_state(screened: DiagonalState, settings: Settings) -> State:
    """Add the factor L from which the alternation starts.

    It is the identity, as in the paper, if the rank allows that. Otherwise it spans the leading
    principal components of the weighted rows.
    """
    problem = screened.problem
    dtype = screened.weights.dtype
    n_inputs = len(problem.inputs)
    if settings.rank is None or settings.rank >= n_inputs:
        return State(problem, screened.weights, np.eye(n_inputs, dtype=dtype))
    weights = screened.weights[problem.groups, None] / screened.weights.max()
    basis = np.random.default_rng(settings.seed).standard_normal((n_inputs, settings.rank), dtype)
    # Two rounds of subspace iteration are enough for a start.
    for _ in range(2):
        basis = np.linalg.qr(weights * problem.covariance_times(weights * basis)).Q
    return State(problem, screened.weights, np.ascontiguousarray(basis))
