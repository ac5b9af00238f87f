"""Correct the prior's log-odds by examples: linearly, and with many of them by trees too.

Both corrections start from the prior and are shrunk towards it, so that few labels change little.
"""

from dataclasses import dataclass, field

import numpy as np

from farmetric._core.arrays import Array
from farmetric.linkage.learning.examples import Examples
from farmetric.linkage.learning.logistic import fit_logistic
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.numerics.trees.boosting import TreeShape, distil_trees, why_lightgbm_is_unavailable
from farmetric.numerics.trees.forest import Forest


@dataclass(frozen=True, eq=False)
class PairClassifier:
    """A classifier adds its corrections to the first feature, which is the prior's log-odds."""

    # The linear correction is zero at these values of the features, and for an empty view.
    centres: Array
    coefficients: Array
    intercept: float
    forest: Forest | None

    def log_odds(self, features: Array) -> Array:
        """Return the log-odds that each pair is a match."""
        correction = np.vecdot(_centred(features, self.centres), self.coefficients) + self.intercept
        if self.forest is not None:
            correction = correction + self.forest.predict(_for_trees(features), SERIAL)[:, 0]
        return np.asarray(features[:, 0] + correction, np.float32)


def _tree_shape() -> TreeShape:
    return TreeShape(
        depth=5,
        n_leaves=16,
        learning_rate=0.1,
        min_leaf_rows=20,
        l2_penalty=3.0,
        max_tree_features=20,
    )


@dataclass(frozen=True)
class ClassifierLearner:
    """A learner fits a Bayesian logistic regression, and boosts trees on what that leaves."""

    # These are the standard deviations of the normal priors on the linear correction's intercept,
    # on its coefficient for the log-odds, and on each of the others.
    intercept_scale: float = 1.0
    log_odds_scale: float = 0.3
    feature_scale: float = 2.0
    # So many forests are averaged. Each stops early on a different one of the folds.
    n_forests: int = 4
    n_folds: int = 4
    max_rounds: int = 200
    # Trees need so many matches among the examples, and so many non-matches.
    min_tree_examples: int = 100
    tree_shape: TreeShape = field(default_factory=_tree_shape)

    def fit(
        self, features: Array, examples: Examples, groups: Array, pool: ThreadPool
    ) -> PairClassifier:
        """Fit to the examples' ``features``. Examples with equal ``groups`` share a fold."""
        prior = features[:, 0]
        # Around the doubtful pairs, the intercept and the coefficients are nearly independent.
        doubts = examples.weights / (1 + np.cosh(np.clip(prior, -20, 20)))
        centres = doubts @ np.nan_to_num(features) / (doubts @ ~np.isnan(features) + 1e-12)
        centres[0] = 0
        design = np.column_stack([np.ones(len(features)), _centred(features, centres)])
        scales = np.full(design.shape[1], self.feature_scale, np.float64)
        scales[:2] = self.intercept_scale, self.log_odds_scale
        solution = fit_logistic(design, examples.targets, scales, prior, examples.weights)
        forest = self._boost(features, examples, prior + design @ solution, groups, pool)
        coefficients = solution[1:].astype(np.float32)
        return PairClassifier(centres.astype(np.float32), coefficients, float(solution[0]), forest)

    def _boost(
        self, features: Array, examples: Examples, scores: Array, groups: Array, pool: ThreadPool
    ) -> Forest | None:
        """Return trees that add to the ``scores``, or None if there can be none."""
        n_matches = examples.targets.sum()
        distinct, groups = np.unique(groups, return_inverse=True)
        if (
            not self.n_forests
            or min(n_matches, len(scores) - n_matches) < self.min_tree_examples
            or len(distinct) < self.n_folds
            or why_lightgbm_is_unavailable()
        ):
            return None
        sample = (_for_trees(features), examples.targets, examples.weights)
        unconstrained = [0] * features.shape[1]

        def fit_forest(fold: int) -> Forest:
            arrays = distil_trees(
                "logit",
                self.max_rounds,
                sample,
                scores,
                is_held_out=groups % self.n_folds == fold,
                tolerance=1e-5,
                shape=self.tree_shape,
                signs=unconstrained,
            )
            return Forest(n_features=features.shape[1], n_outputs=1, **arrays)

        return Forest.mean(pool.map(fit_forest, range(self.n_forests)))


def _centred(features: Array, centres: Array) -> Array:
    centred = features - centres
    return np.where(np.isnan(centred), 0, centred)


def _for_trees(features: Array) -> Array:
    """Give an empty view a value below those of all others, which run from 0 to 1."""
    return np.where(np.isnan(features), -1, features)
