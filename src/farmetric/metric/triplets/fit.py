"""From rows, labels and parameters to a problem for the solver, and from its solution to a metric.

Every fit to triplets goes through here, so the rules behind its "auto" stand in one place.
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
from farmetric.metric.triplets.losses import LOSSES, Loss
from farmetric.metric.triplets.objective import Problem
from farmetric.metric.triplets.penalties import PENALTIES, FactoredPenalty, Penalty
from farmetric.metric.triplets.shards.fit_scaling import fit_scaling
from farmetric.metric.triplets.shards.scaling import Scaling
from farmetric.metric.triplets.shards.shard import Shard
from farmetric.metric.triplets.shards.sources import Source, refuse_non_finite
from farmetric.metric.triplets.solver.alternation import Solution
from farmetric.metric.triplets.solver.path import solve_path
from farmetric.metric.triplets.solver.start import first_triplets
from farmetric.metric.triplets.solver.state import Settings
from farmetric.metric.triplets.supervision import Comparisons, Labels

# A higher rank gained nothing on the benchmarks, and a fit's time is proportional to it.
AUTO_RANK = 64
# The automatic weight_alpha for 300 rows of independent columns, and its power in the rows.
_STRENGTH = 1.3e-3
_DECAY = 0.3
# Whoever asks for less than this share of the automatic penalty wants a dense model.
_PRUNING_STRENGTH = 0.4
# The paper's step holds about ten d x d arrays, and decomposes one at every trial.
_MOST_PAPER_INPUTS = 10_000
# So many rows give a column's spread to about 2%, and its weight makes up for the rest. A sparse
# column may show in none of those.
_SCALING_ROWS, _SPARSE_SCALING_ROWS = 2500, 25_000
# float32 cannot see smaller changes in the objective.
_FLOAT32_TOL = 1e-4


class NothingToLearnError(InputError):
    """The rows offer no distance to learn, which a fold can do where the whole table does not."""


@dataclass(frozen=True)
class Recipe:
    """The parameters of `FARM` that shape a fit, with the same defaults."""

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
    max_iter: int = 50
    tol: float = 0.05
    # Whether a vote of neighbours may drop columns that the penalty has kept.
    prunes: bool = True

    @classmethod
    def of(cls, parameters: dict[str, Any], **changes: Any) -> "Recipe":
        names = {field.name for field in fields(cls)}
        return cls(**{name: parameters[name] for name in names & parameters.keys()} | changes)


@dataclass(frozen=True)
class Training:
    """A problem with its first triplets, ready to be solved at any penalty."""

    recipe: Recipe
    problem: Problem
    settings: Settings
    scaling: Scaling
    n_inputs: int
    # The weight_alpha that is as strong, beside this metric_alpha, as the automatic pair.
    safe_alpha: float

    def alpha(self, strength: float) -> float:
        """A multiple of the recipe's weight_alpha."""
        return strength * self.settings.weight_alpha

    def path(
        self, weight_alphas: Sequence[float], report: Callable[[int], None] = lambda _: None
    ) -> Iterator[Solution]:
        settings = replace(self.settings, report=report)
        return solve_path(self.problem, settings, weight_alphas, self.safe_alpha)

    def metric(self, solution: Solution) -> Metric:
        state, scaling = solution.state, self.scaling
        problem = state.problem
        weights = state.weights[problem.groups].astype(np.float64) * problem.unit
        scale, spreads = scaling.scale[problem.inputs], np.sqrt(problem.variances, dtype=np.float64)
        # Rotating L changes no distance, and puts the directions that count for most first.
        factor = state.factor.astype(np.float64)
        spread = (weights * spreads)[:, None] * factor
        axes = np.linalg.eigh(spread.T @ spread)[1][:, ::-1]
        factor = factor @ axes
        factor *= np.where(factor.max(axis=0) < -factor.min(axis=0), -1, 1)
        if not isinstance(self.recipe.n_components, str | None):
            rank = min(self.recipe.n_components, self.n_inputs)
            factor = np.pad(factor[:, :rank], [(0, 0), (0, max(0, rank - factor.shape[1]))])
        if not self.recipe.standardize:
            weights, spreads, scale = weights / scale, spreads * scale, np.ones_like(scale)
        inputs, centre = scaling.inputs[problem.inputs], scaling.centre[problem.inputs]
        return Metric(self.n_inputs, inputs, centre, scale, weights, factor, spreads)


def prepare(
    source: Source,
    target: Labels | Comparisons,
    recipe: Recipe,
    seed: int,
    *,
    names: Any = None,
    groups: Array | None = None,
) -> Training:
    """Standardise and shard the rows, and settle what the recipe leaves to a rule.

    Inputs with equal ``groups`` share a weight.
    """
    problem, scaling = _sharded(source, target, recipe, seed, names, groups)
    penalty, factored = _metric_solver(recipe, len(problem.inputs))
    remine = recipe.remine and problem.neighbourhood is not None
    # A sparse column shows in few rows, and must not be judged on fewer.
    shards, anchors = (4, None) if source.is_sparse else (1, _screening_anchors(source, problem))
    if remine:
        problem, anchors = first_triplets(problem, shards, anchors)
    elif problem.neighbourhood is not None:
        problem, _ = first_triplets(problem, len(problem.shards), None)
    distance = problem.typical_distance(np.ones_like(problem.variances)) if problem.mass else 0
    if not distance:
        raise NothingToLearnError(
            "There is no triplet to learn from: the rows to tell apart are identical."
        )

    # Penalties refer to rows whose mean squared target distance is 1, unless the caller's
    # triplets and units are to be taken exactly as they are.
    exact = problem.neighbourhood is None and not recipe.standardize
    unit = float(scaling.scale[0]) if exact else distance**-0.5
    strength = target.strength * _automatic_strength(problem)
    auto_weight, degree = strength * unit * distance**0.5, penalty.degree or 2.0
    # So that rebalancing moves the starting weights by the same factor for every penalty.
    auto_metric = strength * (2 / 3) ** (2 * degree + 1) / (2 * degree)
    weight_alpha, metric_alpha = (
        auto if isinstance(given, str) else float(given)
        for given, auto in [(recipe.weight_alpha, auto_weight), (recipe.metric_alpha, auto_metric)]
    )
    ratio = auto_metric / metric_alpha if metric_alpha else 1.0
    safe_alpha = auto_weight * ratio ** (1 / (2 * degree))
    rank = recipe.n_components
    settings = Settings(
        weight_alpha=weight_alpha,
        metric_alpha=metric_alpha,
        penalty=penalty,
        factored=factored,
        rank=AUTO_RANK if isinstance(rank, str) or (rank and not factored) else rank,
        remine=remine,
        max_iter=recipe.max_iter,
        tol=recipe.tol,
        seed=seed,
        pruning_alpha=_PRUNING_STRENGTH * safe_alpha if recipe.prunes else np.inf,
        screening_shards=shards,
        screening_anchors=anchors,
    )
    problem = replace(problem, unit=unit)
    return Training(recipe, problem, settings, scaling, source.shape[1], safe_alpha)


def warn_of(solution: Solution, weight_alpha: float, recipe: Recipe) -> None:
    """Say so if a solution is not what was asked for."""
    if solution.emptied:
        warn(
            f"At weight_alpha={weight_alpha:.3g} no column is worth its penalty, so only the "
            "strongest is kept. Lower weight_alpha or metric_alpha; if that does not help, the "
            "columns may say nothing about the target.",
            UserWarning,
        )
    elif not solution.converged:
        warn(
            f"The fit had not converged after max_iter={recipe.max_iter} rounds. "
            f"Raise max_iter, or tol={recipe.tol:g}.",
            ConvergenceWarning,
        )


def _sharded(
    source: Source,
    target: Labels | Comparisons,
    recipe: Recipe,
    seed: int,
    names: Any,
    groups: Array | None,
) -> tuple[Problem, Scaling]:
    n_rows, n_inputs = source.shape
    low, high = source.extremes()
    refuse_non_finite(low, high, names)
    if not (low < high).any():
        raise NothingToLearnError("Every column is constant, so there is no distance to learn.")
    shard_rows = target.deal(n_rows, np.random.default_rng(seed))
    dtype = np.float32 if recipe.tol >= _FLOAT32_TOL else np.float64
    fit = partial(fit_scaling, low=low, high=high, standardize=recipe.standardize, dtype=dtype)
    most = _SPARSE_SCALING_ROWS if source.is_sparse else _SCALING_ROWS
    scaling = source.examine(fit, shard_rows[0][:: 1 + len(shard_rows[0]) // most])
    shards = target.shards(source, shard_rows, scaling)
    groups = np.arange(n_inputs) if groups is None else groups
    variances = shards.map(1, Shard.variances)[0]
    # A column can be constant in the first shard alone.
    variances = np.where(variances > 0, variances, variances.max() / n_rows + 1e-12)
    problem = Problem(
        shards=shards,
        loss=LOSSES[recipe.loss] if isinstance(recipe.loss, str) else recipe.loss,
        neighbourhood=target.neighbourhood(recipe.n_targets, recipe.n_impostors),
        inputs=np.arange(len(scaling.inputs)),
        groups=np.unique(groups[scaling.inputs], return_inverse=True)[1],
        variances=variances.astype(dtype),
        active=1,
        mass=sum(shards.map(1, Shard.mass)),
    )
    return problem, scaling


def _screening_anchors(source: Source, problem: Problem) -> int:
    """1,500, or on a long and narrow table, where more cost little, a tenth of the rows."""
    return max(1500, min(source.shape[0] // 10, 1_500_000 // len(problem.inputs)))


def _automatic_strength(problem: Problem) -> float:
    """Weaker with more rows, and weaker where the columns repeat each other.

    Independent columns are each a chance to fit noise. Columns that overlap share the credit for
    what they say, and the same penalty would thin them out until their noise no longer averages.
    """
    variances, shards = problem.variances, problem.shards
    n_rows = sum(shards.map(len(shards), Shard.size))
    # Fixed probes, since this is a property of the data and should not move with the seed.
    probes = np.random.default_rng(0).choice([-1, 1], (len(variances), 32)).astype(variances.dtype)
    squared_norm = float(np.sum(problem.covariance_times(probes) ** 2, dtype=np.float64)) / 32
    dimensions = float(variances.sum()) ** 2 / max(squared_norm, 1e-30)
    return float(_STRENGTH * (300 / n_rows) ** _DECAY * min(1.0, dimensions / problem.n_groups))


def _metric_solver(recipe: Recipe, width: int) -> tuple[Penalty, bool]:
    """The penalty on M, and whether the factored solver applies it."""
    penalty = recipe.metric_penalty
    penalty = PENALTIES[penalty] if isinstance(penalty, str) else penalty
    factored = recipe.solver != "paper"
    if not isinstance(penalty, FactoredPenalty):
        if recipe.solver == "factored":
            raise InputError(
                f"solver='factored' cannot apply metric_penalty={recipe.metric_penalty!r}, which "
                "needs all of M. Use solver='auto' or 'paper'."
            )
        factored = False
    if not factored and width > _MOST_PAPER_INPUTS:
        raise InputError(
            f"solver='paper' forms a matrix of {width} x {width}, and takes at most "
            f"{_MOST_PAPER_INPUTS} columns. Use the factored solver, with metric_penalty="
            "'frobenius' or 'nuclear'."
        )
    return penalty, factored
