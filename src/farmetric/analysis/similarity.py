"""The training rows most like a given row."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from farmetric.analysis.rows import fitted_model, neighbour_frame, query_ids
from farmetric.analysis.seen import warn_of_own_rows
from farmetric.arrays import Array
from farmetric.search.exact import nearest
from farmetric.search.threads import threads
from farmetric.tables import as_table
from farmetric.tables.cells import spell
from farmetric.wording import free_name, quoted


def similar(model: Any, X: Any = None, *, ids: Any = None, n_neighbors: int = 5) -> pd.DataFrame:
    """List the training rows that are nearest under the learned metric.

    Parameters
    ----------
    model : FARMClassifier or FARMRegressor
        Fitted.
    X : frame, array or sparse matrix, optional
        New rows to ask about.
    ids : id or list of ids, optional
        Training rows to ask about, from ``model.row_ids_``; "7" finds 7. Each is left out of its
        own answer, and its duplicates stay. With neither X nor ids, every training row is asked.
        Rows without ids go by position, from 0; a model from the command line counts from 1.
    n_neighbors : int, default=5
        The rows to list for each query, or all if there are fewer.

    Returns
    -------
    DataFrame
        A line a neighbour, indexed by the position of the query: ``query`` (its id), ``rank``
        (from 1), ``id``, ``label`` (its target), ``distance``, and then the kept columns as they
        were in training. One that is called ``label``, say, becomes ``label (column)``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> model = FARMClassifier(random_state=0).fit(*load_iris(return_X_y=True, as_frame=True))
    >>> similar(model, ids=7, n_neighbors=3)["label"].tolist()
    [0, 0, 0]
    """
    record = fitted_model(model, "similar")
    if X is not None and ids is not None:
        raise ValueError("Pass either new rows as X or training rows as ids, not both.")
    if isinstance(n_neighbors, bool) or not isinstance(n_neighbors, Integral) or n_neighbors < 1:
        raise ValueError(f"n_neighbors must be a positive integer, not {n_neighbors!r}.")
    if X is None:
        own = np.arange(len(record.points)) if ids is None else _positions(model.row_ids_, ids)
        names, queries = model.row_ids_[own], record.points[own]
    else:
        table = as_table(X)
        own, names, queries = None, query_ids(record, X, table), record.embed(table)
        warn_of_own_rows(record, names, queries)
    count = min(int(n_neighbors), len(record.points) - (X is None))
    with threads(model.n_jobs) as pool:
        distances, indices = nearest(queries, record.points, count, pool, own)
    found = neighbour_frame(record, names, distances, indices)
    values = record.rows.frame(indices.ravel()).infer_objects().set_axis(found.index)
    taken = {*found.columns, *values.columns}
    values.columns = [free_name(name, taken) if name in found else name for name in values]
    return pd.concat([found, values], axis=1)


def _positions(known: pd.Index, ids: Any) -> Array:
    wanted = list(ids) if pd.api.types.is_list_like(ids) else [ids]
    if not wanted:
        raise ValueError("ids is empty; give at least one id, or None for every training row.")
    positions = _lookup(known, wanted)
    if not all(positions):
        # An id typed at a prompt is text, whatever it was in training.
        spelled = _lookup(known.map(spell), [spell(each) for each in wanted])
        positions = [exact or loose for exact, loose in zip(positions, spelled, strict=True)]
    for each, found in zip(wanted, positions, strict=True):
        if not found:
            examples = quoted(known[:3])
            raise ValueError(f"No training row has the id {str(each)!r}. Ids look like {examples}.")
        if len(found) > 1:
            raise ValueError(
                f"{len(found):,} training rows have the id {str(each)!r}. Ask with the row's "
                "values instead, or fit with ids that do not repeat."
            )
    return np.array(positions)[:, 0]


def _lookup(known: pd.Index, wanted: list[Any]) -> list[list[int]]:
    found: dict[Any, list[int]] = {each: [] for each in wanted}
    for position, name in enumerate(known.tolist()):
        if name in found:
            found[name].append(position)
    return [found[each] for each in wanted]
