"""What the estimators for raw tables share."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.data.row_numbers import id_columns
from farmetric.data.row_store import row_ids
from farmetric.data.tables import Schema, Table, infer_schema
from farmetric.data.tables.inference import given_kinds
from farmetric.data.tables.sentences import SentenceModel
from farmetric.estimators.checks import (
    check_groups,
    checked_parameters,
    class_target,
    draw_seed,
    numeric_target,
)
from farmetric.estimators.progress import progress
from farmetric.estimators.task import holds_numbers
from farmetric.estimators.transformer import Transformer
from farmetric.metric.learners import MetricLearners
from farmetric.numerics.threads import threads
from farmetric.predictor.columns.record import Columns, Selection
from farmetric.predictor.fitting.options import STAGES, Options
from farmetric.predictor.fitting.rows.groups import GivenRowInfo
from farmetric.predictor.fitting.rows.time_order import check_times
from farmetric.predictor.fitting.rows.training_set import TrainingSet, prepare_training_set
from farmetric.predictor.model import Model
from farmetric.predictor.parts.learner import Learner
from farmetric.predictor.targets import Target
from farmetric.table_metric.model import TableMetric


class WithColumns:
    """Reports by the user's column names, from the one frozen record that it holds."""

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
        kept = self._columns().encoding.sources
        return kept.copy() if indices else np.isin(range(self.n_features_in_), kept)

    @property
    def columns_(self) -> pd.DataFrame:
        columns = self._columns()
        sentences = {each.column: each.sentence() for each in columns.directions}
        facts = {
            "kind": columns.schema.kinds,
            "kept": self.get_support(),
            "importance": columns.importances,
            "note": columns.schema.notes,
            "uncertainty": np.nan if columns.errors is None else columns.errors,
            "stand_in": np.array([*columns.schema.names, None], dtype=object)[columns.stand_ins],
            "direction": [sentences.get(i) for i in range(self.n_features_in_)],
        }
        return pd.DataFrame(facts, pd.Index(columns.schema.names, name="column"))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_record")

    def _columns(self) -> Columns:
        check_is_fitted(self)
        columns: Columns = self._record.columns
        return columns

    def _adopt(self, record: Any) -> None:
        columns = record.columns
        self._record, self.n_features_in_ = record, columns.encoding.n_columns
        self.feature_importances_, self.path_ = columns.importances, columns.path
        self.__dict__.pop("feature_names_in_", None)
        if columns.encoding.named:
            self.feature_names_in_ = np.array(columns.schema.names, dtype=object)


class TableEstimator(WithColumns, Transformer):
    """An estimator that decides what each column is."""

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
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @contextmanager
    def _fitting(self) -> Iterator[Options]:
        """The checked parameters, with threads and a progress bar for as long as the fit runs."""
        parameters = checked_parameters(self)
        given = {f.name: parameters[f.name] for f in fields(Options) if f.name in parameters}
        learners = self._metric_learners()
        bar = progress(self.verbose, type(self).__name__, STAGES)
        with threads(self.n_jobs) as pool, bar as advance:
            yield Options(advance, pool, self.effort, learners, self._extra_learners(), **given)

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
        options: Options,
        groups: Any = None,
    ) -> tuple[TrainingSet, pd.Index]:
        """With the names of the rows."""
        schema = self._schema(table, target)
        read, given = self._read(X, table, schema, groups)
        encoder, seed = self._text_encoder(), draw_seed(self.random_state)
        return prepare_training_set(
            read, schema, target, seed, given, options.pool, options.effort, None, encoder
        ), given.ids

    def _read(
        self, X: Any, table: Table, schema: Schema, groups: Any, time: Any = None
    ) -> tuple[Table, GivenRowInfo]:
        """The table with values in place of their text, and what is known of its rows."""
        read, ids = schema.read(table), self._ids(X, table, schema)
        time = read.column(table.names.index(time)) if isinstance(time, str) else time
        return read, GivenRowInfo(
            check_groups(groups, table.n_rows), check_times(time, table.n_rows), ids
        )

    def _either_target(self, y: Any, table: Table, task: str) -> Target:
        """For an estimator that takes both."""
        is_number = holds_numbers(y) if task == "auto" else task == "regression"
        read = numeric_target if is_number else class_target
        return read(y, np.ones(table.n_rows), type(self).__name__)

    def _text_encoder(self) -> SentenceModel | None:
        if self.text_encoder is not None:
            return SentenceModel(os.fspath(self.text_encoder), self.text_prefix)
        if self.text_prefix:
            raise InputError("--text-prefix (text_prefix=) is for a sentence model. Name one too.")
        return None

    @staticmethod
    def _ids(X: Any, table: Table, schema: Schema) -> pd.Index:
        return row_ids(X, table, next(iter(id_columns(schema)), None))

    def _schema(
        self,
        table: Table,
        target: Target,
        time: Any = None,
        counters: Sequence[str] = (),
    ) -> Schema:
        """``counters`` are columns that count the rows of a table, of which this is a sample."""
        kinds = self.column_kinds
        if ids := {table.names.index(name): "id" for name in counters if name != time}:
            kinds = ids | given_kinds(table, kinds)  # type: ignore[assignment]
        if isinstance(time, str):
            if time not in table.names:
                raise InputError(f"X has no column {time!r}. Pass a column's name, or an array.")
            # A count of the days would be taken for an id.
            position = table.names.index(time)
            cells = table.column(position)
            if cells.dtype.kind in "iuf" and (cells.diff() == 1).mean() > 0.5 and cells.max() < 1e7:
                kinds = {position: "number"} | given_kinds(table, kinds)  # type: ignore[assignment]
        numbers = None if target.has_classes else target.values
        time_name = time if isinstance(time, str) else None
        return infer_schema(table, target.classes, kinds, numbers, self.special_values, time_name)
