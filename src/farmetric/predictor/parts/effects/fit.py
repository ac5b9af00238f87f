"""Fit the column effects, with each term's shrinkage and smoothness set by empirical Bayes.

A fit alternates two steps. L-BFGS minimises the deviance under a ridge penalty on each coordinate.
Then `Hyperprior` estimates each coordinate's prior variance from the residuals, which gives the
next penalties. So a column that says nothing is shrunk to nothing, and no penalty is searched for.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric._core.effort import Effort
from farmetric.numerics.fista import StoppingRule
from farmetric.numerics.lbfgs import lbfgs
from farmetric.numerics.links import LINKS
from farmetric.predictor.parts.effects.basis import Basis
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class FittedEffects:
    """This holds fitted effects, and the state from which another fit can be warm-started.

    Attributes
    ----------
    effects : Effects
    point : ndarray of shape (n_coordinates + 1, n_outputs)
        The coordinates in the `Basis`, and then the intercept of the centred design.
    penalties : ndarray of shape (n_coordinates, 1)
        The ridge penalty of each coordinate.
    """

    effects: Effects
    point: Array
    penalties: Array


@dataclass(frozen=True, eq=False)
class Hyperprior:
    """A coordinate of rank k has the prior variance strength / k^smoothness.

    Each term takes its posterior mean over a grid of those two. The grid's own weights are shared
    by all the terms, and are estimated from them by EM.

    Attributes
    ----------
    strengths, smoothnesses : ndarray
        The axes of the grid.
    uniform_terms : int
        The grid's weights are shrunk towards uniform ones, which count as this many terms.
    em_steps : int
    """

    strengths: Array = field(default_factory=lambda: 10 ** np.arange(-4.5, 2.1, 0.5))
    smoothnesses: Array = field(default_factory=lambda: np.arange(1.0, 5.0))
    uniform_terms: int = 5
    em_steps: int = 10

    def prior_variances(
        self, basis: Basis, signals: Array, precisions: Array, unit_variance: float
    ) -> Array:
        """Return each coordinate's prior variance, given its likelihood with the others fixed.

        That likelihood is Gaussian. ``signals``, of shape (n_coordinates, n_outputs), are its means
        times its ``precisions``. ``unit_variance`` is the variance of a strength of 1.
        """
        has_waves = basis.ranks.max() > 1
        smoothnesses = self.smoothnesses if has_waves else self.smoothnesses[:1]
        grid = unit_variance * self.strengths[:, None] / basis.ranks[:, None, None] ** smoothnesses
        n_coordinates, n_outputs = signals.shape
        grid = grid.reshape(n_coordinates, -1)

        # This is twice the log marginal likelihood of each coordinate at each point of the grid.
        signal_to_noise = grid * precisions[:, None]
        log_evidence = np.vecdot(signals, signals)[:, None] * grid / (1 + signal_to_noise)
        log_evidence -= n_outputs * np.log1p(signal_to_noise)
        group_indicators = sparse.csc_array(
            (np.ones(n_coordinates), basis.prior_groups, np.arange(n_coordinates + 1))
        )
        posteriors = self._posteriors(group_indicators @ log_evidence / 2)
        return np.asarray(np.vecdot(posteriors[basis.prior_groups], grid))

    def _posteriors(self, log_likelihoods: Array) -> Array:
        """Return each prior group's posterior over the grid, while EM fits the grid's weights."""
        likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
        grid_weights = np.ones(likelihoods.shape[1])
        for _ in range(self.em_steps):
            posteriors = likelihoods * grid_weights
            posteriors /= posteriors.sum(axis=1, keepdims=True)
            grid_weights = posteriors.sum(axis=0) + self.uniform_terms / len(grid_weights)
        return np.asarray(posteriors)


class _Deviance:
    """This is the weighted deviance of some rows, as a function of a `FittedEffects.point`.

    The design is rotated and centred implicitly, so that a sparse one stays sparse.
    """

    def __init__(self, basis: Basis, target: Target, rows: Array, link_name: str) -> None:
        target = target.take(rows)
        self.link = LINKS[link_name]
        self.outputs = target.outputs
        # Uneven weights hold less information, so they are scaled to the effective sample size.
        self.weights = target.weights * target.weights.sum() / (target.weights @ target.weights)
        self.total_weight = self.weights.sum()

        self._basis = basis
        self._link_name = link_name
        # For classes, float32 is exact enough, and halves the time of a dense product.
        is_single = self.link.has_fixed_dispersion and not sparse.issparse(basis.design)
        self._dtype = np.float32 if is_single else np.float64
        self._design = basis.design[rows].astype(self._dtype, copy=False)
        self._design_t = self._design.T
        self._rotation_t = basis.rotation.T
        self._means = self._rotation_t @ (self._design_t @ self.weights) / self.total_weight

    def effects(self, point: Array) -> Effects:
        """Convert a point to coefficients and an intercept for the uncentred design."""
        coordinates = point[:-1]
        intercept = point[-1] - self._means @ coordinates
        coefficients = self._basis.rotation @ coordinates
        return Effects(self._basis.terms, coefficients, intercept, self._link_name)

    def scores(self, point: Array) -> Array:
        """Return the rows' linear predictor at a point."""
        effects = self.effects(point)
        coefficients = effects.coefficients.astype(self._dtype, copy=False)
        return np.asarray(self._design @ coefficients + effects.intercept)

    def backpropagate(self, score_gradient: Array) -> Array:
        """Turn a gradient with respect to the scores into one with respect to the point."""
        by_intercept = score_gradient.sum(axis=0)
        by_coefficient = self._design_t @ score_gradient.astype(self._dtype, copy=False)
        by_coordinate = self._rotation_t @ by_coefficient - self._means[:, None] * by_intercept
        return np.vstack([by_coordinate, by_intercept])

    def penalised(
        self, penalties: Array, point: Array, _needs_gradient: bool
    ) -> tuple[float, Array]:
        """Return the value and the gradient of half the deviance plus the ridge penalty."""
        coordinates = point[:-1]
        losses, mean = self.link.deviance(self.scores(point), self.outputs)
        gradient = self.backpropagate((mean - self.outputs) * self.weights[:, None])
        penalty_gradient = coordinates * penalties
        gradient[:-1] += penalty_gradient
        value = losses @ self.weights + np.vdot(penalty_gradient, coordinates) / 2
        return float(value), gradient


def fit_effects(
    basis: Basis,
    target: Target,
    rows: Array,
    link_name: str,
    effort: Effort,
    warm_starts: list[FittedEffects] | None = None,
    *,
    max_cells: int = 4_000_000,
) -> FittedEffects:
    """Fit the effects to some rows of a basis.

    Parameters
    ----------
    basis : Basis
    target : Target
        The target of all the rows of the basis.
    rows : ndarray of int
        The positions of those to learn from.
    link_name : str
        A key of `LINKS`.
    effort : Effort
        Its ``effects_steps`` has the number of L-BFGS steps for each round.
    warm_starts : list of FittedEffects or None
        If given, the fit starts from their mean point, keeps their mean prior variances, and runs
        only the last round.
    max_cells : int
        The rows are thinned to this many rows times outputs, which bounds a fit to many classes.
    """
    stride = 1 + len(rows) * target.n_outputs // max_cells
    deviance = _Deviance(basis, target, rows[::stride], link_name)
    link = deviance.link
    outputs = deviance.outputs
    weights = deviance.weights
    total_weight = deviance.total_weight

    # Half a row keeps the start finite where a fold lacks a class.
    mean_output = (weights @ outputs + 0.5) / (total_weight + 1)
    variance = float(np.mean(weights @ (outputs - mean_output) ** 2)) / total_weight + 1e-12
    unit_variance = variance if link_name == "identity" else link.score_variance
    dispersion = 1.0 if link.has_fixed_dispersion else 0.3 * variance
    curvature = float(link.curvature(mean_output).mean())

    if warm_starts:
        point = np.mean([start.point for start in warm_starts], axis=0)
        penalties = 1 / np.mean([1 / start.penalties for start in warm_starts], axis=0)
        rounds = effort.effects_steps[-1:]
    else:
        coordinates = np.zeros((len(basis.ranks), len(mean_output)))
        point = np.vstack([coordinates, link.scores(mean_output)])
        n_groups = basis.prior_groups.max() + 1
        prior_variances = 2 * unit_variance / n_groups / basis.ranks**2
        penalties = dispersion / prior_variances[:, None]
        rounds = effort.effects_steps

    hyperprior = Hyperprior()
    for round_number, n_steps in enumerate(rounds, 1):
        hessian_diagonal = total_weight * curvature * basis.variances[:, None] + penalties
        preconditioner = 1 / np.vstack([hessian_diagonal, [total_weight * curvature]])
        stopping_rule = StoppingRule(n_steps, effort.effects_tol)
        objective = partial(deviance.penalised, penalties)
        point = lbfgs(objective, point, preconditioner, stopping_rule).point
        if round_number == len(rounds):
            break

        # The residuals update the noise, and then the penalties of the next round.
        mean = link.mean(deviance.scores(point))
        residuals = (outputs - mean) * weights[:, None]
        if link.has_fixed_dispersion:
            curvature = float(np.mean(weights @ link.curvature(mean))) / total_weight + 1e-9
        else:
            n_effective_parameters = np.sum(1 - penalties / hessian_diagonal)
            degrees_of_freedom = max(total_weight - n_effective_parameters, total_weight / 4)
            squared_error = float(np.vdot(residuals, outputs - mean))
            dispersion = squared_error / degrees_of_freedom + 1e-9 * variance
        precisions = total_weight * curvature * basis.variances / dispersion
        likelihood_gradient = deviance.backpropagate(residuals)[:-1] / dispersion
        signals = precisions[:, None] * point[:-1] + likelihood_gradient
        prior_variances = hyperprior.prior_variances(basis, signals, precisions, unit_variance)
        penalties = dispersion / prior_variances[:, None]
    return FittedEffects(deviance.effects(point), point, penalties)


def unexplained_variance(effects: Effects, design: Rows, target: Target) -> float:
    """Return the share of some rows' variance that the effects leave unexplained: 1 − R²."""
    outputs = target.outputs
    weights = target.weights
    residuals = effects.mean(effects.scores(design)) - outputs
    deviations = outputs - np.average(outputs, axis=0, weights=weights)
    return float(np.sum(weights @ residuals**2) / (np.sum(weights @ deviations**2) + 1e-12))
