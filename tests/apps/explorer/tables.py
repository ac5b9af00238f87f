"""Make the tables that the explorer's tests share."""

import numpy as np
import pandas as pd

from farmetric.numerics.threads import SERIAL
from farmetric.questions.out_of_fold import predict_held_out

# This column's name would run a script if the page took it for markup.
TAG = "<img src=x onerror=document.title=1>"


def customers(count, seed):
    """Return customers, whose leaving depends on their months and their plan but not their zone."""
    rng = np.random.default_rng(seed)
    months = rng.integers(1, 60, count)
    plan = rng.choice(["<b>flex</b>", "=1+1"], count)
    risk = (plan == "=1+1") * 25 - months + rng.normal(0, 5, count)
    return pd.DataFrame(
        {
            "id": [f"C-{seed}{number:03}" for number in range(count)],
            "months": months,
            TAG: plan,
            "zone": rng.integers(3, size=count),
            "left": np.where(risk > -8, "yes", "no"),
        }
    )


def disputed_row(classifier):
    """Return a stored row whose out-of-fold and final classes differ, and both probabilities."""
    model = classifier._record
    positive = model.target.positive_class()
    out_of_fold = predict_held_out(model, SERIAL).predictions.values[:, positive]
    queries = model.queries(model.rows.table(), SERIAL, np.arange(model.n_rows), quiet=True)
    finished = np.concatenate([model.ensemble.predict(query) for query in queries])[:, positive]
    row = int(np.argmin((out_of_fold - 0.5) * (finished - 0.5)))
    assert (out_of_fold[row] > 0.5) != (finished[row] > 0.5)
    return row, out_of_fold[row], finished[row]
