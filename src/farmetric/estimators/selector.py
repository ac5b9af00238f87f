"""`FARMSelector`: the columns that matter, for use in front of any model."""

import warnings
from collections.abc import Callable
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from farmetric.arrays import Array
from farmetric.estimators.progress import progress
from farmetric.estimators.stability import contest, plain_merits, stand_ins
from farmetric.estimators.tabular import Study, TableEstimator
from farmetric.search.threads import threads
from farmetric.tables import as_table
from farmetric.training.trials import Candidate, in_parallel
from farmetric.training.tuning import Tuned

# The share of the resamples that a column has to win. By chance it would win one in 20 at most,
# and columns that overlap take wins from each other, so this is less than a majority.
_ENOUGH_WINS = 0.4
# Multiples of the automatic penalty, which the resamples take in turn. A weak one keeps all of
# some columns that overlap, and a strong one clears the noise away from a faint column.
_STRENGTHS = (0.12, 0.5, 0.12, 0.3)


class FARMSelector(TableEstimator):
    """Keep the columns that beat shuffled copies of the columns in many resamples.

    A column is judged by its weight in a learned metric, so columns that matter only together
    are found. It takes the same raw tables as `FARMClassifier`.

    Parameters
    ----------
    max_features : int, optional
        Keep the best so many columns, instead of deciding how many.
    n_resamples : int, default=20
    encoding : {"auto", "plain", "piecewise"}, default="auto"
        As in `FARMClassifier`.
    n_jobs : int, optional
        Threads; all cores by default. Folds and resamples go through joblib, so its backends can
        spread them.
    random_state : int, RandomState or None, default=None
    verbose : bool or "auto", default="auto"
        Show a progress bar. "auto" does so in a terminal or notebook, once a fit proves long.

    Attributes
    ----------
    columns_ : DataFrame
        As in `FARMClassifier`, and also each column's ``frequency`` and, for a dropped one, its
        ``stand_in``: the kept column that explains at least half of its variance, if any.
    frequencies_ : ndarray of shape (n_features,)
        The share of the resamples in which each column beat every shuffled copy.
    feature_importances_ : ndarray of shape (n_features,)
        The kept columns' shares of the metric; 0 for the others.
    path_ : dict of ndarray
        As in `FARMCV`.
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

    def __init__(
        self,
        *,
        max_features: int | None = None,
        n_resamples: int = 20,
        encoding: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.max_features = max_features
        self.n_resamples = n_resamples
        self.encoding = encoding
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
            Class labels of any type.

        Returns
        -------
        self
        """
        study = self._study(X, y)
        n_columns = len(study.table.names)
        bar = progress(self.verbose, "FARMSelector", study.n_tasks + int(self.n_resamples))
        with threads(self.n_jobs) as pool, bar as done:
            tuned = study.tune(self.max_features, self.n_jobs, done)
            part = study.candidate(tuned.choice, self.max_features, study.rows)
            training, solution = tuned.refit(part, pool)
            fitted = training.metric(solution).importances(part.groups, n_columns)
            self.path_ = tuned.path(training, part.groups, n_columns)
            wins = self._contests(study, tuned, part, fitted, done)
            self.frequencies_ = (wins > 0).mean(axis=0)
            plain = study.candidate(0, None, study.rows)
            kept, importances = self._choose(study, plain, fitted, wins.mean(axis=0))
            self._stand_ins = stand_ins(plain.rows, plain.groups, kept, n_columns)
        self._encoding = study.options[0][0].keep(kept)
        self._adopt(study, kept, importances)
        if self.max_features is None and self.frequencies_.max() < _ENOUGH_WINS:
            warnings.warn(
                "No column beats shuffled copies reliably, so only the strongest is kept. The "
                "columns may say nothing about the target, or the rows may be too few to tell.",
                stacklevel=2,
            )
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
        check_is_fitted(self)
        table = as_table(X)
        positions = self._encoding.locate(table, type(self).__name__)
        # Names that the fit never saw would contradict get_feature_names_out.
        as_frame = self._encoding.named or not table.named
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
        check_is_fitted(self)
        return np.asarray(_check_feature_names_in(self, input_features)[self._kept])

    @property
    def columns_(self) -> pd.DataFrame:
        columns = super().columns_
        names = np.array([*self._schema.names, None], dtype=object)
        columns.insert(3, "frequency", self.frequencies_)
        columns.insert(4, "stand_in", names[self._stand_ins])
        return columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _contests(
        self, study: Study, tuned: Tuned, part: Candidate, fitted: Array, done: Callable[[], None]
    ) -> Array:
        """Resamples by columns: a column's importance where it won. Any fit can nominate it."""
        entrants = np.flatnonzero(fitted + self.path_["importances"].sum(axis=0))
        turns = zip(range(self.n_resamples), cycle(_STRENGTHS))
        # Where validation asks for a strong penalty, a weak one lets the copies fit the labels.
        gain = max(1, tuned.steps[tuned.best].strength / 2)
        tasks = [(part, entrants, gain * strength, study.seed + i) for i, strength in turns]
        wins = np.zeros((self.n_resamples, len(fitted)))
        wins[:, entrants] = in_parallel(contest, tasks, self.n_jobs, done)
        return wins

    def _choose(
        self, study: Study, plain: Candidate, fitted: Array, won: Array
    ) -> tuple[Array, Array]:
        """The kept columns and their importances. Later keys rank before earlier ones."""
        keys: tuple[Array, ...]
        used, tried = study.schema.used, self.path_["importances"].mean(axis=0)
        if self.max_features is None:
            count = max(1, int(np.sum(self.frequencies_ >= _ENOUGH_WINS)))
            keys = tried, fitted, won, self.frequencies_
        else:
            # The fit chose its columns to complement each other, but one that hardly ever wins
            # gives way to a regular winner. Any places left go by merit.
            count, often = self.max_features, self.frequencies_
            proven = fitted * (often >= _ENOUGH_WINS / 2), often * (often >= _ENOUGH_WINS)
            rest = plain_merits(plain, np.flatnonzero(fitted), len(fitted))
            keys = rest, tried, won, fitted, proven[1], proven[0]
        kept = np.sort(used[np.lexsort([-key[used] for key in keys])[:count]])
        importances = np.zeros(len(fitted))
        importances[kept] = (fitted + won + 1e-6 * tried)[kept]
        return kept, importances / (importances.sum() or 1)
