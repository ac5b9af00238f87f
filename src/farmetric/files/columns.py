"""Giving each column its type, the same in every chunk."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric.files.cells import VECTOR, as_text, tidy, without, without_gaps
from farmetric.files.conventions import Convention
from farmetric.files.dates import TIMESTAMP, numbered_dates, read_dates
from farmetric.files.job import Job
from farmetric.files.names import ROW_NAME, fold, match_column, respell, tidy_names
from farmetric.files.numbers import Reading, plain_numbers, read_numbers
from farmetric.tables.cells import spell
from farmetric.wording import quote

_TRUE = ("true", "t", "yes", "y", "1", "1.0")
_FALSE = ("false", "f", "no", "n", "0", "0.0")
_EXACT_IN_FLOAT = 2**53


class Converter:
    """Turns a file's chunks into frames. The first chunk settles the names and the kinds."""

    def __init__(self, names: list[str], job: Job) -> None:
        self.job = job
        self.names = tidy_names(names, job.notes)
        declared = zip(self.names, map(job.declared.get, names), strict=True)
        self.kinds = {name: kind for name, kind in declared if kind}
        if job.kinds is not None:
            self.names = respell(self.names, job.kinds)
            self.names = job.rename(self.names) if job.rename else self.names
            self.kinds = {name: job.kinds.get(name, "category") for name in self.names}
        self.kinds.setdefault(ROW_NAME, "category")
        for wanted in job.text:
            try:
                self.kinds[match_column(self.names, wanted)] = "category"
            except ValueError:
                if job.kinds is None:  # a file to predict need not have the target or the id
                    raise
        self.conventions = {
            "number": Convention("decimal", job),
            "date": Convention("date_order", job),
        }

    def convert(self, table: pa.Table) -> pd.DataFrame:
        """Type the columns of one chunk."""
        columns, waiting = {}, {}
        for name, column in zip(self.names, table.columns, strict=True):
            cells = column.combine_chunks()
            result = self._stored(name, cells)
            if result is None:
                result = self._read(name, as_text(cells))
            if isinstance(result, Reading):
                self.conventions[self.kinds[name]].observe(name, result)
                waiting[name] = cells
            columns[name] = result
        # Only now, since a later column may show how to read an earlier one.
        for name, cells in waiting.items():
            reading = columns[name]
            columns[name] = self.conventions[self.kinds[name]].choose(name, reading, cells)
            if reading.remark:
                self.job.notes.add(f"Column {quote(name)} {reading.remark}.")
        frame = pd.DataFrame({name: self._to_pandas(name, columns[name]) for name in self.names})
        frame.attrs["notes"] = self.job.notes.sentences()
        frame.attrs["conventions"] = {
            convention.option: choice
            for convention in self.conventions.values()
            if (choice := convention.of_file())
        }
        return frame

    def _stored(self, name: str, cells: pa.Array) -> pa.Array | None:
        """Pass on a column that the format has typed already, if it has the wanted kind."""
        if cells.type == VECTOR:
            return cells
        if pa.types.is_dictionary(cells.type):
            self.kinds.setdefault(name, "category")
            return None
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            kind = "number"
        elif cells.type in (pa.bool_(), TIMESTAMP):
            kind = "date" if cells.type == TIMESTAMP else "boolean"
        else:
            return None
        return cells if self.kinds.setdefault(name, kind) == kind else None

    def _read(self, name: str, cells: pa.Array) -> Reading | pa.Array:
        kind = self.kinds.get(name)
        if kind == "category":
            return self._category(name, cells)
        values, reading = cells, None
        if kind in (None, "number"):
            reading = plain_numbers(cells)
        if reading is None:
            values = without_gaps(cells)
            if kind in (None, "number"):
                reading = plain_numbers(values)
        if kind is None:
            kind, reading = ("number", reading) if reading else _guess(values)
            if reading and kind == "number" and self._are_codes(values, reading.first):
                kind = "category"
            self.kinds[name] = kind
        if kind == "category":
            return self._category(name, cells)
        if kind == "boolean":
            flags = _booleans(values)
            self._note_strays(name, values, flags)
            return flags
        reading = reading or (read_numbers if kind == "number" else read_dates)(values)
        if reading.first.null_count > values.null_count and self.job.kinds is not None:
            # The same column as another program would export it.
            other = numbered_dates(tidy(values)) if kind == "date" else _booleans(values, 1)
            if kind == "date" and other.null_count < reading.first.null_count:
                reading.remark = "holds dates as numbers, read as 20240131 or as Excel's days"
            for choice, found in reading.values.items():
                reading.values[choice] = pc.coalesce(found, other.cast(found.type))
        self._note_strays(name, values, reading.first)
        return reading

    def _category(self, name: str, cells: pa.Array) -> pa.Array:
        cells = tidy(cells)
        if self.job.kinds is not None:
            return cells
        spellings: dict[str, str] = {}
        for word in cells[:10_000].unique().drop_null()[:100].to_pylist():
            if word in ("NA", "NULL"):
                self.job.notes.add(f"{word!r} in column {quote(name)} is kept as text.")
            other = spellings.setdefault(fold(word).rstrip("."), word)
            if spell(other) != spell(word) and len(word) > 1:
                self.job.notes.add(
                    f"Column {quote(name)} has both {quote(other)} and {quote(word)}, "
                    "which count as different values."
                )
                break
        return cells

    def _are_codes(self, cells: pa.Array, numbers: pa.Array) -> bool:
        """Tell whether digits would be lost: the zeros of 007, or the end of a long id."""
        if pa.types.is_floating(numbers.type):
            if (pc.max(pc.abs(numbers)).as_py() or 0) < _EXACT_IN_FLOAT:
                return False
            return not pc.match_substring_regex(cells, r"[.,eE]|(?i)inf").true_count
        if self.job.streaming and (pc.max(pc.abs(numbers)).as_py() or 0) >= _EXACT_IN_FLOAT:
            return True
        padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
        return bool(pc.utf8_is_digit(cells.filter(padded)).true_count)

    def _note_strays(self, name: str, cells: pa.Array, values: pa.Array) -> None:
        if values.null_count > cells.null_count:
            strays = cells.filter(values.is_null()).drop_null()
            subject = f"Cells of {quote(name)} read as missing, not being {self.kinds[name]}s"
            self.job.notes.count(subject, len(strays), strays[0].as_py())

    def _to_pandas(self, name: str, values: pa.Array) -> object:
        nullable = self.job.streaming or values.null_count > 0
        if pa.types.is_integer(values.type):
            if self.job.streaming and (name in self.conventions["number"].columns):
                # Text gives no promise that a later chunk holds no fraction.
                return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            if nullable:
                signed = values.type != pa.uint64()
                dtype = pd.Int64Dtype() if signed else pd.UInt64Dtype()
                return dtype.__from_arrow__(values.cast(pa.int64()) if signed else values)
        if values.type == pa.bool_() and nullable:
            return pd.BooleanDtype().__from_arrow__(values)
        if values.type == pa.string():
            return values.to_pandas()
        return values.to_numpy(zero_copy_only=False)


def _guess(cells: pa.Array) -> tuple[str, Reading | None]:
    """Choose the kind of a column that is not plainly numbers."""
    filled = cells.drop_null()
    if not len(filled):
        return "category", None
    if not pc.is_in(pc.ascii_lower(filled), pa.array(["true", "false"])).false_count:
        return "boolean", None
    sample = filled.take(np.linspace(0, len(filled) - 1, min(len(filled), 200), dtype=int))
    if pc.match_substring_regex(sample, r"\p{Nd}").true_count < len(sample) / 3:
        return "category", None
    for kind, read in (("number", read_numbers), ("date", read_dates)):
        if len(filled) > len(sample) and read(sample).first.null_count > 0.7 * len(sample):
            continue
        reading = read(cells)
        if _mostly_read(cells, reading.first):
            return kind, reading
    return "category", None


def _mostly_read(cells: pa.Array, values: pa.Array) -> bool:
    """Tell slips among values from categories such as 2, 3, 4 and 5more."""
    strays = cells.filter(values.is_null()).drop_null()
    read = len(values) - values.null_count
    share = len(strays) / (len(strays) + read)
    if share <= 0.02 or (len(strays) == 1 and read >= 3):
        return True
    if len(values.unique()) <= 12:
        return False
    return share <= 0.1 or (share <= 0.5 and len(strays.unique()) <= 3)


def _booleans(cells: pa.Array, spellings: int = len(_TRUE)) -> pa.Array:
    words = pc.ascii_lower(cells)
    known = pc.is_in(words, pa.array(_TRUE[:spellings] + _FALSE[:spellings]))
    return without(pc.is_in(words, pa.array(_TRUE)), pc.invert(known))
