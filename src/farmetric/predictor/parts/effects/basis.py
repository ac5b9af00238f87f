"""Choose the terms of the column effects, and the coordinates in which they are fitted.

A curve is fitted in the Demmler-Reinsch basis: its coordinates are ever wigglier waves, which are
uncorrelated over the training rows. A smoothness prior, a test and a preconditioner are then all
diagonal. The coordinates of any other term are its coefficients.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables import Encoding
from farmetric.numerics.threads import blocks
from farmetric.predictor.parts.effects.part import CURVE, FLAT, LEVELS, LINE, Terms


@dataclass(frozen=True, eq=False)
class Basis:
    """A basis holds the terms, the training rows' design, and the coordinates of a fit.

    Attributes
    ----------
    terms : Terms
    design : ndarray or csr_array of shape (n_rows, n_coefficients)
    rotation : csr_array of shape (n_coefficients, n_coordinates)
        It maps coordinates to coefficients.
    term_indices : ndarray of shape (n_coordinates,)
        The index of each coordinate's term.
    ranks : ndarray of shape (n_coordinates,)
        A wave's rank within its curve, from 1 for the smoothest. Any other coordinate has 1.
    variances : ndarray of shape (n_coordinates,)
        Each coordinate's variance over the rows.
    prior_groups : ndarray of shape (n_coordinates,)
        Coordinates with the same code share a prior. Each term has its own code, except that all
        the terms of a text or a vector share one.
    """

    terms: Terms
    design: Rows
    rotation: Any
    term_indices: Array
    ranks: Array
    variances: Array
    prior_groups: Array


@dataclass(frozen=True)
class TermChooser:
    """The chooser gives each value a form, and a curve about √n_rows knots, within these limits.

    Attributes
    ----------
    min_knots, max_knots : int
        The bounds of that number of knots.
    knot_budget : int
        The most knots times values times outputs. If that leaves a curve fewer than ``min_knots``,
        the numbers get lines.
    level_budget : int
        The most levels times outputs of one category. A fit holds many copies of the coefficients,
        so a larger category is left out.
    """

    min_knots: int = 4
    max_knots: int = 128
    knot_budget: int = 8192
    level_budget: int = 2_000_000

    def choose(
        self, values: Rows, encoding: Encoding, n_outputs: int, time_position: int | None = None
    ) -> Terms:
        """Return the terms for training rows with these values."""
        n_rows, n_terms = values.shape
        affordable = self.knot_budget // (max(1, encoding.is_tabular_input.sum()) * n_outputs)
        n_knots = min(max(int(n_rows**0.5), self.min_knots), self.max_knots, affordable)
        allows_curves = n_knots >= self.min_knots and not encoding.sparse

        forms = np.full(n_terms, LINE)
        # Each term has one knot for each coefficient, though only a curve uses them.
        knots = [np.zeros(1)] * n_terms
        for term, n_levels in enumerate(encoding.level_counts.tolist()):
            if n_levels * n_outputs > self.level_budget:
                forms[term] = FLAT
            elif n_levels:
                forms[term] = LEVELS
                knots[term] = np.zeros(n_levels)
            elif term == time_position and np.ptp(values[:, term]):
                # The time gets one straight piece. More would take the last season for the trend.
                forms[term] = CURVE
                knots[term] = np.array([values[:, term].min(), values[:, term].max()], float)
            elif allows_curves and encoding.is_tabular_input[term]:
                quantiles = _quantile_knots(values[:, term], n_knots)
                if len(quantiles) > 2:
                    forms[term] = CURVE
                    knots[term] = quantiles
        sizes = np.fromiter(map(len, knots), np.intp, n_terms)
        return Terms(encoding, forms, sizes, np.concatenate(knots))


def fit_basis(
    values: Rows, encoding: Encoding, n_outputs: int, time_position: int | None = None
) -> Basis:
    """Choose the terms for training rows with these values, and compute their coordinates.

    ``encoding`` is that of the values. ``time_position`` says which of them, if any, is the time.
    """
    n_terms = values.shape[1]
    terms = TermChooser().choose(values, encoding, n_outputs, time_position)
    design = terms.expand(values)

    is_curve = terms.forms == CURVE
    # A curve's mean belongs to the intercept, so it has one coordinate fewer than knots.
    n_coordinates = terms.sizes - is_curve
    owners = np.repeat(np.arange(n_terms), n_coordinates)
    is_wave = is_curve[owners]
    first_coordinates = np.cumsum(n_coordinates) - n_coordinates
    ranks = np.where(is_wave, 1 + np.arange(len(owners)) - first_coordinates[owners], 1)

    # The waves are scaled to a variance of 1.
    variances = np.ones(len(owners))
    is_knot = np.repeat(is_curve, terms.sizes)
    variances[~is_wave] = _column_variances(design)[~is_knot]

    prior_groups = _prior_groups(encoding, owners, n_terms)
    rotation = _rotation(terms, design)
    if encoding.embeddings and sparse.issparse(design) and design.shape[1] < 2 * n_terms:
        # Products with a design that is nearly full are ten times as fast if it is dense.
        design = design.toarray()
    return Basis(terms, design, rotation, owners, ranks.astype(float), variances, prior_groups)


def _quantile_knots(values: Array, max_knots: int) -> Array:
    """Return the distinct values or, if they are too many, quantiles that include both extremes."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > max_knots:
        # A common value's count is capped, so that it leaves knots for the other values.
        max_count = max(1, len(values) / (8 * max_knots))
        cumulative = np.cumsum(np.minimum(counts, max_count))
        interior = np.searchsorted(cumulative, np.linspace(0, cumulative[-1], max_knots)[1:-1])
        distinct = distinct[np.unique([0, *interior, len(distinct) - 1])]
    return np.asarray(distinct, np.float64)


def _column_variances(design: Rows, block_rows: int = 10_000) -> Array:
    """Return the variance of each column of a dense or sparse design, without a full copy."""
    n_rows = design.shape[0]
    row_blocks = (design[rows] for rows in blocks(n_rows, block_rows))
    sums_of_squares = sum((block * block).sum(axis=0) for block in row_blocks)
    means = np.ones(n_rows) @ design / n_rows
    return np.asarray(np.maximum(sums_of_squares / n_rows - means**2, 0))


def _prior_groups(encoding: Encoding, owners: Array, n_terms: int) -> Array:
    """Return `Basis.prior_groups` for coordinates that belong to these terms."""
    representatives = np.arange(n_terms)
    for embedding_terms in encoding.embeddings:
        representatives[embedding_terms] = embedding_terms[0]
    return np.unique(representatives[owners], return_inverse=True)[1]


def _rotation(terms: Terms, design: Rows) -> Any:
    """Return `Basis.rotation`, which is block diagonal with one block for each term."""
    if not (terms.forms == CURVE).any():
        return sparse.eye_array(terms.starts[-1], format="csr")
    by_column = design.tocsc()
    diagonal_blocks = []
    for term, form in enumerate(terms.forms):
        if form == CURVE:
            span = terms.span(term)
            diagonal_blocks.append(_waves(by_column[:, span], terms.knots[span]))
        else:
            diagonal_blocks.append(sparse.eye_array(terms.sizes[term]))
    return sparse.csr_array(sparse.block_diag(diagonal_blocks))


def _waves(curve_design: Any, knots: Array) -> Array:
    """Return the heights of a curve's waves at its knots, of shape (n_knots, n_knots - 1).

    They are the eigenvectors of the roughness penalty, relative to the design's Gram matrix.
    """
    # The gap between two knots is measured in the column's unit and in ranks alike.
    gaps = np.diff(knots)
    gaps = gaps / gaps.sum() + 1 / len(gaps)
    differences = np.diff(np.eye(len(knots)), axis=0)
    roughness = differences.T @ (differences / gaps[:, None])
    gram = (curve_design.T @ curve_design).toarray() / curve_design.shape[0]
    _, eigenvectors = linalg.eigh(roughness, gram)
    # The first one is the constant.
    return np.asarray(eigenvectors[:, 1:])
