"""A task holds the steps of distillation that depend on the kind of target.

`task_for` chooses one of three: for a number, for two classes, or for more. In their methods,
``parent_predictions`` are the teacher's leave-one-out predictions for its parents.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.data.tables.rounding import rounded_outward
from farmetric.distillation.fitting.disclosure import disclosed_numbers
from farmetric.distillation.fitting.forecast import fit_class_forecast, fit_number_forecast
from farmetric.distillation.fitting.period import Period
from farmetric.distillation.fitting.ranges import RangeFitter
from farmetric.distillation.fitting.student import TransferSet
from farmetric.distillation.fitting.teacher import Teacher
from farmetric.distillation.forecast import ClassForecast, NumberForecast
from farmetric.distillation.model import Ranges
from farmetric.distillation.student import Student
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes, Numbers, Target, with_column_per_class


def task_for(target: Target) -> "Task":
    """Return the task for this target, or raise an `InputError` for an unsupported kind."""
    if isinstance(target, Numbers):
        return NumberTask(target)
    if isinstance(target, Classes):
        return BinaryTask(target) if len(target.labels) == 2 else ClassTask(target)
    raise InputError(
        f"A compact model supports classification and regression, but this target is {target.task}."
    )


class Task(ABC):
    """A task says what a student's forests learn, and what a compact model needs beside them.

    Attributes
    ----------
    link : str
        The link between a forest's sum and its output.
    """

    link: ClassVar[str]

    @abstractmethod
    def reference_loss(self, teacher: Teacher, parent_predictions: Array) -> float:
        """Return the teacher's own loss, beside which the student's error should be small."""

    @abstractmethod
    def limits(
        self, transfer: TransferSet, forests: tuple[Forest, ...], parent_predictions: Array
    ) -> Array | None:
        """Return `Student.limits` for these forests."""

    @abstractmethod
    def fit_forecast(
        self, model: Model, teacher: Teacher, period: Period, direction: int
    ) -> NumberForecast | ClassForecast:
        """Return what the model adds to its frozen teacher for rows dated after training."""

    @abstractmethod
    def disclosed_target(self) -> tuple[Classes | Numbers, Array]:
        """Return `Compact.target` and `Compact.sizes`, which summarise the training targets."""

    def output_direction(self, direction: int) -> int:
        """Translate the user's direction of a monotone column into that of the forest's sum."""
        return direction

    def predictions(self, outputs: Array) -> Array:
        """Return a student's outputs in the form of the full model's predictions."""
        return outputs

    def sort_keys(self, predictions: Array) -> Array:
        """Return a number for each row, which sorts rows with similar predictions together."""
        return predictions[:, -1]

    def fit_ranges(
        self, transfer: TransferSet, student: Student, mixtures: Array, held_out_estimates: Array
    ) -> Ranges | None:
        """Fit the ranges as `RangeFitter.fit` does, or return None if the target has none."""
        return None


@dataclass(frozen=True, eq=False)
class NumberTask(Task):
    """One forest learns the estimate, and two more learn its range."""

    link = "identity"

    target: Numbers

    def reference_loss(self, teacher: Teacher, parent_predictions: Array) -> float:
        """Return the squared error, from the model's folds if it has kept their predictions."""
        out_of_fold = teacher.model.out_of_fold
        if out_of_fold is None:
            errors = parent_predictions[:, 0] - self.target.values[teacher.rows]
        else:
            errors = out_of_fold.predictions[:, 0] - self.target.values[out_of_fold.rows]
        return _capped_squared_error(errors, parent_predictions)

    def limits(
        self, transfer: TransferSet, forests: tuple[Forest, ...], parent_predictions: Array
    ) -> Array:
        # The teacher may clip an estimate to the least or greatest target, which is one row's.
        return np.array(rounded_outward(transfer.outputs.min(), transfer.outputs.max()))

    def fit_forecast(
        self, model: Model, teacher: Teacher, period: Period, direction: int
    ) -> NumberForecast:
        return fit_number_forecast(model, self.target, teacher, period, direction)

    def disclosed_target(self) -> tuple[Numbers, Array]:
        summary, sizes = self.target.summary()
        return disclosed_numbers(summary), sizes

    def fit_ranges(
        self, transfer: TransferSet, student: Student, mixtures: Array, held_out_estimates: Array
    ) -> Ranges:
        ranges = RangeFitter(transfer, self.target).fit(mixtures, held_out_estimates)
        # A range always holds its estimate, so its limits must enclose the estimate's.
        bounds = np.r_[ranges.limits, student.limits]
        return replace(ranges, limits=np.array([bounds.min(), bounds.max()]))


@dataclass(frozen=True, eq=False)
class ClassTask(Task):
    """Each class has a forest, which learns its log odds against the rest.

    With many classes, forests of the probabilities themselves have several times the log loss.
    """

    link = "logit"

    target: Classes

    def reference_loss(self, teacher: Teacher, parent_predictions: Array) -> float:
        """Return twice the mean log loss."""
        log_losses = self.target.take(teacher.rows).losses(parent_predictions + 1e-12)
        return float(2 * log_losses.mean())

    def limits(
        self, transfer: TransferSet, forests: tuple[Forest, ...], parent_predictions: Array
    ) -> Array | None:
        return None

    def fit_forecast(
        self, model: Model, teacher: Teacher, period: Period, direction: int
    ) -> ClassForecast:
        return fit_class_forecast(model, self.target, teacher, period, direction)

    def disclosed_target(self) -> tuple[Classes, Array]:
        return self.target.summary()

    def sort_keys(self, predictions: Array) -> Array:
        return np.asarray(predictions.argmax(axis=1))


class BinaryTask(ClassTask):
    """One forest learns the probability of the second of two classes."""

    link = "identity"

    def reference_loss(self, teacher: Teacher, parent_predictions: Array) -> float:
        """Return the Brier score."""
        errors = parent_predictions[:, 1] - self.target.values[teacher.rows]
        return _capped_squared_error(errors, parent_predictions)

    def limits(
        self, transfer: TransferSet, forests: tuple[Forest, ...], parent_predictions: Array
    ) -> Array:
        teacher = transfer.teacher
        sums = forests[0].predict(transfer.bins(teacher.numbers), teacher.pool)[:, 0]
        second_floor = _probability_floor(sums, parent_predictions[:, 1])
        first_floor = _probability_floor(1 - sums, parent_predictions[:, 0])
        return np.array([second_floor, 1 - first_floor])

    def output_direction(self, direction: int) -> int:
        # The user's direction is that of the positive class, which may be the first.
        return -direction if self.target.positive == 0 else direction

    def predictions(self, outputs: Array) -> Array:
        return with_column_per_class(outputs)

    def sort_keys(self, predictions: Array) -> Array:
        return predictions[:, 1]


def _capped_squared_error(errors: Array, parent_predictions: Array) -> float:
    """Return the mean squared error, or the variance of the predictions if that is less."""
    squared_error = float(np.mean(errors**2)) or 1.0
    return float(min(squared_error, parent_predictions[:, -1].var()))


def _probability_floor(sums: Array, probabilities: Array) -> float:
    """Return the least probability that a forest should give, whose ``sums`` can pass 0.

    It is the mean of the teacher's ``probabilities`` over the rows whose sums lie below it, since
    that minimises the expected log loss.
    """
    order = np.argsort(sums)
    running_means = np.cumsum(probabilities[order]) / np.arange(1, len(order) + 1)
    last_below = max(np.flatnonzero(sums[order] < running_means), default=0)
    floor = min(running_means[last_below], probabilities.mean())
    return float(np.clip(floor, 1e-9, 1 - 1e-9))
