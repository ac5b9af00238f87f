"""A table that is long beside a small effort's sample."""

import numpy as np
import pandas as pd

SAMPLE = 400
QUICK = {"n_jobs": 1, "random_state": 0}


def orders(n_rows=6000, seed=0):
    """Each of 150 shops has its own effect, which a sample is too short to show."""
    rng = np.random.default_rng(seed)
    shop, size = rng.integers(150, size=n_rows), rng.normal(size=n_rows)
    signal = size + np.random.default_rng(9).normal(0, 2, 150)[shop]
    columns = {
        "size": size,
        "shop": [f"s{each}" for each in shop],
        "noise": rng.normal(size=n_rows),
        "cost": signal + rng.normal(0, 0.5, n_rows),
    }
    frame = pd.DataFrame(columns, pd.Index(np.arange(n_rows) * 7 + seed, name="order"))
    return frame.assign(late=np.where(frame["cost"] > 0, "late", "prompt"))


def inputs(frame):
    return frame.drop(columns=["cost", "late"])


def rmse(model, frame):
    return np.sqrt(np.mean((model.predict(inputs(frame)) - frame["cost"]) ** 2))


def rows_in_trees(model):
    """By the count that the trees keep of each category."""
    trees = model._record.ensemble.parts["trees"]
    return trees.categories[0].table[:, -1].sum()
