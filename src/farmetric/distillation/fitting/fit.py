"""Distil a full model into a compact one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.distillation.fitting.disclosure import (
    MIN_DISCLOSED_ROWS,
    disclosed_columns,
    disclosed_latest_time,
    disclosed_profile,
    disclosed_student,
)
from farmetric.distillation.fitting.forecast import frozen_in_time
from farmetric.distillation.fitting.mixtures import Mixer
from farmetric.distillation.fitting.student import TransferSet, check_can_distil, draw_parents
from farmetric.distillation.fitting.tasks import Task, task_for
from farmetric.distillation.fitting.teacher import Teacher
from farmetric.distillation.model import Compact, Fidelity
from farmetric.distillation.student import Student, normalise_log_odds
from farmetric.numerics.threads import ThreadPool
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.model import Model


def distil(
    model: Model,
    monotone: Mapping[Any, Any],
    left_out: Collection[str],
    pool: ThreadPool,
    effort: Effort,
) -> Compact:
    """Teach trees the model's predictions for rows whose ``left_out`` columns have new values.

    ``monotone`` is as the user gave it to `compact`.
    """
    task = task_for(model.target)
    names = model.columns.encoding.names
    directions = {
        name: direction
        for name, direction in _check_monotone(model, monotone).items()
        if name not in left_out
    }
    output_directions = {
        names.index(name): task.output_direction(direction)
        for name, direction in directions.items()
    }
    check_can_distil(model)

    rng = np.random.default_rng(0)
    masked = tuple(names.index(name) for name in left_out)
    teacher = Teacher.of(frozen_in_time(model), draw_parents(model, rng), pool, effort, masked)
    mixer = Mixer(teacher, rng)
    mixtures = mixer.for_compact_model()
    # No parent is its own neighbour, so the trees do not memorise its target.
    parent_predictions = teacher.predict(teacher.numbers, exclude=teacher.rows)
    period = teacher.period
    transfer = TransferSet.of(
        teacher,
        numbers=np.vstack([teacher.numbers, mixtures.numbers]),
        predictions=np.vstack([parent_predictions, teacher.predict(mixtures.numbers)]),
        min_level_rows=MIN_DISCLOSED_ROWS,
        monotone=output_directions,
        period=period,
    )

    fitter = _StudentFitter(task, transfer, parent_predictions, mixer.neighbours)
    student, held_out_predictions = fitter.fit(mixtures.lowest_parents)
    realistic_mixtures = mixtures.numbers[: mixtures.n_realistic]
    ranges = task.fit_ranges(transfer, student, realistic_mixtures, held_out_predictions)
    if period is not None:
        time_direction = output_directions.get(period.column, 0)
        forecast = task.fit_forecast(model, teacher, period, time_direction)
        student = replace(student, forecast=forecast)

    student = disclosed_student(student, left_out)
    kept_names = student.encoding.names
    target, sizes = task.disclosed_target()
    return Compact(
        columns=disclosed_columns(model, student.encoding),
        student=student,
        ranges=ranges,
        target=target,
        sizes=sizes,
        profile=None if model.profile is None else disclosed_profile(model.profile, kept_names),
        fidelity=_fidelity(held_out_predictions, parent_predictions),
        monotone=directions,
        id_name=_id_name(model),
        time_column=model.time_column,
        latest_time=disclosed_latest_time(model),
        columns_given_as_text=tuple(
            name for name in model.columns_stored_as_text() if name in kept_names
        ),
        left_out=tuple(left_out),
    )


@dataclass(frozen=True, eq=False)
class _StudentFitter:
    """It fits a student in two stages, and measures it on held-out parents in between.

    Attributes
    ----------
    task : Task
    transfer : TransferSet
        Its rows are the parents, followed by the mixtures.
    parent_predictions : ndarray
        The teacher's leave-one-out predictions for the parents.
    neighbours : ndarray of shape (n_parents, n_neighbours)
        Each parent's nearest parents.
    max_held_out_rows : int
        A tenth of the parents are held out, but no more than this.
    """

    task: Task
    transfer: TransferSet
    parent_predictions: Array
    neighbours: Array
    max_held_out_rows: int = 2000

    def fit(self, lowest_parents: Array) -> tuple[Student, Array]:
        """Return the student, and its first stage's predictions for the first, held-out parents.

        The first two thirds of the trees see neither those parents nor their mixtures, which
        ``lowest_parents`` identifies. The last third learns from all rows, without which the error
        on a short table is 2 to 8% greater.
        """
        teacher = self.transfer.teacher
        n_parents = len(teacher.rows)
        n_held_out = np.clip(n_parents // 10, 1, self.max_held_out_rows)
        is_training = np.r_[np.arange(n_parents), lowest_parents] >= n_held_out
        n_last_rounds = teacher.effort.student_rounds // 3
        n_first_rounds = teacher.effort.student_rounds - n_last_rounds

        first_stage = self._grow(n_first_rounds, is_training)
        held_out_bins = self.transfer.bins(teacher.numbers[:n_held_out])
        if first_stage.limits is None:
            log_odds = first_stage.sums(held_out_bins, teacher.pool)
            damping = _best_damping(log_odds, self.parent_predictions[:n_held_out])
            first_stage = replace(first_stage, damping=damping)
        held_out_outputs = first_stage.predict(held_out_bins, teacher.pool)

        student = self._grow(n_last_rounds, np.ones_like(is_training), first_stage.forests)
        student = replace(student, damping=first_stage.damping)
        return student, self.task.predictions(held_out_outputs)

    def _grow(self, rounds: int, is_training: Array, earlier: tuple[Forest, ...] = ()) -> Student:
        """Return a student whose forests add up to ``rounds`` trees to any ``earlier`` ones."""
        transfer = self.transfer
        reference_loss = self.task.reference_loss(transfer.teacher, self.parent_predictions)
        forests = transfer.grow_forests(
            self.task.link, reference_loss, rounds, is_training, earlier
        )
        return Student(
            encoding=transfer.encoding,
            features=tuple(transfer.features),
            forests=forests,
            limits=self.task.limits(transfer, forests, self.parent_predictions),
            background=self._background(),
        )

    def _background(self) -> Array:
        """Return a background for Shapley values, at evenly spaced quantiles of the predictions.

        To disclose no stored row, each cell is from a random neighbour, and only its bin is kept.
        """
        teacher = self.transfer.teacher
        n_rows = teacher.effort.shapley_background
        n_columns = teacher.numbers.shape[1]
        order = np.argsort(self.task.sort_keys(self.parent_predictions), kind="stable")
        centres = order[len(order) * np.arange(1, 2 * n_rows, 2) // (2 * n_rows)]
        rng = np.random.default_rng(0)
        ranks = rng.integers(self.neighbours.shape[1], size=(n_rows, n_columns))
        donors = self.neighbours[centres[:, None], ranks]
        return self.transfer.bins(teacher.numbers[donors, np.arange(n_columns)])


def _best_damping(log_odds: Array, teacher_probabilities: Array) -> float:
    """Return the damping that gives the least cross-entropy with the teacher's probabilities.

    Trees that follow the teacher closely need 1. Others are underconfident, and need less.
    """

    def log_likelihood(damping: float) -> float:
        probabilities = normalise_log_odds(log_odds, damping)
        return float(np.vdot(teacher_probabilities, np.log(probabilities + 1e-12)))

    return float(max(np.linspace(0, 1, 11).tolist(), key=log_likelihood))


def _fidelity(student_predictions: Array, parent_predictions: Array) -> Fidelity:
    """Compare the student's predictions for the first parents with the teacher's.

    R² uses the variance over all parents, which a few held-out rows would estimate poorly.
    """
    n_rows, n_predictions = student_predictions.shape
    teacher_predictions = parent_predictions[:n_rows]
    differences = np.abs(student_predictions - teacher_predictions)
    squared_error = np.mean(np.sum(differences**2, axis=1))
    variance = parent_predictions.var(axis=0).sum()
    is_same_class = student_predictions.argmax(axis=1) == teacher_predictions.argmax(axis=1)
    return Fidelity(
        n_rows=n_rows,
        r2=float(1 - squared_error / variance) if variance else 1.0,
        mean_difference=float(differences.max(axis=1).mean()),
        max_difference=float(differences.max()),
        agreement=float(np.mean(is_same_class)) if n_predictions > 1 else None,
    )


def _check_monotone(model: Model, monotone: Mapping[Any, Any]) -> dict[str, int]:
    """Return the directions by column name, or raise an `InputError`.

    A column that the model dropped is omitted, since it changes no prediction.
    """
    if monotone and model.target.n_outputs > 1:
        raise InputError(
            "Monotone constraints need regression or binary classification, but the model has "
            f"{model.target.n_outputs} classes."
        )
    encoding = model.columns.encoding
    all_names = model.columns.schema.names
    directions = {}
    for key, direction in monotone.items():
        name = str(key)
        is_position = isinstance(key, int | np.integer) and 0 <= key < len(all_names)
        if is_position and name not in all_names:
            name = all_names[key]
        if name not in all_names:
            raise InputError(
                f"There is no column {quote(key)} to make monotone. The model's columns are "
                f"{quote_list(encoding.names, 20)}."
            )
        if isinstance(direction, bool) or direction not in (1, -1):
            raise InputError(f"The direction of {quote(name)} must be 1 or -1, not {direction!r}.")
        if name not in encoding.names:
            continue
        reader = encoding.reader.columns[encoding.names.index(name)]
        if reader.one_hot is not None or reader.kind in ("text", "vector"):
            raise InputError(
                f"Column {quote(name)} was read as {reader.kind}, which has no order, so it "
                "cannot be monotone. Fit it as a number or as an ordered categorical."
            )
        directions[name] = int(direction)
    return directions


def _id_name(model: Model) -> str | None:
    """Return the name of the rows' ids, unless they have none or it is also a usable column."""
    if model.ids is None:
        return None
    schema = model.columns.schema
    name = model.ids.names[0]
    return None if name in [schema.names[position] for position in schema.used] else name
