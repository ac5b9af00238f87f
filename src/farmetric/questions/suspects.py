"""Rank the stored rows by how much the rest of the table contradicts their targets."""

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.model import Model
from farmetric.questions.out_of_fold import HeldOutPredictions
from farmetric.questions.output_formats import append_columns
from farmetric.questions.similar.lookup import stored_values


def rank_suspects(
    model: Model,
    held_out: HeldOutPredictions,
    count: int | None,
    pool: ThreadPool,
    n_neighbours: int = 5,
) -> pd.DataFrame:
    """Return the ``count`` most doubtful rows, indexed by their positions among the stored rows.

    ``held_out`` must cover all the stored rows. Of each row's ``n_neighbours`` nearest rows, those
    that contradict it are listed.
    """
    target = model.target
    n_not_held_out = int(np.sum(~held_out.is_out_of_fold))
    if n_not_held_out:
        warn(
            f"{n_not_held_out:,} of the {model.n_rows:,} rows were not held out in the fit. Each "
            "is only left out of its own neighbours, which can hide a label error."
        )
    doubts = target.doubts(held_out.predictions.values, held_out.predictions.ranges)
    rows = np.argsort(-doubts, kind="stable")[:count]
    predictions = held_out.predictions.values[rows]

    _, neighbours = model.neighbourhood.index.nearest(model.points[rows], n_neighbours, pool, rows)
    contradicts = target.contradicts(rows, neighbours, predictions) & (neighbours >= 0)
    neighbour_ids = model.row_ids.to_numpy(object)[neighbours]
    id_lists = (ids[mask].tolist() for ids, mask in zip(neighbour_ids, contradicts, strict=True))
    columns: dict[str, Array] = {
        "id": model.row_ids[rows],
        "given": target.values_as_given(rows),
        "expected": target.point_columns(predictions)["prediction"],
        "doubt": doubts[rows],
        "neighbors": np.fromiter(id_lists, object),
    }
    return append_columns(
        pd.DataFrame(columns).set_axis(rows), stored_values(model.row_store, rows)
    )


def suspects_as_written(suspects: pd.DataFrame) -> pd.DataFrame:
    """Join each row's list of neighbours into one text, which any file can hold."""
    return suspects.assign(neighbors=[", ".join(map(str, ids)) for ids in suspects["neighbors"]])
