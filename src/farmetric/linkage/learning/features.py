"""Describe pairs to the classifier: by the prior, by their context, and by their views."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.linkage.candidates import Candidates
from farmetric.linkage.learning.context import Context
from farmetric.numerics.links import expit
from farmetric.search.inverted import multiply_pairs

# `pair_features` has this many columns before the views.
N_CONTEXT_FEATURES = 8


def pair_features(log_odds: Array, context: Context, values: Array) -> Array:
    """Return the features of pairs, the prior's ``log_odds`` first. The others span about 1."""
    columns = [log_odds, context.distances, *context.margins, *context.contrasts]
    return np.column_stack([*columns, *context.is_best_smoothed / 2, values]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class CandidateFeatures:
    """This builds the features of any of the candidates, since those of all would be too large."""

    candidates: Candidates
    values: Array
    context: Context
    log_odds: Array
    # Less probable pairs do not count as shared matches.
    min_probability: float = 0.05

    def of(self, pairs: Array | slice) -> Array:
        """Return the features of these pairs.

        Within one table a pair's records have no order, and the matches that they share count too.
        """
        context = self.context.take(pairs)
        if not self.candidates.are_within_table:
            return pair_features(self.log_odds[pairs], context, self.values[pairs])
        margins = np.sort(context.margins, axis=0)
        context = replace(context, margins=margins, contrasts=np.sort(context.contrasts, axis=0))
        features = pair_features(self.log_odds[pairs], context, self.values[pairs])
        return np.column_stack([features, *self._shared_matches(pairs)]).astype(np.float32)

    def _shared_matches(self, pairs: Array | slice) -> list[Array]:
        """Compare the expected number of matches that two records share with that of each."""
        graph, degrees = self._graph
        first, second = self.candidates.ends[:, pairs]
        shared, _ = multiply_pairs(graph, graph, first, second)
        own = expit(self.log_odds[pairs])
        own[own < self.min_probability] = 0
        fewer, more = np.sort([degrees[first], degrees[second]], axis=0) - own + 1
        return [shared / fewer, shared / more, 1 / fewer, 1 / more]

    @cached_property
    def _graph(self) -> tuple[Rows, Array]:
        """Return the prior's probabilities as a symmetric matrix, and its row sums."""
        probabilities = expit(self.log_odds)
        is_edge = probabilities >= self.min_probability
        ends = tuple(self.candidates.ends[:, is_edge])
        shape = (self.candidates.n_records, self.candidates.n_records)
        upper = sparse.csr_array((probabilities[is_edge], ends), shape)
        graph = sparse.csr_array(upper + upper.T)
        return graph, graph.sum(axis=1)
