"""Turn a file's chunks into pandas frames, with tidy names and a type for each column."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import InputError, Message
from farmetric._core.wording import quote
from farmetric.data.files.cells import VECTOR, as_text
from farmetric.data.files.context import ReadContext
from farmetric.data.files.names import (
    ROW_NAME,
    fold_name,
    match_column,
    respell_as_in_training,
    tidy_names,
)
from farmetric.data.tables.categories import HIGH_CARDINALITY
from farmetric.data.tables.cells import canonical_text
from farmetric.data.tables.notes import SET_KIND_ADVICE, NoteRank
from farmetric.data.tables.written.conventions import Convention
from farmetric.data.tables.written.dates import TIMESTAMP
from farmetric.data.tables.written.guess import MAX_EXACT_INTEGER, guess_kind
from farmetric.data.tables.written.interpreter import Interpreter
from farmetric.data.tables.written.text import try_cast


class FrameBuilder:
    """Turn the chunks of one file into frames. The first chunk settles the names and the kinds.

    Attributes
    ----------
    context : ReadContext
        The options, and the notes so far.
    names : list of str
        The frame's column names, which are also the keys of the dicts below.
    declared_kinds : dict
        The kinds that the file or the user declared.
    ordered_levels : dict
        The levels of the ordered categorical columns.
    zones : list of str
        The time zone that the file gives each column, or "".
    kinds : dict
        The kinds that are settled so far. The interpreter adds its guesses to this same dict.
    interpreter : Interpreter
        Parses the columns that arrive as text.
    """

    def __init__(self, file_names: list[str], context: ReadContext) -> None:
        self.context = context
        self.names = tidy_names(file_names, context.notes)
        self.declared_kinds: dict[str, str] = {}
        self.ordered_levels: dict[str, list[str]] = {}
        for name, file_name in zip(self.names, file_names, strict=True):
            if context.declared_kinds.get(file_name):
                self.declared_kinds[name] = context.declared_kinds[file_name]
            if file_name in context.ordered_levels:
                self.ordered_levels[name] = context.ordered_levels[file_name]
        self.zones = [context.zones.get(file_name, "") for file_name in file_names]

        if context.kinds is None:
            # A declared string and an index are typed by what they hold.
            self.kinds = {
                name: kind
                for name, kind in self.declared_kinds.items()
                if kind not in ("string", "id")
            }
        else:
            self.names = respell_as_in_training(self.names, context.kinds)
            if context.rename:
                self.names = context.rename(self.names)
            self.kinds = {name: context.kinds.get(name, "category") for name in self.names}
        self.kinds.setdefault(ROW_NAME, "string")
        self._apply_user_kinds()

        decimal = self._convention("decimal", context.decimal)
        date_order = self._convention("date_order", context.date_order)
        self.interpreter = Interpreter(context.notes, decimal, date_order, self.kinds)

    def build(self, chunk: pa.Table) -> pd.DataFrame:
        """Give each column of a chunk its type, and return them as a frame."""
        columns = {}
        texts = {}
        for name, column in zip(self.names, chunk.columns, strict=True):
            cells = column.combine_chunks()
            columns[name] = cells
            if not self._accept_native_type(name, cells):
                texts[name] = as_text(cells)
                if self.context.keeps_text or self._is_declared_duration(name, texts[name]):
                    self.kinds[name] = "string"
                if name not in self.kinds:
                    self._protect_long_integers(name, texts[name])
                    self._protect_declared_digits(name, texts[name])
        for name, reading in self.interpreter.readings(texts).items():
            columns[name] = self.interpreter.values(name, reading, texts[name])
            if reading is None and not (self.context.is_for_prediction or self.context.keeps_text):
                self._note_spellings(name, columns[name])
        self._note_unparsed_cells()
        frame = pd.DataFrame(
            {name: self._to_pandas(name, columns[name], name in texts) for name in self.names}
        )
        frame.attrs = self._attrs(chunk.schema)
        return frame

    def _apply_user_kinds(self) -> None:
        """Overrule the kinds with the options ``column_kinds`` and ``text``."""
        for column, kind in (self.context.column_kinds or {}).items():
            name = match_column(self.names, column)
            self.kinds[name] = kind
            self.declared_kinds[name] = kind
        for column in self.context.text:
            if column in self.context.nested_columns:
                raise InputError(
                    f"Column {quote(column)} holds lists of values or bytes, and must hold one "
                    "value a row."
                )
            try:
                self.kinds[match_column(self.names, column)] = "string"
            except ValueError:
                # A file to predict need not have the target or the id.
                if not self.context.is_for_prediction:
                    raise

    def _convention(self, option: str, given: str | None) -> Convention:
        fallback = (self.context.fallback or {}).get(option)
        has_semicolons = self.context.delimiter == ";"
        return Convention(option, self.context.notes, given, fallback, has_semicolons)

    def _accept_native_type(self, name: str, cells: pa.Array) -> bool:
        """Tell whether a column's Arrow type fits its kind. If it has no kind, that sets one."""
        if cells.type == VECTOR:
            return True
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            kind = "number"
        elif cells.type == pa.bool_():
            kind = "boolean"
        elif cells.type == TIMESTAMP:
            kind = "date"
        else:
            return False
        return self.kinds.setdefault(name, kind) == kind

    def _is_declared_duration(self, name: str, cells: pa.Array) -> bool:
        """Tell whether a column that was declared a number holds durations, which stay text."""
        return self.declared_kinds.get(name) == "number" and guess_kind(cells).kind == "duration"

    def _protect_long_integers(self, name: str, cells: pa.Array) -> None:
        """Keep a streamed column as text if its integers would lose digits as floats."""
        if not self.context.streaming:
            return
        integers = try_cast(cells, pa.int64())
        if integers is not None and (pc.max(pc.abs(integers)).as_py() or 0) >= MAX_EXACT_INTEGER:
            self.kinds[name] = "string"

    def _protect_declared_digits(self, name: str, cells: pa.Array) -> None:
        """Keep bare numbers as text if the file declares that their column is text."""
        if self.declared_kinds.get(name) not in ("string", "id") or self.context.decimal == ",":
            return
        guess = guess_kind(cells)
        are_bare_numbers = guess.kind == "number" and guess.reading and guess.reading.unit is None
        if not are_bare_numbers or pc.match_substring(cells, ",").true_count:
            return
        # With many values they are measurements after all, which a model reads from the text.
        are_codes = len(cells.unique()) <= min(HIGH_CARDINALITY, len(cells) / 2)
        self.kinds[name] = "category" if are_codes else "string"
        template = Message(
            "The file stores the digits of {columns} as text. For numbers, ", SET_KIND_ADVICE, "."
        )
        self.context.notes.add_column(template, name)

    def _note_spellings(
        self, name: str, cells: pa.Array, max_cells: int = 10_000, max_words: int = 100
    ) -> None:
        """Note any "NA" that is kept as text, and near-duplicate spellings, in the first cells."""
        notes = self.context.notes
        first_spellings: dict[str, str] = {}
        for word in cells[:max_cells].unique().drop_null()[:max_words].to_pylist():
            if word in ("NA", "NULL"):
                template = f"{word!r} is read as text, not as a missing value, in {{columns}}."
                notes.add_column(template, name, rank=NoteRank.DETAIL)
            first_spelling = first_spellings.setdefault(fold_name(word).rstrip("."), word)
            if canonical_text(first_spelling) != canonical_text(word) and len(word) > 1:
                template = "Similar spellings are treated as different values in {columns}."
                notes.add_column(template, name, f"{quote(first_spelling)} and {quote(word)}")

    def _note_unparsed_cells(self) -> None:
        # New rows are read as in training, so a note on them offers no other kind.
        advice = (
            "" if self.context.is_for_prediction else Message(" For text, ", SET_KIND_ADVICE, ".")
        )
        for name, cells in self.interpreter.unparsed.items():
            kind = self.kinds[name]
            template = Message(
                f"Cells of {{columns}} read as missing, not being {kind}s: {{count}}.", advice
            )
            self.context.notes.add_column(template, name, rank=NoteRank.DOUBT)
            self.context.notes.count(template, len(cells), cells[0].as_py())

    def _attrs(self, schema: pa.Schema) -> dict[str, object]:
        """Return what a frame's ``attrs`` tell a model and its user about the file."""
        conventions = {}
        for convention in self.interpreter.decimal, self.interpreter.date_order:
            if choice := convention.of_table():
                conventions[convention.option] = choice
        zones = {
            name: zone
            for name, zone, arrow_type in zip(self.names, self.zones, schema.types, strict=True)
            if arrow_type == TIMESTAMP
        }
        declared = {
            name: kind for name, kind in self.declared_kinds.items() if kind in ("category", "id")
        }
        return {
            "notes": self.context.notes.sentences(),
            "conventions": conventions,
            "units": zones | self.interpreter.units,
            "declared": declared,
        }

    def _to_pandas(self, name: str, values: pa.Array, was_text: bool) -> object:
        """Convert a column for pandas. When streaming, choose a dtype that fits any later chunk."""
        if values.type == pa.string():
            return self._text_to_pandas(name, values)
        streaming = self.context.streaming
        is_integer = pa.types.is_integer(values.type)
        if is_integer and streaming and was_text:
            # Text gives no promise that a later chunk holds no fraction.
            return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if streaming or values.null_count > 0:
            if values.type == pa.uint64():
                return pd.UInt64Dtype().__from_arrow__(values)
            if is_integer:
                return pd.Int64Dtype().__from_arrow__(values.cast(pa.int64()))
            if values.type == pa.bool_():
                return pd.BooleanDtype().__from_arrow__(values)
        return values.to_numpy(zero_copy_only=False)

    def _text_to_pandas(self, name: str, values: pa.Array) -> object:
        """Convert a column of text, to a categorical if it is declared one and read whole."""
        # Chunks stay text, since their categories would differ.
        is_whole_training_table = not (self.context.streaming or self.context.is_for_prediction)
        if self.kinds[name] != "category" or not is_whole_training_table:
            return values.to_pandas()
        if name not in self.ordered_levels:
            return values.to_pandas().astype("category")
        observed = values.unique().drop_null().to_pylist()
        levels = list(dict.fromkeys([*self.ordered_levels[name], *observed]))
        return pd.Categorical(values.to_pandas(), levels, ordered=True)
