"""What `FARMClassifier` and `FARMRegressor` share: a model that holds its training rows."""

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from farmetric.arrays import Array
from farmetric.estimators.checks import (
    check_groups,
    check_parameters,
    check_weights,
    unboxed,
)
from farmetric.estimators.linear import component_names
from farmetric.estimators.tabular import TableEstimator
from farmetric.lazy import in_memory
from farmetric.model.fitted import Model
from farmetric.model.targets import Classes, Numbers
from farmetric.search.exact import nearest
from farmetric.search.threads import threads
from farmetric.tables import StoredRows, Table, as_table, store_rows
from farmetric.training.study import Study
from farmetric.training.table import train


class Predictor(TableEstimator):
    """A table estimator that predicts, and that can find a row's nearest training rows."""

    cv: Any
    _record: Model

    def transform(self, X: Any) -> Any:
        """Map rows to the space in which the Euclidean distance is the learned one.

        Parameters
        ----------
        X : frame, array or sparse matrix

        Returns
        -------
        ndarray of float32, of shape (n_rows, n_components)
        """
        model = self._model()
        with threads(self.n_jobs) as pool:
            return model.embed(as_table(X), pool)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows, by distance and then by position.

        Parameters
        ----------
        X : frame, array or sparse matrix, optional
            By default the training rows, none of which is then its own neighbour.
        n_neighbors : int, optional
            By default ``n_neighbors_``.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_rows, n_neighbors)
            Only with ``return_distance``.
        indices : ndarray of shape (n_rows, n_neighbors)
            Positions among the training rows.
        """
        model = self._model()
        available = len(model.points) - (X is None)
        count = min(self.n_neighbors_, available) if n_neighbors is None else unboxed(n_neighbors)
        check_parameters({"n_neighbors": count})
        if isinstance(count, str) or count > available:
            raise ValueError(f"n_neighbors={count!r}, but there are {available} rows to find.")
        own = np.arange(len(model.points)) if X is None else None
        with threads(self.n_jobs) as pool:
            queries = model.points if X is None else model.embed(as_table(X), pool)
            distances, indices = nearest(queries, model.points, count, pool, own)
        return (distances, indices) if return_distance else indices

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names for the output of `transform`: ``farm0``, ``farm1``, ...

        Parameters
        ----------
        input_features : array of str, optional
            Only checked against the names seen in ``fit``.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        _check_feature_names_in(self, input_features)
        return component_names(self._record.metric)

    @property
    def row_ids_(self) -> pd.Index:
        return self._model().row_ids

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _model(self) -> Model:
        check_is_fitted(self)
        return self._record

    def _target(self, y: Any, weights: Array) -> Classes | Numbers:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        X, y, sample_weight, groups = in_memory(X, y, sample_weight, groups)
        with self._fitting() as options:
            table = as_table(X)
            target = self._target(y, check_weights(sample_weight, table.n_rows))
            study = self._study(table, target, self.cv, check_groups(groups, table.n_rows))
            self._adopt(train(study, options, _row_ids(X, study)))
        return self

    def _predict(self, X: Any) -> Array:
        model = self._model()
        with threads(self.n_jobs) as pool:
            return model.predict(as_table(X), pool)

    def _lazily(self, X: Any, method: str, dtype: Any, names: Any, **options: Any) -> Any:
        """A method's result for each partition of a Dask collection, when that is computed."""
        from farmetric.distributed import map_rows

        check_is_fitted(self)
        # The copy outlives a later fit, and leaves the cores to Dask's own threads.
        model = copy(self).set_params(n_jobs=1, cv=None)
        return map_rows(X, partial(getattr(model, method), **options), dtype, names)

    def _adopt(self, record: Model) -> None:
        super()._adopt(record)
        self.encoding_ = record.course.encoding
        self.n_neighbors_, self.history_ = record.predictor.n_neighbors, record.course.history


def _row_ids(X: Any, study: Study) -> StoredRows | None:
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(study.table.n_rows)
    if index.name is None and "id" in study.schema.kinds:
        return store_rows(study.table, [study.schema.kinds.index("id")])
    if index.name is None and index.equals(pd.RangeIndex(len(index))):
        return None
    name = "row" if index.name is None else str(index.name)
    return store_rows(Table(pd.DataFrame({name: index.to_flat_index()}), (name,), True), [0])
