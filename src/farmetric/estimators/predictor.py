"""What `FARMClassifier` and `FARMRegressor` share: a model that holds its training rows."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from farmetric.answers import predictions
from farmetric.answers.removal import without_rows
from farmetric.arrays import Array
from farmetric.effort import current_effort
from farmetric.errors import InputError
from farmetric.estimators.additions import Addition, add_rows
from farmetric.estimators.checks import (
    as_numbers,
    check_parameters,
    check_weights,
    draw_seed,
    read_weights,
    unboxed,
)
from farmetric.estimators.names import input_names, output_names
from farmetric.estimators.partitioned import rows_to_fit
from farmetric.estimators.tabular import TableEstimator
from farmetric.lazy import in_memory
from farmetric.model.catalogue import store_carried, store_ids
from farmetric.model.fitted import Model
from farmetric.model.targets import Classes, Numbers
from farmetric.search.threads import threads
from farmetric.tables import as_table
from farmetric.training.drawing import LongSample, at_hand
from farmetric.training.options import Options
from farmetric.training.study import study_table
from farmetric.training.table import train


class Answering:
    """Puts rows to the record of a full or a compact model."""

    n_jobs: int | None

    def _model(self) -> Any:
        raise NotImplementedError

    def _predict(self, X: Any, coverage: float | None = None) -> predictions.Predictions:
        model, table = self._model(), as_table(X)
        with threads(self.n_jobs, table.n_rows) as pool:
            return predictions.predict(model, table, pool, coverage).warned()

    def _lazily(self, X: Any, method: str, dtype: Any, names: Any, **options: Any) -> Any:
        """A method's result for each partition of a Dask collection, when that is computed."""
        from farmetric.distributed import map_rows

        self._model()
        # The copy outlives a later fit, and leaves the cores to Dask's own threads.
        model = copy(self)
        model.n_jobs = 1
        if hasattr(model, "cv"):
            model.cv = None
        return map_rows(X, partial(getattr(model, method), **options), dtype, names)


class Predictor(Answering, TableEstimator):
    """A table estimator that predicts, and that can find a row's nearest training rows."""

    cv: Any
    trees: bool
    max_rows: int | None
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
            return predictions.transform(model, X, pool).warned()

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
            raise InputError(f"n_neighbors={count!r}, but there are {available} rows to find.")
        own = np.arange(len(model.points)) if X is None else None
        with threads(self.n_jobs) as pool:
            queries = model.points if X is None else predictions.transform(model, X, pool).warned()
            distances, indices = model.catalogue.index.nearest(queries, count, pool, own)
        return (distances, indices) if return_distance else indices

    def novelty(self, X: Any) -> Array:
        """Return how unlike the training rows each row is, from 0 to 1.

        That is the share of held-out training rows which lay nearer to their three nearest rows
        than this row does. About 1% of ordinary rows are above 0.99.

        Parameters
        ----------
        X : frame, array or sparse matrix

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        model = self._model()
        with threads(self.n_jobs) as pool:
            return predictions.novelty(model, X, pool).warned()

    def add_rows(
        self,
        X: Any,
        y: Any,
        *,
        carry: Any = None,
        sample_weight: Any = None,
        existing: str = "skip",
    ) -> Self:
        """Store more labelled rows as neighbours. The kept columns and the metric stay.

        New classes are taken too. Once a new class or category has 20 rows, or if the model misses
        the new rows by far more than usual, the column effects, the trees and the calibration are
        learned again, unless the table had over 50,000 rows or was not stored whole. A warning
        says so if the model needs a whole new fit.

        Parameters
        ----------
        X : frame, array or sparse matrix
        y : array of shape (n_rows,)
        carry : frame, optional
            The columns that the model carries, if X does not hold them.
        sample_weight : array of shape (n_rows,), optional
            In the unit of the fit's weights. By default a row counts as a usual stored one.
        existing : {"skip", "replace", "keep"}, default="skip"
            What becomes of a row whose id is stored already: it is left out with a warning, takes
            the place of the stored rows with that id, or is stored beside them. Where most ids
            repeat, as a patient's do, only a row that equals a stored one is skipped.

        Returns
        -------
        self
        """
        X, y, carry, sample_weight = in_memory(X, y, carry, sample_weight)
        model, table = self._model(), as_table(X)
        if isinstance(model.target, Numbers):
            y = as_numbers(y, table.n_rows, "add_rows")
        weights = None if sample_weight is None else read_weights(sample_weight, table.n_rows)
        rows = Addition(table, model.query_ids(X, table), y, weights, carry)
        with threads(self.n_jobs) as pool:
            self._adopt(add_rows(model, rows, existing, pool, self.trees))
        return self

    def remove_rows(self, ids: Any) -> Self:
        """Delete stored rows, with their ids, cells, targets and any category that only they had.

        What the metric, the column effects and the trees learned from them stays until the next
        fit. If an id is unknown, nothing is removed.

        Parameters
        ----------
        ids : id or list of ids
            From ``row_ids_``; "7" finds 7. Every row with such an id goes, and the others keep
            their ids.

        Returns
        -------
        self
        """
        self._adopt(without_rows(self._model(), ids))
        return self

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
        input_names(self, input_features)
        return output_names(self._record.points.shape[1])

    @property
    def row_ids_(self) -> pd.Index:
        return self._model().row_ids

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _model(self) -> Model:
        # scikit-learn's own check builds the tags, which is slow beside one row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._record

    def _target(self, y: Any, weights: Array) -> Classes | Numbers:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, carry: Any, time: Any) -> Self:
        given = {
            "y": y,
            "sample_weight": sample_weight,
            "groups": groups,
            "carry": carry,
            "time": time,
        }
        with (
            self._fitting() as options,
            rows_to_fit(self, X, given, options) as (X, given, whole),
        ):
            self._adopt(self._learn(X, given, whole, options))
        return self

    def _learn(
        self, X: Any, given: dict[str, Any], whole: LongSample | None, options: Options
    ) -> Model:
        table, time = as_table(X), given["time"]
        target = self._target(given["y"], check_weights(given["sample_weight"], table.n_rows))
        schema = self._schema(table, target, time, () if whole is None else whole.counters)
        read, known = self._read(X, table, schema, given["groups"], time)
        if whole is not None:
            seed, whole = whole.seed, replace(whole, time=time if isinstance(time, str) else None)
        else:
            seed = draw_seed(self.random_state)
            if table.n_rows > current_effort().training_rows:
                whole = at_hand(X, table, target, known, seed, options.pool)
        carried, encoder = store_carried(table, given["carry"]), self._text_encoder()
        study = study_table(
            read,
            schema,
            target,
            seed,
            known,
            options.pool,
            self.cv,
            encoder,
            whole,
            unboxed(self.max_rows),
        )
        ids = known.ids
        if study.stored is not None:
            assert ids is not None
            ids, carried = ids[study.stored], carried and carried.take(study.stored)
        # The rows that were drawn from a longer table carry the weight of all.
        weights = read_weights(given["sample_weight"], table.n_rows)
        count = np.count_nonzero(weights) if whole is None else whole.sampler.sizes.sum()
        model = train(study, options)
        log = replace(model.log, mean_weight=float(np.sum(weights / count)))
        return replace(model, ids=store_ids(ids), carried=carried, log=log)

    def _adopt(self, record: Model) -> None:
        super()._adopt(record)
        self.encoding_ = record.log.encoding
        self.n_neighbors_, self.history_ = record.n_neighbors, record.log.history
