"""Show a number or a date as the training file writes it, and read a typed one in the same way."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import format_cell, format_cell_in_words, parse_text_column
from farmetric.data.tables.written.conversions import conversion_factor
from farmetric.data.tables.written.units import canonical_unit
from farmetric.predictor.capabilities import HasColumns


@dataclass(frozen=True)
class CellText:
    """This converts between the cells of the column ``name`` and text.

    Attributes
    ----------
    name : str
    decimal : {".", ","}
    unit : str or None
        The unit of its numbers. With "%", they are held as fractions and shown as percentages.
    date_order : {"dmy", "mdy"} or None
    """

    name: str
    decimal: str = "."
    unit: str | None = None
    date_order: str | None = None

    @classmethod
    def of(cls, workspace: Workspace, name: str) -> Self:
        """Look up how the model's file wrote a column, which need not be one that it keeps."""
        conventions = workspace.saved.facts.get("conventions", {})
        decimal = conventions.get("decimal") or "."
        date_order = conventions.get("date_order")
        unit = None
        if isinstance(workspace.record, HasColumns):
            schema = workspace.record.columns.schema
            for notation in schema.notations:
                if schema.names[notation.source] != name:
                    continue
                if notation.kind == "date":
                    date_order = notation.convention or date_order
                elif notation.kind == "number":
                    decimal = notation.convention or decimal
                    unit = notation.unit
        return cls(name, decimal, unit, date_order)

    @property
    def is_plain(self) -> bool:
        """Tell whether its numbers are written as Python writes them."""
        return self.decimal == "." and self.unit != "%"

    def show(self, cell: Any) -> str:
        """Format a cell for reading."""
        if _is_number(cell):
            return self._format_number(cell, digits=6)
        return format_cell_in_words(cell)

    def for_editing(self, cell: Any) -> str:
        """Format a cell for its field, with enough digits to be read back as the same value."""
        if isinstance(cell, bool | np.bool_):
            return format_cell_in_words(cell)
        if not _is_number(cell):
            return format_cell(cell)
        # As a double, a float32 would gain digits.
        number = float(str(cell)) if isinstance(cell, np.float32) else cell
        return self._format_number(number, digits=15)

    def parse_number(self, text: str) -> float:
        """Read a finite number. Without a unit it is in the column's, so 20 can mean 20%."""
        values, _, interpreter = parse_text_column(self._as_column(text), "number", self.decimal)
        number = values[0].as_py()
        typed_unit = interpreter.units.get(self.name)
        factor = conversion_factor(typed_unit, self.unit)
        if typed_unit is None or self.unit is None:
            factor = 0.01 if self.unit == "%" else 1
        elif canonical_unit(typed_unit) == canonical_unit(self.unit):
            factor = 1
        if number is None or not factor or not math.isfinite(number):
            example = self.for_editing(0.125 if self.unit == "%" else 1200.5)
            unit = f", in {self.unit}" if self.unit not in (None, "%") else ""
            raise InputError(
                f"{self.name} must be a number such as {example}{unit}, not {quote(text)}."
            )
        return float(number * factor)

    def parse_date(self, text: str, zone: Any) -> pd.Timestamp:
        """Read a date. Without an offset, it is in the column's ``zone``, if that has one."""
        zone_name = None if zone is None else str(zone)
        values, _, _ = parse_text_column(self._as_column(text), "date", self.date_order, zone_name)
        if values.null_count:
            raise InputError(f"{self.name} must be a date such as 2024-01-31, not {quote(text)}.")
        time = pd.Timestamp(values.to_pandas()[0])
        return time if zone is None else time.tz_localize("UTC").tz_convert(zone)

    def _format_number(self, number: Any, digits: int) -> str:
        if self.unit == "%":
            text = format_cell(100 * number, digits=digits) + "%"
        else:
            text = format_cell(number, digits=digits)
        return text.replace(".", self.decimal)

    def _as_column(self, text: str) -> pd.Series:
        return pd.Series([text], name=self.name, dtype=object)


def _is_number(cell: Any) -> bool:
    return bool(pd.api.types.is_integer(cell) or pd.api.types.is_float(cell)) and pd.notna(cell)
