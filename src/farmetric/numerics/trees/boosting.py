"""Train gradient-boosted trees with LightGBM, and extract them as plain arrays.

`boost` fits trees to observed targets, and `distil_trees` distils another model's predictions into
trees. Both return the arrays of a `Forest`, by field name.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows

# A leaf holds at least this many training rows.
MIN_LEAF_ROWS = 5

_COMMON_PARAMETERS = {
    # Folds run in parallel already, and OpenMP's own threads would hang a forked child.
    "num_threads": 1,
    "force_col_wise": True,
    "verbosity": -1,
}
# Each link has one LightGBM objective for observed targets, and one for a model's predictions.
_OBJECTIVES = {"identity": "l2", "logit": "binary", "softmax": "multiclass"}
_DISTILLATION_OBJECTIVES = {"identity": "l2", "logit": "cross_entropy", "log": "poisson"}

# A sample consists of features, outputs and sample weights.
Sample = tuple[Rows, Array, Array]


def why_lightgbm_is_unavailable() -> str | None:
    """Return a message that says what to install if LightGBM cannot load, or else None."""
    try:
        import lightgbm  # noqa: F401
    except ImportError:
        return "LightGBM is not installed. Run `pip install lightgbm`"
    except OSError:
        return (
            "LightGBM cannot load without OpenMP. Run `brew install libomp` on a Mac, or "
            "`apt install libgomp1` on Debian"
        )
    return None


@dataclass(frozen=True)
class Hyperparameters:
    """These settings choose LightGBM's parameters from the shape of the training data."""

    # The trees are stacked with other models, so a lower rate with more rounds gains nothing.
    learning_rate: float = 0.1
    l2_penalty: float = 2.0
    max_bins: int = 127
    # A tree gets one leaf for every `rows_per_leaf` training rows, within these bounds.
    rows_per_leaf: int = 500
    min_leaves: int = 24
    max_leaves: int = 128
    # Only trees of `min_leaves` are bagged. On more rows, larger trees that see every row are more
    # accurate in the same time.
    bagging_fraction: float = 0.8
    # Each split chooses among this fraction of the features. It is quicker to draw them once per
    # tree, but a tree with too few would miss interactions. The cap bounds a wide table's time.
    feature_fraction: float = 0.6
    min_tree_features: int = 10
    max_tree_features: int = 50

    def for_lightgbm(
        self, link: str, n_outputs: int, n_rows: int, n_features: int
    ) -> dict[str, Any]:
        """Return LightGBM's parameters for training data of this shape."""
        n_leaves = min(max(n_rows // self.rows_per_leaf, self.min_leaves), self.max_leaves)
        is_bagged = n_leaves == self.min_leaves
        split_features = self.feature_fraction * n_features
        tree_features = np.clip(split_features, self.min_tree_features, self.max_tree_features)
        tree_features = min(n_features, tree_features)
        return _COMMON_PARAMETERS | {
            "objective": _OBJECTIVES[link],
            "num_class": n_outputs,
            "learning_rate": self.learning_rate,
            "lambda_l2": self.l2_penalty,
            "max_bin": self.max_bins,
            "min_data_in_leaf": MIN_LEAF_ROWS,
            "num_leaves": n_leaves,
            "bagging_fraction": self.bagging_fraction,
            "bagging_freq": int(is_bagged),
            "feature_fraction": tree_features / n_features,
            "feature_fraction_bynode": min(1, split_features / tree_features),
        }


def as_labels(outputs: Array) -> Array:
    """Convert outputs to LightGBM's labels: the class of a one-hot row, or the only column."""
    if outputs.shape[1] > 1:
        return np.asarray(outputs.argmax(axis=1))
    return np.asarray(outputs[:, 0])


def boost(
    link: str,
    rounds: int,
    seed: int,
    train: Sample,
    held_out: Sample | None = None,
    *,
    patience: int = 20,
) -> dict[str, Array]:
    """Train for at most ``rounds`` rounds, and return the arrays of a `Forest`.

    Given ``held_out`` rows, training stops after ``patience`` rounds without a gain on them, and
    the trees up to the best round are kept.
    """
    import lightgbm

    def to_dataset(sample: Sample, reference: Any = None) -> Any:
        features, outputs, weights = sample
        if sparse.issparse(features):
            features = sparse.csr_matrix(features)
        weight = weights if np.ptp(weights) else None
        return lightgbm.Dataset(features, as_labels(outputs), weight=weight, reference=reference)

    features, outputs, _ = train
    n_rows, n_features = features.shape
    parameters = Hyperparameters().for_lightgbm(link, outputs.shape[1], n_rows, n_features)
    train_set = to_dataset(train)
    valid_sets = None
    callbacks: list[Any] = []
    if held_out is not None:
        valid_sets = [to_dataset(held_out, reference=train_set)]
        callbacks.append(lightgbm.early_stopping(patience, verbose=False))
    booster = lightgbm.train(
        parameters | {"seed": seed},
        train_set,
        rounds,
        valid_sets=valid_sets,
        callbacks=callbacks,
        keep_training_booster=True,
    )
    return read_trees(booster.model_to_string())


@dataclass(frozen=True)
class TreeShape:
    """These settings give the size of the trees of `distil_trees`, and their regularisation."""

    depth: int
    # Neither more leaves nor another learning rate follows the full model more closely.
    n_leaves: int = 63
    learning_rate: float = 0.15
    min_leaf_rows: int = 10
    l2_penalty: float = 1.0
    # Each tree draws at most this many of the features.
    max_tree_features: int = 150

    def for_lightgbm(self, link: str, signs: list[int]) -> dict[str, Any]:
        """Return LightGBM's parameters, given each feature's monotone constraint."""
        parameters = _COMMON_PARAMETERS | {
            "objective": _DISTILLATION_OBJECTIVES[link],
            "max_depth": self.depth,
            "num_leaves": self.n_leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": self.min_leaf_rows,
            "min_data_in_bin": 1,
            "lambda_l2": self.l2_penalty,
            "feature_fraction": min(1, self.max_tree_features / len(signs)),
        }
        if any(signs):
            parameters["monotone_constraints"] = signs
            parameters["monotone_constraints_method"] = "intermediate"
        return parameters


def distil_trees(
    link: str,
    rounds: int,
    sample: Sample,
    initial_scores: Array | None,
    is_held_out: Array,
    tolerance: float,
    shape: TreeShape,
    signs: list[int],
    *,
    patience: int = 20,
) -> dict[str, Array]:
    """Fit trees to one noise-free output of another model, and return the arrays of a `Forest`.

    Parameters
    ----------
    link : {"identity", "logit", "log"}
        The link between the sum of the trees and the output.
    rounds : int
        The largest number of trees.
    sample : tuple
        The binned features, the output of shape (n_rows,), and the sample weights.
    initial_scores : ndarray or None
        The scores from which boosting starts, such as those of earlier trees.
    is_held_out : ndarray of bool
        The rows that are used for early stopping instead of training.
    tolerance : float
        Training stops once the held-out loss has not fallen by this much in ``patience`` rounds.
    shape : TreeShape
        The size of the trees.
    signs : list of int
        Each feature's monotone constraint: 1 for increasing, -1 for decreasing and 0 for none.
    """
    import lightgbm

    bins, outputs, weights = sample
    is_weighted = bool(np.ptp(weights))

    def to_dataset(mask: Array, reference: Any = None) -> Any:
        return lightgbm.Dataset(
            bins[mask],
            outputs[mask],
            weight=weights[mask] if is_weighted else None,
            init_score=None if initial_scores is None else initial_scores[mask],
            reference=reference,
        )

    train_set = to_dataset(~is_held_out)
    booster = lightgbm.train(
        shape.for_lightgbm(link, signs),
        train_set,
        rounds,
        valid_sets=[to_dataset(is_held_out, reference=train_set)],
        callbacks=[lightgbm.early_stopping(patience, verbose=False, min_delta=tolerance)],
        keep_training_booster=True,
    )
    return read_trees(booster.model_to_string())


def read_trees(text: str) -> dict[str, Array]:
    """Parse a model in LightGBM's text format into the arrays of a `Forest`.

    The text is ten times as quick to get as the JSON. It numbers a tree's splits and its leaves
    separately, and refers to leaf i as the child ``~i``. Here a tree's leaves follow its splits.
    """

    def read_field(key: str, dtype: type) -> Array:
        """Return the values of this field in all the trees, concatenated."""
        lines = re.findall(f"\n{key}=(.*)", text)
        return np.array(" ".join(lines).split(), dtype)

    n_splits = read_field("num_leaves", int) - 1
    tree_sizes = 2 * n_splits + 1
    roots = np.cumsum(tree_sizes) - tree_sizes
    nodes = np.arange(tree_sizes.sum())
    first_leaf_of_tree = np.repeat(roots + n_splits, tree_sizes)
    is_split = nodes < first_leaf_of_tree

    features = np.zeros_like(nodes)
    features[is_split] = read_field("split_feature", int)
    thresholds = np.zeros(len(nodes))
    thresholds[is_split] = read_field("threshold", float)
    values = np.zeros(len(nodes))
    values[~is_split] = read_field("leaf_value", float)

    references = np.array([read_field("left_child", int), read_field("right_child", int)])
    child_if_leaf = first_leaf_of_tree[is_split] + ~references
    child_if_split = np.repeat(roots, n_splits) + references
    children = np.column_stack([nodes, nodes])  # a leaf is its own child
    children[is_split] = np.where(references < 0, child_if_leaf, child_if_split).T
    return {
        "roots": roots,
        "features": features,
        "thresholds": thresholds,
        "children": children.ravel(),
        "values": values,
    }
