"""The training period of a time column is rounded, so that a compact model may disclose it."""

from dataclasses import dataclass

import numpy as np

from farmetric.data.tables.rounding import rounded_up
from farmetric.predictor.model import Model


@dataclass(frozen=True)
class Period:
    """A period is the span of the training rows in one column. Dates are in seconds.

    Attributes
    ----------
    column : int
        The column's position among the kept columns.
    end : float
        Its last value, rounded up.
    length : float
        The span, to three digits.
    """

    column: int
    end: float
    length: float

    @classmethod
    def of(cls, model: Model, column: int, *, precision: float = 1 / 50) -> "Period":
        """Measure the period of a kept column.

        Forecasts begin at its end, so that is rounded finely: as if the values spanned only the
        share ``precision`` of the period.
        """
        reader = model.columns.encoding.reader.columns[column]
        times = reader.parse(model.rows.table().column(column))[0]
        last = float(np.nanmax(times))
        length = float(f"{last - np.nanmin(times):.3g}") or 1.0
        return cls(column, rounded_up(last, length * precision, reader.kind == "date"), length)

    @classmethod
    def of_trend(cls, model: Model) -> "Period | None":
        """Return the period of the column whose trend the model follows, if there is one."""
        trend = model.ensemble.trend
        if trend is None:
            return None
        name = model.column_of(trend.axis.position)
        return cls.of(model, model.columns.encoding.names.index(name))
