"""Distil a full model into a compact one."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables.rounding import rounded_outward
from farmetric.distillation.fitting.disclosure import (
    FEWEST_ROWS,
    disclosed_columns,
    disclosed_latest_time,
    disclosed_numbers,
    disclosed_profile,
    disclosed_student,
)
from farmetric.distillation.fitting.forecast import fit_forecast, frozen_in_time
from farmetric.distillation.fitting.mixtures import Teacher
from farmetric.distillation.fitting.student import TransferSet, grown, n_mixtures, parents
from farmetric.distillation.model import Compact, Fidelity, Ranges
from farmetric.distillation.student import Student, shared_out
from farmetric.numerics.threads import ThreadPool
from farmetric.numerics.trees.boosting import TreeShape
from farmetric.numerics.trees.forest import Forest
from farmetric.predictor.model import Model
from farmetric.predictor.stack import COVERAGE
from farmetric.predictor.targets import Classes, Numbers, each_class
from farmetric.predictor.targets.numbers.stack import NumberStack

# A tenth of the rows, up to so many, show how closely the trees follow.
_HELD_OUT = 2000
# A range's reach is smooth, and its errors matter less than the estimate's.
_RANGE_ROWS = 20_000
_RANGE_TREES = TreeShape(depth=4, n_leaves=16)
_RANGE_TOLERANCE = 1e-3
_QUANTILES = 201


def distil(
    model: Model,
    monotone: Mapping[Any, Any],
    left_out: Collection[str],
    pool: ThreadPool,
    effort: Effort,
) -> Compact:
    """Teach trees the model's answers for rows whose ``left_out`` columns have new values."""
    encoding = model.columns.encoding
    schema = model.columns.schema
    target = cast(Classes | Numbers, model.target)
    named = {k: sign for k, sign in checked_monotone(model, monotone).items() if k not in left_out}
    rng = np.random.default_rng(0)
    masked = tuple(encoding.names.index(name) for name in left_out)
    teacher = Teacher.of(frozen_in_time(model), parents(model, rng), pool, effort, masked)
    # Each class's forest sees a part of the mixtures. With three times as many, the log loss on 26
    # letters fell from 1.45 to 1.23 times the full model's.
    places, count = (
        np.arange(len(teacher.rows)),
        n_mixtures(teacher, np.clip(target.n_outputs / 8, 1, 3)),
    )
    near, (first, second) = teacher.neighbours(places), rng.integers(len(places), size=(2, count))
    # Neighbours mix into rows like real ones, and strangers show what each column does by itself.
    n_near = 2 * count // 3
    second[:n_near] = near[first[:n_near], rng.integers(near.shape[1], size=n_near)]
    mixtures = teacher.mixed(first, second, rng)
    pushed = slice(n_near // 2, n_near)
    others = near[first[pushed], rng.integers(near.shape[1], size=len(first[pushed]))]
    mixtures[pushed] = teacher.pushed(mixtures[pushed], first[pushed], others, rng)
    teacher.unsettled(mixtures, rng)
    # No stored row is its own neighbour, so the trees do not learn its target by heart.
    stored = teacher.answers(teacher.numbers, teacher.rows)
    numbers = np.vstack([teacher.numbers, mixtures])
    answers = np.vstack([stored, teacher.answers(mixtures)])

    # The one forest of two classes is for the second.
    flip = -1 if isinstance(target, Classes) and target.positive == 0 else 1
    signs = {model.columns.encoding.names.index(name): flip * x for name, x in named.items()}
    transfer = TransferSet.of(teacher, numbers, answers, FEWEST_ROWS, signs)
    transfer = replace(transfer, period=teacher.period)
    # The trees are tried on rows that are in none of their mixtures. Their last third learns from
    # those too, without which a short table's error was 2 to 8% greater.
    n_held_out, rounds = np.clip(len(places) // 10, 1, _HELD_OUT), teacher.effort.student_rounds
    is_training = np.r_[places, np.minimum(first, second)] >= n_held_out
    trial = _student(transfer, stored, near, rounds - rounds // 3, is_training)
    held_out = transfer.bins(teacher.numbers[:n_held_out])
    if trial.limits is None:
        trial = replace(trial, damping=_damping(trial, held_out, stored[:n_held_out], pool))
    ours = trial.predict(held_out, pool)
    ours = each_class(ours) if isinstance(target, Classes) else ours
    student = _student(
        transfer, stored, near, rounds // 3, np.ones_like(is_training), trial.forests
    )
    student = replace(student, damping=trial.damping)
    ranges = (
        _ranges(transfer, mixtures[: pushed.start], ours) if isinstance(target, Numbers) else None
    )
    if ranges is not None and student.limits is not None:
        # A range always holds its estimate.
        both = np.r_[ranges.limits, student.limits]
        ranges = replace(ranges, limits=np.array([both.min(), both.max()]))
    summary, sizes = target.summary()
    if (period := teacher.period) is not None:
        forecast = fit_forecast(model, teacher, period, signs.get(period.column, 0))
        student = replace(student, forecast=forecast)
    student = disclosed_student(student, left_out)
    kept_names = student.encoding.names
    id_name = None if model.ids is None else model.ids.names[0]
    return Compact(
        columns=disclosed_columns(model, student.encoding),
        student=student,
        ranges=ranges,
        target=disclosed_numbers(summary) if isinstance(summary, Numbers) else summary,
        sizes=sizes,
        profile=model.profile and disclosed_profile(model.profile, kept_names),
        fidelity=_fidelity(ours, stored[:n_held_out], stored),
        monotone=named,
        id_name=None if id_name in [schema.names[i] for i in schema.used] else id_name,
        time_column=model.time_column,
        latest=disclosed_latest_time(model),
        worded=tuple(name for name in _worded(model) if name in kept_names),
        left_out=tuple(left_out),
    )


def _worded(model: Model) -> list[str]:
    """Name the booleans and numbers that are stored as text, which no notation converts."""
    reader = model.columns.encoding.reader
    return [
        name
        for name, column, cells in zip(
            reader.names, reader.columns, model.rows.columns, strict=False
        )
        if column.kind in ("boolean", "number")
        and any(isinstance(label, str) for label in cells.labels or ())
    ]


def checked_monotone(model: Model, monotone: Mapping[Any, Any]) -> dict[str, int]:
    """By name, and without the columns that the model dropped, which change nothing."""
    encoding, schema, named = model.columns.encoding, model.columns.schema, {}
    if monotone and model.target.n_outputs > 1:
        raise InputError(
            "A column can be monotone for a number or for two classes, but the model has "
            f"{model.target.n_outputs} classes."
        )
    for key, sign in monotone.items():
        is_position = isinstance(key, int | np.integer) and 0 <= key < len(schema.names)
        name = schema.names[key] if is_position and str(key) not in schema.names else str(key)
        if name not in schema.names:
            raise InputError(
                f"There is no column {quote(key)} to make monotone. The model's columns are "
                f"{quote_list(encoding.names, 20)}."
            )
        if isinstance(sign, bool) or sign not in (1, -1):
            raise InputError(f"The direction of {quote(name)} must be 1 or -1, not {sign!r}.")
        if name in encoding.names:
            column = encoding.reader.columns[encoding.names.index(name)]
            if column.one_hot is not None or column.kind in ("text", "vector"):
                raise InputError(
                    f"Column {quote(name)} was read as {column.kind}, which has no order, so it "
                    "cannot be monotone. Fit it as a number or as an ordered categorical."
                )
            named[name] = int(sign)
    return named


def _student(
    transfer: TransferSet,
    stored: Array,
    near: Array,
    rounds: int,
    is_training: Array,
    earlier: tuple[Forest, ...] = (),
) -> Student:
    teacher, target = transfer.teacher, transfer.teacher.model.target
    if target.n_outputs > 1:
        # As a sum of probabilities, 26 letters had four times the full model's log loss.
        stake = target.take(teacher.rows).losses(stored + 1e-12).mean()
        forests, limits = transfer.forests("logit", 2 * stake, rounds, is_training, earlier), None
    else:
        stake = min(_squared_error(teacher, stored), stored[:, -1].var())
        forests = transfer.forests("identity", stake, rounds, is_training, earlier)
        # An estimate can be cut to the least or the greatest target, which is one row's.
        limits = np.array(rounded_outward(transfer.answers.min(), transfer.answers.max()))
        if isinstance(target, Classes):
            sums = forests[0].predict(transfer.bins(teacher.numbers), teacher.pool)[:, 0]
            limits = np.array([_floor(sums, stored[:, 1]), 1 - _floor(1 - sums, stored[:, 0])])
    # The background is spread evenly over the answers. Each cell is from another of a row's
    # neighbours, and is kept only as its bin.
    count, own = teacher.effort.shapley_background, stored
    order = np.argsort(own[:, -1] if target.n_outputs == 1 else own.argmax(axis=1), kind="stable")
    rows, width = (
        order[len(order) * np.arange(1, 2 * count, 2) // (2 * count)],
        teacher.numbers.shape[1],
    )
    donors = near[
        rows[:, None], np.random.default_rng(0).integers(near.shape[1], size=(count, width))
    ]
    background = transfer.bins(teacher.numbers[donors, np.arange(width)])
    return Student(transfer.encoding, tuple(transfer.features), forests, limits, background)


def _damping(trial: Student, bins: Array, answers: Array, pool: ThreadPool) -> float:
    """The one under which held-out rows come nearest to the full model's probabilities.

    Trees that follow closely need 1. Those that fall short are too unsure, and need less.
    """
    sums = np.hstack([forest.predict(bins, pool) for forest in trial.forests])
    choices = np.linspace(0, 1, 11).tolist()
    return float(max(choices, key=lambda x: np.vdot(answers, np.log(shared_out(sums, x) + 1e-12))))


def _floor(sums: Array, probabilities: Array) -> float:
    """The least probability to give: the mean of the right ones, where the trees' sum is below it.

    That is where the expected log loss is least.
    """
    order = np.argsort(sums)
    means = np.cumsum(probabilities[order]) / np.arange(1, len(order) + 1)
    last = max(np.flatnonzero(sums[order] < means), default=0)
    return float(np.clip(min(means[last], probabilities.mean()), 1e-9, 1 - 1e-9))


def _squared_error(teacher: Teacher, stored: Array) -> float:
    """The full model's on new rows, as its folds found it if it kept their predictions."""
    model = teacher.model
    if isinstance(model.target, Classes):
        return float(np.mean((stored[:, 1] - model.target.values[teacher.rows]) ** 2)) or 1.0
    rows, estimates = teacher.rows, stored
    if model.out_of_fold is not None:
        rows, estimates = model.out_of_fold.rows, model.out_of_fold.predictions
    return float(np.mean((estimates[:, 0] - model.target.values[rows]) ** 2)) or 1.0


def _ranges(transfer: TransferSet, mixtures: Array, held_out: Array) -> Ranges:
    """``held_out`` has the trees' estimates for the first stored rows, before they saw those."""
    teacher, model, pool = transfer.teacher, transfer.teacher.model, transfer.teacher.pool
    stack, target = model.ensemble.stack, model.target
    assert isinstance(stack, NumberStack)
    assert isinstance(target, Numbers)
    stored, mixtures = teacher.numbers[:_RANGE_ROWS], mixtures[:_RANGE_ROWS]
    own = teacher.answers(stored, teacher.rows[:_RANGE_ROWS], True)
    answers = np.vstack([own, teacher.answers(mixtures, None, True)])
    bins, rounds = (
        transfer.bins(np.vstack([stored, mixtures])),
        teacher.effort.student_rounds // 4,
    )
    # Each kind counts as much as the other.
    weights = np.repeat([len(mixtures) / len(stored), 1], [len(stored), len(mixtures)])
    forests = []
    for reach in np.abs(answers[:, 1:] - answers[:, :1]).T:
        unit = reach.mean() or 1e-9 * target.unit
        sample = bins, reach / unit + 1e-6, weights
        forest = grown("log", rounds, sample, _RANGE_TOLERANCE, _RANGE_TREES, [0] * bins.shape[1])
        forests.append(forest.shifted(np.log(unit)))
    ranks, limits = np.linspace(0, 1, _QUANTILES), np.array([target.low, target.high])
    ends = np.r_[limits, stack.limits]
    residuals, limits = (
        np.interp(ranks, stack.ranks, stack.residuals),
        np.nan_to_num([_outer_limit(min(ends), target), _outer_limit(max(ends), target)]),
    )
    ranges = Ranges(forests[0], forests[1], residuals, ranks, limits, len(stack.residuals))
    count = len(held_out)
    reaches = np.exp(np.hstack([forest.predict(bins[:count], pool) for forest in forests]))
    gain = np.log(_widening(ranges, own[:count], held_out, reaches))
    return replace(ranges, below=ranges.below.shifted(gain), above=ranges.above.shifted(gain))


def _widening(ranges: Ranges, theirs: Array, estimates: Array, reaches: Array) -> float:
    """The factor on the trees' ranges that makes up for their own errors.

    Each row's possible targets are the quantiles that the full model's range stands for. Its real
    target would be no test, since the full model has learned from it.
    """
    usual = np.interp([(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], ranges.ranks, ranges.residuals)
    sides = (ranges.residuals > 0).astype(int)
    shares = np.divide(
        ranges.residuals, usual[sides], out=np.zeros(len(sides)), where=usual[sides] != 0
    )
    targets = theirs[:, :1] + (theirs[:, 1:] - theirs[:, :1])[:, sides] * np.abs(shares)
    misses = targets.clip(*ranges.limits) - estimates
    needed = np.maximum(-misses / reaches[:, :1], misses / reaches[:, 1:])
    return max(float(np.quantile(needed, COVERAGE)), 1.0)


def _fidelity(ours: Array, theirs: Array, every: Array) -> Fidelity:
    """R² is against the variance of ``every`` answer, which few held-out rows would not show."""
    differences, variance = np.abs(ours - theirs), every.var(axis=0).sum()
    same = float(np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1)))
    return Fidelity(
        n_rows=len(ours),
        r2=float(1 - np.mean(np.sum(differences**2, axis=1)) / variance) if variance else 1.0,
        mean_difference=float(differences.max(axis=1).mean()),
        max_difference=float(differences.max()),
        agreement=same if ours.shape[1] > 1 else None,
    )


def _outer_limit(limit: float, target: Numbers) -> float:
    """Round a limit of the ranges away from the targets."""
    low, high = rounded_outward(min(limit, target.low), max(limit, target.high))
    return low if limit <= target.low else high
