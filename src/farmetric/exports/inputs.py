"""The columns that an export reads, how training wrote them, and the type that each needs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables import Encoding
from farmetric.data.tables.embedded import Texts, Vectors
from farmetric.data.tables.notation import Notation
from farmetric.data.tables.reader import Column
from farmetric.data.tables.sentences import Sentences

# DuckDB takes about 50 ms to plan the whole grammar of one column of numbers. In a model with more
# of them, only those get it that training shows to need it.
_MANY_NUMBERS = 50


@dataclass(frozen=True)
class Input:
    """A kept column.

    The ``notation`` is never absent, and has the convention of the training file if the column has
    none of its own. ``was_text`` marks booleans that were words and numbers that were clock times.
    SQL parses the text of an ``is_plain`` number only as a program would print it.
    """

    name: str
    column: Column
    notation: Notation
    was_text: bool
    is_plain: bool

    @property
    def kind(self) -> str:
        return self.column.kind

    @property
    def is_onnx_string(self) -> bool:
        return self.kind in ("category", "date") or (self.kind == "boolean" and self.was_text)

    @property
    def local_zone(self) -> str | None:
        """The zone of a time without an offset, or None if such a time is ambiguous.

        `read_table` returns zoned times in UTC without their zone, so a bare time for a model that
        was fitted to those may be either local or in UTC.
        """
        zone = self.notation.zone or "UTC"
        return None if self.notation.in_utc and zone != "UTC" else zone

    def sql_type(self) -> str:
        """Describe the SQL types that the column may have."""
        if self.kind == "category":
            return "text, or the type that it had in training"
        if self.kind == "boolean":
            return "BOOLEAN, 0 and 1, or text such as yes and no"
        if self.kind == "date":
            types = "DATE, TIMESTAMP, TIMESTAMPTZ" if self.local_zone else "TIMESTAMPTZ"
            return f"{types}, or text such as {self._date_example()}"
        if self.was_text:
            return "TIME, a number of seconds, or text such as 13:00"
        if self.is_plain:
            return "a number, or text such as 1234.5"
        example = "1.234,5" if self.notation.convention == "," else "1,234.5"
        if self.notation.unit:
            example += f" with or without {self.notation.unit}"
        return f"a number{self._unit()}, or text such as {example}"

    def onnx_type(self) -> str:
        """Describe the ONNX input."""
        if self.kind == "date":
            return f"string, such as {self._date_example()}"
        if self.is_onnx_string:
            return "string"
        if self.kind == "boolean":
            return "double, 0 or 1"
        return "double, in seconds" if self.was_text else f"double{self._unit()}"

    def _unit(self) -> str:
        if self.notation.unit == "%":
            return " (0.5 for 50%)"
        return f" (in {self.notation.unit})" if self.notation.unit else ""

    def _date_example(self) -> str:
        if self.local_zone is None:
            return "2024-01-31 09:30+01:00, with its offset"
        day = {"dmy": "31/01/2024", "mdy": "01/31/2024"}.get(self.notation.convention or "")
        example = f"{day or '2024-01-31'} 09:30"
        if self.notation.zone:
            return f"{example}, which without an offset is in {self.notation.zone}"
        return example


def inputs_of(
    encoding: Encoding, worded: Collection[str], conventions: Mapping[str, str]
) -> list[Input]:
    """List the kept columns, given the decimal mark and date order of the training file."""
    reader = encoding.reader
    is_wide = sum(column.kind == "number" for column in reader.columns) > _MANY_NUMBERS
    inputs = []
    for place, (name, column) in enumerate(zip(reader.names, reader.columns, strict=True)):
        is_date = column.kind == "date"
        own = reader.notations.get(place) or Notation(place, "date" if is_date else "number")
        convention = own.convention or conventions.get("date_order" if is_date else "decimal")
        notation = replace(own, convention=convention)
        shows_notation = place in reader.notations or name in worded or convention == ","
        is_plain = is_wide and not shows_notation
        inputs.append(Input(name, column, notation, name in worded, is_plain))
    return inputs


def refuse_text_and_vectors(encoding: Encoding, language: str, left_out: list[str]) -> None:
    """Raise an error for the first column that only a model file can read."""
    for encoder in encoding.encoders:
        if not isinstance(encoder, Vectors):
            continue
        name = encoding.names[encoding.sources.searchsorted(encoder.source)]
        if name in left_out:
            continue
        contents = "vectors"
        if isinstance(encoder, Texts):
            has_model = isinstance(encoder.reader, Sentences)
            contents = "free text for a sentence model" if has_model else "free text"
        raise InputError(
            f"Column {quote(name)} holds {contents}, which {language} cannot read. Export to a "
            ".farm file, or fit without that column."
        )
