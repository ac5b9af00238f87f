"""Predict with an additive model: a curve for each number, and a coefficient for each level."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
from scipy import sparse

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Floats, Indices, Rows, dense
from farmetric.data.tables import Encoding
from farmetric.numerics.links import LINKS
from farmetric.numerics.threads import blocks
from farmetric.predictor.parts.base import Part, PartOutput
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target

# These are the forms of a term, by the codes that a model file stores.
# A line has one coefficient, its slope.
LINE = 0
# A curve has a coefficient for its height at each knot. It is linear between knots, flat beyond.
CURVE = 1
# A category has a coefficient for each level. An unseen level has no effect.
LEVELS = 2
# A category with too many levels has no effect at all, and one unused coefficient.
FLAT = 3
_N_FORMS = 4


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms expand encoded values into a design matrix. There is one term for each value.

    Attributes
    ----------
    encoding : Encoding
        The encoding of the values, in which a category is the index of its level.
    forms : ndarray of shape (n_terms,)
        Each term's form: `LINE`, `CURVE`, `LEVELS` or `FLAT`.
    sizes : ndarray of shape (n_terms,)
        Each term's number of coefficients.
    knots : ndarray of shape (n_coefficients,)
        The knot of each coefficient of a curve. The other entries mean nothing.
    block_cells : int
        About this many values are expanded at a time, which bounds the memory.
    """

    block_cells: ClassVar[int] = 1 << 19

    encoding: Encoding
    forms: Indices
    sizes: Indices
    knots: Floats

    @cached_property
    def starts(self) -> Array:
        """Return the index of each term's first coefficient, and then the number of them all."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def groups(self) -> Array:
        """Return, for each coefficient, the position of its column in the training table."""
        return np.repeat(self.encoding.groups, self.sizes)

    def span(self, term: int) -> slice:
        """Return the slice of the coefficients, or of the knots, that belongs to a term."""
        return slice(self.starts[term], self.starts[term + 1])

    def expand(self, values: Rows) -> Rows:
        """Return the design matrix of rows with these values, of shape (n_rows, n_coefficients)."""
        has_only_lines = not self.forms.any()
        if has_only_lines:
            return values.astype(np.float64)
        n_rows, n_terms = values.shape
        row_blocks = blocks(n_rows, max(1, self.block_cells // n_terms))
        if len(row_blocks) > 1:
            return sparse.vstack([self.expand(values[block]) for block in row_blocks], "csr")

        entries, columns = self._entries(values)
        index_type = np.int32 if columns.size < 2**31 else np.intp
        row_starts = np.arange(n_rows + 1, dtype=index_type) * (2 * n_terms)
        entries = entries.reshape(-1, n_rows).T.ravel()
        columns = columns.reshape(-1, n_rows).T.ravel()
        design = sparse.csr_array((entries, columns, row_starts), (n_rows, self.starts[-1]))
        design.eliminate_zeros()
        return design

    def _entries(self, values: Array) -> tuple[Array, Array]:
        """Return the entries of the design and their columns, both of shape (n_terms, 2, n_rows).

        A curve has two entries in a row, for the knots on either side. Other terms leave one at 0.
        """
        n_rows, n_terms = values.shape
        entries = np.zeros((n_terms, 2, n_rows))
        columns = np.zeros((n_terms, 2, n_rows), np.int32)
        for term, term_values in enumerate(np.ascontiguousarray(values.T)):
            form = self.forms[term]
            if form == LINE:
                entries[term, 0] = term_values
            elif form == LEVELS:
                columns[term, 0] = np.maximum(term_values, 0)
                entries[term, 0] = term_values >= 0
            elif form == CURVE:
                knots = self.knots[self.span(term)]
                left = np.searchsorted(knots[1:-1], term_values, "right")
                fraction = ((term_values - knots[left]) / np.diff(knots)[left]).clip(0, 1)
                columns[term, 0] = left
                columns[term, 1] = left + 1
                entries[term, 0] = 1 - fraction
                entries[term, 1] = fraction
        columns += self.starts[:-1, None, None].astype(np.int32)
        return entries, columns

    def of_row(self, values: Array) -> tuple[list[float], list[int]]:
        """Return the entries of a single row's design, and their columns.

        This does what `expand` does in plain Python, which is quicker than a sparse matrix.
        """
        entries: list[float] = []
        columns: list[int] = []
        for value, (form, start, knots) in zip(values[0].tolist(), self._as_lists, strict=True):
            if form == CURVE:
                left = bisect_right(knots, value, 1, len(knots) - 1) - 1
                fraction = (value - knots[left]) / (knots[left + 1] - knots[left])
                fraction = min(max(fraction, 0), 1)
                entries += (1 - fraction, fraction)
                columns += (start + left, start + left + 1)
            elif form == LINE:
                entries.append(value)
                columns.append(start)
            elif form == LEVELS and value >= 0:
                entries.append(1)
                columns.append(start + int(value))
        return entries, columns

    @cached_property
    def _as_lists(self) -> list[tuple[int, int, list[float]]]:
        """Return each term's form, first coefficient and knots as Python objects, for `of_row`."""
        terms = []
        spans = pairwise(self.starts.tolist())
        for form, (start, stop) in zip(self.forms.tolist(), spans, strict=True):
            knots = self.knots[start:stop].tolist() if form == CURVE else []
            terms.append((form, start, knots))
        return terms


@dataclass(frozen=True, eq=False)
class Effects(Part):
    """This part is the additive model. A row's scores are its design times the coefficients.

    Attributes
    ----------
    terms : Terms
        They make the design.
    coefficients : ndarray of shape (n_coefficients, n_outputs)
    intercept : ndarray of shape (n_outputs,)
        It is added to the scores.
    link : str
        The key in `LINKS` of the link that maps scores to expected outputs.
    max_python_terms : int
        Up to this many terms, a single row is quicker through `Terms.of_row`.
    """

    name = "column effects"
    max_python_terms: ClassVar[int] = 300

    terms: Terms
    coefficients: Floats
    intercept: Floats
    link: str

    def predict(self, query: Query) -> PartOutput:
        return PartOutput.of(
            self.expected(query.rows.values, query.design_cache), query.stored.target
        )

    def expected(self, values: Rows, design_cache: dict[object, list[Rows]] | None = None) -> Array:
        """Return the expected outputs of rows with these values, computed a block at a time.

        ``design_cache`` keeps the blocks of their design for other effects with the same terms.
        """
        terms = self.terms
        n_rows = values.shape[0]
        n_terms = len(terms.forms)
        if n_rows == 1 and n_terms <= self.max_python_terms:
            entries, columns = terms.of_row(dense(values))
            scores = np.array(entries) @ self.coefficients[columns] + self.intercept
            return self.mean(scores[None])
        row_blocks = blocks(n_rows, terms.block_cells // min(n_terms, 1000))
        designs: Iterable[Rows] = (terms.expand(values[block]) for block in row_blocks)
        if design_cache is not None:
            if terms not in design_cache:
                design_cache[terms] = list(designs)
            designs = design_cache[terms]
        return np.vstack([self.mean(self.scores(design)) for design in designs])

    def scores(self, design: Rows) -> Array:
        """Return the linear predictor of a design, of shape (n_rows, n_outputs)."""
        return np.asarray(design @ self.coefficients + self.intercept)

    def scores_by_column(self, values: Rows) -> Array:
        """Return each kept column's part of the first score, of shape (n_rows, n_kept_columns)."""
        terms = self.terms
        columns = terms.encoding.sources.searchsorted(terms.groups)
        shape = (len(columns), len(terms.encoding.sources))
        entries = (self.coefficients[:, 0], (np.arange(len(columns)), columns))
        return dense(terms.expand(values) @ sparse.csr_array(entries, shape))

    def mean(self, scores: Array) -> Array:
        """Return the expected outputs for these scores, by the inverse link."""
        return LINKS[self.link].mean(scores)

    def tabular_only(self) -> "Effects":
        """Drop the effects of text and vectors. Their values are centred, so the mean stays."""
        is_tabular = np.repeat(self.terms.encoding.is_tabular_input, self.terms.sizes)
        return replace(self, coefficients=self.coefficients * is_tabular[:, None])

    def without_column(self, source: int, design: Rows) -> "Effects":
        """Hold the effect of the column at ``source`` at its mean over the rows of a design."""
        is_dropped = self.terms.groups == source
        design_means = np.asarray(design.mean(axis=0)).ravel()
        mean_effect = design_means[is_dropped] @ self.coefficients[is_dropped]
        coefficients = self.coefficients * ~is_dropped[:, None]
        return replace(self, coefficients=coefficients, intercept=self.intercept + mean_effect)

    def flat_after(self, term: int, end: float) -> "Effects":
        """Return the effects with this term's curve flat from ``end`` on."""
        if self.terms.forms[term] != CURVE:
            return self
        knots = self.terms.knots.copy()
        coefficients = self.coefficients.copy()
        # These two are views, so changes to them reach the copies.
        curve_knots = knots[self.terms.span(term)]
        curve_heights = coefficients[self.terms.span(term)]
        is_later = curve_knots > end
        heights_at_end = [np.interp(end, curve_knots, heights) for heights in curve_heights.T]
        curve_heights[is_later] = heights_at_end
        if is_later.any() and end not in curve_knots:
            curve_knots[is_later.argmax()] = end
        return replace(self, terms=replace(self.terms, knots=knots), coefficients=coefficients)

    def check(self, target: Target, value_encoding: Encoding) -> None:
        terms = self.terms
        n_outputs = len(self.intercept)
        n_coefficients = len(terms.knots)
        n_terms = len(terms.encoding.groups)
        require(len(terms.forms) == n_terms, "the effects")
        levels_with_effects = terms.encoding.level_counts * (terms.forms != FLAT)
        require(
            terms.encoding is value_encoding
            and self.link in (*target.links, target.link_of(n_outputs))
            and 0 < n_outputs <= target.n_outputs
            and are_indices(terms.forms, _N_FORMS, n_terms)
            and are_indices(terms.sizes - 1, n_coefficients, n_terms)
            and terms.starts[-1] == n_coefficients
            and np.array_equal(terms.sizes * (terms.forms == LEVELS), levels_with_effects)
            and (terms.sizes[np.isin(terms.forms, [LINE, FLAT])] == 1).all()
            and (terms.sizes[terms.forms == CURVE] > 1).all()
            and is_finite(terms.knots, n_coefficients)
            and is_finite(self.coefficients, n_coefficients, n_outputs)
            and is_finite(self.intercept, n_outputs),
            "the effects",
        )
        for term in np.flatnonzero(terms.forms == CURVE).tolist():
            require(np.diff(terms.knots[terms.span(term)]).min() > 0, "the knots")
