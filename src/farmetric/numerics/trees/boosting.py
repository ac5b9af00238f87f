"""Gradient-boosted trees, grown by LightGBM and taken out of it as plain arrays."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows

LEAF_ROWS = 5
# Under a stack the trees hardly care: a rate of 0.06 for five times the rounds gained nothing.
_SETTINGS = {
    "learning_rate": 0.1,
    "min_data_in_leaf": LEAF_ROWS,
    "bagging_fraction": 0.8,
    "lambda_l2": 2.0,
    "max_bin": 127,
    # Folds run side by side already, and OpenMP's own threads would hang a forked child.
    "num_threads": 1,
    "force_col_wise": True,
    "verbosity": -1,
}
# A tree has a leaf for so many rows, within these bounds. One above the fewest sees all the rows:
# on 70,000 that cut the trees' error by 7% against 48 leaves with bagging, in the same time.
_ROWS_A_LEAF, _FEWEST_LEAVES, _MOST_LEAVES = 500, 24, 128
# The share of the features that a split chooses from. A tree draws them once, which is quicker,
# but not fewer than ten: it would lack those that act together. The cap bounds a wide table's time.
_FEATURE_SHARE, _FEWEST_FEATURES, _MOST_FEATURES = 0.6, 10, 50
# Rounds without a gain on the held-out rows, after which a fit stops.
_PATIENCE = 20
_OBJECTIVES = {"identity": "l2", "logit": "binary", "softmax": "multiclass"}
_STUDENT = {
    "min_data_in_leaf": 10,
    "min_data_in_bin": 1,
    "lambda_l2": 1.0,
    "num_threads": 1,
    "force_col_wise": True,
    "verbosity": -1,
}
_STUDENT_FEATURES = 150
_STUDENT_OBJECTIVES = {"identity": "l2", "logit": "cross_entropy", "log": "poisson"}

# Features, outputs and weights.
Sample = tuple[Rows, Array, Array]


def why_unavailable() -> str | None:
    """What to install, if LightGBM cannot load."""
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


def settings_for(link: str, n_outputs: int, n_rows: int, width: int) -> dict[str, Any]:
    settings = _SETTINGS | {"objective": _OBJECTIVES[link], "num_class": n_outputs}
    leaves = min(max(n_rows // _ROWS_A_LEAF, _FEWEST_LEAVES), _MOST_LEAVES)
    settings |= {"num_leaves": leaves, "bagging_freq": int(leaves == _FEWEST_LEAVES)}
    seen = min(width, np.clip(_FEATURE_SHARE * width, _FEWEST_FEATURES, _MOST_FEATURES))
    settings["feature_fraction"] = seen / width
    settings["feature_fraction_bynode"] = min(1, _FEATURE_SHARE * width / seen)
    return settings


def as_labels(outputs: Array) -> Array:
    return np.asarray(outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0])


def boost(
    link: str, rounds: int, seed: int, train: Sample, held_out: Sample | None = None
) -> dict[str, Array]:
    """The arrays of a `Forest` of at most so many rounds, or as many as help ``held_out`` rows."""
    import lightgbm

    def dataset(rows: Rows, outputs: Array, weights: Array, **more: Any) -> Any:
        rows = sparse.csr_matrix(rows) if sparse.issparse(rows) else rows
        labels = as_labels(outputs)
        return lightgbm.Dataset(rows, labels, weight=weights if np.ptp(weights) else None, **more)

    rows = dataset(*train)
    booster = lightgbm.train(
        settings_for(link, train[1].shape[1], *train[0].shape) | {"seed": seed},
        rows,
        rounds,
        valid_sets=None if held_out is None else [dataset(*held_out, reference=rows)],
        callbacks=[] if held_out is None else [lightgbm.early_stopping(_PATIENCE, verbose=False)],
        keep_training_booster=True,
    )
    return read_trees(booster.model_to_string())


@dataclass(frozen=True)
class TreeShape:
    """The size of the trees of `imitate`, and their shrinkage.

    A rate of 0.08 or 0.25, or twice the leaves, followed the full model no better.
    """

    depth: int
    n_leaves: int = 63
    learning_rate: float = 0.15


def imitate(
    link: str,
    rounds: int,
    sample: Sample,
    sums: Array | None,
    stops: Array,
    tolerance: float,
    shape: TreeShape,
    signs: list[int],
) -> dict[str, Array]:
    """The arrays of a `Forest` for one output that has no noise, from features that are bins.

    It starts from any ``sums``, and ends once the loss of the rows in the mask ``stops`` falls by
    less than the ``tolerance``. ``signs`` has 1 for a feature that may only raise the sum, -1 for
    one that may only lower it, and else 0.
    """
    import lightgbm

    settings = _STUDENT | {"objective": _STUDENT_OBJECTIVES[link], "max_depth": shape.depth}
    settings |= {"num_leaves": shape.n_leaves, "learning_rate": shape.learning_rate}
    settings["feature_fraction"] = min(1, _STUDENT_FEATURES / len(signs))
    if any(signs):
        settings |= {"monotone_constraints": signs, "monotone_constraints_method": "intermediate"}

    def dataset(mask: Array, **more: Any) -> Any:
        bins, answers, weights = (each[mask] for each in sample)
        weights, starts = (
            weights if np.ptp(sample[2]) else None,
            None if sums is None else sums[mask],
        )
        return lightgbm.Dataset(bins, answers, weight=weights, init_score=starts, **more)

    rows = dataset(~stops)
    booster = lightgbm.train(
        settings,
        rows,
        rounds,
        valid_sets=[dataset(stops, reference=rows)],
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=tolerance)],
        keep_training_booster=True,
    )
    return read_trees(booster.model_to_string())


def read_trees(text: str) -> dict[str, Array]:
    """From LightGBM's text format, which is ten times as quick to get as its JSON.

    There a tree's splits and its leaves are counted apart, and leaf i is the child ~i.
    """

    def numbers(key: str, kind: type) -> Array:
        return np.array(" ".join(re.findall(f"\n{key}=(.*)", text)).split(), kind)

    n_splits = numbers("num_leaves", int) - 1
    sizes = 2 * n_splits + 1
    roots = np.cumsum(sizes) - sizes
    nodes, first_leaves = np.arange(sizes.sum()), np.repeat(roots + n_splits, sizes)
    is_split = nodes < first_leaves
    features, thresholds, values = np.zeros_like(nodes), *np.zeros((2, len(nodes)))
    features[is_split] = numbers("split_feature", int)
    thresholds[is_split] = numbers("threshold", float)
    values[~is_split] = numbers("leaf_value", float)
    own = np.array([numbers("left_child", int), numbers("right_child", int)])
    children = np.column_stack([nodes, nodes])
    children[is_split] = np.where(
        own < 0, first_leaves[is_split] + ~own, np.repeat(roots, n_splits) + own
    ).T
    names = "roots", "features", "thresholds", "children", "values"
    return dict(zip(names, (roots, features, thresholds, children.ravel(), values), strict=True))
