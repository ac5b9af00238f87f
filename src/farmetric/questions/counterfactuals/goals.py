"""What a counterfactual is to reach, and which changes it may make."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables.subjects import subject_columns
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes, Target
from farmetric.predictor.targets.classes.labels import find_class

# Each kept column's freedom.
FREE, UP, DOWN, FIXED = 0, 1, -1, 2


@dataclass(frozen=True)
class Goal:
    """The position of a ``label``, or else a range, whose shortfalls are counted in ``unit``."""

    label: int | None
    low: float = -np.inf
    high: float = np.inf
    unit: float = 1.0

    @classmethod
    def of(cls, target: Target, want: Any) -> "Goal":
        if isinstance(target, Classes):
            if want is None or pd.api.types.is_list_like(want):
                raise InputError(f"want must be one class of {quote_list(target.labels)}.")
            return cls(find_class(target.labels, want))
        ends = list(want) if isinstance(want, Sequence | np.ndarray) and np.ndim(want) == 1 else []
        if len(ends) != 2 or not all(x is None or isinstance(x, Real) for x in ends):
            raise InputError(
                f"The model estimates a number, so want must be a range such as (100, 200) or "
                f"(100, None), not {want!r}."
            )
        low, high = (
            float(y if x is None else x) for x, y in zip(ends, (-np.inf, np.inf), strict=True)
        )
        if not low < high or np.isinf([low, high]).all():
            raise InputError(
                "The wanted range needs an end, and its low end must be below its high one."
            )
        return cls(None, low, high, float(target.values.std()))

    def shortfalls(self, predictions: Array) -> Array:
        """Below 0 where it is reached: in log odds against the best other class, or in units."""
        if self.label is None:
            return np.asarray(
                np.maximum(self.low - predictions, predictions - self.high)[:, 0] / self.unit
            )
        others = np.delete(predictions, self.label, axis=1).max(axis=1)
        return np.asarray(np.log(others / predictions[:, self.label]))

    def examples(self, target: Target) -> Array:
        """A mask of the stored rows that reach it, or of the twentieth that come nearest."""
        if self.label is not None:
            return np.asarray(target.values == self.label)
        misses = self.shortfalls(target.values[:, None])
        return np.asarray(misses <= max(0, np.quantile(misses, 0.05)))


def freedoms(model: Model, fixed: Any, up: Any, down: Any, free: Any = ()) -> Array:
    """Return each kept column's freedom, from the user's limits and `fixed_by_default`.

    To name a column in ``up``, ``down`` or ``free`` lifts that default.
    """
    names = model.columns.encoding.names
    rising = _kept_places(model, up)
    falling = _kept_places(model, down)
    for place in rising + falling:
        if not is_ordered(model, place):
            raise InputError(
                f"Column {quote(names[place])} has no order, so it can only be fixed or free."
            )
    limits = np.full(len(names), FREE)
    limits[_kept_places(model, fixed_by_default(model))] = FIXED
    limits[_kept_places(model, free)] = FREE
    limits[rising] = UP
    limits[falling] = DOWN
    limits[[place for place in rising if place in falling]] = FIXED
    chosen = _kept_places(model, fixed)
    if len(set(chosen)) == len(names):
        raise InputError("Every column that the model keeps is fixed, so nothing can change.")
    limits[chosen] = FIXED
    return limits


def fixed_by_default(model: Model) -> list[str]:
    """Return the kept columns that a counterfactual changes only if the user frees them.

    A new cell is copied from a training row. A text, a vector or a subject's name would disclose
    that row, and nobody can change a date or the time.
    """
    encoding = model.columns.encoding
    kinds = [model.columns.schema.kinds[source] for source in encoding.sources]
    subjects = subject_columns(model.rows.table(), kinds) + model.numbered_subjects()
    return [
        name
        for name, kind in zip(encoding.names, kinds, strict=True)
        if kind in ("text", "vector", "date") or name in subjects or name == model.time_column
    ]


def _kept_places(model: Model, given: Any) -> list[int]:
    """Find some columns among the kept ones. Any other never changes, and may be named in vain."""
    if given is None:
        return []
    kept = model.columns.encoding.names
    places = []
    for name in given if pd.api.types.is_list_like(given) else [given]:
        if str(name) not in model.columns.schema.names:
            raise InputError(f"There is no column {quote(name)}. Kept are {quote_list(kept, 10)}.")
        if str(name) in kept:
            places.append(kept.index(str(name)))
    return places


def is_ordered(model: Model, place: int) -> bool:
    column = model.columns.encoding.reader.columns[place]
    return column.one_hot is None and column.kind not in ("text", "vector")
