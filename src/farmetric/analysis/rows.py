"""What rows, columns and labels are called, and how a list of neighbours is laid out."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from farmetric.arrays import Array
from farmetric.estimators.linear import LinearMetric
from farmetric.estimators.predictor import Predictor
from farmetric.estimators.tabular import TableEstimator
from farmetric.model.fitted import Columns, Model
from farmetric.tables import Table


def check_predictor(model: Any, function: str) -> None:
    if not isinstance(model, Predictor):
        remedy = "From a pipeline or a search, pass that step, and the rows as they reach it."
        if isinstance(model, LinearMetric | TableEstimator):
            remedy = "Fit one, or give the result of `transform` to NearestNeighbors or any model."
        raise TypeError(
            f"{function} needs a FARMClassifier or FARMRegressor, not a {type(model).__name__}. "
            f"{remedy}"
        )


def fitted_model(estimator: Any, function: str) -> Model:
    """All that a classifier or regressor has learned."""
    check_predictor(estimator, function)
    model: Model = estimator._model()
    return model


def fitted_columns(estimator: TableEstimator) -> Columns:
    """What a classifier, regressor or selector made of its table's columns."""
    return estimator._columns()


def column_names(model: Any) -> list[str]:
    """Of any of the estimators; ``x0``, ``x1``, ... if it was fitted without names."""
    numbered = (f"x{position}" for position in range(model.n_features_in_))
    return [str(name) for name in getattr(model, "feature_names_in_", numbered)]


def distinct_labels(y: Any, n_rows: int, sort: bool = False) -> tuple[Array, pd.Index]:
    """Each row's index into the distinct labels, and those. Unlike in training, one is enough."""
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    # Among text in a list, NumPy would spell a missing label as "nan".
    given = np.asarray([] if y is None else y, object if isinstance(y, list | tuple) else None)
    if len(given := column_or_1d(given, warn=True)) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(given)}; give one label a row.")
    codes, distinct = pd.factorize(pd.Index(given).infer_objects(), sort=sort)
    if codes.min() < 0:
        raise ValueError(
            f"y has a missing label, first in row {codes.argmin()}. "
            "Leave out the rows without a label."
        )
    return codes, distinct


def row_ids(X: Any, table: Table, column: int | None) -> pd.Index:
    """A named index, or else the id column, or else the index or the positions."""
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(table.n_rows)
    if index.name is None and column is not None:
        return pd.Index(table.column(column))
    return index.to_flat_index()


def number_rows(model: Predictor, numbers: Any) -> None:
    """Call a fitted model's training rows by these numbers, in place of their positions."""
    model._adopt(model._model().numbered(numbers))


def query_ids(model: Model, X: Any, table: Table) -> pd.Index:
    """Name new rows as the training rows were named."""
    name = None if model.ids is None else model.ids.names[0]
    # An unnamed index is called "row", as an ordinary column may be too.
    schema = model.columns.schema
    is_id = name in table.names and name not in (schema.names[i] for i in schema.used)
    return row_ids(X, table, table.names.index(name) if is_id else None)


def neighbour_frame(
    model: Model, queries: pd.Index, distances: Array, indices: Array
) -> pd.DataFrame:
    """A line for each neighbour, indexed by the position of its query, since ids can repeat."""
    positions, ranks = np.divmod(np.arange(indices.size), indices.shape[1])
    columns = {
        "query": queries[positions],
        "rank": ranks + 1,
        "id": model.row_ids[indices.ravel()],
        "label": model.target.shown(indices.ravel()),
        "distance": distances.ravel(),
    }
    return pd.DataFrame(columns).set_axis(positions)
