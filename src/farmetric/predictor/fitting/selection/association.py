"""Test whether a column has an effect: alone, or given the other columns.

The statistic sums the squared covariances of the target with a column's coordinates in a `Basis`,
the smooth ones counting most. Under the null hypothesis it is a weighted sum of χ² variables, which
is matched to one χ² by its first three moments (Liu, Tang and Zhang's approximation). Where rows
are correlated in clusters, it is first divided by its design effect (as Rao and Scott do).

Throughout, ``rows`` are positions in the basis's design, and the targets or residuals of those rows
have the shape (n_rows, n_outputs). Columns are numbered as in the encoding's ``sources``.
"""

import numpy as np
from scipy import special

from farmetric._core.arrays import Array, dense
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.links import LINKS
from farmetric.predictor.parts.effects.basis import Basis
from farmetric.predictor.parts.effects.fit import FittedEffects
from farmetric.predictor.parts.effects.part import LEVELS


def effective_cluster_mates(basis: Basis, rows: Array, clusters: Clusters) -> Array:
    """Return, for each column, how many other rows of a row's cluster share its value in effect.

    That is all of them for a column that is constant within clusters, and none for one that is
    independent of the clusters.
    """
    design = basis.design[rows]
    means = np.asarray(design.mean(axis=0)).ravel() @ basis.rotation
    sums = (clusters.indicator_matrix @ design) @ basis.rotation
    # The square of each cluster's centred sum is expanded, so that a sparse design stays sparse.
    squares = np.asarray((sums * sums).sum(axis=0)).ravel() - 2 * means * (clusters.sizes @ sums)
    squares += means**2 * (clusters.sizes @ clusters.sizes)
    columns = _term_columns(basis)[basis.term_indices]
    weights = _smoothness_weights(basis)
    clustered_variances = np.bincount(columns, squares / len(rows) * weights)
    independent_variances = np.bincount(columns, basis.variances * weights)
    design_effects = clustered_variances / np.maximum(independent_variances, 1e-12)
    return np.asarray(np.maximum(design_effects - 1, 0))


def marginal_p_values(
    basis: Basis, rows: Array, outputs: Array, cluster_variances: Array | float = 0.0
) -> Array:
    """Return the p-value of each column's marginal effect on the outputs.

    ``cluster_variances`` is what clustering adds to the outputs' variance: each column's
    `effective_cluster_mates` times the covariance of two rows of a cluster.
    """
    return _p_values(basis, rows, outputs, cluster_variances)


def conditional_p_values(
    basis: Basis,
    rows: Array,
    outputs: Array,
    fitted: FittedEffects,
    cluster_variances: Array | float = 0.0,
) -> Array:
    """Return the p-value of each column's effect, given the ``fitted`` effects of the others.

    ``cluster_variances`` is as in `marginal_p_values`, but for the residuals.
    """
    effects = fitted.effects
    n_rows = len(rows)
    predictions = effects.mean(effects.scores(basis.design[rows]))
    curvatures = LINKS[effects.link].curvature(predictions).mean() * basis.variances[:, None]
    # The residuals are smaller than the noise by the degrees of freedom that the effects used.
    fitted_dof = np.sum(n_rows * curvatures / (n_rows * curvatures + fitted.penalties))
    return _p_values(
        basis,
        rows,
        outputs - predictions,
        cluster_variances,
        fitted_covariances=curvatures * fitted.point[:-1],
        noise_inflation=n_rows / max(n_rows - fitted_dof, n_rows / 4),
    )


def leading_coordinates(
    basis: Basis, rows: Array, max_rank: int, *, min_level_variance: float = 0.03
) -> tuple[Array, Array]:
    """Return the centred coordinates whose products are tested, and the column of each.

    They are a curve's ``max_rank`` smoothest coordinates, and the levels whose indicator has at
    least ``min_level_variance``, which for a rare level is about its share of the rows.
    """
    terms = basis.terms
    is_leading = np.where(
        terms.forms[basis.term_indices] == LEVELS,
        basis.variances >= min_level_variance,
        (basis.ranks <= max_rank) & terms.encoding.is_tabular_input[basis.term_indices],
    )
    coordinates = dense(basis.design[rows] @ basis.rotation[:, is_leading])
    columns = _term_columns(basis)[basis.term_indices]
    return coordinates - coordinates.mean(axis=0), columns[is_leading]


def _term_columns(basis: Basis) -> Array:
    """Return the column of each of the basis's terms."""
    encoding = basis.terms.encoding
    return np.asarray(encoding.sources.searchsorted(encoding.groups))


def _smoothness_weights(basis: Basis) -> Array:
    """Return each coordinate's weight in the statistic, which falls as it gets wigglier."""
    return np.asarray(basis.ranks**-1.5)


def _p_values(
    basis: Basis,
    rows: Array,
    outputs: Array,
    cluster_variances: Array | float,
    fitted_covariances: Array | float = 0.0,
    noise_inflation: float = 1.0,
) -> Array:
    """Compute each column's statistic, and return its p-value.

    If the outputs are residuals, ``fitted_covariances`` adds back what each coordinate's own effect
    explained, and ``noise_inflation`` scales their variance up to that of the noise.
    """
    n_rows = len(rows)
    outputs = outputs - outputs.mean(axis=0)
    covariances = basis.rotation.T @ (basis.design[rows].T @ outputs) / n_rows + fitted_covariances
    contributions = n_rows * _smoothness_weights(basis) * np.vecdot(covariances, covariances)
    term_columns = _term_columns(basis)
    statistics = np.bincount(term_columns[basis.term_indices], contributions)

    noise_spectrum = noise_inflation * np.linalg.eigvalsh(outputs.T @ outputs / n_rows).clip(0)
    design_effects = 1 + cluster_variances / (noise_spectrum.sum() or 1)
    power_sums = [
        np.bincount(term_columns, term_sums) * np.sum(noise_spectrum**power)
        for power, term_sums in enumerate(_eigenvalue_power_sums(basis), 1)
    ]
    return _weighted_chi2_tail(statistics / design_effects, *power_sums)


def _eigenvalue_power_sums(basis: Basis) -> tuple[Array, Array, Array]:
    """Return the sums of the eigenvalues of each term's covariance, of their squares and cubes."""
    terms = basis.terms
    eigenvalues = _smoothness_weights(basis) * basis.variances
    sums, squares, cubes = (
        np.bincount(basis.term_indices, eigenvalues**power) for power in (1, 2, 3)
    )
    # Levels exclude each other, so with shares p their covariance is diag(p) − ppᵀ.
    design_means = np.asarray(basis.design.mean(axis=0))
    for term in np.flatnonzero(terms.forms == LEVELS):
        shares = design_means[terms.starts[term] : terms.starts[term + 1]]
        sum_p2, sum_p3, sum_p4 = (np.sum(shares**power) for power in (2, 3, 4))
        squares[term] = sum_p2 - 2 * sum_p3 + sum_p2**2
        cubes[term] = sum_p3 - 3 * sum_p4 + 3 * sum_p2 * sum_p3 - sum_p2**3
    return sums, squares, cubes


def _weighted_chi2_tail(statistics: Array, sums: Array, squares: Array, cubes: Array) -> Array:
    """Return the upper tail probabilities of weighted sums of χ² variables.

    Each is described by the sum of its weights, of their squares and of their cubes.
    """
    varies = (squares > 0) & (cubes > 0)
    dof = (squares[varies] / cubes[varies]) ** 2 * squares[varies]
    matched = (statistics - sums)[varies] * np.sqrt(dof / squares[varies]) + dof
    p_values = np.ones(len(statistics))
    p_values[varies] = special.chdtrc(dof, np.maximum(matched, 0))
    return p_values
