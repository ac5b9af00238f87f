"""Training rows in the learned space, and what the nearest of them say about a new row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farmetric.arrays import Array
from farmetric.model.blend import Parts
from farmetric.model.kriging import Kernel
from farmetric.model.targets import Target
from farmetric.objective.links import softmax
from farmetric.search.exact import nearest
from farmetric.search.threads import SERIAL, Threads

# With more outputs, every row's effects would outweigh the rows themselves. They gained nothing
# on letter's 26 classes either.
MOST_ADJUSTED = 32
_SCATTER_ROWS = 16
# The distance to so many rows tells an unknown class best; one row, or ten, lose .01 of AUC.
NEAREST_FEW = 3
# An added class may have a few rows only, which a kernel tuned to the old classes would drown. So
# its probability is its share of a sharp vote, in which neighbours are about 1 apart.
_NEAREST_VOTERS, _TEMPERATURE = 16, 0.1


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """``voters`` are the rows that may be neighbours, in the order that breaks ties.

    ``effects`` holds every row's expected outputs by its column effects, or has no columns.
    """

    points: Array
    target: Target
    effects: Array
    voters: Array

    @cached_property
    def _searched(self) -> Array:
        return np.asarray(self.points[self.voters])

    def find(
        self, queries: Array, count: int, pool: Threads = SERIAL, own: Array | None = None
    ) -> tuple[Array, Array]:
        """Distances and rows. A query is not answered by its ``own`` row."""
        if own is not None:
            places = np.full(len(self.points), len(self.voters))
            places[self.voters] = np.arange(len(self.voters))
            own = places[own]
        count = min(count, len(self.voters) - (own is not None and own.min() < len(self.voters)))
        distances, indices = nearest(queries, self._searched, count, pool, own)
        return distances, self.voters[indices]

    def parts(
        self, queries: Array, effects: Array, indices: Array, kernel: Kernel, pool: Threads = SERIAL
    ) -> Parts:
        """For queries with these expected outputs and these neighbours."""
        weights, variances = kernel.weights(
            queries, self.points, indices, self.target.weights, pool
        )
        difference, scatter = np.zeros_like(effects), np.zeros(len(effects))
        if self.effects.shape[1]:
            theirs = self.effects[indices]
            difference = effects - np.einsum("ij,ijk->ik", weights, theirs)
        if self.effects.shape[1] == 1:
            near = indices[:, :_SCATTER_ROWS]
            misses = self._outputs[near] - theirs[:, :_SCATTER_ROWS, 0]
            scatter = np.abs(misses - misses.mean(axis=1, keepdims=True)).mean(axis=1)
        average = self.target.average(indices, weights)
        n_old, added = max(2, effects.shape[1]), np.empty((len(effects), 0))
        if average.shape[1] > effects.shape[1]:
            # Neighbours of a class that was added after the fit leave their say to the effects.
            average = (
                average[:, n_old - effects.shape[1] : n_old]
                + average[:, n_old:].sum(axis=1, keepdims=True) * effects
            )
            near = indices[:, :_NEAREST_VOTERS]
            votes = softmax(-(distances_to(queries, self.points, near) ** 2) / _TEMPERATURE)
            added = self.target.average(near, votes)[:, n_old:]
        remote = distances_to(queries, self.points, indices[:, :NEAREST_FEW]).mean(axis=1)
        return Parts(effects, average, difference, variances, scatter, remote, added)

    @cached_property
    def _outputs(self) -> Array:
        # Of two classes the effects are those of the second, even after more have been added.
        return self.target.outputs[:, int(self.target.n_outputs > 1)]


def distances_to(queries: Array, points: Array, indices: Array) -> Array:
    """Measured again, so that they do not depend on which search found the rows."""
    offsets = points[indices] - queries[:, None]
    return np.asarray(np.sqrt(np.vecdot(offsets, offsets), dtype=np.float64))
