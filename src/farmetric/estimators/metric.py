"""`FARMMetric`: the paper's metric for a raw table."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from farmetric._core.arrays import Array
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.lazy import in_memory
from farmetric.data.row_store import store_carried, store_ids
from farmetric.data.tables import as_table, fit_encoding, infer_schema
from farmetric.estimators.checks import (
    check_groups,
    check_pairs,
    check_triplets,
    draw_seed,
)
from farmetric.estimators.editing import apply_edit
from farmetric.estimators.names import input_names, output_names
from farmetric.estimators.plugins import check_plugins
from farmetric.estimators.refit import Refit
from farmetric.estimators.tabular import TableEstimator
from farmetric.metric.triplets.fit import TripletOptions
from farmetric.metric.triplets.penalties import Penalty
from farmetric.metric.triplets.supervision import GivenTriplets, Pairs
from farmetric.numerics.threads import threads
from farmetric.predictor.fitting.rows.training_set import prepare_training_set
from farmetric.predictor.targets import Numbers
from farmetric.questions.editing.arguments import with_groups
from farmetric.questions.editing.plan import plan_removal
from farmetric.table_metric.fit import MetricOptions, from_comparisons, from_training_set
from farmetric.table_metric.model import TableMetric


class FARMMetric(TableEstimator):
    """`FARM` for a raw table, with one weight a column and a score on held-out rows.

    It takes the same tables as `FARMClassifier`, and stores their rows for `similar`. The whole fit
    is repeated on up to five folds for the score, and warns if that is no better than chance.

    Parameters
    ----------
    tune : bool, default=False
        Choose the penalty by validation, as `FARMCV` does.
    max_features : int, optional
        Keep at most so many columns.
    metric_penalty, variant
        As in `FARM`. The variant is settled by the fit.
    n_resamples : int, optional
        Fit again on so many random halves of the rows, to see how often each column is kept.
    task : {"auto", "classification", "regression"}, default="auto"
        As in `FARMSelector`. A number is cut into fifths, which are learned as classes.
    column_kinds, special_values, text_encoder, text_prefix, n_jobs, random_state, verbose
        As in `FARMClassifier`.

    Attributes
    ----------
    columns_ : DataFrame
        For each column its ``kind``, whether it is ``kept``, its ``weight`` and ``importance``, a
        ``note``, a ``stand_in`` and a ``direction``. With resamples, also its ``frequency``.
    weights_ : ndarray of shape (n_features,)
        w, exactly zero for a dropped column.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the spread in the learned space.
    held_out_ : dict or None
        The ``measure``: 3-NN "error", 3-NN "rmse" for a number, or the share of comparisons in the
        wrong "order". Its value when ``learned``, with a ``standard_error``, when ``euclidean``
        and when ``guessing``; the ``count`` of rows or comparisons; and ``beats_chance``.
    row_ids_ : Index
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had names.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))
    >>> X["soil"] = rng.choice(["clay", "sand", "loam"], 400)
    >>> model = FARMMetric(random_state=0).fit(X, X["a"] > np.where(X["soil"] == "clay", 1, -1))
    >>> model.columns_.query("kept").index.tolist()
    ['a', 'soil']
    """

    _record: TableMetric

    def __init__(
        self,
        *,
        tune: bool = False,
        max_features: int | None = None,
        metric_penalty: Penalty | str = "frobenius",
        variant: str = "combined",
        n_resamples: int | None = None,
        task: str = "auto",
        column_kinds: dict[str, str] | None = None,
        special_values: dict[str, Any] | None = None,
        text_encoder: str | None = None,
        text_prefix: str = "",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.tune = tune
        self.max_features = max_features
        self.metric_penalty = metric_penalty
        self.variant = variant
        self.n_resamples = n_resamples
        self.task = task
        self.column_kinds = column_kinds
        self.special_values = special_values
        self.text_encoder = text_encoder
        self.text_prefix = text_prefix
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, *, carry: Any = None) -> Self:
        """Learn the metric from labelled rows.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
            Class labels of any type, or numbers.
        groups : array of shape (n_rows,), optional
            Rows of one group, such as a patient's visits, stay together in folds and resamples.
        carry : list of str or frame, optional
            Columns to store for `similar`, as in `FARMClassifier`.

        Returns
        -------
        self
        """
        X, y, groups, carry = in_memory(X, y, groups, carry)
        with self._fitting() as options:
            table = as_table(X)
            target, carried = self._either_target(y, table, self.task), store_carried(table, carry)
            training_set, ids = self._training_set(X, table, target, options, groups=groups)
            record = from_training_set(training_set, store_ids(ids), self._own_options(), options)
        arguments = FitArguments(training_set.seed)
        if groups is not None:
            arguments = with_groups(arguments, groups, table, ids)
        self._adopt(replace(record, carried=carried, arguments=arguments))
        return self

    def fit_triplets(self, X: Any, triplets: Any, groups: Any = None, *, carry: Any = None) -> Self:
        """Learn the metric from comparisons.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
        triplets : integer array of shape (n_triplets, 3)
            Positions (i, j, k) in X, each saying that i is nearer to j than to k.
        groups, carry
            As in `fit`.

        Returns
        -------
        self
        """
        return self._fit_given(
            X, lambda n, _: GivenTriplets(check_triplets(triplets, n)), groups, carry
        )

    def fit_pairs(
        self, X: Any, pairs: Any, scores: Any = None, groups: Any = None, *, carry: Any = None
    ) -> Self:
        """Learn the metric from pairs of rows that are alike, or more or less so.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
        pairs, scores
            As in `FARM.fit_pairs`.
        groups, carry
            As in `fit`.

        Returns
        -------
        self
        """
        return self._fit_given(
            X, lambda n, seed: Pairs(*check_pairs(pairs, scores, n), seed), groups, carry
        )

    def transform(self, X: Any) -> Any:
        """Map rows to the space in which the Euclidean distance is the learned one.

        Parameters
        ----------
        X : frame, array or sparse matrix
            Columns are matched by name if they have names. Dropped ones may then be absent.

        Returns
        -------
        ndarray of float32, of shape (n_rows, n_components)
        """
        record = self._fitted()
        with threads(self.n_jobs) as pool:
            return record.embed(as_table(in_memory(X)[0]), pool)

    def remove_rows(self, ids: Any, *, relearn: bool = True) -> Self:
        """Delete stored rows and refit, as `FARMClassifier.remove_rows` does.

        A metric that learned from pairs or triplets does not store those, so it is not refitted.

        Parameters
        ----------
        ids : id or list of ids
        relearn : bool, default=True

        Returns
        -------
        self
        """
        apply_edit(self, plan_removal(self._fitted(), ids), relearn)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names for the output: ``farm0``, ``farm1``, ...

        Parameters
        ----------
        input_features : array of str, optional
            The names of the input features, which are only checked.

        Returns
        -------
        ndarray of str
        """
        count = self._fitted().points.shape[1]
        input_names(self, input_features)
        return output_names(count)

    @property
    def columns_(self) -> pd.DataFrame:
        columns = super().columns_.drop(columns="uncertainty")
        columns.insert(2, "weight", self.weights_)
        if (frequencies := self._record.frequencies) is not None:
            columns.insert(4, "frequency", frequencies)
        return columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fitted(self) -> TableMetric:
        check_is_fitted(self)
        return self._record

    def _refit(self, refit: Refit) -> TableMetric:
        given = refit.fit_arguments()
        task = "regression" if isinstance(self._record.target, Numbers) else "classification"
        target = self._either_target(given["y"], refit.table, task)
        schema = refit.schema(self, target)
        table, known = self._read(refit.table, refit.table, schema, given["groups"])
        known = replace(known, ids=refit.ids)
        seed = refit.seed(self.random_state)
        encoder = self._text_encoder()
        with self._fitting() as options:
            training_set = prepare_training_set(
                table, schema, target, seed, known, options.pool, self.effort, None, encoder
            )
            record = from_training_set(
                training_set, store_ids(refit.stored_ids), self._own_options(), options
            )
        return replace(
            record,
            columns=refit.with_left_out(record.columns),
            carried=refit.rows.carried,
            arguments=replace(refit.rows.arguments, seed=seed),
        )

    def _own_options(self) -> MetricOptions:
        check_plugins({"metric_penalty": self.metric_penalty})
        # The encoder has scaled each column as a whole, which its inputs must not undo.
        recipe = TripletOptions(metric_penalty=self.metric_penalty, standardize=False)
        return MetricOptions(recipe, self.variant, bool(self.tune), int(self.n_resamples or 0))

    def _fit_given(
        self, X: Any, checked: Callable[[int, int], GivenTriplets], groups: Any, carry: Any
    ) -> Self:
        X, groups, carry = in_memory(X, groups, carry)
        with self._fitting() as options:
            table, seed = as_table(X), draw_seed(self.random_state)
            given, carried = checked(table.n_rows, seed), store_carried(table, carry)
            codes = check_groups(groups, table.n_rows)
            families = np.arange(table.n_rows) if codes is None else codes
            one_class = np.zeros(table.n_rows, np.intp)
            schema = infer_schema(table, one_class, self.column_kinds, None, self.special_values)
            read, ids = schema.read(table), store_ids(self._ids(X, table, schema))
            encoding = fit_encoding(read, schema, text_encoder=self._text_encoder())
            own = self._own_options()
            record = from_comparisons(
                read, schema, encoding, given, families, seed, ids, own, options
            )
        self._adopt(replace(record, carried=carried))
        return self

    def _adopt(self, record: TableMetric) -> None:
        super()._adopt(record)
        del self.path_
        self.weights_, self.row_ids_ = record.weights, record.row_ids
        self.held_out_ = None if record.score is None else asdict(record.score)
