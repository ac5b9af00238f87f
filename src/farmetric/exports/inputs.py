"""Describe the columns that an export reads: how training wrote each, and the type it needs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.tables import Encoding
from farmetric.data.tables.embedding_encoders import TextEncoder, VectorEncoder
from farmetric.data.tables.notation import Notation
from farmetric.data.tables.reader import ColumnReader, TableReader
from farmetric.data.tables.sentences import SentenceEmbedder

# 31 January 2024, by the order of day and month.
_EXAMPLE_DAYS = {"dmy": "31/01/2024", "mdy": "01/31/2024"}


@dataclass(frozen=True)
class ExportInput:
    """An input is a column that the model kept, with all that an export needs to parse it.

    Attributes
    ----------
    name : str
        The column's name in the training table.
    column : Column
        How `predict` reads it.
    notation : Notation
        How training wrote it. If the column showed no decimal mark or date order of its own, this
        has that of the training file.
    was_text : bool
        Whether training had booleans as words, such as Yes, or numbers as times, such as 13:00.
    plain_numbers_only : bool
        Whether SQL parses a number only as a program prints it, without separators or units.
    needs_known_category : bool
        Whether a category that training did not see gets no prediction.
    width : int
        For a vector, the number of its coordinates.
    """

    name: str
    column: ColumnReader
    notation: Notation
    was_text: bool
    plain_numbers_only: bool
    needs_known_category: bool = False
    width: int = 1

    @property
    def kind(self) -> str:
        """Return "number", "boolean", "category", "date" or "vector"."""
        return self.column.kind

    @property
    def is_onnx_string(self) -> bool:
        """Tell whether the ONNX input is a string rather than a double."""
        if self.kind == "boolean":
            return self.was_text
        return self.kind in ("category", "date")

    @property
    def local_zone(self) -> str | None:
        """Return the time zone of a time without an offset, or None if that is ambiguous.

        `read_table` converts zoned times to UTC and drops their zone. For a model that was fitted
        to those, a time without an offset may therefore be either local or in UTC.
        """
        zone = self.notation.zone or "UTC"
        if self.notation.in_utc and zone != "UTC":
            return None
        return zone

    def describe_sql_type(self) -> str:
        """Describe, for the user, the SQL types that the column may have."""
        if self.kind == "category":
            return f"text, or the type that it had in training{self._category_remark()}"
        if self.kind == "vector":
            return f"an array or a vector of {self.width:,} numbers, or text such as [0.5, -1.5]"
        if self.kind == "boolean":
            return "BOOLEAN, 0 and 1, or text such as yes and no"
        if self.kind == "date":
            types = "DATE, TIMESTAMP, TIMESTAMPTZ" if self.local_zone else "TIMESTAMPTZ"
            return f"{types}, or text such as {self._date_example()}"
        if self.notation.kind == "duration":
            return "a number of seconds, or text such as 2:50:00"
        if self.was_text:
            return "TIME, a number of seconds, or text such as 13:00"
        if self.plain_numbers_only:
            return "a number, or text such as 1234.5"
        return f"a number{self._unit_remark()}, or text such as {self._number_example()}"

    def describe_onnx_type(self) -> str:
        """Describe, for the user, the type of the ONNX input."""
        if self.kind == "date":
            return f"string, such as {self._date_example()}"
        if self.kind == "vector":
            return f"float, with {self.width:,} numbers a row"
        if self.is_onnx_string:
            return f"string{self._category_remark()}"
        if self.kind == "boolean":
            return "double, 0 or 1"
        if self.was_text:
            return "double, in seconds"
        return f"double{self._unit_remark()}"

    def _category_remark(self) -> str:
        is_limited = self.kind == "category" and self.needs_known_category
        return " (an unseen category gets no prediction)" if is_limited else ""

    def _unit_remark(self) -> str:
        """Return a remark such as " (in kg)", or an empty string if the column has no unit."""
        unit = self.notation.unit
        if not unit:
            return ""
        if unit == "%":
            return " (0.5 for 50%)"
        return f" (in {unit})"

    def _number_example(self) -> str:
        example = "1.234,5" if self.notation.convention == "," else "1,234.5"
        if self.notation.unit:
            return f"{example} with or without {self.notation.unit}"
        return example

    def _date_example(self) -> str:
        if self.local_zone is None:
            return "2024-01-31 09:30+01:00, with its offset"
        date_order = self.notation.convention or ""
        day = _EXAMPLE_DAYS.get(date_order, "2024-01-31")
        example = f"{day} 09:30"
        if self.notation.zone:
            return f"{example}, which without an offset is in {self.notation.zone}"
        return example


def describe_inputs(
    reader: TableReader,
    text_columns: Collection[str],
    conventions: Mapping[str, str],
    *,
    max_fully_parsed_numbers: int = 50,
) -> list[ExportInput]:
    """Describe each column that the reader reads, in order.

    Parameters
    ----------
    reader : TableReader
        The reader of the model's columns.
    text_columns : collection of str
        The booleans that training had as words, and the numbers that it had as times of day.
    conventions : mapping
        The "decimal" mark and the "date_order" of the training file, where they are known.
    max_fully_parsed_numbers : int, default=50
        DuckDB takes about 50 ms to plan the whole grammar of one numeric column. In a model with
        more such columns than this, a column gets that grammar only if training needed it.
    """
    n_numeric = sum(column.kind == "number" for column in reader.columns)
    is_wide = n_numeric > max_fully_parsed_numbers
    inputs = []
    for position, (name, column) in enumerate(zip(reader.names, reader.columns, strict=True)):
        if column.kind == "date":
            default_notation = Notation(position, "date")
            file_convention = conventions.get("date_order")
        else:
            default_notation = Notation(position, "number")
            file_convention = conventions.get("decimal")
        notation = reader.notations.get(position, default_notation)
        notation = replace(notation, convention=notation.convention or file_convention)

        was_text = name in text_columns or notation.kind == "duration"
        needs_grammar = position in reader.notations or was_text or notation.convention == ","
        plain_numbers_only = is_wide and not needs_grammar
        inputs.append(ExportInput(name, column, notation, was_text, plain_numbers_only))
    return inputs


def number_inputs(names: Sequence[str], conventions: Mapping[str, str]) -> list[ExportInput]:
    """Describe columns of numbers that have no encoding."""
    reader = TableReader(tuple(names), (ColumnReader("number"),) * len(names), {})
    return describe_inputs(reader, (), conventions)


def vector_input(name: str, width: int) -> ExportInput:
    """Describe a column of embeddings."""
    notation = Notation(0, "number")
    column = ColumnReader("vector")
    return ExportInput(name, column, notation, was_text=False, plain_numbers_only=True, width=width)


def refuse_text_and_vectors(
    encoding: Encoding, format_name: str, left_out: list[str], remedy: str
) -> None:
    """Raise `InputError` if the model reads free text or vectors, which SQL and ONNX cannot.

    The columns in ``left_out`` are ignored, since the compact model will not have them.
    """
    for encoder in encoding.encoders:
        if not isinstance(encoder, VectorEncoder):
            continue
        name = encoding.names[encoding.sources.searchsorted(encoder.source)]
        if name in left_out:
            continue
        if not isinstance(encoder, TextEncoder):
            contents = "vectors"
        elif isinstance(encoder.reader, SentenceEmbedder):
            contents = "free text for a sentence model"
        else:
            contents = "free text"
        raise InputError(
            f"Column {quote(name)} holds {contents}, which {format_name} cannot read. {remedy}, "
            "or fit without that column."
        )
