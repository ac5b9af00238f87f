"""What a stored twin is worth, measured on the held-out rows that have one."""

from dataclasses import replace
from functools import partial

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.duplicates import DuplicateVote
from farmetric.predictor.fitting.cross_validation import FoldModel, Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.parts.base import ask_all
from farmetric.predictor.query import Query
from farmetric.search.index import Index

_PRIORS = np.geomspace(0.03, 30, 13)
# Fewer rows with a twin say too little.
_FEWEST = 10


def fit_twins(
    training_set: TrainingSet, validation: Validation, pool: ThreadPool
) -> DuplicateVote | None:
    """None if twins add nothing to the parts, which see them as neighbours too.

    A new row's twin can be a repeat of it, or equal by chance, so each held-out row is scored with
    its own repeats and without. Where rows recur by nature, many have come only once so far. A join
    leaves none such, and brings no repeats to new rows. So that share weighs the first case.
    """
    examples, counts, families = (
        validation.examples,
        training_set.counts[training_set.rows],
        training_set.groups,
    )
    members = np.bincount(families, counts)[families]
    lone, twins = np.sum(members == 1) / counts.sum(), DuplicateVote(1.0, counts)
    if training_set.dependence.times is not None or not lone or counts.sum() * (1 - lone) < _FEWEST:
        return None
    everyone, losses, total = np.arange(len(counts)), np.zeros(len(_PRIORS) + 1), 0
    for model in validation.models:
        stored = replace(model.stored, index=Index(model.stored.index.points, everyone))
        count, held_out = model.neighbours.n_neighbors, model.fold.held_out
        size = stored.block_rows(examples.rows, count)
        score = partial(_losses, validation, model, twins)
        for own in (held_out[cut] for cut in blocks(len(held_out), size)):
            query = stored.query(examples.rows.take(own), count, pool, own)
            found = twins.found(query)
            by_chance = found * (families[query.neighbours] != families[own, None])
            losses += score(query, own, by_chance, np.ones(len(own)))
            losses += score(query, own, found, lone * (counts[own] == 1))
            total += found.any(axis=1).sum()
            if len(own := own[counts[own] > 1]):
                # A row that stands for several finds itself, as each of its copies would.
                query = stored.query(examples.rows.take(own), count, pool)
                found = (twins.found(query) - (query.neighbours == own[:, None])).clip(0)
                losses += score(query, own, found, lone * counts[own])
                total += len(own)
    best = int(losses.argmin())
    if total < _FEWEST or best == len(_PRIORS):
        return None
    return DuplicateVote(float(_PRIORS[best]), training_set.counts)


def _losses(
    validation: Validation,
    model: FoldModel,
    twins: DuplicateVote,
    query: Query,
    own: Array,
    found: Array,
    weights: Array,
) -> Array:
    """Of the rows that have twins: under each of the priors, and then without the twins."""
    if not (some := found.any(axis=1) & (weights > 0)).any():
        return np.zeros(len(_PRIORS) + 1)
    target, near = validation.examples.target, query.neighbours[some]
    query = replace(
        query,
        rows=query.rows.take(some),
        points=query.points[some],
        distances=query.distances[some],
        neighbours=near,
    )
    truth = target.take(own[some])
    base = validation.stack.predict(ask_all(model.parts, query), truth, None)
    updated = [replace(twins, prior=x).update(base, target, near, found[some]) for x in _PRIORS]
    return np.array([truth.losses(each) @ weights[some] for each in (*updated, base)])
