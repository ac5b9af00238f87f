"""`FARMSelector` keeps the columns that matter, for use in front of any model."""

from typing import Any, Self

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric.data.lazy import in_memory
from farmetric.data.tables import Table, as_table
from farmetric.estimators.base import Diagnostic, input_names
from farmetric.estimators.tabular import TableEstimator
from farmetric.estimators.task import holds_numbers
from farmetric.predictor.columns.record import Selection
from farmetric.predictor.fitting.selection.resampling import select_by_resampling


class FARMSelector(TableEstimator):
    """Select the columns that are more informative about the target than shuffled columns.

    In each resample a column passes if it has an effect, alone or beside the others, at a false
    discovery rate of 5%, if it outweighs shuffled columns in a learned metric, or if it is part of
    a pairwise interaction. So columns that matter only together are found. One that passes in half
    of the resamples is kept. It takes the same raw tables as `FARMClassifier`, for classification
    or regression.

    Parameters
    ----------
    max_features : int or "auto", optional
        Keep this many of the best columns, instead of all that pass. "auto" keeps the fewest of
        those whose held-out loss is within 1% of the loss with all of them.
    n_resamples : int, default=20
    encoding : {"auto", "plain", "piecewise", "both"}, default="auto"
        As in `FARMClassifier`, for the model that ranks the kept columns.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" chooses regression if the target has non-integer values, or many integers that do not
        repeat as classes do.
    column_kinds, special_values, text_encoder, text_prefix
        As in `FARMClassifier`.
    n_jobs : int, optional
        Threads; all cores by default. Folds and resamples go through joblib, so its backends can
        spread them.
    random_state : int, RandomState or None, default=None
    verbose : bool or "auto", default="auto"
        Show a progress bar. "auto" does so in a terminal or notebook, if the fit is slow.

    Attributes
    ----------
    columns_ : DataFrame
        As in `FARMClassifier`, and also each column's ``frequency``.
    frequencies_ : ndarray of shape (n_features,)
        The share of the resamples in which each column passed.
    feature_importances_ : ndarray of shape (n_features,)
        As in `FARMClassifier` or `FARMRegressor`, of a model without trees on the kept columns.
    n_sufficient_features_, path_
        As in that model.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had names.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 10))
    >>> FARMSelector(random_state=0).fit(X, X[:, 3] * X[:, 7] > 0).get_feature_names_out()
    array(['x3', 'x7'], dtype=object)
    """

    _diagnostics = (Diagnostic.PATH, Diagnostic.DIRECTIONS)
    _record: Selection

    def __init__(
        self,
        *,
        max_features: int | str | None = None,
        n_resamples: int = 20,
        encoding: str = "auto",
        task: str = "auto",
        column_kinds: dict[str, str] | None = None,
        special_values: dict[str, Any] | None = None,
        text_encoder: str | None = None,
        text_prefix: str = "",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.max_features = max_features
        self.n_resamples = n_resamples
        self.encoding = encoding
        self.task = task
        self.column_kinds = column_kinds
        self.special_values = special_values
        self.text_encoder = text_encoder
        self.text_prefix = text_prefix
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
            Class labels of any type, or numbers.
        groups : array of shape (n_rows,), optional
            Rows of one group, such as a patient's visits, are not treated as independent samples.

        Returns
        -------
        self
        """
        X, y, groups = in_memory(X, y, groups)
        if self.n_resamples is None:
            raise InputError("n_resamples must be a positive integer, not None.")
        with self._fit_options() as options:
            table = as_table(X)
            target = self._target_for_task(y, table, self.task)
            training_set, _ = self._training_set(X, table, target, options, groups=groups)
            self._set_record(select_by_resampling(training_set, int(self.n_resamples), options))
        return self

    def transform(self, X: Any) -> Any:
        """Return the kept columns as they are, in their training order.

        Parameters
        ----------
        X : frame, array or sparse matrix
            Columns are matched by name if they have names. Dropped ones may then be absent.

        Returns
        -------
        frame, array or sparse matrix
            A frame stays a frame, so that its columns keep their types, unless it has names
            and the training table had none.
        """
        encoding = self._columns().encoding
        table = as_table(X)
        positions = encoding.locate(table, type(self).__name__)
        # Names that the fit never saw would contradict get_feature_names_out.
        as_frame = encoding.named or not table.named
        if as_frame and isinstance(X, pd.DataFrame):
            return X.iloc[:, positions]
        if as_frame and hasattr(X, "to_pandas"):
            return X.select([table.names[i] for i in positions])
        values = table.select(positions).values
        return values.to_numpy() if table.is_frame else values

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the kept columns.

        Parameters
        ----------
        input_features : array of str, optional
            The names of the input features, if they were not seen in ``fit``.

        Returns
        -------
        ndarray of str
        """
        positions = self.get_support(indices=True)
        return np.asarray(input_names(self, input_features)[positions])

    @property
    def columns_(self) -> pd.DataFrame:
        columns = super().columns_
        columns.insert(3, "frequency", self.frequencies_)
        columns.insert(4, "stand_in", columns.pop("stand_in"))
        return columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _to_learned_space(self, table: Table) -> Rows:
        """Return the encoded kept columns, since a selector keeps no metric."""
        return self._columns().encoding.transform(table, type(self).__name__)

    def _is_numeric_target(self, y: Any, table: Table) -> bool:
        return holds_numbers(y, table) if self.task == "auto" else self.task == "regression"

    def _set_record(self, record: Selection) -> None:
        super()._set_record(record)
        self.frequencies_ = record.frequencies
