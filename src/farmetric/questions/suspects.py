"""The stored rows whose targets the rest of the table contradicts."""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes
from farmetric.questions.layouts import with_carried
from farmetric.questions.out_of_fold import HeldOut
from farmetric.questions.similar.lookup import stored_values

NEAR_ROWS = 5


def rank_suspects(
    model: Model, found: HeldOut, count: int | None, pool: ThreadPool
) -> pd.DataFrame:
    """The first so many, indexed by their positions among the stored rows."""
    target, ids = model.target, model.row_ids
    if n_seen := int(np.sum(~found.is_out_of_fold)):
        warn(
            f"{n_seen:,} of the {model.n_rows:,} rows were not held out in the fit. Each is only "
            "left out of its own neighbours, which can hide a wrong target."
        )
    doubts = found.doubts(target.values)
    rows = np.argsort(-doubts, kind="stable")[:count]
    index, values = model.neighbourhood.index, found.predictions.values[rows]
    near = index.nearest(model.points[rows], NEAR_ROWS, pool, rows)[1]
    given, theirs = target.values[rows, None], target.values[near]
    if isinstance(target, Classes):
        expected, disagree = target.labels[values.argmax(axis=1)], theirs != given
    else:
        expected, disagree = values[:, 0], np.abs(theirs - values) < np.abs(theirs - given)
    names, disagree = ids.to_numpy(object)[near], disagree & (near >= 0)
    columns: dict[str, Array] = {
        "id": ids[rows],
        "given": target.shown(rows),
        "expected": expected,
        "doubt": doubts[rows],
        "neighbors": np.fromiter(
            (a[b].tolist() for a, b in zip(names, disagree, strict=True)), object
        ),
    }
    return with_carried(pd.DataFrame(columns).set_axis(rows), stored_values(model.row_store, rows))


def as_written(suspects: pd.DataFrame) -> pd.DataFrame:
    """With the near rows' ids as one text, which any file can hold."""
    return suspects.assign(neighbors=[", ".join(map(str, each)) for each in suspects["neighbors"]])
