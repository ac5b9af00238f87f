"""Read what a counterfactual is to reach, and which changes it may make."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables.subjects import subject_columns
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Target

# A column's freedom says how it may change. That of a direction is the sign of an allowed change.
FREE = 0
UP = 1
DOWN = -1
FIXED = 2


@dataclass(frozen=True, eq=False)
class Goal:
    """A goal is a wanted prediction, such as a class or a range of numbers.

    Attributes
    ----------
    shortfalls : callable
        It maps predictions to how far each is from the goal, which is below 0 where it is reached.
    examples : ndarray of bool
        The stored rows whose own targets reach the goal, or come nearest to it.
    """

    shortfalls: Callable[[Array], Array]
    examples: Array

    @classmethod
    def of(cls, target: Target, want: Any) -> Self:
        """Read the ``want`` of `farmetric.counterfactuals`, or raise an InputError."""
        return cls(*target.read_goal(want))

    def at_threshold(self, positive: int, threshold: float) -> Self:
        """Return the goal when the ``positive`` class is predicted from this threshold up."""

        def shortfalls(probabilities: Array) -> Array:
            # The positive class is made to tie with the likeliest other one at the threshold.
            chances = probabilities[:, positive].clip(max=1 - 1e-9)
            odds_ratios = chances / (1 - chances) * (1 - threshold) / threshold
            scores = probabilities.clip(min=1e-9)
            scores[:, positive] = np.delete(scores, positive, axis=1).max(axis=1) * odds_ratios
            return self.shortfalls(scores / scores.sum(axis=1, keepdims=True))

        return replace(self, shortfalls=shortfalls)


def freedoms(model: Model, fixed: Any, up: Any, down: Any, free: Any = ()) -> Array:
    """Return each kept column's freedom, from the user's limits and `fixed_by_default`.

    To name a column in ``up``, ``down`` or ``free`` lifts that default.
    """
    names = model.columns.encoding.names
    rising = _kept_positions(model, up)
    falling = _kept_positions(model, down)
    for position in rising + falling:
        if not is_ordered(model, position):
            raise InputError(
                f"Column {quote(names[position])} has no order, so it can only be fixed or free."
            )
    limits = np.full(len(names), FREE)
    limits[_kept_positions(model, fixed_by_default(model))] = FIXED
    limits[_kept_positions(model, free)] = FREE
    limits[rising] = UP
    limits[falling] = DOWN
    limits[[position for position in rising if position in falling]] = FIXED
    fixed_by_user = _kept_positions(model, fixed)
    if len(set(fixed_by_user)) == len(names):
        raise InputError("Every column that the model keeps is fixed, so nothing can change.")
    limits[fixed_by_user] = FIXED
    return limits


def fixed_by_default(model: Model) -> list[str]:
    """Return the kept columns that a counterfactual changes only if the user frees them.

    A new cell is copied from a training row. A text, a vector or a subject's name would disclose
    that row, and nobody can change a date or the time.
    """
    kinds = model.kept_kinds()
    subjects = subject_columns(model.rows.table(), kinds) + model.integer_id_columns()
    return [
        name
        for name, kind in zip(model.columns.encoding.names, kinds, strict=True)
        if kind in ("text", "vector", "date") or name in subjects or name == model.time_column
    ]


def is_ordered(model: Model, position: int) -> bool:
    """Tell whether the values of the kept column at this position have an order."""
    column = model.columns.encoding.reader.columns[position]
    return column.one_hot is None and column.kind not in ("text", "vector")


def _kept_positions(model: Model, names: Any) -> list[int]:
    """Return the positions of one or more columns among the kept ones.

    A column that the model left out never changes, so it is accepted and ignored.
    """
    if names is None:
        return []
    kept = model.columns.encoding.names
    positions = []
    for name in names if pd.api.types.is_list_like(names) else [names]:
        if str(name) not in model.columns.schema.names:
            raise InputError(f"There is no column {quote(name)}. Kept are {quote_list(kept, 10)}.")
        if str(name) in kept:
            positions.append(kept.index(str(name)))
    return positions
