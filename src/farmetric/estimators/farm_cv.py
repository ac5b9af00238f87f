"""`FARMCV` learns the metric of `FARM`, and chooses its penalty by cross-validation."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring

from farmetric._core.arrays import Array, Rows
from farmetric._core.notes import warn
from farmetric.data.lazy import in_memory
from farmetric.estimators.base import Diagnostic
from farmetric.estimators.checks import draw_seed, encode_labels
from farmetric.estimators.linear import LinearMetric
from farmetric.estimators.parameters import (
    as_python_scalar,
    checked_parameters,
    refuse_automatic_count,
)
from farmetric.estimators.progress import progress
from farmetric.metric.triplets.fit import TripletOptions
from farmetric.metric.triplets.losses import Loss
from farmetric.metric.triplets.penalties import Penalty
from farmetric.metric.triplets.shards.sources import LocalSource, refuse_non_finite
from farmetric.numerics.threads import threads
from farmetric.predictor.fitting.rows.duplicates import distinct_rows
from farmetric.predictor.fitting.rows.folds import (
    MAX_TUNING_ROWS,
    automatic_splits,
    given_splits,
    stratified_sample,
)
from farmetric.table_metric.penalty_search import (
    WORSE_THAN_FOLDS_WARNING,
    FoldScorer,
    PathFitter,
    PenaltySearch,
)
from farmetric.table_metric.permutation_test import CHANCE_WARNING, vote_beats_chance


class FARMCV(LinearMetric):
    """Fit `FARM`, with ``weight_alpha`` cross-validated along the path from dense to sparse.

    Each penalty is scored by a neighbour vote on held-out rows, and one of them gives the untuned
    fit of `FARM`. Another must beat that by one standard error. Among those that do and are
    statistically tied, the one that keeps the fewest features wins. If the fit to all the rows then
    scores clearly worse than the folds did, the next weaker penalty takes its place. It warns if
    the held-out vote is no better than chance.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test) indices, optional
        By default five stratified folds of a sample of at most about 8,000 rows, of which only
        as many are run as it takes to validate on 800 rows. Duplicate rows are left out of those
        folds, but a given ``cv`` is followed as it is.
    scoring : str or callable, optional
        A scikit-learn scorer for classifiers, which sees the vote's predictions on the held-out
        rows. By default one minus half the Brier score, balanced over the classes if one is rare.
    max_features : int, optional
        Keep at most this many features.
    loss, metric_penalty, variant, n_components, n_targets, n_impostors, standardize
        As in `FARM`. Validation always scores the combined variant.
    shrinkage : float or "auto", default="auto"
        As in `FARM`, after the penalty has been chosen. With ``max_features``, "auto" is 0.
    n_jobs : int, optional
        Threads; all cores by default. Folds go through joblib, so its backends can spread them.
    random_state : int, RandomState or None, default=None
    verbose : bool or "auto", default="auto"
        Show a progress bar. "auto" does so in a terminal or notebook, if the fit is slow.

    Attributes
    ----------
    weight_alpha_ : float
        The chosen penalty.
    path_ : dict of ndarray
        For each step: ``"weight_alpha"``, ``"score"``, ``"n_features"`` and ``"importances"``
        (steps by features), as means over the folds, and the mask ``"chosen"``.
    weights_, full_metric_, components_, feature_importances_, history_, n_iter_
    metric_alpha_, shrinkage_
        As in `FARM`, of the final fit on all the rows.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had names.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(1).normal(size=(300, 10))
    >>> FARMCV(random_state=0).fit(X, X[:, 3] + X[:, 7] > 0).get_support(indices=True)
    array([3, 7])
    """

    _diagnostics = (Diagnostic.HISTORY, Diagnostic.PATH)

    def __init__(
        self,
        *,
        cv: Any = None,
        scoring: Any = None,
        max_features: int | None = None,
        loss: Loss | str = "smooth_hinge",
        metric_penalty: Penalty | str = "frobenius",
        variant: str = "combined",
        n_components: int | str | None = "auto",
        n_targets: int | str = "auto",
        n_impostors: int | str = "auto",
        standardize: bool = True,
        shrinkage: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.cv = cv
        self.scoring = scoring
        self.max_features = max_features
        self.loss = loss
        self.metric_penalty = metric_penalty
        self.variant = variant
        self.n_components = n_components
        self.n_targets = n_targets
        self.n_impostors = n_impostors
        self.standardize = standardize
        self.shrinkage = shrinkage
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose the penalty, and learn the metric from all the rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)
            Finite numbers.
        y : array of shape (n_rows,)
        groups : array of shape (n_rows,), optional
            Passed to the splitter. Without one, a group's rows stay on one side of each fold.

        Returns
        -------
        self
        """
        X, y, groups = in_memory(X, y, groups)
        rows = self._start_fit(X)
        refuse_automatic_count(self)
        n_rows, n_features = rows.shape
        classes, codes = encode_labels(y, n_rows, type(self).__name__)
        seed = draw_seed(self.random_state)
        options = TripletOptions.from_parameters(checked_parameters(self))
        if self.max_features is not None and options.shrinkage == "auto":
            options = replace(options, shrinkage=0.0)
        all_rows = PathFitter(rows, codes, options, as_python_scalar(self.max_features), seed)
        with threads(self.n_jobs) as pool:
            refuse_non_finite(*LocalSource(rows, pool).extremes(), self._input_names())

        if self.cv is None and groups is None:
            rng = np.random.default_rng(seed)
            tuning = all_rows.take(stratified_sample(codes, MAX_TUNING_ROWS, rng))
            tuning = tuning.take(distinct_rows(tuning.rows, tuning.codes, np.arange(n_features)))
            folds = automatic_splits(tuning.codes, rng)
        else:
            tuning = all_rows
            folds = given_splits(self.cv, codes, groups)
        with (
            threads(self.n_jobs) as pool,
            progress(self.verbose, "FARMCV", len(folds) + 1) as advance,
        ):
            scorer = self._fold_scorer(tuning.rows, classes, tuning.codes)
            result = PenaltySearch(tuning, folds, scorer, pool).run(all_rows, self.n_jobs, advance)
            # A model of one feature needs no warning where validation chose it.
            solution = replace(result.solution, collapsed=False)
            self._set_solution(result.prepared, solution, result.prepared.settings.weight_alpha)

        self.path_ = result.path
        held_out = result.held_out
        clusters = held_out
        if groups is not None:
            # The shift gives a missing group, whose code is -1, a cluster too.
            clusters = pd.factorize(np.asarray(groups))[0][held_out] + 1
        if not vote_beats_chance(result.neighbour_codes, tuning.codes[held_out], clusters):
            warn(CHANCE_WARNING, UserWarning)
        elif not result.matches_folds:
            warn(WORSE_THAN_FOLDS_WARNING, UserWarning)
        return self

    def _fold_scorer(self, rows: Rows, classes: Array, codes: Array) -> FoldScorer | None:
        """Adapt ``scoring`` to the search, or return None for the search's default score."""
        if self.scoring is None:
            return None
        scorer = check_scoring(_HeldOutVote(), self.scoring)

        def score(held_out: Array, predict: Callable[[Rows], Array]) -> float:
            vote = _HeldOutVote().fit(predict, classes)
            return float(scorer(vote, rows[held_out], classes[codes[held_out]]))

        return score


class _HeldOutVote(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """This wraps a fold's vote as the classifier that a scikit-learn scorer expects."""

    def fit(self, vote: Callable[[Rows], Array], classes: Array) -> Self:
        self.vote_ = vote
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.vote_(X)

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.vote_(X).argmax(axis=1)])
