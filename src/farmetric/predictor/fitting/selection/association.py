"""Tests of whether a column has an effect, alone or beside the others.

The statistic sums the squared covariances of the target with a column's coordinates, the smooth
ones counting most. Under chance it is a weighted sum of χ² variables, which is matched to one χ²
by its first three moments (Liu, Tang and Zhang's approximation). Where rows go together in
clusters, it is first divided by the factor that this adds to its mean (as Rao and Scott do).
"""

import numpy as np
from scipy import special

from farmetric._core.arrays import Array, dense
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.links import LINKS
from farmetric.predictor.parts.effects.basis import Basis
from farmetric.predictor.parts.effects.fit import FittedEffects
from farmetric.predictor.parts.effects.part import LEVELS

# Products are tested of a curve's smoothest waves, and of the levels with this share of the rows.
_PAIRED_WAVES, _PAIRED_SHARE = 3, 0.03


def crowding(basis: Basis, rows: Array, clusters: Clusters) -> Array:
    """For each column, how many others of a row's cluster share its value, in effect.

    That is all of them for a column that is constant within a cluster, and none for a free one.
    """
    design, terms = basis.design[rows], basis.terms
    means = np.asarray(design.mean(axis=0)).ravel() @ basis.rotation
    sums = (clusters.indicator_matrix @ design) @ basis.rotation
    squares = np.asarray((sums * sums).sum(axis=0)).ravel() - 2 * means * (clusters.sizes @ sums)
    squares += means**2 * (clusters.sizes @ clusters.sizes)
    columns = terms.encoding.sources.searchsorted(terms.encoding.groups)[basis.owners]
    between, alone = (
        np.bincount(columns, x * basis.ranks**-1.5) for x in (squares / len(rows), basis.variances)
    )
    return np.asarray(np.maximum(between / np.maximum(alone, 1e-12) - 1, 0))


def p_values_alone(basis: Basis, rows: Array, outputs: Array, shared: Array | float = 0.0) -> Array:
    """For each column of the encoding, the p-value of its effect on these rows' outputs.

    ``shared`` is each column's `crowding` times the covariance of two rows of a cluster.
    """
    return _p_values(basis, rows, outputs, 0.0, 1.0, shared)


def p_values_beside(
    basis: Basis, rows: Array, outputs: Array, fitted: FittedEffects, shared: Array | float = 0.0
) -> Array:
    """The same, for what the other columns' effects leave unexplained."""
    effects, n = fitted.effects, len(rows)
    mean = effects.mean(effects.scores(basis.design[rows]))
    curvatures = LINKS[effects.link].curvature(mean).mean() * basis.variances[:, None]
    # The residuals are smaller than the noise by what the effects have fitted of it.
    spent = np.sum(n * curvatures / (n * curvatures + fitted.penalties))
    inflation = n / max(n - spent, n / 4)
    return _p_values(basis, rows, outputs - mean, curvatures * fitted.point[:-1], inflation, shared)


def p_values_in_pairs(
    basis: Basis, rows: Array, residuals: Array, tested: Array, factors: Array
) -> Array:
    """For each ``tested`` column, the p-value that it acts on the residuals together with another.

    The statistic is the residuals' squared covariance with the products of two columns' leading
    coordinates. Both sides are whitened, so that it is about a χ². Clusters multiply a column's
    statistic by its entry of ``factors``, and a pair's by the lesser of the two.
    """
    terms = basis.terms
    columns = terms.encoding.sources.searchsorted(terms.encoding.groups)[basis.owners]
    is_leading = np.where(
        terms.forms[basis.owners] == LEVELS,
        basis.variances >= _PAIRED_SHARE,
        (basis.ranks <= _PAIRED_WAVES) & terms.encoding.is_tabular_input[basis.owners],
    )
    values, columns = basis.design[rows] @ basis.rotation[:, is_leading], columns[is_leading]
    values = dense(values)
    values = values - values.mean(axis=0)
    # Of several outputs, the direction in which most is left to explain.
    residual = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -1:]

    def whitened(chosen: Array, scale: Array | float) -> tuple[Array, Array]:
        """Orthonormal coordinates for each chosen column, and a mask of whose each one is."""
        own = [_orthonormal(values[:, columns == column] * scale) for column in chosen]
        owners = np.repeat(chosen, [each.shape[1] for each in own])
        return np.hstack(own, dtype=np.float32), (owners == chosen[:, None]).astype(float)

    partners = np.union1d(tested, columns)
    (left, ours), (right, theirs) = whitened(tested, 1.0), whitened(partners, residual)
    # Where two rare values meet in a few rows, the product's own scatter keeps it from counting.
    scatter = np.maximum((left * left).T @ (right * right), 1 / len(rows))
    statistics = ours @ ((left.T @ right) ** 2 / scatter) @ theirs.T
    statistics[tested[:, None] == partners] = 0
    statistics /= np.minimum.outer(factors[tested], factors[partners])
    freedom = np.maximum(np.outer(ours.sum(axis=1), theirs.sum(axis=1)), 1)
    return np.asarray(special.chdtrc(freedom, statistics).min(axis=1) * len(partners))


def _orthonormal(values: Array) -> Array:
    variances, axes = np.linalg.eigh(values.T @ values)
    kept = variances > 1e-8 * variances.max(initial=0)
    return np.asarray(values @ (axes[:, kept] / np.sqrt(variances[kept])))


def _p_values(
    basis: Basis,
    rows: Array,
    outputs: Array,
    explained: Array | float,
    inflation: float,
    shared: Array | float,
) -> Array:
    terms, n = basis.terms, len(rows)
    outputs = outputs - outputs.mean(axis=0)
    covariances = basis.rotation.T @ (basis.design[rows].T @ outputs) / n + explained
    emphasis = basis.ranks**-1.5
    columns = np.searchsorted(terms.encoding.sources, terms.encoding.groups)
    statistics = np.bincount(
        columns[basis.owners], n * emphasis * np.vecdot(covariances, covariances)
    )

    # The sums of the first three powers of each term's eigenvalues. Levels exclude each other,
    # so theirs are those of diag(p) − ppᵀ.
    powers = [np.bincount(basis.owners, (emphasis * basis.variances) ** k) for k in (1, 2, 3)]
    shares = np.asarray(basis.design.mean(axis=0))
    for term in np.flatnonzero(terms.forms == LEVELS):
        p = shares[terms.starts[term] : terms.starts[term + 1]]
        s2, s3, s4 = (np.sum(p**k) for k in (2, 3, 4))
        powers[1][term] = s2 - 2 * s3 + s2**2
        powers[2][term] = s3 - 3 * s4 + 3 * s2 * s3 - s2**3
    spectrum = inflation * np.linalg.eigvalsh(outputs.T @ outputs / n).clip(0)
    statistics = statistics / (1 + shared / (spectrum.sum() or 1))
    first, second, third = (
        np.bincount(columns, each) * np.sum(spectrum**k) for k, each in enumerate(powers, 1)
    )
    varies = (second > 0) & (third > 0)
    freedom = (second[varies] / third[varies]) ** 2 * second[varies]
    scores = (statistics - first)[varies] * np.sqrt(freedom / second[varies]) + freedom
    p_values = np.ones(len(statistics))
    p_values[varies] = special.chdtrc(freedom, np.maximum(scores, 0))
    return p_values
