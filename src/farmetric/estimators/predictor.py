"""`FARMClassifier` and `FARMRegressor` share their fit, their search and their edits of rows."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.data.lazy import in_memory
from farmetric.data.row_store import store_carried, store_ids
from farmetric.data.tables import Table, as_table
from farmetric.estimators.base import Diagnostic, input_names, output_names
from farmetric.estimators.checks import draw_seed, normalised_weights, read_weights
from farmetric.estimators.editing import apply_edit
from farmetric.estimators.parameters import as_python_scalar, check_parameters
from farmetric.estimators.partitioned import rows_to_fit
from farmetric.estimators.refit import (
    Refit,
    arguments_for_sample,
    folds_for_refit,
    record_arguments,
)
from farmetric.estimators.tabular import TableEstimator
from farmetric.metric.learners import MetricLearners
from farmetric.numerics.threads import SERIAL, threads
from farmetric.predictor.fitting.fit import fit_model
from farmetric.predictor.fitting.options import FitOptions
from farmetric.predictor.fitting.rows.long_table import LongSample, long_sample_in_memory
from farmetric.predictor.fitting.rows.training_set import prepare_training_set
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Target
from farmetric.predictor.targets.numbers.reading import as_numbers
from farmetric.questions import predictions
from farmetric.questions.editing.additions import Addition
from farmetric.questions.editing.plan import plan_addition, plan_removal


class PredictionMixin:
    """This mixin predicts with the record of a full or a compact model."""

    n_jobs: int | None

    def _model(self) -> Any:
        """Return the record, or raise a NotFittedError."""
        raise NotImplementedError

    def _predict(self, X: Any, coverage: float | None = None) -> predictions.Predictions:
        """Predict rows in memory, with ranges of this ``coverage`` if one is given."""
        model = self._model()
        table = as_table(X)
        with threads(self.n_jobs, table.n_rows) as pool:
            return predictions.predict(model, table, pool, coverage).warn_and_unwrap()

    def _predict_lazily(self, X: Any, method: str, dtype: Any, names: Any, **options: Any) -> Any:
        """Map a method over the partitions of a Dask collection, without computing anything yet.

        ``dtype`` and ``names`` describe the columns of the result.
        """
        from farmetric.cluster import map_rows

        # An unfitted model is refused now, and not when the result is computed.
        self._model()
        # The copy outlives a later fit, and leaves the cores to Dask's own threads.
        model = copy(self)
        model.n_jobs = 1
        if hasattr(model, "cv"):
            model.cv = None
        return map_rows(X, partial(getattr(model, method), **options), dtype, names)


class Predictor(PredictionMixin, TableEstimator):
    """Such a table estimator predicts, and can find a row's nearest training rows."""

    _diagnostics = (Diagnostic.PATH, Diagnostic.DIRECTIONS)
    _stores_rows = True

    cv: Any
    metric: str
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
            return predictions.transform(model, X, pool).warn_and_unwrap()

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
        n_stored = len(model.points)
        available = n_stored - 1 if X is None else n_stored
        if n_neighbors is None:
            count = min(self.n_neighbors_, available)
        else:
            count = as_python_scalar(n_neighbors)
        check_parameters({"n_neighbors": count})
        if isinstance(count, str) or count > available:
            raise InputError(f"n_neighbors={count!r}, but there are {available} rows to find.")
        with threads(self.n_jobs) as pool:
            if X is None:
                queries = model.points
                excluded = np.arange(n_stored)
            else:
                queries = predictions.transform(model, X, pool).warn_and_unwrap()
                excluded = None
            distances, indices = model.row_store.index.nearest(queries, count, pool, excluded)
        return (distances, indices) if return_distance else indices

    def novelty(self, X: Any) -> Array:
        """Return how unlike the training rows each row is, from 0 to 1.

        That is the quantile of the row's distance to its three nearest neighbours, among the same
        distances of held-out training rows. About 1% of ordinary rows are above 0.99.

        Parameters
        ----------
        X : frame, array or sparse matrix

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        model = self._model()
        with threads(self.n_jobs) as pool:
            return predictions.novelty(model, X, pool).warn_and_unwrap()

    def add_rows(
        self,
        X: Any,
        y: Any,
        *,
        carry: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        existing: str | None = None,
        relearn: bool = True,
    ) -> Self:
        """Add labelled rows, and refit the model to all its rows on the kept columns.

        The refit has the first fit's groups, times, weights, seed and parameters. The rows may have
        new classes. A model that stores only a sample of its training rows cannot be refitted, so
        it stores the new rows and warns. If anything is refused, the model stays as it was.

        Parameters
        ----------
        X : frame, array or sparse matrix
        y : array of shape (n_rows,)
        carry : frame, optional
            The columns that the model carries, if X does not hold them.
        sample_weight : array of shape (n_rows,), optional
            In the unit of the fit's weights. By default a row has their median.
        groups : array of shape (n_rows,), optional
            Needed if the fit had groups, unless X has the column that they came from.
        time : array of shape (n_rows,) or column name, optional
            Likewise for times. If those only counted the rows, the new rows follow in order.
        existing : {"skip", "replace", "keep"}, optional
            By default, an exact duplicate of a stored row is skipped, and a unique id that is
            already stored with different values raises a ValueError. "skip" leaves such a row out,
            and "replace" puts it in the stored row's place. "keep" adds every row. Where ids
            repeat, as a patient's do, a row with different values is simply a new row.
        relearn : bool, default=True
            If False, only store the rows as neighbours, which is quick and enough for search.

        Returns
        -------
        self
        """
        X, y, carry, sample_weight, groups, time = in_memory(
            X, y, carry, sample_weight, groups, time
        )
        model = self._model()
        table = as_table(X)
        if model.target.task == "regression":
            y = as_numbers(y, table.n_rows, "add_rows")
        weights = None if sample_weight is None else read_weights(sample_weight, table.n_rows)
        ids = model.query_ids(X, table)
        addition = Addition(table, ids, y, weights, carry, groups, time)
        apply_edit(self, plan_addition(model, addition, existing, SERIAL), relearn)
        return self

    def remove_rows(self, ids: Any, *, relearn: bool = True) -> Self:
        """Delete stored rows, and refit the model to the others on the kept columns.

        The model is then as if it had never seen those rows, apart from the choice of columns. One
        that stores only a sample of its training rows cannot be refitted, so it deletes the rows
        and warns of what remains. If an id is unknown, nothing is removed.

        Parameters
        ----------
        ids : id or list of ids
            From ``row_ids_``; "7" finds 7. Every row with such an id is removed, and the others
            keep their ids.
        relearn : bool, default=True
            If False, only delete the stored rows. That is quick, but what was learned from them
            remains.

        Returns
        -------
        self
        """
        apply_edit(self, plan_removal(self._model(), ids), relearn)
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

    def _target(self, y: Any, weights: Array) -> Target:
        """Check ``y``, and build the subclass's kind of target."""
        raise NotImplementedError

    def _metric_learners(self) -> MetricLearners:
        return MetricLearners.named(self.metric, self.effort)

    def _to_learned_space(self, table: Table) -> Array:
        return self._record.embed(table)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, carry: Any, time: Any) -> Self:
        fit_arguments = {
            "y": y,
            "sample_weight": sample_weight,
            "groups": groups,
            "carry": carry,
            "time": time,
        }
        with (
            self._fit_options() as options,
            rows_to_fit(self, X, fit_arguments, options) as (X, fit_arguments, long_sample),
        ):
            self._set_record(self._learn(X, fit_arguments, long_sample, options))
        return self

    def _refit(self, refit: Refit) -> Model:
        """Return the record of a fit to edited rows. This estimator is left as it is."""
        estimator = copy(self)
        estimator.cv = folds_for_refit(self.cv)
        with self._fit_options() as options:
            options = replace(options, effort=replace(options.effort, selects_columns=False))
            model = estimator._learn(refit.table, refit.fit_arguments(), None, options, refit)
        return replace(
            model,
            columns=refit.restore_dropped_columns(model.columns),
            target=refit.with_positive_class(model.target),
        )

    def _learn(
        self,
        X: Any,
        fit_arguments: dict[str, Any],
        long_sample: LongSample | None,
        options: FitOptions,
        refit: Refit | None = None,
    ) -> Model:
        """Fit the rows in memory, and return the record.

        If X was drawn from a partitioned table, ``long_sample`` leads to the rest of that table.
        A ``refit`` supplies the schema, the seed, the ids and the carried cells.
        """
        table = as_table(X)
        time = fit_arguments["time"]
        weights = normalised_weights(fit_arguments["sample_weight"], table.n_rows)
        target = self._target(fit_arguments["y"], weights)
        if refit is None:
            counters = () if long_sample is None else long_sample.counters
            schema = self._infer_schema(table, target, time, counters)
            seed = draw_seed(self.random_state) if long_sample is None else long_sample.seed
            carried = store_carried(table, fit_arguments["carry"])
        else:
            schema = refit.schema(self, target, time)
            seed = refit.seed(self.random_state)
            carried = refit.rows.carried
        parsed, row_info = self._parse(X, table, schema, fit_arguments["groups"], time)
        if refit is not None:
            row_info = replace(row_info, ids=refit.ids, has_counts=refit.rows.arguments.has_counts)
        if long_sample is not None:
            long_sample = replace(long_sample, time_column=time if isinstance(time, str) else None)
        elif table.n_rows > options.effort.training_rows:
            long_sample = long_sample_in_memory(X, table, target, row_info, seed, options.pool)
        training_set = prepare_training_set(
            parsed,
            schema,
            target,
            seed,
            row_info,
            options.pool,
            options.effort,
            self.cv,
            self._text_encoder(),
            long_sample,
            as_python_scalar(self.max_rows),
        )
        model = fit_model(training_set, options)

        # The model also stores what a later edit of its rows will need.
        if refit is None:
            ids = row_info.ids
            assert ids is not None
            arguments = record_arguments(model, parsed, ids, fit_arguments, seed)
        else:
            ids = refit.stored_ids
            arguments = replace(refit.rows.arguments, seed=seed)
        n_rows = table.n_rows if long_sample is None else long_sample.n_rows
        if model.n_rows < n_rows:
            stored = (
                np.arange(table.n_rows)
                if training_set.stored_positions is None
                else training_set.stored_positions
            )
            arguments = arguments_for_sample(arguments, stored, ids, n_rows)
            ids = ids[stored]
            if carried is not None:
                carried = carried.take(stored)
        log = replace(model.log, arguments=replace(arguments, has_counts=training_set.has_counts))
        return replace(model, ids=store_ids(ids), carried=carried, log=log)

    def _set_record(self, record: Model) -> None:
        super()._set_record(record)
        self.encoding_ = record.log.encoding
        self.n_neighbors_ = record.n_neighbors
