"""Fit the column effects, each term as strong and as wiggly as the rows bear out.

A coordinate of rank k has the prior variance strength / k^smoothness. Each term takes its mean over
a grid of those two, weighted by the evidence of its own residuals and by what the other terms
prefer. So a column that says nothing is shrunk to nothing, and no penalty is searched for.
"""

from dataclasses import dataclass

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

_STRENGTHS = 10 ** np.arange(-4.5, 2.1, 0.5)
_SMOOTHNESSES = np.arange(1.0, 5.0)
# The grid's even prior counts as so many terms, against those of the table.
_PRIOR_TERMS = 5
# Rows times outputs, which bounds a fit to very many classes.
_MOST_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class FittedEffects:
    """With what a further fit starts from: the coordinates, then the intercept, and penalties."""

    effects: Effects
    point: Array
    penalties: Array


def fit_effects(
    basis: Basis,
    target: Target,
    rows: Array,
    link_name: str,
    effort: Effort,
    earlier: list[FittedEffects] | None = None,
) -> FittedEffects:
    """On some rows of the basis. Given ``earlier`` fits, it keeps their penalties."""
    rows = rows[:: 1 + len(rows) * target.n_outputs // _MOST_CELLS]
    link, design, target = LINKS[link_name], basis.design[rows], target.take(rows)
    # Uneven weights hold less evidence than as many even ones.
    weights = target.weights * target.weights.sum() / (target.weights @ target.weights)
    outputs, total, rotation = target.outputs, weights.sum(), basis.rotation
    # For classes, float32 is exact enough, and halves the time of a dense product.
    real = np.float32 if link.has_fixed_dispersion and not sparse.issparse(design) else np.float64
    design = design.astype(real, copy=False)
    across, back = design.T, rotation.T
    means = back @ (across @ weights) / total
    # Half a row keeps the start finite where a fold lacks a class.
    average = (weights @ outputs + 0.5) / (total + 1)
    variance = float(np.mean(weights @ (outputs - average) ** 2)) / total + 1e-12
    unit = variance if link_name == "identity" else link.score_variance
    dispersion = 1.0 if link.has_fixed_dispersion else 0.3 * variance
    curvature = float(link.curvature(average).mean())

    def effects(point: Array) -> Effects:
        intercept = point[-1] - means @ point[:-1]
        return Effects(basis.terms, rotation @ point[:-1], intercept, link_name)

    def scores(point: Array) -> Array:
        now = effects(point)
        return np.asarray(design @ now.coefficients.astype(real, copy=False) + now.intercept)

    def pulls(residuals: Array) -> Array:
        totals = residuals.sum(axis=0)
        return np.vstack(
            [back @ (across @ residuals.astype(real, copy=False)) - means[:, None] * totals, totals]
        )

    def objective(point: Array) -> tuple[float, Array]:
        losses, mean = link.deviance(scores(point), outputs)
        gradient, shrinking = pulls((mean - outputs) * weights[:, None]), point[:-1] * penalties
        gradient[:-1] += shrinking
        return float(losses @ weights + np.vdot(shrinking, point[:-1]) / 2), gradient

    if earlier:
        point = np.mean([each.point for each in earlier], axis=0)
        penalties = 1 / np.mean([1 / each.penalties for each in earlier], axis=0)
    else:
        point = np.vstack([np.zeros((len(means), len(average))), link.scores(average)])
        priors = 2 * unit / (basis.priors.max() + 1) / basis.ranks**2
        penalties = dispersion / priors[:, None]
    fits = effort.effects_steps[-1:] if earlier else effort.effects_steps
    for number, steps in enumerate(fits, 1):
        stiffness = total * curvature * basis.variances[:, None] + penalties
        point = lbfgs(
            lambda point, _: objective(point),
            point,
            1 / np.vstack([stiffness, [total * curvature]]),
            StoppingRule(steps, effort.effects_tol),
        ).point
        if number == len(fits):
            break
        mean = link.mean(scores(point))
        residuals = (outputs - mean) * weights[:, None]
        if link.has_fixed_dispersion:
            curvature = float(np.mean(weights @ link.curvature(mean))) / total + 1e-9
        else:
            spare = max(total - np.sum(1 - penalties / stiffness), total / 4)
            dispersion = float(np.vdot(residuals, outputs - mean)) / spare + 1e-9 * variance
        precisions = total * curvature * basis.variances / dispersion
        signals = precisions[:, None] * point[:-1] + pulls(residuals)[:-1] / dispersion
        penalties = dispersion / _priors(basis, signals, precisions, unit)[:, None]
    return FittedEffects(effects(point), point, penalties)


def unexplained(effects: Effects, design: Rows, target: Target) -> float:
    """The squared error of the effects on some rows, as a share of their variance."""
    outputs, weights = target.outputs, target.weights
    residuals = effects.mean(effects.scores(design)) - outputs
    deviations = outputs - np.average(outputs, 0, weights)
    return float(np.sum(weights @ residuals**2) / (np.sum(weights @ deviations**2) + 1e-12))


def _priors(basis: Basis, signals: Array, precisions: Array, unit: float) -> Array:
    """Each coordinate's variance, given what the rows say of it with the others held still."""
    smoothnesses = _SMOOTHNESSES[: len(_SMOOTHNESSES) if basis.ranks.max() > 1 else 1]
    grid = unit * _STRENGTHS[:, None] / basis.ranks[:, None, None] ** smoothnesses
    grid = grid.reshape(len(grid), -1)
    gains = grid * precisions[:, None]
    evidence = np.vecdot(signals, signals)[:, None] * grid / (1 + gains)
    evidence -= signals.shape[1] * np.log1p(gains)
    members = sparse.csc_array((np.ones(len(grid)), basis.priors, np.arange(len(grid) + 1)))
    evidence = members @ evidence / 2
    likelihoods = np.exp(evidence - evidence.max(axis=1, keepdims=True))
    shares = np.ones(grid.shape[1])
    for _ in range(10):
        beliefs = likelihoods * shares
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        shares = beliefs.sum(axis=0) + _PRIOR_TERMS / len(shares)
    return np.asarray(np.vecdot(beliefs[basis.priors], grid))
