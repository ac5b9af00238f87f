"""Boosted trees on the kept columns, which find the thresholds that a smooth distance blurs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array, Indices, Rows
from farmetric._core.notes import warn
from farmetric.data.tables import Encoding
from farmetric.numerics.links import LINKS
from farmetric.numerics.threads import Threads
from farmetric.numerics.trees.boosting import LEAF_ROWS, boost, why_unavailable
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.parts.base import Evidence, Examples, Fold, Learner
from farmetric.predictor.parts.trees.target_statistics import TargetStatistics, cross_fit
from farmetric.predictor.query import Query
from farmetric.predictor.targets import Target

# Each class has its own trees. With seven they cut the log loss by 17%, and with ten they tripled
# the time for nothing. Text and embeddings are left to the other parts for the same reason.
_MOST_OUTPUTS = 8
# Of a long table only the trees see every row, which is worth more of their time.
MOST_LONG_OUTPUTS = 32
# The refit has a quarter more rows than a fold, and bears so many times its rounds.
_MORE_ROUNDS = 1.15
# One forest on a short table moves with the seed, so it is the mean of several, up to these rows.
_BAGGED_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Trees(Learner):
    """The forest's features are the values at ``numbers``, and then those of the ``categories``."""

    name = "trees"

    numbers: Indices
    categories: tuple[TargetStatistics, ...]
    forest: Forest
    link: str

    def predict(self, query: Query) -> Evidence:
        features = _features(query.rows.values, self.numbers, self.categories)
        expected = LINKS[self.link].mean(self.forest.predict(features, query.pool))
        return Evidence.of(expected, query.stored.target)

    def prior(self, target: Target) -> Array:
        return np.array([1.5])

    def check(self, target: Target, levels: Encoding | None) -> None:
        counts, outputs = (
            np.empty(0) if levels is None else levels.level_counts,
            self.forest.n_outputs,
        )
        require(
            self.link == target.link_of(outputs)
            and self.forest.n_features == len(self.numbers) + (outputs + 1) * len(self.categories)
            and are_indices(self.numbers, len(counts), len(self.numbers))
            and all(
                0 <= each.position < len(counts)
                and counts[each.position] > 0
                and is_finite(each.table, counts[each.position] + 1, outputs + 1)
                for each in self.categories
            ),
            "the trees",
        )

    @classmethod
    def suits(cls, examples: Examples, folds: Sequence[Fold], most: int = _MOST_OUTPUTS) -> bool:
        if not examples.levels.ordinary.any() or examples.target.n_outputs > most:
            return False
        if min(len(fold.train) for fold in folds) < 2 * LEAF_ROWS:
            return False
        if why := why_unavailable():
            warn(
                f"The model has no trees, since {why}; or do without them by --no-trees (in "
                "Python, trees=False).",
                UserWarning,
            )
        return not why

    @classmethod
    def fit(cls, examples: Examples, fold: Fold) -> "Trees":
        return cls._grown(examples, fold.train, examples.effort.boosting_rounds, fold)

    @classmethod
    def refit(cls, examples: Examples, folds: Sequence["Trees"], pool: Threads) -> "Trees":
        rows, rounds = np.arange(len(examples.rows)), refit_rounds(folds)
        count = int(np.clip(_BAGGED_ROWS // len(rows), 1, examples.effort.folds))
        seeds = range(examples.seed, examples.seed + count)
        bag = pool.map(lambda seed: cls._grown(replace(examples, seed=seed), rows, rounds), seeds)
        return replace(bag[0], forest=Forest.mean([each.forest for each in bag]))

    @classmethod
    def _grown(
        cls, examples: Examples, rows: Array, rounds: int, fold: Fold | None = None
    ) -> "Trees":
        levels, values, target = examples.levels, examples.rows.values, examples.target.take(rows)
        counts, rng = levels.level_counts, np.random.default_rng([examples.seed, int(rows.sum())])
        (numbers, many), own, families = tree_columns(levels), values[rows], examples.families[rows]
        fits = [cross_fit(own, i, counts[i], target, families, rng) for i in many]
        categories = tuple(statistics for statistics, _ in fits)
        features = _joined(own[:, numbers], [each for _, each in fits])
        held_out, link = None, target.link_of(target.n_outputs)
        if fold is not None:
            outputs = examples.target.take(fold.held_out).outputs
            held_out = _features(values[fold.held_out], numbers, categories), outputs, fold.weights
        train = features, target.outputs, target.weights
        arrays = boost(link, rounds, int(rng.integers(2**31)), train, held_out)
        return cls(numbers, categories, Forest(features.shape[1], target.n_outputs, **arrays), link)


def refit_rounds(folds: Sequence[Trees]) -> int:
    rounds = np.mean([len(each.forest.roots) / each.forest.n_outputs for each in folds])
    return round(_MORE_ROUNDS * float(rounds))


def tree_columns(levels: Encoding) -> tuple[Array, list[int]]:
    """The values that are features as they are, and those that get statistics."""
    # One split tells two levels apart.
    counts = levels.level_counts
    return np.flatnonzero(levels.ordinary & (counts <= 2)), np.flatnonzero(counts > 2).tolist()


def _features(values: Rows, numbers: Indices, categories: Sequence[TargetStatistics]) -> Rows:
    return _joined(values[:, numbers], [each.transform(values) for each in categories])


def _joined(numbers: Rows, statistics: list[Array]) -> Rows:
    """A sparse table has no categories, and stays sparse."""
    return np.concatenate([numbers, *statistics], 1, dtype=np.float32) if statistics else numbers
