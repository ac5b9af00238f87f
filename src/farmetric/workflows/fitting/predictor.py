"""Fit a classifier or a regressor to a file, and score a second fit on held-out rows."""

from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import farmetric
from farmetric._core.errors import ForPrograms, InputError, Option, UsageError, message_of
from farmetric.predictor.targets.classes.labels import find_class
from farmetric.workflows.fitting.base import FitJob, FitResult
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.target import AS_CLASSES
from farmetric.workflows.reading.training_table import TrainingTable, read_training_table
from farmetric.workflows.summaries.scores import ScoreSummary

if TYPE_CHECKING:
    from farmetric.estimators.predictor import Predictor
    from farmetric.scoring.scored import Evaluation


@dataclass(frozen=True, kw_only=True)
class PredictorJob(FitJob):
    """This job fits a `FARMClassifier` or a `FARMRegressor`, whichever suits the target.

    Attributes
    ----------
    positive : str or None
        The positive class, as the file spells it.
    class_weight : "balanced", dict or None
        The weight of each class, by its label as the file spells it.
    trees : bool
        Whether boosted trees are among the model's parts.
    max_rows : int or None
        The most rows to store. With it, a long Parquet table is streamed.
    scheduler : str or None
        The address of a Dask cluster, which then reads the table and grows the trees.
    requires_score : bool
        Whether to fail if no rows can be held out, as a report needs. Otherwise a note says so.
    """

    positive: str | None = None
    class_weight: str | dict[str, float] | None = None
    trees: bool = True
    max_rows: int | None = None
    scheduler: str | None = None
    requires_score: bool = False

    def run(self, listener: Listener) -> FitResult:
        """Fit the model to all the labelled rows, and then assess it."""
        with self._reading(listener) as table:
            model = self._estimator(table)
            listener.on_status(f"Learning from {table.facts.n_rows:,} rows")
            self._fit(model, table)
        table.adopt_id(model, listener)

        listener.on_status("Fitting the hold-out model, for the scores")
        try:
            evaluation = self._assess(table)
        except ValueError as error:
            reason = message_of(error)
            if self.requires_score:
                advice = ForPrograms(" Or leave out --report, which needs that score.")
                raise InputError(reason, advice) from None
            listener.note(reason)
            return FitResult(model, table.facts, [*table.notes, reason])
        table.facts.held_out = _scores_to_store(evaluation, listener).to_dict()
        return FitResult(model, table.facts, table.notes, evaluation)

    def _reading(self, listener: Listener) -> AbstractContextManager[TrainingTable]:
        """Return a context that gives the table, and keeps any cluster connected."""
        # This loads scikit-learn.
        from farmetric.workflows.reading.long_table import LongTable

        sample_size = self.effort.training_rows
        long_table = LongTable.find(self.file, self.max_rows, sample_size, self.scheduler)
        if long_table is None:
            return nullcontext(read_training_table(self.file, listener))
        return long_table.read(self.seed, listener)

    def _estimator(self, table: TrainingTable) -> "Predictor":
        """Return an unfitted estimator, and record its positive class in the table's facts."""
        parameters = self.common_parameters(table)
        parameters.update(trees=self.trees, max_rows=self.max_rows)
        if table.is_regression:
            if self.positive is not None or self.class_weight is not None:
                raise UsageError(
                    Option("positive"),
                    " and ",
                    Option("class_weight"),
                    " are for classification, and the task is regression. Leave them out, or use ",
                    AS_CLASSES,
                    ".",
                )
            return self.with_effort(farmetric.FARMRegressor(**parameters))

        labels = np.asarray(table.y.unique())
        if self.positive is not None:
            table.facts.positive = str(labels[find_class(labels, self.positive)])
        class_weight = self.class_weight
        if isinstance(class_weight, dict):
            class_weight = {
                labels.tolist()[find_class(labels, label)]: weight
                for label, weight in class_weight.items()
            }
        classifier = farmetric.FARMClassifier(
            class_weight=class_weight, positive=table.facts.positive, **parameters
        )
        return self.with_effort(classifier)

    def _fit(self, model: "Predictor", table: TrainingTable) -> None:
        """Fit the model to the table's rows, or to the sample of a long table."""
        if table.long_sample is None:
            weights = table.roles.get("weight")
            groups = table.roles.get("group")
            carried = table.carried(self.file)
            model.fit(table.X, table.y, weights, groups, carry=carried, time=_time(table))
            return
        # LightGBM prints a line of its own on a cluster, which would spoil a result in JSON.
        with redirect_stdout(None):
            model.fit(table.long_sample, None, time=_time(table))
        # In the test fit, the sample's gaps would hide a column that counts the rows.
        ids = model.columns_.index[model.columns_["kind"] == "id"]
        table.column_kinds = dict.fromkeys(ids, "id") | (table.column_kinds or {})

    def _assess(self, table: TrainingTable) -> "Evaluation":
        """Fit the same estimator to part of the rows, and score it on the others."""
        unfitted = self._estimator(table)
        # Only the test fit's predictions are used, so it needs no importances unless they select.
        if not self.max_features:
            unfitted.effort = replace(unfitted.effort, importance_predictions=0, path_steps=1)
        return farmetric.assess(
            unfitted,
            table.X,
            table.y,
            random_state=self.seed,
            sample_weight=table.roles.get("weight"),
            groups=table.roles.get("group"),
            time=_time(table),
            positive=self.positive,
        )


def _scores_to_store(evaluation: "Evaluation", listener: Listener) -> ScoreSummary:
    """Summarise the test fit, with any warning of the rows' order, which the model cannot tell."""
    from farmetric.predictor.fitting.rows.groups import ROW_ORDER_WARNING

    scores = ScoreSummary.from_evaluation(evaluation)
    if not any("time" in message_of(warning).options for warning in listener.warnings):
        return scores
    return replace(scores, warnings=[*(scores.warnings or ()), f"{ROW_ORDER_WARNING}."])


def _time(table: TrainingTable) -> str | pd.Series | None:
    """Return the argument ``time`` of a fit: a name if X has that column, and else the times."""
    times = table.roles.get("time")
    return times.name if times is not None and times.name in table.X else times
