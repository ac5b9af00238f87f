"""The model that `compact` returns."""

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
from farmetric.estimators.checks import as_numbers, read_weights
from farmetric.estimators.predictor import Answering
from farmetric.estimators.tabular import WithColumns
from farmetric.predictor.targets import Classes, Numbers
from farmetric.predictor.targets.classes.labels import refuse_collections
from farmetric.predictor.targets.numbers.outliers import scoring_weights
from farmetric.questions import predictions


class CompactModel(Answering, WithColumns, HasEffort, BaseEstimator):  # type: ignore[misc]
    """Boosted trees that answer as a classifier or regressor does, and hold none of its rows.

    `compact` makes one. It saves, exports, and goes through `evaluate`, `explain` and
    `write_report`.

    Parameters
    ----------
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    fidelity_ : dict
        How closely it follows the full model on ``"n_rows"`` rows that were held out from its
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
        """Refuse, since a compact model learns from a full one.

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
        labels = getattr(self._model().target, "labels", None)
        if is_dask(X):
            return self._lazily(
                X, "predict", float if labels is None else labels.dtype, "prediction"
            )
        values = self._predict(X).values
        return values[:, 0] if labels is None else np.asarray(labels[values.argmax(axis=1)])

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
            return self._lazily(X, "predict_proba", float, self.classes_)
        return self._predict(X).values

    @available_if(lambda self: not hasattr(self, "classes_"))  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """Return a range around each estimate, widened for the trees' own error.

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
            return self._lazily(X, "predict_interval", float, ["lower", "upper"], coverage=coverage)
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
        if isinstance(target := self._model().target, Numbers):
            y = as_numbers(y, len(y), "score")
            sample_weight = scoring_weights(target, y, read_weights(sample_weight, len(y)))
        measure = accuracy_score if hasattr(self, "classes_") else r2_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        if hasattr(self, "classes_"):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _model(self) -> Compact:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self, msg="Make a %(name)s with farmetric.compact(model).")
        return self._record

    def _adopt(self, record: Compact) -> None:
        super()._adopt(record)
        self.fidelity_, self.monotone_ = asdict(record.fidelity), dict(record.monotone)
        if isinstance(record.target, Classes):
            self.classes_, self.positive_ = record.target.labels, record.target.positive_label()
