"""Every fit to triplets enters here, and takes three calls.

1. `prepare_fit` standardises and shards the rows, mines the first triplets, and settles "auto".
2. `PreparedFit.path` minimises Equation 4 at one or more values of ``weight_alpha``.
3. `PreparedFit.to_metric` turns a solution into a `Metric` on the caller's rows.

`shrinkage/` may then mix that metric with the Euclidean distance.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.alphas import automatic_strength, choose_alphas, effective_dimension
from farmetric.metric.triplets.losses import LOSSES, Loss
from farmetric.metric.triplets.penalties import PENALTIES, FactoredPenalty, Penalty
from farmetric.metric.triplets.problem import Problem
from farmetric.metric.triplets.shards.plan import ShardPlan
from farmetric.metric.triplets.shards.scaling import fit_scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.shards.sources import Source, refuse_non_finite
from farmetric.metric.triplets.solver.alternation import Solution
from farmetric.metric.triplets.solver.path import solve_path
from farmetric.metric.triplets.solver.screening import mine_first_triplets
from farmetric.metric.triplets.solver.state import Settings
from farmetric.metric.triplets.supervision import GivenTriplets, Labels

# float32 cannot resolve smaller relative changes in the objective.
_FLOAT32_MIN_TOL = 1e-4


class NothingToLearnError(InputError):
    """The rows offer no distance to learn. A fold can cause this where the whole table does not."""


@dataclass(frozen=True)
class TripletOptions:
    """This holds the parameters of `FARM` that shape a fit. `FARM` documents them."""

    weight_alpha: float | str = "auto"
    metric_alpha: float | str = "auto"
    loss: Loss | str = "smooth_hinge"
    metric_penalty: Penalty | str = "frobenius"
    n_components: int | str | None = "auto"
    n_targets: int | str = "auto"
    n_impostors: int | str = "auto"
    remine: bool = True
    solver: str = "auto"
    standardize: bool = True
    shrinkage: float | str = "auto"
    max_iter: int = 50
    tol: float = 0.05
    # Whether columns are tested, before the screening and to prune. `FARM` has no such parameter.
    tests_columns: bool = True

    @classmethod
    def from_parameters(cls, parameters: dict[str, Any], **overrides: Any) -> "TripletOptions":
        """Pick the fields out of an estimator's parameters, and ignore the other parameters."""
        names = {field.name for field in fields(cls)}
        values = {name: value for name, value in parameters.items() if name in names}
        return cls(**(values | overrides))


@dataclass(frozen=True)
class PreparedFit:
    """A prepared problem has its first triplets, and can be solved at any ``weight_alpha``."""

    options: TripletOptions
    problem: Problem
    settings: Settings
    # The caller's group of each column, or None if each has a weight of its own.
    groups: Array | None
    # The number of directions in which the columns vary, by `effective_dimension`.
    effective_dimension: float
    # The weight_alpha that, with this metric_alpha, is as strong as the automatic pair.
    safe_alpha: float

    @property
    def n_inputs(self) -> int:
        """Return the number of columns of the caller's rows, including the constant ones."""
        return self.problem.plan.source.shape[1]

    def scaled_weight_alpha(self, strength: float) -> float:
        """Return ``strength`` times the weight_alpha of the settings."""
        return float(strength * self.settings.weight_alpha)

    def path(
        self, weight_alphas: Sequence[float], report: Callable[[int], None] = lambda _: None
    ) -> Iterator[Solution]:
        """Yield a solution for each of the ascending penalties, as `solve_path` describes.

        ``report`` is called with the number of surviving weights as the fit proceeds.
        """
        settings = replace(self.settings, report=report)
        return solve_path(self.problem, settings, weight_alphas, self.safe_alpha)

    def to_metric(self, solution: Solution) -> Metric:
        """Convert a solution on the shards to a float64 metric on the caller's rows."""
        state = solution.state
        problem = state.problem
        scaling = problem.plan.scaling
        weights = state.weights[problem.groups].astype(np.float64) * problem.row_scale
        metric = Metric(
            n_inputs=self.n_inputs,
            inputs=scaling.inputs[problem.inputs],
            centre=scaling.centre[problem.inputs],
            scale=scaling.scale[problem.inputs],
            weights=weights,
            factor=state.factor.astype(np.float64),
            spreads=np.sqrt(problem.variances, dtype=np.float64),
        )
        metric = metric.on_principal_axes(self.options.n_components)
        # Without standardisation the scale was only internal.
        return metric if self.options.standardize else metric.in_original_units()


def prepare_fit(
    source: Source,
    supervision: Labels | GivenTriplets,
    options: TripletOptions,
    seed: int,
    *,
    names: Any = None,
    groups: Array | None = None,
    min_pruning_strength: float = 0.4,
) -> PreparedFit:
    """Standardise and shard the rows, mine the first triplets, and settle every "auto".

    Inputs with equal ``groups`` share a weight. The column ``names`` serve error messages. A
    caller who asks for less than ``min_pruning_strength`` times the automatic penalty wants a dense
    model, so that is not pruned.
    """
    plan = _plan_shards(source, supervision, options, seed, names)
    scaling = plan.scaling
    problem = _build_problem(plan, options, groups)
    penalty, factored = _choose_metric_solver(options, len(problem.inputs))

    has_labels = problem.neighbour_counts is not None
    remine = options.remine and has_labels
    screening_shards, screening_anchors = _screening_sample_size(source, problem)
    if remine:
        problem, screening_anchors = mine_first_triplets(
            problem, screening_shards, screening_anchors
        )
    elif has_labels:
        # These triplets are final, so they come from all the rows.
        problem, _ = mine_first_triplets(problem, len(problem.shards), None)
    target_distance = _euclidean_target_distance(problem)

    # Penalties refer to rows whose mean squared target distance is 1, unless the caller's
    # triplets and units are to be taken exactly as they are.
    keeps_units = not has_labels and not options.standardize
    row_scale = float(scaling.scale[0]) if keeps_units else target_distance**-0.5
    dimension = effective_dimension(problem)
    alphas = choose_alphas(
        options.weight_alpha,
        options.metric_alpha,
        penalty=penalty,
        strength=supervision.penalty_multiplier * automatic_strength(problem, dimension),
        row_scale=row_scale,
        target_distance=target_distance,
    )
    settings = Settings(
        weight_alpha=alphas.weight_alpha,
        metric_alpha=alphas.metric_alpha,
        penalty=penalty,
        factored=factored,
        rank=_choose_rank(options.n_components, factored),
        remine=remine,
        max_iter=options.max_iter,
        tol=options.tol,
        seed=seed,
        pruning_alpha=min_pruning_strength * alphas.safe_alpha if options.tests_columns else np.inf,
        tests_first=remine and options.tests_columns,
        screening_shards=screening_shards,
        screening_anchors=screening_anchors,
    )
    problem = replace(problem, row_scale=row_scale)
    return PreparedFit(options, problem, settings, groups, dimension, alphas.safe_alpha)


def warn_if_unsolved(solution: Solution, weight_alpha: float, options: TripletOptions) -> None:
    """Warn if the penalties dropped every column, or if the fit did not converge."""
    if solution.collapsed:
        warn(
            f"At weight_alpha={weight_alpha:.3g} the penalty drives every weight to zero, so only "
            "the strongest is kept. Lower weight_alpha or metric_alpha; if that does not help, "
            "the columns may say nothing about the target.",
            UserWarning,
        )
    elif not solution.converged:
        warn(
            f"The fit had not converged after max_iter={options.max_iter} rounds. "
            f"Raise max_iter, or tol={options.tol:g}.",
            ConvergenceWarning,
        )


def _plan_shards(
    source: Source,
    supervision: Labels | GivenTriplets,
    options: TripletOptions,
    seed: int,
    names: Any,
) -> ShardPlan:
    """Check the rows, assign them to shards, and estimate their scaling."""
    low, high = source.extremes()
    refuse_non_finite(low, high, names)
    if not (low < high).any():
        raise NothingToLearnError("Every column is constant, so there is no distance to learn.")

    shard_rows = supervision.assign_rows(source.shape[0], np.random.default_rng(seed))
    dtype = np.float32 if options.tol >= _FLOAT32_MIN_TOL else np.float64
    fit = partial(fit_scaling, low=low, high=high, standardize=options.standardize, dtype=dtype)
    scaling = source.call_on_rows(fit, _scaling_sample(shard_rows[0], source.is_sparse))
    return ShardPlan(source, supervision, shard_rows, scaling)


def _build_problem(
    plan: ShardPlan,
    options: TripletOptions,
    groups: Array | None,
    *,
    dense_shards: int = 1,
    sparse_shards: int = 4,
) -> Problem:
    """Build the first shards, from which `grow_sample` goes on. Nothing is mined yet."""
    n_rows, n_inputs = plan.source.shape
    scaling = plan.scaling
    n_first_shards = sparse_shards if plan.source.is_sparse else dense_shards
    shards = plan.build(slice(n_first_shards if options.remine else None))
    if groups is None:
        groups = np.arange(n_inputs)
    [variances] = shards.map(1, Shard.variances)
    # A column can be constant in the first shard alone.
    variances = np.where(variances > 0, variances, variances.max() / n_rows + 1e-12)
    return Problem(
        shards=shards,
        plan=plan,
        loss=LOSSES[options.loss] if isinstance(options.loss, str) else options.loss,
        neighbour_counts=plan.supervision.neighbour_counts(options.n_targets, options.n_impostors),
        inputs=np.arange(len(scaling.inputs)),
        groups=np.unique(groups[scaling.inputs], return_inverse=True)[1],
        variances=variances.astype(scaling.dtype),
        n_active_shards=1,
        total_weight=sum(shards.map(1, Shard.total_weight)),
    )


def _scaling_sample(
    indices: Array, is_sparse: bool, *, max_dense_rows: int = 2500, max_sparse_rows: int = 25_000
) -> Array:
    """Thin out the row indices evenly, to a sample from which to estimate the scaling.

    2,500 rows give a column's spread to about 2%, and its weight makes up for the rest. A sparse
    column may be zero in all of those.
    """
    max_rows = max_sparse_rows if is_sparse else max_dense_rows
    stride = 1 + len(indices) // max_rows
    return indices[::stride]


def _screening_sample_size(
    source: Source,
    problem: Problem,
    *,
    min_anchors: int = 1500,
    max_cells: int = 1_500_000,
) -> tuple[int, int | None]:
    """Return how many shards the screening uses, and how many anchors in each (None for all)."""
    if source.is_sparse:
        # A sparse column is non-zero in few rows, and must not be judged on fewer.
        return len(problem.shards), None
    # On a long and narrow table more anchors cost little, so take up to a tenth of the rows.
    affordable_anchors = min(source.shape[0] // 10, max_cells // len(problem.inputs))
    return 1, max(min_anchors, affordable_anchors)


def _euclidean_target_distance(problem: Problem) -> float:
    """Return the mean squared Euclidean distance to a target, or raise if there is none."""
    distance = 0.0
    if problem.total_weight:
        distance = problem.mean_target_distance(np.ones_like(problem.variances))
    if not distance:
        raise NothingToLearnError(
            "There is no triplet to learn from: the rows to tell apart are identical."
        )
    return distance


def _choose_metric_solver(
    options: TripletOptions, n_inputs: int, *, max_paper_inputs: int = 10_000
) -> tuple[Penalty, bool]:
    """Return the penalty on M, and whether the step in M works on its factor L.

    The paper's step holds about ten d x d arrays, and decomposes one at every trial, so it takes
    at most ``max_paper_inputs``.
    """
    penalty = options.metric_penalty
    if isinstance(penalty, str):
        penalty = PENALTIES[penalty]
    can_factor = isinstance(penalty, FactoredPenalty)
    if options.solver == "factored" and not can_factor:
        raise InputError(
            f"solver='factored' cannot apply metric_penalty={options.metric_penalty!r}, which "
            "needs all of M. Use solver='auto' or 'paper'."
        )
    factored = can_factor and options.solver != "paper"
    if not factored and n_inputs > max_paper_inputs:
        raise InputError(
            f"solver='paper' forms a matrix of {n_inputs} x {n_inputs}, and takes at most "
            f"{max_paper_inputs} columns. Use the factored solver, with metric_penalty="
            "'frobenius' or 'nuclear'."
        )
    return penalty, factored


def _choose_rank(
    n_components: int | str | None, factored: bool, *, auto_rank: int = 64
) -> int | None:
    """Return the rank of the initial L, or None for full rank.

    A rank above ``auto_rank`` gains nothing on the benchmarks, and a fit's time is proportional to
    the rank.
    """
    if isinstance(n_components, str):
        return auto_rank
    if n_components and not factored:
        # The paper's step cannot bound the rank, so `PreparedFit.to_metric` truncates its result.
        return auto_rank
    return n_components
