"""`FARMMetric` learns the paper's metric for a raw table."""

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
from farmetric.data.tables import Table, as_table, fit_encoding, infer_schema, store_rows
from farmetric.estimators.base import Diagnostic, input_names, output_names
from farmetric.estimators.checks import check_pairs, check_triplets, draw_seed, encode_groups
from farmetric.estimators.editing import apply_edit
from farmetric.estimators.parameters import as_python_scalar, check_plugins, refuse_automatic_count
from farmetric.estimators.refit import Refit
from farmetric.estimators.tabular import TableEstimator
from farmetric.estimators.task import holds_numbers
from farmetric.metric.triplets.fit import TripletOptions
from farmetric.metric.triplets.penalties import Penalty
from farmetric.metric.triplets.supervision import GivenTriplets, Pairs
from farmetric.numerics.threads import threads
from farmetric.predictor.fitting.rows.training_set import prepare_training_set
from farmetric.questions.editing.additions import Addition
from farmetric.questions.editing.arguments import with_groups
from farmetric.questions.editing.labelled_rows import known_labels
from farmetric.questions.editing.plan import plan_addition, plan_removal
from farmetric.questions.editing.store_only import with_stored_rows
from farmetric.table_metric.fit import MetricOptions, fit_to_comparisons, fit_to_target
from farmetric.table_metric.model import TableMetric


class FARMMetric(TableEstimator):
    """Fit `FARM` to a raw table, with one weight per column and a score on held-out rows.

    It takes the same tables as `FARMClassifier`, and stores their rows for `similar`. The whole fit
    is repeated on up to five folds for the score, and warns if that is no better than chance.

    Parameters
    ----------
    tune : bool, default=False
        Choose the penalty by validation, as `FARMCV` does.
    max_features : int, optional
        Keep at most this many columns.
    metric_penalty, variant
        As in `FARM`. The variant is settled by the fit.
    n_resamples : int, optional
        Run stability selection on this many random halves of the rows, rounded up to an even
        number. At most one of its picks is expected to be false. It changes nothing in the metric.
    task : {"auto", "classification", "regression"}, default="auto"
        As in `FARMSelector`. A numeric target is binned into quintiles, which are learned as
        classes.
    column_kinds, special_values, text_encoder, text_prefix, n_jobs, random_state, verbose
        As in `FARMClassifier`.

    Attributes
    ----------
    columns_ : DataFrame
        For each column its ``kind``, whether it is ``kept``, its ``weight`` and ``importance``, a
        ``note``, a ``stand_in`` and a ``direction``. With resamples, also the first column of its
        ``cluster`` of correlated ones, that cluster's ``frequency``, and whether it is ``stable``.
    weights_ : ndarray of shape (n_features,)
        w, exactly zero for a dropped column.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the spread in the learned space.
    held_out_ : dict or None
        The ``measure``: 3-NN "error", 3-NN "rmse" for a number, or the share of comparisons in the
        wrong "order". Its value when ``learned``, with a ``standard_error``, when ``euclidean`` and
        for the baseline (``guessing``); the ``count`` of rows or comparisons; and ``beats_chance``.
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

    _diagnostics = (Diagnostic.DIRECTIONS,)
    _stores_rows = True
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
        with self._fit_options() as options:
            table = as_table(X)
            target = self._target_for_task(y, table, self.task)
            carried = store_carried(table, carry)
            training_set, ids = self._training_set(X, table, target, options, groups=groups)
            record = fit_to_target(training_set, store_ids(ids), self._metric_options(), options)
        arguments = FitArguments(training_set.seed)
        if groups is not None:
            arguments = with_groups(arguments, groups, table, ids)
        self._set_record(replace(record, carried=carried, arguments=arguments))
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

        def read_triplets(n_rows: int, seed: int) -> GivenTriplets:
            return GivenTriplets(check_triplets(triplets, n_rows))

        return self._fit_comparisons(X, read_triplets, groups, carry)

    def fit_pairs(
        self, X: Any, pairs: Any, scores: Any = None, groups: Any = None, *, carry: Any = None
    ) -> Self:
        """Learn the metric from pairs of similar rows, optionally with similarity scores.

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

        def read_pairs(n_rows: int, seed: int) -> Pairs:
            indices, similarities = check_pairs(pairs, scores, n_rows)
            return Pairs(indices, similarities, seed)

        return self._fit_comparisons(X, read_pairs, groups, carry)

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

    def add_rows(
        self,
        X: Any,
        y: Any = None,
        *,
        carry: Any = None,
        groups: Any = None,
        existing: str | None = None,
        relearn: bool = True,
    ) -> Self:
        """Store rows for `similar` to search among, and refit if any of them has a target.

        Parameters
        ----------
        X : frame, array or sparse matrix
        y : array of shape (n_rows,), optional
            A row without a target is only stored, which leaves the distance as it is.
        carry, groups, existing, relearn
            As in `FARMClassifier.add_rows`.

        Returns
        -------
        self
        """
        X, y, carry, groups = in_memory(X, y, carry, groups)
        record = self._fitted()
        table = as_table(X)
        addition = Addition(table, record.query_ids(X, table), y, carry=carry, groups=groups)
        with threads(self.n_jobs) as pool:
            edit = plan_addition(record, addition, existing, pool)
        apply_edit(self, edit, relearn)
        return self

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
        frequencies = self._record.frequencies
        if frequencies is not None:
            columns.insert(4, "frequency", frequencies)
        stability = self._record.stability
        if stability is not None:
            columns.insert(5, "stable", stability.is_stable(columns["frequency"].to_numpy()))
            columns.insert(6, "cluster", columns.index[stability.leaders])
        return columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fitted(self) -> TableMetric:
        """Return the record, or raise a NotFittedError."""
        check_is_fitted(self)
        return self._record

    def _to_learned_space(self, table: Table) -> Array:
        return self._record.embed(table)

    def _is_numeric_target(self, y: Any, table: Table) -> bool:
        target = self._record.target
        return holds_numbers(y, table) if target is None else not target.has_classes

    def _refit(self, refit: Refit) -> TableMetric:
        """Return the record of a fit to edited rows. This estimator is left as it is."""
        rows = refit.rows
        labelled = replace(rows.take(np.flatnonzero(rows.has_label)), labels=known_labels(rows))
        record = self._refit_labelled(replace(refit, edit=replace(refit.edit, rows=labelled)))
        if len(labelled) == len(rows):
            return record
        cells = store_rows(refit.table, record.columns.encoding.sources)
        rows = replace(
            rows, cells=cells, arguments=replace(rows.arguments, seed=record.arguments.seed)
        )
        with threads(self.n_jobs) as pool:
            points = record.embed(refit.table, pool, quiet=True)
        return with_stored_rows(record, rows, refit.stored_ids, points)

    def _refit_labelled(self, refit: Refit) -> TableMetric:
        """Return the record of a fit to edited rows, all of which have a target."""
        fit_arguments = refit.fit_arguments()
        # A metric that learned from comparisons is never refitted.
        assert self._record.target is not None
        target = self._target_for_task(fit_arguments["y"], refit.table, self._record.target.task)
        schema = refit.schema(self, target)
        parsed, row_info = self._parse(refit.table, refit.table, schema, fit_arguments["groups"])
        row_info = replace(row_info, ids=refit.ids)
        seed = refit.seed(self.random_state)
        encoder = self._text_encoder()
        with self._fit_options() as options:
            training_set = prepare_training_set(
                parsed, schema, target, seed, row_info, options.pool, self.effort, None, encoder
            )
            ids = store_ids(refit.stored_ids)
            record = fit_to_target(training_set, ids, self._metric_options(), options)
        return replace(
            record,
            columns=refit.restore_dropped_columns(record.columns),
            carried=refit.rows.carried,
            arguments=replace(refit.rows.arguments, seed=seed),
        )

    def _metric_options(self) -> MetricOptions:
        check_plugins({"metric_penalty": self.metric_penalty})
        refuse_automatic_count(self)
        # The encoder has scaled each column as a whole. Standardising its inputs would undo that.
        triplet_options = TripletOptions(metric_penalty=self.metric_penalty, standardize=False)
        n_resamples = int(self.n_resamples or 0)
        return MetricOptions(
            triplet_options,
            self.variant,
            bool(self.tune),
            as_python_scalar(self.max_features),
            n_resamples,
        )

    def _fit_comparisons(
        self, X: Any, read_comparisons: Callable[[int, int], GivenTriplets], groups: Any, carry: Any
    ) -> Self:
        """Fit to what ``read_comparisons`` returns, given the number of rows and the seed."""
        X, groups, carry = in_memory(X, groups, carry)
        with self._fit_options() as options:
            table = as_table(X)
            seed = draw_seed(self.random_state)
            comparisons = read_comparisons(table.n_rows, seed)
            carried = store_carried(table, carry)
            row_groups = encode_groups(groups, table.n_rows)
            if row_groups is None:
                row_groups = np.arange(table.n_rows)
            one_class = np.zeros(table.n_rows, np.intp)
            schema = infer_schema(table, one_class, self.column_kinds, None, self.special_values)
            parsed = schema.read(table)
            ids = store_ids(self._read_ids(X, table, schema))
            encoding = fit_encoding(parsed, schema, text_encoder=self._text_encoder())
            settings = self._metric_options()
            record = fit_to_comparisons(
                parsed, schema, encoding, comparisons, row_groups, seed, ids, settings, options
            )
        self._set_record(replace(record, carried=carried))
        return self

    def _set_record(self, record: TableMetric) -> None:
        super()._set_record(record)
        del self.path_
        del self.n_sufficient_features_
        self.weights_ = record.weights
        self.row_ids_ = record.row_ids
        self.held_out_ = None if record.score is None else asdict(record.score)
