"""The terms of the column effects, and coordinates for them that do not overlap.

Within a curve the coordinates are ever wigglier waves, uncorrelated over the training rows
(Demmler and Reinsch's basis). A prior, a test and a preconditioner are then all diagonal.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from farmetric._core.arrays import Array, Rows
from farmetric.data.tables import Encoding
from farmetric.numerics.threads import blocks
from farmetric.predictor.parts.effects.part import CURVE, FLAT, LEVELS, LINE, Terms

# Knots times inputs times outputs. A table that is too wide for four knots a curve gets lines.
_KNOT_BUDGET = 8192
_FEWEST_KNOTS, _MOST_KNOTS = 4, 128
# Levels times outputs. A fit holds many copies of these, so a larger category is left out.
_MOST_HEIGHTS = 2_000_000
_BLOCK_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Basis:
    """``rotation`` turns coordinates into the coefficients of ``terms``.

    For each coordinate: its term, its rank by wiggliness from 1, its variance over the rows, and
    its ``prior``: each term has its own, but those of an embedding share one.
    """

    terms: Terms
    design: Rows
    rotation: Any
    owners: Array
    ranks: Array
    variances: Array
    priors: Array


def fit_basis(inputs: Rows, encoding: Encoding, n_outputs: int, clock: int | None = None) -> Basis:
    """From values and their encoding with levels, with about the root of the rows as knots.

    The ``clock`` gets one straight piece. A curve would take the last season for the trend.
    """
    n, width = inputs.shape
    budget = _KNOT_BUDGET // (max(1, encoding.is_tabular_input.sum()) * n_outputs)
    most = min(max(int(n**0.5), _FEWEST_KNOTS), _MOST_KNOTS, budget)
    forms, sizes, knots = np.full(width, LINE), np.ones(width, np.intp), [np.zeros(1)] * width
    bends = most >= _FEWEST_KNOTS and not encoding.sparse
    for i, levels in enumerate(encoding.level_counts.tolist()):
        if levels * n_outputs > _MOST_HEIGHTS:
            forms[i] = FLAT
        elif levels:
            forms[i], sizes[i], knots[i] = LEVELS, levels, np.zeros(levels)
        elif i == clock and np.ptp(inputs[:, i]):
            ends = np.array([inputs[:, i].min(), inputs[:, i].max()], float)
            forms[i], sizes[i], knots[i] = CURVE, 2, ends
        elif (
            bends and encoding.is_tabular_input[i] and len(found := _knots(inputs[:, i], most)) > 2
        ):
            forms[i], sizes[i], knots[i] = CURVE, len(found), found
    terms = Terms(encoding, forms, sizes, np.concatenate(knots))
    design = terms.expand(inputs)

    curved = np.repeat(forms == CURVE, sizes)
    # A curve's level belongs to the intercept, so it has one coordinate fewer than knots.
    counts = sizes - (forms == CURVE)
    owners = np.repeat(np.arange(width), counts)
    is_wave = forms[owners] == CURVE
    ranks = np.where(is_wave, 1 + np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners], 1)
    variances = np.ones(len(owners))
    spreads = _mean_squares(design) - (np.ones(n) @ design / n) ** 2
    variances[~is_wave] = np.maximum(spreads[~curved], 0)
    leaders = np.arange(width)
    for coordinates in encoding.embeddings:
        leaders[coordinates] = coordinates[0]
    priors, rotation = np.unique(leaders[owners], return_inverse=True)[1], _rotation(terms, design)
    if encoding.embeddings:
        # Products with a design that is nearly full are ten times as fast if it is dense.
        design = (
            design.toarray() if sparse.issparse(design) and design.shape[1] < 2 * width else design
        )
    return Basis(terms, design, rotation, owners, ranks.astype(float), variances, priors)


def _mean_squares(design: Rows) -> Array:
    cuts = blocks(design.shape[0], _BLOCK_ROWS)
    return np.asarray(
        sum((x * x).sum(axis=0) for x in (design[cut] for cut in cuts)) / design.shape[0]
    )


def _knots(values: Array, most: int) -> Array:
    """Quantiles in which a common value counts little, so that it leaves knots for the rest."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > most:
        running = np.cumsum(np.minimum(counts, max(1, len(values) / (8 * most))))
        inner = np.searchsorted(running, np.linspace(0, running[-1], most)[1:-1])
        distinct = distinct[np.unique([0, *inner, len(distinct) - 1])]
    return np.asarray(distinct, np.float64)


def _rotation(terms: Terms, design: Rows) -> Any:
    if not (terms.forms == CURVE).any():
        return sparse.eye_array(terms.starts[-1], format="csr")
    columns, parts = design.tocsc(), []
    for form, start, stop in zip(terms.forms, terms.starts, terms.starts[1:], strict=False):
        if form != CURVE:
            parts.append(sparse.eye_array(stop - start))
            continue
        hats = columns[:, start:stop]
        # A step between knots costs by its length in the column's unit and in ranks alike.
        lengths = np.diff(terms.knots[start:stop])
        lengths = lengths / lengths.sum() + 1 / len(lengths)
        steps = np.diff(np.eye(stop - start), axis=0)
        overlaps = (hats.T @ hats).toarray() / hats.shape[0]
        parts.append(linalg.eigh(steps.T @ (steps / lengths[:, None]), overlaps)[1][:, 1:])
    return sparse.csr_array(sparse.block_diag(parts))
