"""`FARM` and `FARMCV` share what a fitted linear metric on numbers offers."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.estimators.base import Plottable, input_names, output_names
from farmetric.estimators.parameters import check_parameters, check_plugins
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.fit import PreparedFit, warn_if_unsolved
from farmetric.metric.triplets.shards.sources import LocalSource, refuse_non_finite
from farmetric.metric.triplets.shrinkage.choice import NOTHING_LEARNED_WARNING, shrink
from farmetric.metric.triplets.solver.alternation import Solution
from farmetric.numerics.threads import threads

if TYPE_CHECKING:
    from farmetric.data.tables import Table

_NON_NUMERIC_ADVICE = "Encode it, or use FARMClassifier or FARMSelector, which take raw tables."


class LinearMetric(Plottable):
    """Such a transformer takes numbers, and maps them linearly by the `Metric` that it holds."""

    _reads_raw_tables = False

    variant: str
    n_jobs: int | None
    _metric: Metric

    def transform(self, X: Any) -> Any:
        """Map rows to the space in which the Euclidean distance is the learned one.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            Centred on the training rows, with the most important directions first.
        """
        metric = self._fitted()
        rows = self._validate_rows(X)
        with threads(self.n_jobs) as pool:
            refuse_non_finite(*LocalSource(rows, pool).extremes(), self._input_names())
            dtype = np.float32 if rows.dtype == np.float32 else np.float64
            return metric.transform(rows, self.variant, dtype, pool)

    def pair_distance(self, pairs: Any) -> Array:
        """Return the learned distance, not squared, within each pair of rows.

        Parameters
        ----------
        pairs : array of shape (n_pairs, 2, n_features)

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        metric = self._fitted()
        array = np.asarray(pairs, dtype=np.float64)
        if array.ndim != 3 or array.shape[1:] != (2, metric.n_inputs):
            raise InputError(
                f"pairs must have the shape (n_pairs, 2, {metric.n_inputs}), not {array.shape}."
            )
        lowest = array.min((0, 1), initial=0)
        highest = array.max((0, 1), initial=0)
        refuse_non_finite(lowest, highest, self._input_names())
        first = metric.transform(array[:, 0], self.variant)
        second = metric.transform(array[:, 1], self.variant)
        return np.asarray(np.linalg.norm(first - second, axis=1))

    def get_mahalanobis_matrix(self) -> Array:
        """Return the matrix A for which the squared distance is (a − b)ᵀ A (a − b).

        Returns
        -------
        ndarray of shape (n_features, n_features)
            In the units of X, with zero rows and columns for the dropped features.
        """
        components = self.components_
        return np.asarray(components.T @ components)

    def get_support(self, indices: bool = False) -> Array:
        """Return the features that have a weight.

        Parameters
        ----------
        indices : bool, default=False
            Return their positions instead of a mask.

        Returns
        -------
        ndarray
        """
        return self._fitted().inputs.copy() if indices else self.weights_ != 0

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names for the output: ``farm0``, ``farm1``, ..., or the kept features' own.

        Parameters
        ----------
        input_features : array of str, optional
            The names of the input features, if they were not seen in ``fit``.

        Returns
        -------
        ndarray of str
        """
        metric = self._fitted()
        names: Array = input_names(self, input_features)
        if self.variant == "weights":
            return np.asarray(names[metric.inputs])
        return output_names(metric.factor.shape[1])

    @property
    def weights_(self) -> Array:
        metric = self._fitted()
        return metric.expand_to_all_inputs(metric.weights)

    @property
    def full_metric_(self) -> Array:
        factor = self._fitted().factor
        return np.asarray(factor @ factor.T)

    @property
    def components_(self) -> Array:
        metric = self._fitted()
        projection = metric.projection(self.variant)
        if projection.ndim == 1:
            projection = np.diag(projection)
        return metric.expand_to_all_inputs(projection).T

    @property
    def feature_importances_(self) -> Array:
        return self._fitted().importances()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_metric")

    def _fitted(self) -> Metric:
        """Return the metric. The variant is checked too, since it can change after the fit."""
        check_is_fitted(self)
        check_parameters({"variant": self.variant})
        return self._metric

    def _input_names(self) -> Any:
        """Return the column names seen in the fit, or None."""
        return getattr(self, "feature_names_in_", None)

    def _to_learned_space(self, table: "Table") -> Array:
        X = table.values
        if hasattr(self, "feature_names_in_") and table.named:
            X = pd.DataFrame(X, columns=table.names)
        return np.asarray(self.transform(X))

    def _start_fit(self, X: Any) -> Rows:
        """Check the parameters, forget any earlier fit, and return the validated rows."""
        parameters = self.get_params(deep=False)
        check_parameters(parameters)
        check_plugins(parameters)
        # Should the fit fail, the old results must not be left beside the new column names.
        fitted_attributes = [name for name in vars(self) if name == "_metric" or name.endswith("_")]
        for name in fitted_attributes:
            delattr(self, name)
        return self._validate_rows(X, reset=True)

    def _validate_rows(self, X: Any, reset: bool = False) -> Rows:
        """Return X as numbers of their own dtype, without a copy where none is needed.

        With ``reset`` its width and names are recorded, and otherwise they are checked. Non-finite
        values are refused later, by an error that can name their column.
        """
        if np.ma.is_masked(X):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        try:
            rows = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
            # scikit-learn leaves categories, and a list that holds None, as objects.
            rows = rows.astype(np.float64) if rows.dtype == object else rows
        except (TypeError, ValueError):
            _refuse_non_numbers(X)
            raise
        if rows.dtype.kind in "mM":
            raise InputError(f"X holds {rows.dtype}, not numbers. {_NON_NUMERIC_ADVICE}")
        return sparse.csr_array(rows) if sparse.issparse(rows) else rows

    def _set_solution(self, prepared: PreparedFit, solution: Solution, weight_alpha: float) -> None:
        """Shrink the solution, set the fitted attributes, and warn if it is of little use."""
        self._metric, self.shrinkage_ = shrink(prepared, prepared.to_metric(solution))
        self.weight_alpha_ = float(weight_alpha)
        self.metric_alpha_ = prepared.settings.metric_alpha
        self.history_ = np.array(solution.history)
        self.n_iter_ = len(solution.history) // 2
        learned_nothing = self.shrinkage_ == 1 and prepared.options.shrinkage == "auto"
        if learned_nothing:
            warn(f"{NOTHING_LEARNED_WARNING} To keep the learned metric anyway, set shrinkage=0.")
        if not (learned_nothing and solution.collapsed):
            warn_if_unsolved(solution, weight_alpha, prepared.options)


def _refuse_non_numbers(X: Any) -> None:
    """Name a frame's first column of text or dates, which scikit-learn's error does not."""
    frame = X.to_pandas() if hasattr(X, "to_pandas") else X
    if not isinstance(frame, pd.DataFrame):
        return
    for name, column in frame.items():
        if column.dtype.kind == "O" and any(map(pd.api.types.is_list_like, column.iloc[:1])):
            raise InputError(
                f"Column {name!r} holds an array in each cell. Pass np.stack(X[{name!r}])."
            ) from None
        if not _converts_to_numbers(column):
            raise InputError(
                f"Column {name!r} holds {column.dtype}, not numbers. {_NON_NUMERIC_ADVICE}"
            ) from None


def _converts_to_numbers(column: pd.Series) -> bool:
    if column.dtype.kind in "mM":
        return False
    try:
        column.dropna().astype(np.float64)
    except (TypeError, ValueError):
        return False
    return True
