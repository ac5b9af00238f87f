"""`FARMClassifier`: a self-tuning neighbour classifier for raw tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from farmetric.arrays import Array
from farmetric.estimators.checks import check_parameters, unboxed
from farmetric.estimators.linear import component_names
from farmetric.estimators.progress import progress
from farmetric.estimators.tabular import Study, TableEstimator
from farmetric.model.vote import Neighbours
from farmetric.search.exact import nearest
from farmetric.search.threads import blocks, threads
from farmetric.solvers.alternation import Solution
from farmetric.tables import StoredRows, Table, as_table, store_rows
from farmetric.training.triplets import Recipe, warn_of

# Cells encoded or counted at a time, which bounds the memory of a prediction.
_BLOCK_CELLS = 1 << 24


class FARMClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """Learn which columns matter and how, then classify by a vote of the nearest training rows.

    It takes numbers, categories, text labels, booleans, dates and gaps as they are. A column is
    kept or dropped whole. Whatever is "auto" is chosen by validation inside the training rows.
    The fitted model holds those rows' kept columns, ids and labels.

    Parameters
    ----------
    weight_alpha : float or "auto", default="auto"
        The penalty on the columns' weights; more keeps fewer.
    encoding : {"auto", "plain", "piecewise"}, default="auto"
        "piecewise" lets the metric bend each number at its quartiles.
    n_targets : int or "auto", default="auto"
        The size of the neighbourhood that the metric is trained on, as in `FARM`.
    n_neighbors : int or "auto", default="auto"
        The most neighbours that vote. Nearer ones count for more.
    max_features : int, optional
        Find the best model with at most so many columns.
    class_weight : dict or "balanced", optional
        What a row of each class counts in training, in validation and in the vote.
    n_jobs : int, optional
        Threads; all cores by default. Folds go through joblib, so its backends can spread them.
    random_state : int, RandomState or None, default=None
    verbose : bool or "auto", default="auto"
        Show a progress bar. "auto" does so in a terminal or notebook, once a fit proves long.

    Attributes
    ----------
    columns_ : DataFrame
        By column name: its ``kind``, whether it is ``kept``, its ``importance``, and a ``note``
        of what was done with it.
    feature_importances_ : ndarray of shape (n_features,)
        The spread that each column gives the learned space, scaled to sum to 1.
    classes_ : ndarray
    row_ids_ : Index
        The names of the training rows: the frame's index if it has a name, or else the first
        id-like column, or else the index or the positions.
    weight_alpha_, encoding_, n_targets_, n_neighbors_
        What was used.
    path_ : dict of ndarray
        As in `FARMCV`.
    history_ : ndarray
        As in `FARM`.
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
        weight_alpha: float | str = "auto",
        encoding: str = "auto",
        n_targets: int | str = "auto",
        n_neighbors: int | str = "auto",
        max_features: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.weight_alpha = weight_alpha
        self.encoding = encoding
        self.n_targets = n_targets
        self.n_neighbors = n_neighbors
        self.max_features = max_features
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Tune, learn the metric and store the rows.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
            Class labels of any type.

        Returns
        -------
        self
        """
        study = self._study(X, y, self.class_weight)
        bar = progress(self.verbose, "FARMClassifier", study.n_tasks + 1)
        with threads(self.n_jobs) as pool, bar as done:
            tuned = study.tune(self.max_features, self.n_jobs, done, self.n_neighbors)
            whole = study.candidate(tuned.choice, self.max_features)
            training, solution = tuned.refit(whole, pool)
            metric = training.metric(solution)
            self._points = metric.transform(whole.rows, dtype=np.float32, pool=pool)

        encoding, n_columns = study.options[tuned.choice][0], len(study.table.names)
        kept = np.unique(whole.groups[metric.inputs])
        needed = np.flatnonzero(np.isin(whole.groups, kept))
        self._encoding = encoding.keep(kept)
        self._metric = replace(
            metric, n_inputs=len(needed), inputs=np.searchsorted(needed, metric.inputs)
        )
        # The vote was chosen among distinct rows, and has to reach as far among their copies.
        voters = tuned.vote.n_neighbors * (study.repeats if self.n_neighbors == "auto" else 1)
        self._vote = replace(tuned.vote, n_neighbors=min(round(voters), len(study.codes)))
        self._rows, self._ids = store_rows(study.table, kept), _row_ids(X, study)
        self.classes_, self._codes = study.classes, study.codes
        self.weight_alpha_, self.n_neighbors_ = (
            training.settings.weight_alpha,
            self._vote.n_neighbors,
        )
        self.encoding_ = "piecewise" if encoding.is_piecewise else "plain"
        self.n_targets_ = (
            whole.recipe.n_targets if self.n_targets != "auto" else whole.recipe.neighbours
        )
        self.path_ = tuned.path(training, whole.groups, n_columns)
        self.history_ = np.array(solution.history)
        self._adopt(study, kept, metric.importances(whole.groups, n_columns))
        self._warn(solution, whole.recipe)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's class.

        Parameters
        ----------
        X : frame, array or sparse matrix
            Columns are matched by name if they have names. Dropped ones may then be absent.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        codes = [self._vote.probabilities(part).argmax(axis=1) for part in self._neighbours(X)]
        return np.asarray(self.classes_[np.concatenate(codes)])

    def predict_proba(self, X: Any) -> Array:
        """Return the vote, calibrated on the validation rows.

        Parameters
        ----------
        X : frame, array or sparse matrix

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``, and never exactly 0.
        """
        return np.vstack([self._vote.probabilities(part) for part in self._neighbours(X)])

    def transform(self, X: Any) -> Any:
        """Map rows to the space in which the Euclidean distance is the learned one.

        Parameters
        ----------
        X : frame, array or sparse matrix

        Returns
        -------
        ndarray of float32, of shape (n_rows, n_components)
        """
        return self._embed(X)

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
        check_is_fitted(self)
        available = len(self._points) - (X is None)
        count = min(self.n_neighbors_, available) if n_neighbors is None else unboxed(n_neighbors)
        check_parameters({"n_neighbors": count})
        if isinstance(count, str) or count > available:
            raise ValueError(f"n_neighbors={count!r}, but there are {available} rows to find.")
        own = np.arange(len(self._points)) if X is None else None
        queries = self._points if X is None else self._embed(X)
        with threads(self.n_jobs) as pool:
            distances, indices = nearest(queries, self._points, count, pool, own)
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
        return component_names(self._metric)

    @property
    def row_ids_(self) -> pd.Index:
        check_is_fitted(self)
        if self._ids is None:
            return pd.RangeIndex(len(self._codes), name="row")
        return pd.Index(self._ids.table().column(0).infer_objects())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _warn(self, solution: Solution, recipe: Recipe) -> None:
        """A penalty that validation chose is not the caller's to change."""
        if self.weight_alpha != "auto" and solution.emptied:
            warn_of(solution, self.weight_alpha_, recipe)

    def _embed(self, X: Any) -> Array:
        check_is_fitted(self)
        table, parts = as_table(X), []
        width = self._metric.factor.shape[1] if self._encoding.sparse else self._metric.n_inputs
        with threads(self.n_jobs) as pool:
            for block in blocks(table.n_rows, _BLOCK_CELLS // width):
                inputs = self._encoding.transform(table.take(block), type(self).__name__)
                parts.append(self._metric.transform(inputs, dtype=np.float32, pool=pool))
        return np.concatenate(parts)

    def _neighbours(self, X: Any) -> Iterator[Neighbours]:
        queries = self._embed(X)
        with threads(self.n_jobs) as pool:
            for block in blocks(len(queries), _BLOCK_CELLS // (256 + len(self.classes_))):
                distances, indices = nearest(queries[block], self._points, self.n_neighbors_, pool)
                yield Neighbours(distances, self._codes[indices])


def _row_ids(X: Any, study: Study) -> StoredRows | None:
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(study.codes))
    if index.name is None and "id" in study.schema.kinds:
        return store_rows(study.table, [study.schema.kinds.index("id")])
    if index.name is None and index.equals(pd.RangeIndex(len(index))):
        return None
    name = "row" if index.name is None else str(index.name)
    return store_rows(Table(pd.DataFrame({name: index.to_flat_index()}), (name,), True), [0])
