"""`CompactModel` holds the boosted trees that `compact` distils from a full model."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from farmetric._core.effort import HasEffort
from farmetric.data.lazy import in_memory, is_dask
from farmetric.distillation.model import Compact
from farmetric.estimators.checks import numbers_to_score
from farmetric.estimators.predictor import PredictionMixin
from farmetric.estimators.tabular import ColumnsMixin
from farmetric.predictor.targets.classes.labels import refuse_collections
from farmetric.questions import predictions


class CompactModel(PredictionMixin, ColumnsMixin, HasEffort, BaseEstimator):  # type: ignore[misc]
    """Predict with boosted trees distilled from a classifier or regressor, without its rows.

    `compact` makes one. It works with `save`, `export`, `evaluate`, `explain` and `write_report`.

    Parameters
    ----------
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    fidelity_ : dict
        How closely it matches the full model on ``"n_rows"`` rows that were held out from its
        trees: ``"r2"``, the ``"mean_difference"`` and ``"max_difference"`` in probability or in the
        target's unit, and for classes the ``"agreement"``, the share that get the same class.
    monotone_ : dict
        The kept columns that are monotone, with their directions.
    classes_, positive_
        As in `FARMClassifier`, and only for classes.
    columns_, feature_importances_, path_, n_features_in_, feature_names_in_
        Those of the full model.
    """

    _record: Compact

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> None:
        """Raise an error: a compact model is distilled from a full one by `compact`.

        Parameters
        ----------
        X : table
        y : array
        """
        raise TypeError("Fit a FARMClassifier or FARMRegressor, and give it to farmetric.compact.")

    def predict(self, X: Any) -> Any:
        """Return each row's class, or its expected target.

        Parameters
        ----------
        X : frame, array, sparse matrix or dict

        Returns
        -------
        ndarray of shape (n_rows,)
            A Dask frame or array gives a lazy Dask result.
        """
        has_classes = self._model().target.has_classes
        if is_dask(X):
            dtype = self.classes_.dtype if has_classes else float
            return self._predict_lazily(X, "predict", dtype, "prediction")
        values = self._predict(X).values
        if has_classes:
            return np.asarray(self.classes_[values.argmax(axis=1)])
        return values[:, 0]

    @available_if(lambda self: hasattr(self, "classes_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each class.

        Parameters
        ----------
        X : frame, array, sparse matrix or dict

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        if is_dask(X):
            return self._predict_lazily(X, "predict_proba", float, self.classes_)
        return self._predict(X).values

    @available_if(lambda self: not hasattr(self, "classes_"))  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """Return each row's prediction interval, widened for the distillation error.

        Parameters
        ----------
        X : frame, array, sparse matrix or dict
        coverage : float, default=0.9

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        predictions.check_coverage(coverage)
        if is_dask(X):
            return self._predict_lazily(
                X, "predict_interval", float, ["lower", "upper"], coverage=coverage
            )
        return self._predict(X, coverage).ranges

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or R².

        Parameters
        ----------
        X : frame, array or sparse matrix
        y, sample_weight : array of shape (n_rows,)

        Returns
        -------
        float
        """
        X, y, sample_weight = in_memory(X, y, sample_weight)
        refuse_collections(y)
        target = self._model().target
        if target.has_classes:
            return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))
        truth, weights = numbers_to_score(target, y, sample_weight, len(y))
        return float(r2_score(truth, self.predict(X), sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        if hasattr(self, "classes_"):
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        else:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags

    def _model(self) -> Compact:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self, msg="Make a %(name)s with farmetric.compact(model).")
        return self._record

    def _set_record(self, record: Compact) -> None:
        super()._set_record(record)
        self.fidelity_ = asdict(record.fidelity)
        self.monotone_ = dict(record.monotone)
        if record.target.has_classes:
            self.classes_ = record.target.class_labels
            self.positive_ = record.target.positive_label()
