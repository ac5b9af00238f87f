"""Add rows to a model, and teach it again if they are of a kind that it does not know."""

from typing import Any

import pandas as pd

from farmetric.answers.additions import with_rows
from farmetric.model.fitted import Model
from farmetric.model.surprise import has_new_kind, is_surprised
from farmetric.notes import warn
from farmetric.search.threads import Threads
from farmetric.tables import Table


def add_rows(
    model: Model, table: Table, y: Any, ids: pd.Index, carry: Any, pool: Threads, trees: bool
) -> Model:
    """For a regressor, ``y`` holds finite numbers."""
    new = with_rows(model, table, y, ids, carry, pool).warned()
    if model.out_of_fold is None:
        return new
    surprised = is_surprised(model, new, pool)
    if model.log.n_rows is not None:
        if surprised or has_new_kind(new):
            warn(
                "The added rows are of a kind that the model has not learned. They serve as "
                "neighbours, but its trees need the whole long table: fit again on all the rows."
            )
        return new
    # Text and vectors are told apart by the metric, and reading them again is most of a fit.
    if not model.columns.encoding.embeddings and (surprised or has_new_kind(new)):
        # Only now, since it loads scikit-learn.
        from farmetric.training.update import relearn

        new, surprised = relearn(new, len(model.points), pool, trees)
    if surprised:
        warn(
            "The model misses the added rows by far more than it did its own, and storing them "
            "does not mend that. They may differ in a column that it left out: fit again on all "
            "the rows."
        )
    return new
