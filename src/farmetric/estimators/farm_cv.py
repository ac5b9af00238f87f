"""`FARMCV`: the numeric transformer with its penalty chosen by validation."""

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
from farmetric.estimators.checks import checked_parameters, draw_seed, encode_labels, unboxed
from farmetric.estimators.linear import LinearMetric
from farmetric.estimators.progress import progress
from farmetric.metric.triplets.fit import TripletOptions
from farmetric.metric.triplets.losses import Loss
from farmetric.metric.triplets.penalties import Penalty
from farmetric.metric.triplets.shards.sources import LocalSource, refuse_non_finite
from farmetric.numerics.threads import threads
from farmetric.predictor.fitting.rows.duplicates import distinct_rows
from farmetric.predictor.fitting.rows.folds import MOST_ROWS, automatic_folds, given_folds, sample
from farmetric.table_metric.penalty_search import HAS_STRAYED, Candidate, PenaltySearch, Scorer
from farmetric.table_metric.permutation_test import NO_BETTER, vote_beats_chance


class FARMCV(LinearMetric):
    """`FARM` with ``weight_alpha`` chosen by cross-validation along the path from dense to sparse.

    Each penalty is scored by a neighbour vote on held-out rows. Among penalties whose scores
    cannot be told apart, the one that keeps the fewest features wins. If the fit to all the rows
    then scores clearly worse than the folds did, the next weaker penalty takes its place.
    It warns if the held-out vote is no better than chance.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test) indices, optional
        By default five stratified folds of a sample of at most about 8,000 rows, of which only
        as many are run as it takes to validate on 800 rows. Copies of rows are left out of those
        folds, but a given ``cv`` is followed as it is.
    scoring : str or callable, optional
        A scikit-learn scorer for classifiers, which sees the vote's predictions on the held-out
        rows. By default one minus half the Brier score, balanced over the classes if one is rare.
    max_features : int, optional
        Keep at most so many features.
    loss, metric_penalty, variant, n_components, n_targets, n_impostors, standardize
        As in `FARM`. Validation always scores the combined variant.
    n_jobs : int, optional
        Threads; all cores by default. Folds go through joblib, so its backends can spread them.
    random_state : int, RandomState or None, default=None
    verbose : bool or "auto", default="auto"
        Show a progress bar. "auto" does so in a terminal or notebook, once a fit proves long.

    Attributes
    ----------
    weight_alpha_ : float
        The chosen penalty.
    path_ : dict of ndarray
        For each step: ``"weight_alpha"``, ``"score"``, ``"n_features"`` and ``"importances"``
        (steps by features), as means over the folds, and the mask ``"chosen"``.
    weights_, full_metric_, components_, feature_importances_, history_, n_iter_, metric_alpha_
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
        rows = self._rows(X, reset=True)
        n_rows, width = rows.shape
        classes, codes = encode_labels(y, n_rows, type(self).__name__)
        seed = draw_seed(self.random_state)
        rng, recipe = (
            np.random.default_rng(seed),
            TripletOptions.from_parameters(checked_parameters(self)),
        )
        whole = part = Candidate(rows, codes, recipe, unboxed(self.max_features), seed)
        with threads(self.n_jobs) as pool:
            refuse_non_finite(*LocalSource(rows, pool).extremes(), self._names())
        if self.cv is None and groups is None:
            part = whole.take(sample(codes, MOST_ROWS, rng))
            part = part.take(distinct_rows(part.rows, part.codes, np.arange(width)))
            folds = automatic_folds(part.codes, rng)
        else:
            folds = given_folds(self.cv, codes, groups)
        with threads(self.n_jobs) as pool, progress(self.verbose, "FARMCV", len(folds) + 1) as done:
            search = PenaltySearch(part, folds, self._scorer(part.rows, classes, part.codes), pool)
            tuned = search.run(whole, self.n_jobs, done)
        training, rows, self.path_ = tuned.training, tuned.held_out, tuned.path
        self._adopt(
            training, replace(tuned.solution, collapsed=False), training.settings.weight_alpha
        )
        clusters = rows if groups is None else pd.factorize(np.asarray(groups))[0][rows] + 1
        if not vote_beats_chance(tuned.neighbours, part.codes[rows], clusters):
            warn(NO_BETTER, UserWarning)
        elif not tuned.holds:
            warn(HAS_STRAYED, UserWarning)
        return self

    def _scorer(self, rows: Rows, classes: Array, codes: Array) -> Scorer | None:
        if self.scoring is None:
            return None
        scorer = check_scoring(_HeldOutVote(), self.scoring)

        def score(held_out: Array, predict: Callable[[Rows], Array]) -> float:
            vote = _HeldOutVote().fit(predict, classes)
            return float(scorer(vote, rows[held_out], classes[codes[held_out]]))

        return score


class _HeldOutVote(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The vote of a fold, in the shape that a scorer asks of a classifier."""

    def fit(self, vote: Callable[[Rows], Array], classes: Array) -> Self:
        self.vote_, self.classes_ = vote, classes
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.vote_(X)

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.vote_(X).argmax(axis=1)])
