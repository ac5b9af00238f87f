"""From a file's chunks to frames: names, declared kinds and pandas' types."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.files.cells import VECTOR, as_text
from farmetric.data.files.job import Job
from farmetric.data.files.names import ROW_NAME, fold, match_column, respell, tidy_names
from farmetric.data.tables.categories import MAX_LEVELS
from farmetric.data.tables.cells import spell
from farmetric.data.tables.notes import OVERRULE, Rank
from farmetric.data.tables.written.conventions import Convention
from farmetric.data.tables.written.dates import TIMESTAMP
from farmetric.data.tables.written.guess import EXACT_IN_FLOAT, guess
from farmetric.data.tables.written.interpreter import Interpreter
from farmetric.data.tables.written.text import try_cast

_SCREENED_CELLS, _SCREENED_WORDS = 10_000, 100


class Converter:
    """Turns a file's chunks into frames. The first chunk settles the names and the kinds."""

    def __init__(self, names: list[str], job: Job) -> None:
        self.job = job
        self.names = tidy_names(names, job.notes)
        pairs = list(zip(self.names, names, strict=True))
        self.declared = {new: job.declared[old] for new, old in pairs if job.declared.get(old)}
        self.orders = {new: job.orders[old] for new, old in pairs if old in job.orders}
        self.zones = [job.zones.get(name, "") for name in names]
        # A declared string and an index are typed by what they hold.
        self.kinds = {n: kind for n, kind in self.declared.items() if kind not in ("string", "id")}
        if job.kinds is not None:
            self.names = respell(self.names, job.kinds)
            self.names = job.rename(self.names) if job.rename else self.names
            self.kinds = {name: job.kinds.get(name, "category") for name in self.names}
        self.kinds.setdefault(ROW_NAME, "string")
        for wanted, kind in (job.column_kinds or {}).items():
            name = match_column(self.names, wanted)
            self.kinds[name] = self.declared[name] = kind
        for wanted in job.text:
            if wanted in job.nested:
                raise InputError(
                    f"Column {quote(wanted)} holds lists of values or bytes, and must hold one "
                    "value a row."
                )
            try:
                self.kinds[match_column(self.names, wanted)] = "string"
            except ValueError:
                if job.kinds is None:  # a file to predict need not have the target or the id
                    raise
        fallback = job.fallback or {}
        self.conventions = [
            Convention(option, job.notes, given, fallback.get(option), job.delimiter == ";")
            for option, given in (("decimal", job.decimal), ("date_order", job.date_order))
        ]
        decimal, date_order = self.conventions
        self.interpreter = Interpreter(job.notes, decimal, date_order, self.kinds)

    def convert(self, table: pa.Table) -> pd.DataFrame:
        """Type the columns of one chunk."""
        columns, texts = {}, {}
        for name, column in zip(self.names, table.columns, strict=True):
            columns[name] = cells = column.combine_chunks()
            if not self._is_typed(name, cells):
                texts[name] = as_text(cells)
                if name not in self.kinds:
                    self._keep_digits(name, texts[name])
        for name, reading in self.interpreter.readings(texts).items():
            columns[name] = self.interpreter.values(name, reading, texts[name])
            if reading is None and self.job.kinds is None:
                self._note_spellings(name, columns[name])
        self._note_strays()
        frame = pd.DataFrame(
            {name: self._to_pandas(name, columns[name], name in texts) for name in self.names}
        )
        typed = zip(self.names, self.zones, table.schema.types, strict=True)
        zones = {name: zone for name, zone, kind in typed if kind == TIMESTAMP}
        frame.attrs = {
            "notes": self.job.notes.sentences(),
            "conventions": {c.option: choice for c in self.conventions if (choice := c.of_table())},
            "units": zones | self.interpreter.units,
            "declared": {
                n: kind for n, kind in self.declared.items() if kind in ("category", "id")
            },
        }
        return frame

    def _is_typed(self, name: str, cells: pa.Array) -> bool:
        """Tell whether the format has given a column the wanted kind already."""
        if cells.type == VECTOR:
            return True
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            kind = "number"
        elif cells.type in (pa.bool_(), TIMESTAMP):
            kind = "date" if cells.type == TIMESTAMP else "boolean"
        else:
            return False
        return self.kinds.setdefault(name, kind) == kind

    def _keep_digits(self, name: str, cells: pa.Array) -> None:
        """Keep digits as text where the file says that they are, or a chunk's floats lose some."""
        whole = try_cast(cells, pa.int64()) if self.job.streaming else None
        if whole is not None and (pc.max(pc.abs(whole)).as_py() or 0) >= EXACT_IN_FLOAT:
            self.kinds[name] = "string"
        if self.declared.get(name) not in ("string", "id") or self.job.decimal == ",":
            return
        found = guess(cells)
        is_bare = found.reading and found.reading.unit is None and found.kind == "number"
        if is_bare and not pc.match_substring(cells, ",").true_count:
            # With many values they are measurements after all, which a model reads from the text.
            are_codes = len(cells.unique()) <= min(MAX_LEVELS, len(cells) / 2)
            self.kinds[name] = "category" if are_codes else "string"
            template = (
                f"The file stores the digits of {{columns}} as text. For numbers, {OVERRULE}."
            )
            self.job.notes.about(template, name)

    def _note_spellings(self, name: str, cells: pa.Array) -> None:
        spellings: dict[str, str] = {}
        for word in cells[:_SCREENED_CELLS].unique().drop_null()[:_SCREENED_WORDS].to_pylist():
            if word in ("NA", "NULL"):
                template = f"{word!r} is kept as text, and is no missing value, in {{columns}}."
                self.job.notes.about(template, name, rank=Rank.DETAIL)
            other = spellings.setdefault(fold(word).rstrip("."), word)
            if spell(other) != spell(word) and len(word) > 1:
                template = "Near spellings count as different values in {columns}."
                self.job.notes.about(template, name, f"{quote(other)} and {quote(word)}")

    def _note_strays(self) -> None:
        # New rows are read as in training, so a note on them offers no other kind.
        advice = f" For text, {OVERRULE}." if self.job.kinds is None else ""
        for name, cells in self.interpreter.strays.items():
            kind = self.kinds[name]
            template = (
                f"Cells of {{columns}} read as missing, not being {kind}s: {{count}}.{advice}"
            )
            self.job.notes.about(template, name, rank=Rank.DOUBT)
            self.job.notes.count(template, len(cells), cells[0].as_py())

    def _to_pandas(self, name: str, values: pa.Array, was_text: bool) -> object:
        streaming = self.job.streaming
        nullable = streaming or values.null_count > 0
        if pa.types.is_integer(values.type):
            if streaming and was_text:
                # Text gives no promise that a later chunk holds no fraction.
                return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            if nullable:
                signed = values.type != pa.uint64()
                dtype = pd.Int64Dtype() if signed else pd.UInt64Dtype()
                return dtype.__from_arrow__(values.cast(pa.int64()) if signed else values)
        if values.type == pa.bool_() and nullable:
            return pd.BooleanDtype().__from_arrow__(values)
        if values.type != pa.string():
            return values.to_numpy(zero_copy_only=False)
        # Chunks stay text, since their categories would differ.
        if self.kinds[name] != "category" or self.job.kinds is not None or streaming:
            return values.to_pandas()
        if name not in self.orders:
            return values.to_pandas().astype("category")
        found = values.unique().drop_null().to_pylist()
        levels = list(dict.fromkeys([*self.orders[name], *found]))
        return pd.Categorical(values.to_pandas(), levels, ordered=True)
