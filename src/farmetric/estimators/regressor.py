"""`FARMRegressor` predicts numbers from raw tables, with ranges around them."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.data.lazy import in_memory, is_dask
from farmetric.data.tables import as_table
from farmetric.estimators.checks import numbers_to_score, numeric_target
from farmetric.estimators.predictor import Predictor
from farmetric.metric.learners import MetricLearners
from farmetric.predictor.targets import Numbers
from farmetric.questions.predictions import check_coverage


class FARMRegressor(RegressorMixin, Predictor):  # type: ignore[misc]
    """Regress by the nearest rows under a learned metric, column effects and boosted trees.

    It takes the same raw tables as `FARMClassifier`. The target may be skewed, zero-inflated or in
    any unit. Predictions stay within the training range of the target, unless they follow a trend
    in ``time``. The fitted model holds the training rows' kept columns, ids and targets.

    Parameters
    ----------
    metric : {"auto", "likelihood", "euclidean"}, default="auto"
        As in `FARMClassifier`. Triplets need classes, so "auto" is the likelihood.
    encoding, n_neighbors, max_features, cv, column_kinds, special_values, text_encoder, text_prefix
        As in `FARMClassifier`.
    trees, max_rows, n_jobs, random_state, verbose
        As in `FARMClassifier`.

    Attributes
    ----------
    columns_, row_ids_, encoding_, n_neighbors_, n_features_in_, feature_names_in_
    n_sufficient_features_
        As in `FARMClassifier`.
    feature_importances_ : ndarray of shape (n_features,)
        Permutation importance: each column's share of the increase in held-out squared error when
        it is shuffled.
    path_ : dict of ndarray
        As in `FARMClassifier`, with R² as the score.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = FARMRegressor(random_state=0).fit(X[:400], y[:400])
    >>> lower, upper = model.predict_interval(X[400:]).T
    >>> bool(((lower <= y[400:]) & (y[400:] <= upper)).mean() > 0.8)
    True
    """

    def __init__(
        self,
        *,
        metric: str = "auto",
        encoding: str = "auto",
        n_neighbors: int | str = "auto",
        max_features: int | str | None = None,
        cv: Any = None,
        column_kinds: dict[str, str] | None = None,
        special_values: dict[str, Any] | None = None,
        text_encoder: str | None = None,
        text_prefix: str = "",
        trees: bool = True,
        max_rows: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.metric = metric
        self.encoding = encoding
        self.n_neighbors = n_neighbors
        self.max_features = max_features
        self.cv = cv
        self.column_kinds = column_kinds
        self.special_values = special_values
        self.text_encoder = text_encoder
        self.text_prefix = text_prefix
        self.trees = trees
        self.max_rows = max_rows
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        carry: Any = None,
        time: Any = None,
    ) -> Self:
        """Choose the columns, learn their effects and the metric, and store the rows.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            A Dask frame or array stays on the active client's workers; see ``max_rows``.
        y : array of shape (n_rows,)
            Finite numbers. Sentinel values such as -9, -200 or 9999, and up to four outliers that
            lie ten times as far out as all the others, are excluded from training, with a warning.
        sample_weight, groups : array of shape (n_rows,), optional
            As in `FARMClassifier`.
        carry, time : optional
            As in `FARMClassifier`.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, carry, time)

    def predict(self, X: Any) -> Any:
        """Return each row's expected target.

        Parameters
        ----------
        X : frame, array or sparse matrix
            Columns are matched by name if they have names. Dropped ones may then be absent.

        Returns
        -------
        ndarray of shape (n_rows,)
            A Dask frame or array gives a lazy Dask result.
        """
        if is_dask(X):
            return self._predict_lazily(X, "predict", float, "prediction")
        return self._predict(X).values[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """Return each row's prediction interval, calibrated on held-out training rows.

        An interval is wider where the neighbours are far or disagree, for the kinds of row that had
        larger errors in training, and where a cell is missing that was never missing in training.

        Parameters
        ----------
        X : frame, array or sparse matrix
        coverage : float, default=0.9
            The nominal coverage: the share of in-distribution rows whose target should lie in its
            interval.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper bounds. A Dask frame or array gives a lazy Dask result.
        """
        check_coverage(coverage)
        if is_dask(X):
            return self._predict_lazily(
                X, "predict_interval", float, ["lower", "upper"], coverage=coverage
            )
        return self._predict(X, coverage).ranges

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the target's variance that the predictions explain.

        Parameters
        ----------
        X : frame, array or sparse matrix
        y, sample_weight : array of shape (n_rows,)

        Returns
        -------
        float
        """
        X, y, sample_weight = in_memory(X, y, sample_weight)
        target = self._model().target
        truth, weights = numbers_to_score(target, y, sample_weight, as_table(X).n_rows)
        return float(super().score(X, truth, weights))

    def _metric_learners(self) -> MetricLearners:
        if self.metric == "triplets":
            raise InputError("metric='triplets' needs classes. For regression, use 'likelihood'.")
        return super()._metric_learners()

    def _target(self, y: Any, weights: Array) -> Numbers:
        return numeric_target(y, weights, type(self).__name__)
