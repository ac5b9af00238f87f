"""`FARMClassifier` predicts classes from raw tables."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from farmetric._core.arrays import Array
from farmetric.data.lazy import in_memory, is_dask
from farmetric.estimators.checks import class_target
from farmetric.estimators.predictor import Predictor
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes
from farmetric.predictor.targets.classes.labels import refuse_collections


class FARMClassifier(ClassifierMixin, Predictor):  # type: ignore[misc]
    """Classify by the nearest rows under a learned metric, column effects and boosted trees.

    It takes a raw table: numbers, categories, booleans, dates, free text, vectors and missing
    values. A column is kept or dropped whole. The three parts, of which the column effects are an
    additive model, are stacked and calibrated on out-of-fold predictions. The fitted model holds
    the training rows' kept columns, ids and labels.

    Parameters
    ----------
    metric : {"auto", "triplets", "likelihood", "euclidean"}, default="auto"
        How the neighbours' distance is learned: from the paper's triplets, from the likelihood of
        a Gaussian process, or not at all. "auto" is a tuned mean of the first two, and is the most
        accurate. The others show what each contributes.
    encoding : {"auto", "plain", "piecewise", "both"}, default="auto"
        How the metric encodes a numeric column: as a z-score, piecewise linearly between its
        quartiles, or both. "auto" is both, unless the table is very wide.
    n_neighbors : int or "auto", default="auto"
        The number of neighbours per prediction; 48 by default. Only the nearest 128 get a weight.
    max_features : int or "auto", optional
        Find the best model with at most this many columns. "auto" finds the fewest whose held-out
        log loss or RMSE is within 1% of the loss with all columns, and takes several times as long.
    class_weight : dict or "balanced", optional
        The weight of each class. The odds of a class are multiplied by it.
    positive : label, optional
        The positive class, which scores, reasons and monotone columns refer to. Of two
        classes it is by default the second, or the first if that has under 40% of the rows.
    cv : int, splitter or iterable of (train, test) indices, optional
        The folds that calibrate the model. By default five shuffled, stratified folds, of which a
        large table uses only the first few. With ``time``, an integer is the number of
        forward-chaining folds.
    column_kinds : dict, optional
        By column name, a kind that overrides the one detected in ``columns_``: "number",
        "category", "boolean", "date", "text", "vector", or "id" to leave it out. A copy of the
        target is left out unless it is named here.
    special_values : dict, optional
        By column name, its sentinel values, such as ``[-7, -8]``. Each is treated as a category of
        its own, not as a quantity. They are detected for columns that neither dict names.
    text_encoder : str, optional
        A sentence model for free text: a name on Hugging Face, or a folder. It needs the extra
        ``farmetric[text]``. By default text is read by TF-IDF, with no download.
    text_prefix : str, default=""
        The prefix that the sentence model expects before each text, such as ``"query: "`` for E5.
    trees : bool, default=True
        Stack boosted trees on the kept columns beside the effects and the neighbours, where the
        table suits them. Without them a fit needs no LightGBM.
    max_rows : int, optional
        Store at most this many rows as neighbours, sampled at random with rare classes kept. The
        trees still learn from every row. By default all are stored, and a Dask table that is too
        long for that is refused.
    n_jobs : int, optional
        Threads; all cores by default. Folds go through joblib, so its backends can spread them.
    random_state : int, RandomState or None, default=None
    verbose : bool or "auto", default="auto"
        Show a progress bar. "auto" does so in a terminal or notebook, if the fit is slow.

    Attributes
    ----------
    columns_ : DataFrame
        By column name: its ``kind``, whether it is ``kept``, its ``importance``, a ``note`` of
        what was done with it, the importance's margin of error as ``uncertainty``, a kept column
        that explains at least half of its variance as ``stand_in``, and for the 30 most important
        a ``direction``: how the target differs by its values among the training rows.
    feature_importances_ : ndarray of shape (n_features,)
        Permutation importance: each column's share of the increase in held-out log loss when it is
        shuffled. A model that release 0.1 saved holds each column's spread in the learned space
        instead.
    classes_ : ndarray
    positive_ : label or None
        The positive class; None for multiclass, unless one was given.
    row_ids_ : Index
        The ids of the stored rows: the frame's index if it has a name, or else the first id-like
        column, or else the index or the positions.
    encoding_, n_neighbors_
        The encoding and the number of neighbours that were used.
    n_sufficient_features_ : int or None
        An estimate of how many of the most important columns are enough to stay within 1% of the
        held-out loss. A model from release 0.3 or earlier has None.
    path_ : dict of ndarray
        The held-out ``"score"`` (one minus half the Brier score) with only the ``"n_features"``
        most important columns, their ``"importances"``, and the mask ``"chosen"`` of the model
        itself.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = FARMClassifier(random_state=0).fit(X, y)
    >>> model.predict(X.iloc[[0, 60, 120]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        *,
        metric: str = "auto",
        encoding: str = "auto",
        n_neighbors: int | str = "auto",
        max_features: int | str | None = None,
        class_weight: dict[Any, float] | str | None = None,
        positive: Any = None,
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
        self.class_weight = class_weight
        self.positive = positive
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
            Class labels of any type.
        sample_weight : array of shape (n_rows,), optional
            The weight of each row. Only the ratios matter, and a row of weight 0 is only stored.
        groups : array of shape (n_rows,), optional
            Rows of one group, such as a patient's visits, stay on one side of each fold.
        carry : list of str or frame, optional
            Columns to store for `similar` to show and to filter by: names of columns of X, or
            another frame with the same rows. This does not change which columns are features.
        time : array of shape (n_rows,) or column name, optional
            Dates or numbers, for a model that will predict later rows. It is then tuned and
            calibrated by forward-chaining validation. If a column of X holds the time, the model
            extrapolates its trend as far as validation on the latest rows supports that.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, carry, time)

    def predict(self, X: Any) -> Any:
        """Return each row's class.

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
            check_is_fitted(self)
            return self._predict_lazily(X, "predict", self.classes_.dtype, "prediction")
        codes = self._predict(X).values.argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each class.

        Parameters
        ----------
        X : frame, array or sparse matrix

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``, and never exactly 0.
            A Dask frame or array gives a lazy Dask result.
        """
        if is_dask(X):
            check_is_fitted(self)
            return self._predict_lazily(X, "predict_proba", float, self.classes_)
        return self._predict(X).values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, which is the share of the rows whose class is predicted correctly.

        Parameters
        ----------
        X : frame, array or sparse matrix
        y, sample_weight : array of shape (n_rows,)

        Returns
        -------
        float
        """
        refuse_collections(y)
        return float(super().score(*in_memory(X, y, sample_weight)))

    def _target(self, y: Any, weights: Array) -> Classes:
        target = class_target(y, weights, type(self).__name__, self.class_weight)
        return target.with_positive(self.positive)

    def _set_record(self, record: Model) -> None:
        super()._set_record(record)
        self.classes_ = record.target.class_labels
        self.positive_ = record.target.positive_label()
