"""Grow boosted trees on each fold, and then on all the rows for the folds' number of rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, Message
from farmetric._core.notes import warn
from farmetric.numerics.threads import ThreadPool
from farmetric.numerics.trees.boosting import MIN_LEAF_ROWS, boost, why_lightgbm_is_unavailable
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.parts.learner import Examples, Fold, IndependentLearner
from farmetric.predictor.parts.trees.part import Trees, join_features, tree_columns, tree_features
from farmetric.predictor.parts.trees.target_statistics import cross_fit


@dataclass(frozen=True, eq=False)
class TreesLearner(IndependentLearner):
    """It grows trees on the numbers, dates and categories. Text and vectors would take too long.

    Attributes
    ----------
    max_forests : int
        One forest on a short table varies with the seed, so the part is the mean of up to so many.
    bagged_rows : int
        The rows of all those forests together, which sets how many there are.
    max_outputs : int
        Each class has its own trees. With more classes they take much longer and gain nothing.
    """

    key = "trees"

    max_forests: int = 2
    bagged_rows: int = 3000
    max_outputs: int = 8

    def suits(self, examples: Examples, folds: Sequence[Fold]) -> bool:
        if not examples.value_encoding.is_tabular_input.any():
            return False
        if examples.target.n_outputs > self.max_outputs:
            return False
        if min(len(fold.train) for fold in folds) < 2 * MIN_LEAF_ROWS:
            return False
        if reason := why_lightgbm_is_unavailable():
            advice = ForPrograms("; or do without them by --no-trees (in Python, trees=False)")
            warn(Message(f"The model has no trees, since {reason}", advice, "."), UserWarning)
        return not reason

    def fit(self, examples: Examples, fold: Fold) -> Trees:
        return _grow(examples, fold.train, examples.effort.boosting_rounds, fold)

    def refit(self, examples: Examples, fold_parts: Sequence[Trees], pool: ThreadPool) -> Trees:
        rows = np.arange(len(examples.rows))
        rounds = refit_rounds(fold_parts)
        n_forests = int(np.clip(self.bagged_rows // len(rows), 1, self.max_forests))
        seeds = range(examples.seed, examples.seed + n_forests)
        bag = pool.map(lambda seed: _grow(replace(examples, seed=seed), rows, rounds), seeds)
        return replace(bag[0], forest=Forest.mean([trees.forest for trees in bag]))

    def quicker(self) -> "TreesLearner":
        return replace(self, max_forests=1)


def refit_rounds(fold_parts: Sequence[Trees], factor: float = 1.15) -> int:
    """Return the rounds of a refit, which has more rows than a fold and so bears more rounds."""
    rounds = np.mean([len(trees.forest.roots) / trees.forest.n_outputs for trees in fold_parts])
    return round(factor * float(rounds))


def _grow(examples: Examples, rows: Array, rounds: int, fold: Fold | None = None) -> Trees:
    """Boost on these examples. The held-out rows of a ``fold`` stop the rounds early."""
    values = examples.rows.values
    target = examples.target.take(rows)
    rng = np.random.default_rng([examples.seed, int(rows.sum())])
    level_counts = examples.value_encoding.level_counts
    numeric, categorical = tree_columns(examples.value_encoding)
    train_values = values[rows]
    groups = examples.groups[rows]
    cross_fits = [
        cross_fit(train_values, position, level_counts[position], target, groups, rng)
        for position in categorical
    ]
    statistics = tuple(for_new_rows for for_new_rows, _ in cross_fits)
    features = join_features(train_values[:, numeric], [encoded for _, encoded in cross_fits])
    held_out = None
    if fold is not None:
        held_out_features = tree_features(values[fold.held_out], numeric, statistics)
        held_out = held_out_features, examples.target.take(fold.held_out).outputs, fold.weights
    link = target.link_of(target.n_outputs)
    train = features, target.outputs, target.weights
    arrays = boost(link, rounds, int(rng.integers(2**31)), train, held_out)
    forest = Forest(features.shape[1], target.n_outputs, **arrays)
    return Trees(numeric, statistics, forest, link)
