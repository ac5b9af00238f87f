"""The estimators for raw tables share how they read a table and describe its columns."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from farmetric._core.arrays import Array
from farmetric._core.errors import ForPrograms, InputError, Option
from farmetric.data.row_numbers import id_columns
from farmetric.data.row_store import row_ids
from farmetric.data.tables import Schema, Table, infer_schema
from farmetric.data.tables.inference import given_kinds
from farmetric.data.tables.sentences import SentenceModel
from farmetric.estimators.base import Plottable
from farmetric.estimators.checks import class_target, draw_seed, encode_groups, numeric_target
from farmetric.estimators.parameters import checked_parameters
from farmetric.estimators.progress import progress
from farmetric.estimators.task import holds_numbers
from farmetric.metric.learners import MetricLearners
from farmetric.numerics.threads import threads
from farmetric.predictor.columns.record import Columns, Selection
from farmetric.predictor.fitting.options import N_FIT_STAGES, FitOptions
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from farmetric.predictor.fitting.rows.time_order import check_times
from farmetric.predictor.fitting.rows.training_set import TrainingSet, prepare_training_set
from farmetric.predictor.model import Model
from farmetric.predictor.parts.learner import Learner
from farmetric.predictor.targets import Target
from farmetric.table_metric.model import TableMetric


class ColumnsMixin:
    """This mixin holds a fitted record, and describes its columns by the user's names."""

    _record: Any

    def get_support(self, indices: bool = False) -> Array:
        """Return the columns that are kept.

        Parameters
        ----------
        indices : bool, default=False
            Return their positions instead of a mask.

        Returns
        -------
        ndarray
        """
        positions = self._columns().encoding.sources
        return positions.copy() if indices else np.isin(range(self.n_features_in_), positions)

    @property
    def columns_(self) -> pd.DataFrame:
        columns = self._columns()
        sentences = {direction.column: direction.sentence() for direction in columns.directions}
        # The position -1, of a column without a substitute, picks the None at the end.
        names_or_none = np.array([*columns.schema.names, None], dtype=object)
        description = {
            "kind": columns.schema.kinds,
            "kept": self.get_support(),
            "importance": columns.importances,
            "note": list(map(str, columns.schema.notes)),
            "uncertainty": np.nan if columns.errors is None else columns.errors,
            "stand_in": names_or_none[columns.proxies],
            "direction": [sentences.get(i) for i in range(self.n_features_in_)],
        }
        return pd.DataFrame(description, pd.Index(columns.schema.names, name="column"))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_record")

    def _columns(self) -> Columns:
        check_is_fitted(self)
        columns: Columns = self._record.columns
        return columns

    def _set_record(self, record: Any) -> None:
        """Hold a record that was fitted, loaded or edited, and set the attributes from it."""
        columns = record.columns
        self._record = record
        self.n_features_in_ = columns.encoding.n_columns
        self.feature_importances_ = columns.importances
        self.path_ = columns.path
        self.n_sufficient_features_ = columns.n_sufficient
        self.__dict__.pop("feature_names_in_", None)
        if columns.encoding.named:
            self.feature_names_in_ = np.array(columns.schema.names, dtype=object)


class TableEstimator(ColumnsMixin, Plottable):
    """Such an estimator takes a raw table, and infers the kind of each column."""

    _reads_raw_tables = True

    column_kinds: dict[str, str] | None
    special_values: dict[str, Any] | None
    text_encoder: str | None
    text_prefix: str
    n_jobs: int | None
    random_state: Any
    verbose: bool | str
    _record: Model | Selection | TableMetric

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    @contextmanager
    def _fit_options(self) -> Iterator[FitOptions]:
        """Yield the checked options, whose threads and progress bar last as long as the context."""
        parameters = checked_parameters(self)
        names = [field.name for field in fields(FitOptions) if field.name in parameters]
        settings = {name: parameters[name] for name in names}
        learners = self._metric_learners()
        bar = progress(self.verbose, type(self).__name__, N_FIT_STAGES)
        with threads(self.n_jobs) as pool, bar as advance:
            yield FitOptions(
                advance, pool, self.effort, learners, self._extra_learners(), **settings
            )

    def _metric_learners(self) -> MetricLearners:
        """Return the learners of the distance. A subclass may give its own."""
        return MetricLearners.named("auto", self.effort)

    def _extra_learners(self) -> tuple[Learner, ...]:
        """Return the learners of any parts that a subclass stacks beside the built-in ones."""
        return ()

    def _training_set(
        self,
        X: Any,
        table: Table,
        target: Target,
        options: FitOptions,
        groups: Any = None,
    ) -> tuple[TrainingSet, pd.Index]:
        """Return the training set of a table, and the ids of its rows."""
        schema = self._infer_schema(table, target)
        parsed, row_info = self._parse(X, table, schema, groups)
        text_encoder = self._text_encoder()
        training_set = prepare_training_set(
            parsed,
            schema,
            target,
            draw_seed(self.random_state),
            row_info,
            options.pool,
            options.effort,
            text_encoder=text_encoder,
        )
        return training_set, row_info.ids

    def _parse(
        self, X: Any, table: Table, schema: Schema, groups: Any, time: Any = None
    ) -> tuple[Table, GivenRowInfo]:
        """Return the table with its text parsed, and its rows' groups, times and ids."""
        parsed = schema.read(table)
        ids = self._read_ids(X, table, schema)
        if isinstance(time, str):
            time = parsed.column(table.names.index(time))
        group_codes = encode_groups(groups, table.n_rows)
        return parsed, GivenRowInfo(group_codes, check_times(time, table.n_rows), ids)

    def _target_for_task(self, y: Any, table: Table, task: str) -> Target:
        """Build an unweighted target of classes or of numbers. The task "auto" guesses which."""
        is_numeric = holds_numbers(y, table) if task == "auto" else task == "regression"
        build_target = numeric_target if is_numeric else class_target
        return build_target(y, np.ones(table.n_rows), type(self).__name__)

    def _text_encoder(self) -> SentenceModel | None:
        if self.text_encoder is not None:
            return SentenceModel(os.fspath(self.text_encoder), self.text_prefix)
        if self.text_prefix:
            raise InputError(
                Option("text_prefix"),
                ForPrograms(" (text_prefix=)"),
                " is for a sentence model. Name one too.",
            )
        return None

    @staticmethod
    def _read_ids(X: Any, table: Table, schema: Schema) -> pd.Index:
        """Return the rows' ids, as ``row_ids_`` in `FARMClassifier` describes them."""
        first_id_column = next(iter(id_columns(schema)), None)
        return row_ids(X, table, first_id_column)

    def _infer_schema(
        self,
        table: Table,
        target: Target,
        time: Any = None,
        counters: Sequence[str] = (),
    ) -> Schema:
        """Infer the kind of each column that ``column_kinds`` does not name.

        If the table is a sample, ``counters`` names the columns that number the rows of the whole.
        They are ids, though the sample no longer shows it.
        """
        kinds: Any = self.column_kinds
        time_name = time if isinstance(time, str) else None
        id_kinds = {table.names.index(name): "id" for name in counters if name != time}
        if id_kinds:
            kinds = id_kinds | given_kinds(table, kinds)
        if time_name is not None:
            if time_name not in table.names:
                raise InputError(f"X has no column {time!r}. Pass a column's name, or an array.")
            position = table.names.index(time_name)
            # A count of the days would be taken for an id.
            if _counts_up(table.column(position)):
                kinds = {position: "number"} | given_kinds(table, kinds)
        numbers = None if target.has_classes else target.values
        return infer_schema(table, target.classes, kinds, numbers, self.special_values, time_name)


def _counts_up(cells: pd.Series, *, max_count: float = 1e7) -> bool:
    """Tell whether a column holds numbers below ``max_count`` that mostly rise by 1 a row."""
    if cells.dtype.kind not in "iuf":
        return False
    return bool((cells.diff() == 1).mean() > 0.5 and cells.max() < max_count)
