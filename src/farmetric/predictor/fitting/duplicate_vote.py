"""Estimate how much a stored duplicate of a row should count, from the held-out rows with one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.duplicates import DuplicateVote
from farmetric.predictor.fitting.cross_validation import FoldModel, Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.parts.base import compute_outputs
from farmetric.predictor.query import Query
from farmetric.search.index import Index


def fit_duplicate_vote(
    training_set: TrainingSet,
    validation: Validation,
    pool: ThreadPool,
    *,
    prior_range: tuple[float, float] = (0.03, 30),
    n_priors: int = 13,
    min_rows: int = 10,
) -> DuplicateVote | None:
    """Choose the vote's prior from a geometric grid, by the loss on held-out rows.

    The result is None if the folds run forward in time, if fewer than ``min_rows`` rows have a
    duplicate, or if the vote adds nothing to the parts, which see duplicates as neighbours too.

    A new row's duplicate can be a true repeat of it, or equal by chance. So each held-out row is
    scored both with the rest of its group and without. Where rows recur by nature, many have
    occurred only once so far. A join leaves no such rows, and brings no repeats to new ones. So the
    share of such singletons is the weight of the first case.
    """
    counts = training_set.duplicate_counts[training_set.rows]
    groups = training_set.groups
    group_sizes = np.bincount(groups, counts)[groups]
    singleton_share = np.sum(group_sizes == 1) / counts.sum()
    n_grouped = counts.sum() * (1 - singleton_share)
    if training_set.dependence.times is not None or not singleton_share or n_grouped < min_rows:
        return None

    priors = np.geomspace(*prior_range, n_priors)
    search = _PriorSearch(validation, priors, DuplicateVote(1.0, counts), groups, singleton_share)
    losses = np.zeros(n_priors + 1)
    n_with_duplicates = 0
    for model in validation.models:
        for trial in search.trials(model, pool):
            losses += search.losses(model, trial)
            n_with_duplicates += trial.n_new_rows
    best = int(losses.argmin())
    is_best_without_vote = best == n_priors
    if n_with_duplicates < min_rows or is_best_without_vote:
        return None
    return DuplicateVote(float(priors[best]), training_set.duplicate_counts)


class _Trial(NamedTuple):
    """A trial scores some held-out rows under one assumption about their duplicates.

    Attributes
    ----------
    query : Query
    rows : ndarray of shape (n_rows,)
        The positions of the query's rows among the examples.
    duplicates : ndarray of shape (n_rows, n_neighbours)
        As how many duplicates each neighbour counts.
    weights : ndarray of shape (n_rows,)
    n_new_rows : int
        How many rows it adds to the count of those that have a duplicate.
    """

    query: Query
    rows: Array
    duplicates: Array
    weights: Array
    n_new_rows: int


@dataclass(frozen=True, eq=False)
class _PriorSearch:
    """This scores a ``vote`` over the examples under each of the candidate ``priors``."""

    validation: Validation
    priors: Array
    vote: DuplicateVote
    groups: Array
    singleton_share: float

    def trials(self, model: FoldModel, pool: ThreadPool) -> Iterator[_Trial]:
        """Yield the trials of a fold's held-out rows. Any example may be their neighbour."""
        encoded = self.validation.examples.rows
        counts = self.vote.counts
        index = Index(model.neighbourhood.index.points, np.arange(len(counts)))
        neighbourhood = replace(model.neighbourhood, index=index)
        n_neighbors = model.neighbours.n_neighbors
        held_out = model.fold.held_out
        for block in blocks(len(held_out), neighbourhood.block_rows(encoded, n_neighbors)):
            rows = held_out[block]
            query = neighbourhood.query(encoded.take(rows), n_neighbors, pool, rows)
            duplicates = self.vote.duplicate_counts(query)
            is_other_group = self.groups[query.neighbours] != self.groups[rows, None]
            yield _Trial(query, rows, duplicates * is_other_group, np.ones(len(rows)), 0)

            weights = self.singleton_share * (counts[rows] == 1)
            yield _Trial(query, rows, duplicates, weights, int(duplicates.any(axis=1).sum()))

            # A row that represents several finds itself, as each of its copies would find the rest.
            repeated = rows[counts[rows] > 1]
            if len(repeated):
                query = neighbourhood.query(encoded.take(repeated), n_neighbors, pool)
                is_itself = query.neighbours == repeated[:, None]
                duplicates = (self.vote.duplicate_counts(query) - is_itself).clip(0)
                weights = self.singleton_share * counts[repeated]
                yield _Trial(query, repeated, duplicates, weights, len(repeated))

    def losses(self, model: FoldModel, trial: _Trial) -> Array:
        """Return the loss of the rows with duplicates under each prior, and last without a vote."""
        is_scored = trial.duplicates.any(axis=1) & (trial.weights > 0)
        if not is_scored.any():
            return np.zeros(len(self.priors) + 1)
        query = replace(
            trial.query,
            rows=trial.query.rows.take(is_scored),
            points=trial.query.points[is_scored],
            distances=trial.query.distances[is_scored],
            neighbours=trial.query.neighbours[is_scored],
        )
        target = self.validation.examples.target
        truth = target.take(trial.rows[is_scored])
        duplicates = trial.duplicates[is_scored]
        weights = trial.weights[is_scored]

        without_vote = self.validation.stack.predict(
            compute_outputs(model.parts, query), truth, None
        )
        votes = [replace(self.vote, prior=prior) for prior in self.priors]
        candidates = [
            vote.update(without_vote, target, query.neighbours, duplicates) for vote in votes
        ]
        candidates.append(without_vote)
        return np.array([truth.losses(predictions) @ weights for predictions in candidates])
