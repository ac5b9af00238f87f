"""Column effects: an additive model, with a curve for a number and a value for each category."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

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

LINE, CURVE, LEVELS, FLAT = range(4)
_BLOCK_CELLS = 1 << 19
# Up to so many, plain Python is quicker for one row than a sparse design.
_FEW_TERMS = 300


@dataclass(frozen=True, eq=False)
class Terms:
    """One term for each input of an encoding with levels, and ``sizes`` coefficients a term.

    A line has a slope. A curve has a height at each of its ``knots``, is straight between them and
    flat beyond. A category has a height for each level, or is flat and has no effect. Only a
    curve's knots mean anything.
    """

    encoding: Encoding
    forms: Indices
    sizes: Indices
    knots: Floats

    @cached_property
    def starts(self) -> Array:
        """Where each term's coefficients begin, and at the end their number."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def groups(self) -> Array:
        """For each coefficient, the position of its column in the training table."""
        return np.repeat(self.encoding.groups, self.sizes)

    def expand(self, inputs: Rows) -> Rows:
        """From values to the design: rows by what each coefficient is multiplied by."""
        if not self.forms.any():
            return inputs.astype(np.float64)
        n, width = inputs.shape
        if len(cuts := blocks(n, max(1, _BLOCK_CELLS // width))) > 1:
            return sparse.vstack([self.expand(inputs[cut]) for cut in cuts], "csr")
        places, values = np.zeros((width, 2, n), np.int32), np.zeros((width, 2, n))
        for i, column in enumerate(np.ascontiguousarray(inputs.T)):
            if self.forms[i] == LINE:
                values[i, 0] = column
            elif self.forms[i] == LEVELS:
                places[i, 0], values[i, 0] = np.maximum(column, 0), column >= 0
            elif self.forms[i] == CURVE:
                knots = self.knots[self.starts[i] : self.starts[i + 1]]
                left = np.searchsorted(knots[1:-1], column, "right")
                along = ((column - knots[left]) / np.diff(knots)[left]).clip(0, 1)
                places[i], values[i] = (left, left + 1), (1 - along, along)
        places += self.starts[:-1, None, None].astype(np.int32)
        cells = (each.reshape(-1, n).T.ravel() for each in (values, places))
        starts = np.arange(n + 1, dtype=np.int32 if places.size < 2**31 else np.intp) * (2 * width)
        design = sparse.csr_array((*cells, starts), (n, self.starts[-1]))
        design.eliminate_zeros()
        return design

    def of_row(self, inputs: Array) -> tuple[list[float], list[int]]:
        """The entries of one row's design, and their columns."""
        sizes, places = list[float](), list[int]()
        for value, (form, start, knots) in zip(inputs[0].tolist(), self._listed, strict=True):
            if form == CURVE:
                left = bisect_right(knots, value, 1, len(knots) - 1) - 1
                along = min(max((value - knots[left]) / (knots[left + 1] - knots[left]), 0), 1)
                sizes += 1 - along, along
                places += start + left, start + left + 1
            elif form == LINE or (form == LEVELS and value >= 0):
                sizes.append(value if form == LINE else 1)
                places.append(start if form == LINE else start + int(value))
        return sizes, places

    @cached_property
    def _listed(self) -> list[tuple[int, int, list[float]]]:
        terms = zip(self.forms.tolist(), pairwise(self.starts.tolist()), strict=True)
        return [(form, a, self.knots[a:b].tolist() * (form == CURVE)) for form, (a, b) in terms]


@dataclass(frozen=True, eq=False)
class Effects(Part):
    """A row's scores are its design times the coefficients, plus the intercept."""

    name = "column effects"

    terms: Terms
    coefficients: Floats
    intercept: Floats
    link: str

    def scores(self, design: Rows) -> Array:
        return np.asarray(design @ self.coefficients + self.intercept)

    def ordinary(self) -> "Effects":
        """Without the effects of text and embeddings, whose inputs are centred."""
        kept = np.repeat(self.terms.encoding.is_tabular_input, self.terms.sizes)
        return replace(self, coefficients=self.coefficients * kept[:, None])

    def without(self, source: int, design: Rows) -> "Effects":
        """Return the effects with one column's held at its mean over the rows of a design."""
        is_own = self.terms.groups == source
        mean = np.asarray(design.mean(axis=0)).ravel()[is_own] @ self.coefficients[is_own]
        coefficients = self.coefficients * ~is_own[:, None]
        return replace(self, coefficients=coefficients, intercept=self.intercept + mean)

    def until(self, term: int, end: float) -> "Effects":
        """Return the effects with this term's curve flat from ``end`` on."""
        if self.terms.forms[term] != CURVE:
            return self
        knots = self.terms.knots.copy()
        coefficients = self.coefficients.copy()
        own = slice(self.terms.starts[term], self.terms.starts[term + 1])
        is_later = knots[own] > end
        height = [np.interp(end, knots[own], heights) for heights in coefficients[own].T]
        coefficients[own][is_later] = height
        if is_later.any() and end not in knots[own]:
            knots[own][is_later.argmax()] = end
        return replace(self, terms=replace(self.terms, knots=knots), coefficients=coefficients)

    def predict(self, query: Query) -> PartOutput:
        return PartOutput.of(self.expected(query.rows.values, query.designs), query.stored.target)

    def expected(self, values: Rows, designs: dict[object, list[Rows]] | None = None) -> Array:
        """The expected outputs of rows with these values, a block at a time.

        ``designs`` keeps their design for other effects with the same terms.
        """
        if values.shape[0] == 1 and len(self.terms.forms) <= _FEW_TERMS:
            sizes, places = self.terms.of_row(dense(values))
            return self.mean((np.array(sizes) @ self.coefficients[places] + self.intercept)[None])
        cuts = blocks(values.shape[0], _BLOCK_CELLS // min(len(self.terms.forms), 1000))
        expanded: Iterable[Rows] = (self.terms.expand(values[cut]) for cut in cuts)
        if designs is not None:
            expanded = designs[self.terms] = designs.get(self.terms) or list(expanded)
        return np.vstack([self.mean(self.scores(design)) for design in expanded])

    def mean(self, scores: Array) -> Array:
        """The expected outputs."""
        return LINKS[self.link].mean(scores)

    def check(self, target: Target, levels: Encoding) -> None:
        terms, outputs, size = self.terms, len(self.intercept), len(self.terms.knots)
        width = len(terms.encoding.groups)
        require(len(terms.forms) == width, "the effects")
        levels_with_effects = terms.encoding.level_counts * (terms.forms != FLAT)
        require(
            terms.encoding is levels
            and self.link in (*target.links, target.link_of(outputs))
            and 0 < outputs <= target.n_outputs
            and are_indices(terms.forms, 4, width)
            and are_indices(terms.sizes - 1, size, width)
            and terms.starts[-1] == size
            and np.array_equal(terms.sizes * (terms.forms == LEVELS), levels_with_effects)
            and (terms.sizes[np.isin(terms.forms, [LINE, FLAT])] == 1).all()
            and (terms.sizes[terms.forms == CURVE] > 1).all()
            and is_finite(terms.knots, size)
            and is_finite(self.coefficients, size, outputs)
            and is_finite(self.intercept, outputs),
            "the effects",
        )
        for term in np.flatnonzero(terms.forms == CURVE):
            knots = terms.knots[terms.starts[term] : terms.starts[term + 1]]
            require(np.diff(knots).min() > 0, "the knots")
