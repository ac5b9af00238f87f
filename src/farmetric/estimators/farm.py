"""`FARM` is the paper's method, as a transformer of numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from farmetric._core.arrays import Array, Rows
from farmetric._core.errors import InputError
from farmetric.data.lazy import in_memory, is_dask
from farmetric.estimators.base import Diagnostic
from farmetric.estimators.checks import check_pairs, check_triplets, draw_seed, encode_labels
from farmetric.estimators.linear import LinearMetric
from farmetric.estimators.parameters import check_parameters, checked_parameters
from farmetric.estimators.progress import progress
from farmetric.metric.distance import Metric
from farmetric.metric.triplets.fit import PreparedFit, TripletOptions, prepare_fit
from farmetric.metric.triplets.losses import Loss
from farmetric.metric.triplets.penalties import Penalty
from farmetric.metric.triplets.shards.sources import LocalSource, Source, refuse_non_finite
from farmetric.metric.triplets.supervision import GivenTriplets, Labels, Pairs
from farmetric.numerics.threads import threads

# Multiples of the automatic penalty. The default path ends at one feature, long before these do.
_PATH_STRENGTHS = 2.0 ** np.arange(-3, 37)


class FARM(LinearMetric):
    """Learn a Feature AwaRe Metric: a distance diag(w) M diag(w) with a sparse w.

    Over triplets (i, j, k), in which i should be nearer to j than to k, it minimises::

        mean loss(d²(i, k) − d²(i, j))  +  metric_alpha · Ω(M)  +  weight_alpha · ‖w‖₁

    Parameters
    ----------
    weight_alpha : float or "auto", default="auto"
        The penalty on w; more keeps fewer features. "auto" is a heuristic based on the number of
        rows and the correlation between the columns. `FARMCV` searches for it. Unless it is far
        below the automatic value, a feature is also dropped if it shows no sign of relevance and
        the nearest neighbours do as well without it.
    metric_alpha : float or "auto", default="auto"
        The penalty on M. The scales of w and M are interchangeable, so with the Frobenius penalty
        only ``metric_alpha * weight_alpha**4`` matters, and one of the two is enough to tune.
    loss : {"smooth_hinge", "squared_hinge", "logistic"} or Loss, default="smooth_hinge"
        ``SmoothHinge(width)`` approaches the plain hinge as its width shrinks.
    metric_penalty : {"frobenius", "l1", "nuclear"} or Penalty, default="frobenius"
        Ω. "l1" favours few relations between features, and "nuclear" a low rank.
    variant : {"combined", "full", "weights"}, default="combined"
        The distance to use: diag(w) M diag(w), M alone on the kept features, or w alone. It can
        be changed after the fit.
    n_components : int, None or "auto", default="auto"
        The rank of M. None is full rank, and "auto" is full rank up to 64, before any shrinkage.
        The paper's solver always learns a full rank, and an integer then keeps the leading
        directions.
    n_targets, n_impostors : int or "auto", default="auto"
        The nearest rows of its own class, and of the other classes, that form each row's triplets.
        "auto" is 6 targets (fewer in a small class), with as many impostors for two classes and up
        to 1.5 times as many for more.
    remine : bool, default=True
        Mine the triplets again under the learned metric. False gives the paper's fixed triplets.
    solver : {"auto", "factored", "paper"}, default="auto"
        "factored" learns L in M = LLᵀ and forms no d x d array. "paper" projects M onto the
        positive semi-definite cone at every step. "auto" is "factored" if the penalty allows.
    standardize : bool, default=True
        Standardise the columns first, with a z-score that is robust to outliers. Turn it off where
        they share a unit, as pixels and embeddings do.
    shrinkage : float or "auto", default="auto"
        The share of the Euclidean distance in the result, from 0 to 1. A number mixes it in on the
        kept features. "auto" cross-validates the share, for pairs, triplets, and labels with few
        rows per class relative to the dimension. Dropped features then return if they hold
        information. "auto" is 0 if ``weight_alpha`` or ``n_components`` is a number.
    max_iter : int, default=50
        The maximum number of rounds, each with one update of w and one of M. Those after a pruning
        count too.
    tol : float, default=0.05
        Stop when a round gains less than this share of the objective; with mined triplets and
        ``remine``, when the update of M gains less than this much. A smaller one also solves each
        update more exactly, and below 1e-4 in float64.
    n_jobs : int, optional
        Threads; all cores by default, and on a cluster the workers' own. The result does not
        depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the shards of a large input, the start of a low-rank M, and the folds of shrinkage.
    verbose : bool or "auto", default=False
        Show a progress bar. "auto" does so in a terminal or notebook, if the fit is slow.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features,)
        w, exactly zero for a dropped feature. It applies to the standardised columns.
    full_metric_ : ndarray of shape (n_kept, n_kept)
        M on the kept features, computed on demand.
    components_ : ndarray of shape (n_components, n_features)
        The linear map that `transform` applies to centred rows, in the units of X.
    feature_importances_ : ndarray of shape (n_features,)
        The square root of the diagonal of diag(w) M diag(w) in standardised units, scaled to sum to
        1.
    history_ : ndarray of shape (2 * n_iter_,)
        The objective after each update of w and of M. It can rise where triplets are mined
        again or features are pruned, and nowhere else.
    n_iter_ : int
    weight_alpha_, metric_alpha_ : float
        The penalties that were used.
    shrinkage_ : float
        The share that was used. ``history_`` is that of the metric before it.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had names.

    References
    ----------
    Ye, Zhan, Si and Jiang, "Learning Feature Aware Metric", ACML 2016.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 20))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> FARM(random_state=0).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    _diagnostics = (Diagnostic.HISTORY,)

    def __init__(
        self,
        weight_alpha: float | str = "auto",
        metric_alpha: float | str = "auto",
        *,
        loss: Loss | str = "smooth_hinge",
        metric_penalty: Penalty | str = "frobenius",
        variant: str = "combined",
        n_components: int | str | None = "auto",
        n_targets: int | str = "auto",
        n_impostors: int | str = "auto",
        remine: bool = True,
        solver: str = "auto",
        standardize: bool = True,
        shrinkage: float | str = "auto",
        max_iter: int = 50,
        tol: float = 0.05,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = False,
    ) -> None:
        self.weight_alpha = weight_alpha
        self.metric_alpha = metric_alpha
        self.loss = loss
        self.metric_penalty = metric_penalty
        self.variant = variant
        self.n_components = n_components
        self.n_targets = n_targets
        self.n_impostors = n_impostors
        self.remine = remine
        self.solver = solver
        self.standardize = standardize
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the metric from labelled rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)
            Finite numbers. A memory map is never copied whole. A Dask array or frame stays on the
            workers of the active ``distributed.Client``, and gives the same model.
        y : array of shape (n_rows,)
            Class labels of any type.

        Returns
        -------
        self
        """
        with self._prepared_fit(X, y) as prepared:
            return self._solve(prepared)

    def transform(self, X: Any) -> Any:
        """Map rows to the space in which the Euclidean distance is the learned one.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            Centred on the training rows, with the most important directions first. A Dask array or
            frame gives a lazy Dask result.
        """
        if not is_dask(X):
            return super().transform(X)
        from farmetric.cluster import float_type, map_rows, placeholder_row

        metric = self._fitted()
        self._validate_rows(placeholder_row(X))
        embed = partial(
            _transform_partition, metric, self.variant, self._input_names(), float_type(X)
        )
        return map_rows(X, embed, float_type(X), self.get_feature_names_out())

    def fit_triplets(self, X: Any, triplets: Any) -> Self:
        """Learn the metric from comparisons.

        With ``standardize=False`` and ``shrinkage=0``, the result minimises exactly the class's
        formula on X as given.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)
        triplets : integer array of shape (n_triplets, 3)
            Each row (i, j, k) says that ``X[i]`` is nearer to ``X[j]`` than to ``X[k]``.

        Returns
        -------
        self
        """
        rows = self._start_local_fit(X, "fit_triplets")
        return self._fit_comparisons(rows, GivenTriplets(check_triplets(triplets, rows.shape[0])))

    def fit_pairs(self, X: Any, pairs: Any, scores: Any = None) -> Self:
        """Learn the metric from pairs of similar rows, optionally with similarity scores.

        Each pair should be closer than the pairs with lower scores. Where pairs are only similar
        or dissimilar, random pairs of rows make up for a shortage of dissimilar ones.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)
        pairs : integer array of shape (n_pairs, 2)
            Row indices into X.
        scores : array of shape (n_pairs,), optional
            0 and 1, -1 and 1, or grades of which only the order counts: higher is more similar. By
            default every pair is similar.

        Returns
        -------
        self
        """
        rows = self._start_local_fit(X, "fit_pairs")
        pairs, scores = check_pairs(pairs, scores, rows.shape[0])
        return self._fit_comparisons(rows, Pairs(pairs, scores, draw_seed(self.random_state)))

    def path(self, X: Any, y: Any, weight_alphas: Sequence[float] | None = None) -> list[Self]:
        """Fit a sequence of models from dense to sparse, each warm-started from the last.

        This estimator is left as it is.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
        weight_alphas : sequence of float, optional
            By default from 1/8 of the automatic penalty, doubling until one feature is left.

        Returns
        -------
        list of FARM
            Fitted, in ascending order of ``weight_alpha``. The list ends early, with a model of one
            feature, at a penalty that would drive every weight to zero.
        """
        if weight_alphas is not None:
            for alpha in weight_alphas:
                check_parameters({"weight_alpha": float(alpha)})
            if not len(weight_alphas):
                raise InputError("weight_alphas is empty; pass None for the default path.")
        is_default = weight_alphas is None
        template = clone(self)
        models = []
        with template._prepared_fit(X, y) as prepared:
            if weight_alphas is None:
                ascending = prepared.safe_alpha * _PATH_STRENGTHS
            else:
                ascending = np.sort(weight_alphas)
            alphas = [float(alpha) for alpha in ascending]
            with progress(self.verbose, "Path", None if is_default else len(alphas)) as advance:
                for alpha, solution in zip(alphas, prepared.path(alphas), strict=False):
                    if is_default:
                        # Reaching the end is what a default path is for, and needs no warning.
                        solution = replace(solution, collapsed=False)
                    model = copy(template).set_params(weight_alpha=alpha)
                    options = replace(prepared.options, weight_alpha=alpha)
                    model._set_solution(replace(prepared, options=options), solution, alpha)
                    models.append(model)
                    n_features = len(solution.state.weights)
                    advance(f"{n_features} features")
                    if is_default and n_features == 1:
                        break
        return models

    @contextmanager
    def _prepared_fit(self, X: Any, y: Any) -> Iterator[PreparedFit]:
        """Yield a fit to labels that is ready to solve, and keep its threads for the context."""
        if is_dask(X):
            # Only with BLAS on one thread are the solver's own products rounded as in a local fit.
            with threads(1):
                yield self._prepare_on_cluster(X, y)
            return
        X, y = in_memory(X, y)
        rows = self._start_fit(X)
        _, codes = encode_labels(y, rows.shape[0], type(self).__name__)
        with threads(self.n_jobs) as pool:
            yield self._prepare(LocalSource(rows, pool), Labels(codes))

    def _start_local_fit(self, X: Any, method: str) -> Rows:
        """Start a fit as `_start_fit` does, for a ``method`` that takes no Dask collection."""
        if is_dask(X):
            raise InputError(
                f"{method} runs on one machine, since its indices can join any rows. "
                "Pass X.compute(), or only the rows that they use."
            )
        return self._start_fit(X)

    def _fit_comparisons(self, rows: Rows, comparisons: GivenTriplets) -> Self:
        with threads(self.n_jobs) as pool:
            return self._solve(self._prepare(LocalSource(rows, pool), comparisons))

    def _prepare_on_cluster(self, X: Any, y: Any) -> PreparedFit:
        """Prepare a fit on the workers, which keep the input for as long as the sample may grow."""
        from farmetric.cluster import load_onto_workers, placeholder_row

        self._start_fit(placeholder_row(X))
        source, labels = load_onto_workers(X, y)
        _, codes = encode_labels(labels, source.shape[0], type(self).__name__)
        return self._prepare(source, Labels(codes))

    def _prepare(self, source: Source, supervision: Labels | GivenTriplets) -> PreparedFit:
        options = TripletOptions.from_parameters(checked_parameters(self))
        seed = draw_seed(self.random_state)
        return prepare_fit(source, supervision, options, seed, names=self._input_names())

    def _solve(self, prepared: PreparedFit) -> Self:
        alpha = prepared.settings.weight_alpha
        with progress(self.verbose, "FARM", None) as advance:
            [solution] = prepared.path([alpha], lambda count: advance(f"{count} features"))
        self._set_solution(prepared, solution, alpha)
        return self


def _transform_partition(
    metric: Metric, variant: str, names: Any, dtype: type, partition: Any
) -> Array:
    """Transform one partition of a Dask collection."""
    from farmetric.cluster import as_rows

    rows = as_rows(partition)
    with threads(1) as pool:
        refuse_non_finite(*LocalSource(rows, pool).extremes(), names)
        return metric.transform(rows, variant, dtype, pool)
