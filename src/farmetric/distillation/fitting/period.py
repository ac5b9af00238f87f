"""The training period of a model's time column, as a compact model may know it."""

from dataclasses import dataclass

import numpy as np

from farmetric.data.tables.rounding import rounded_up
from farmetric.predictor.model import Model

# Later rows begin at the period's end, so that is rounded as finely as for this share of its span.
_PRECISION = 1 / 50


@dataclass(frozen=True)
class Period:
    """The place of a kept column, its last value rounded up, and its span. Dates are in seconds."""

    column: int
    end: float
    length: float

    @classmethod
    def of(cls, model: Model, column: int) -> "Period":
        reading = model.columns.encoding.reader.columns[column]
        times = reading.parse(model.rows.table().column(column))[0]
        last = float(np.nanmax(times))
        length = float(f"{last - np.nanmin(times):.3g}") or 1.0
        return cls(column, rounded_up(last, length * _PRECISION, reading.kind == "date"), length)

    @classmethod
    def of_trend(cls, model: Model) -> "Period | None":
        """Return the period of the column whose trend the model follows, if there is one."""
        trend = model.ensemble.trend
        if trend is None:
            return None
        name = model.column_of(trend.axis.position)
        return cls.of(model, model.columns.encoding.names.index(name))
