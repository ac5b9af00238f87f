"""What a counterfactual is to reach, and which changes it may make."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.fitted import Model
from farmetric.model.labels import find_class
from farmetric.model.targets import Classes, Target
from farmetric.wording import quote, quoted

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
                raise InputError(f"want must be one class of {quoted(target.labels)}.")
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


def freedoms(model: Model, fixed: Any, up: Any, down: Any) -> Array:
    """A column that the model does not keep never changes, so it may be named in vain."""
    encoding, known = model.columns.encoding, model.columns.schema.names
    found = np.full(len(encoding.names), FREE)
    for names, freedom in (up, UP), (down, DOWN), (fixed, FIXED):
        for name in names if pd.api.types.is_list_like(names) else [names] * (names is not None):
            if str(name) not in known:
                raise InputError(
                    f"There is no column {quote(name)}. Kept are {quoted(encoding.names, 10)}."
                )
            if str(name) not in encoding.names:
                continue
            place = encoding.names.index(str(name))
            if freedom != FIXED and not is_ordered(model, place):
                raise InputError(
                    f"Column {quote(name)} has no order, so it can only be fixed or free."
                )
            found[place] = freedom if found[place] in (FREE, freedom) else FIXED
    if (found == FIXED).all():
        raise InputError("Every column that the model keeps is fixed, so nothing can change.")
    return found


def is_ordered(model: Model, place: int) -> bool:
    column = model.columns.encoding.reader.columns[place]
    return column.one_hot is None and column.kind not in ("text", "vector")
