"""Tests of whether a column has an effect, alone or beside the others.

The statistic sums the squared covariances of the target with a column's coordinates, the smooth
ones counting most. Under chance it is a weighted sum of χ² variables, which is matched to one χ²
by its first three moments (Liu, Tang and Zhang's approximation).
"""

import numpy as np
from scipy import sparse, special

from farmetric.arrays import Array, Rows
from farmetric.model.effects import LEVELS
from farmetric.objective.links import LINKS
from farmetric.search.exact import nearest
from farmetric.training.basis import Basis
from farmetric.training.effects import FittedEffects

_NEARBY = 10


def chances_alone(basis: Basis, rows: Array, outputs: Array) -> Array:
    """For each column of the encoding, the p-value of its effect on these rows' outputs."""
    return _chances(basis, rows, outputs, 0.0, 1.0)


def chances_beside(basis: Basis, rows: Array, outputs: Array, fitted: FittedEffects) -> Array:
    """The same, for what the other columns' effects leave unexplained."""
    effects, n = fitted.effects, len(rows)
    mean = effects.mean(effects.scores(basis.design[rows]))
    curvatures = LINKS[effects.link].curvature(mean).mean() * basis.variances[:, None]
    # The residuals are smaller than the noise by what the effects have fitted of it.
    spent = np.sum(n * curvatures / (n * curvatures + fitted.penalties))
    inflation = n / max(n - spent, n / 4)
    return _chances(basis, rows, outputs - mean, curvatures * fitted.point[:-1], inflation)


def chances_nearby(points: Array, residuals: Array, inputs: Rows, columns: Array) -> Array:
    """For each column, the p-value that near rows which agree in it have more alike residuals.

    That finds a column which only changes what others do. ``points`` must not depend on the
    tested inputs, whose ``columns`` ascend from 0.
    """
    own = np.arange(len(points))
    near = nearest(points, points, min(_NEARBY, len(points) - 1), own=own)[1]
    residuals = residuals - residuals[near].mean(axis=1)
    first, second = np.unique(np.sort([np.repeat(own, near.shape[1]), near.ravel()], 0), axis=1)
    likeness = np.vecdot(residuals[first], residuals[second])
    likeness /= np.linalg.norm(likeness) or 1
    scores = np.zeros(columns[-1] + 1)
    for column in range(len(scores)):
        values = inputs[:, columns == column]
        values = values.toarray() if sparse.issparse(values) else values
        values = values - values.mean(axis=0)
        terms = likeness * np.vecdot(values[first], values[second])
        scores[column] = terms.sum() / (np.linalg.norm(terms) or 1)
    # Triangles of neighbours skew the sum, as they would a χ² with so many degrees of freedom.
    pairs = sparse.csr_array((likeness, (first, second)), (len(own), len(own)))
    freedom = 8 / max(6 * ((pairs @ pairs) * pairs).sum(), 0.01) ** 2
    return np.asarray(
        special.chdtrc(freedom, np.maximum(freedom + scores * (2 * freedom) ** 0.5, 0))
    )


def _chances(
    basis: Basis, rows: Array, outputs: Array, explained: Array | float, inflation: float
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
    first, second, third = (
        np.bincount(columns, each) * np.sum(spectrum**k) for k, each in enumerate(powers, 1)
    )
    varies = (second > 0) & (third > 0)
    freedom = (second[varies] / third[varies]) ** 2 * second[varies]
    scores = (statistics - first)[varies] * np.sqrt(freedom / second[varies]) + freedom
    chances = np.ones(len(statistics))
    chances[varies] = special.chdtrc(freedom, np.maximum(scores, 0))
    return chances
