"""Learn each fold's metric, and settle its candidates' shares and the kernel on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.distance import Metric
from farmetric.metric.likelihood.fit import Embedding
from farmetric.metric.triplets.fit import Recipe
from farmetric.numerics.threads import Threads
from farmetric.predictor.fitting.neighbours import kernel
from farmetric.predictor.fitting.neighbours.metrics import (
    adapted_metric,
    as_metric,
    block_metric,
    principal,
    summed,
    triplet_metric,
)
from farmetric.predictor.fitting.options import Options
from farmetric.predictor.fitting.rows.folds import held_out_rows
from farmetric.predictor.fitting.rows.training_set import metric_rows
from farmetric.predictor.fitting.trend import time_ceilings
from farmetric.predictor.parts.base import Examples, Fold
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.provenance import TrainingLog
from farmetric.predictor.query import Neighbourhood
from farmetric.predictor.targets import Classes
from farmetric.search.exact import nearest
from farmetric.search.index import Index

# Held-out rows whose distances to so many neighbours set a metric's scale.
_PROBES, _PROBED_NEIGHBOURS = 100, 32
# Rows of a class for the triplets of all folds together. More were no better.
_TRIPLET_ROWS = 7500
# How many times another's share a candidate gets if it leads, and the share of the error that this
# must gain. Equal shares cost 19% on letter, and a lead that gains less is mostly luck.
_LEAD, _WORTH_A_LEAD = 25.0, 0.01

Task = Callable[[Threads], tuple[Embedding, TrainingLog]]


def metric_tasks(
    examples: Examples, encoding: Encoding, n_folds: int, noise: float, options: Options, fold: Fold
) -> list[Task]:
    """For each candidate, a function that learns it, with neighbours about 1 apart.

    Those for the ordinary columns come first, and then one for each embedding.
    """
    learn = partial(_candidate, examples, encoding.groups, fold, n_folds, noise, options.recipe())
    kinds = ["triplets", "likelihood"] if isinstance(examples.target, Classes) else ["likelihood"]
    ordinary = np.flatnonzero(encoding.ordinary)
    tasks: list[Task] = [partial(learn, kind, ordinary) for kind in kinds if len(ordinary)]
    return tasks + [partial(learn, "adapter", inputs) for inputs in encoding.embeddings]


def _candidate(
    examples: Examples,
    groups: Array,
    fold: Fold,
    n_folds: int,
    noise: float,
    recipe: Recipe,
    kind: str,
    chosen: Array,
    pool: Threads,
) -> tuple[Embedding, TrainingLog]:
    """The metric of the ``chosen`` inputs, which is zero for the others."""
    effort, seed = examples.effort, examples.seed + int(fold.held_out[0])
    most = effort.metric_rows
    if kind == "triplets":
        # Only the triplets' cost follows the rows, so the folds share theirs out.
        most = min(most, _TRIPLET_ROWS * max(2, examples.target.n_outputs) // n_folds)
    rows, inputs = metric_rows(examples.target, fold.train, most, seed), examples.rows.inputs
    seen, target = inputs[rows], examples.target.take(rows)
    part = seen if len(chosen) == len(groups) else seen[:, chosen]
    if kind == "triplets":
        own, log = triplet_metric(part, groups[chosen], target, recipe, seed, pool)
    elif kind == "likelihood":
        own, log = block_metric(part, groups[chosen], target, noise, seed, effort)
    else:
        own, log = adapted_metric(part, target, seed, effort)
    embedding = own.among(chosen, len(groups))
    projection = principal(embedding, seen).astype(np.float32)
    points = inputs[fold.train[sample_rows(len(fold.train), effort.metric_rows)]] @ projection
    probes = inputs[fold.held_out[:_PROBES]] @ projection
    distances, _ = nearest(probes, points, min(_PROBED_NEIGHBOURS, len(points)), pool)
    # Among few categories every neighbour is a tie, and the spread of all rows sets the scale.
    size = np.mean(distances**2) + 1e-3 * points.var(axis=0).sum()
    return embedding.scaled(size**-0.5 if size else 1.0), log


def weighted_mean(candidates: Sequence[Embedding], shares: Array) -> Embedding:
    """Return the embedding whose squared distance is the weighted mean of the candidates'."""
    gains = np.sqrt(shares / shares.sum())
    return summed(list(map(Embedding.scaled, candidates, gains)))


def neighbourhood(examples: Examples, metric: Metric, fold: Fold, pool: Threads) -> Neighbourhood:
    points = metric.transform(examples.rows.inputs, dtype=np.float32, pool=pool)
    clock = examples.clock
    ceilings = None if clock is None else time_ceilings(examples, clock, fold.train)
    return Neighbourhood(metric, Index(points, fold.eligible), examples.target, ceilings)


def tune(
    examples: Examples,
    folds: Sequence[Fold],
    candidates: Sequence[Sequence[Embedding]],
    parts: Sequence[Neighbours],
    n_embeddings: int,
    pool: Threads,
) -> tuple[Array, list[Neighbours]]:
    """Return the shares of the candidates, and each fold's part with the best kernel.

    The candidates count alike, unless another share for one of them is clearly better. An embedding
    fits its training rows too well for them to tell its weight, so it has more shares to try.
    """
    rows, truth = held_out_rows(examples.target, folds, examples.effort.tuning_rows)
    trials = examples.effort.tuning_predictions // len(truth.values)
    ones = np.eye(len(candidates[0]))

    def ask(shares: Array) -> kernel.Asked:
        asked = []
        for fold, own, part, some in zip(folds, candidates, parts, rows, strict=False):
            metric = as_metric(weighted_mean(own, shares), examples.rows)
            stored = neighbourhood(examples, metric, fold, pool)
            query = stored.query(examples.rows.take(some), part.n_neighbors, pool, some)
            asked.append((part, query))
        return asked

    shares = np.ones(len(ones))
    point, error = kernel.search(ask(shares), truth, kernel.START, trials)
    if len(ones) > 1:
        n_ordinary = len(ones) - n_embeddings
        rivals = [_LEAD**own for own in ones[:n_ordinary]]
        rivals += [
            _LEAD ** (power * own) for own in ones[n_ordinary:] for power in (-1, -0.5, 0.5, 1)
        ]
        asked = list(map(ask, rivals))
        errors = [kernel.squared_error(each, truth, point) for each in asked]
        if min(errors) < (1 - _WORTH_A_LEAD) * error:
            best = int(np.argmin(errors))
            shares, (point, _) = rivals[best], kernel.search(asked[best], truth, point, trials // 2)
    found = kernel.kernel_at(point, parts[0].n_neighbors)
    return shares, [replace(part, kernel=found) for part in parts]
