"""The rows under the header: dropping filler and footers, and naming the columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric.files.cells import is_gap
from farmetric.files.job import Job
from farmetric.files.layout import Row, count_filled, is_value
from farmetric.files.names import ROW_NAME
from farmetric.files.numbers import read_numbers
from farmetric.wording import quote

_FOOTER_ROWS = 10
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|totale|sum|summe|gesamt|average|mean)\W*")
_REMARK = re.compile(
    r"(?i)\(?\d+ (rows?|records?)\b|(source|notes?|generated|exported|completion time)\b|[*#©]|```"
)


def frame_table(chunks: Iterable[pa.Table], header: Row | None, job: Job) -> Iterator[pa.Table]:
    """Name the columns of text chunks, and drop the rows and columns that are not data."""
    kept: list[int] = []
    names: list[str] = []
    held = None
    for chunk in chunks:
        chunk = _without_filler(chunk, header, job)
        if not chunk.num_rows:
            continue
        if not kept:
            kept, names = _name_columns(chunk, header, job)
        for index in set(range(chunk.num_columns)).difference(kept):
            stray = len(chunk) - chunk.column(index).null_count
            if held is not None and stray:
                job.notes.count("Cells left out of a column with no name", stray)
        chunk = chunk.select(kept).rename_columns(names)
        # A chunk is held back until it is known not to end in the footer.
        if held is not None and chunk.num_rows <= _FOOTER_ROWS:
            chunk = pa.concat_tables([held, chunk])
        elif held is not None:
            yield held
        held = chunk
    if held is not None:
        yield _without_footer(held, job)


def _name_columns(chunk: pa.Table, header: Row | None, job: Job) -> tuple[list[int], list[str]]:
    names = list(header or [""] * chunk.num_columns)
    blank = [not name or bool(re.fullmatch(r"Unnamed: \d+", name)) for name in names]
    filled = [index for index, column in enumerate(chunk.columns) if column.null_count < len(chunk)]
    if header is None:  # positions name these columns, so an empty one must keep its place
        kept = list(range(filled[0] if job.format == "excel" else 0, filled[-1] + 1))
    else:
        kept = sorted({*filled, *(index for index in range(len(names)) if not blank[index])})
        first = chunk.column(kept[0])
        if blank[kept[0]] and len(first.unique()) > len(first) / 2:
            fractions = pc.match_substring_regex(first, r"^\W*\d*[.,]\d+$")
            if not pc.any(fractions).as_py():
                names[kept[0]] = ROW_NAME
                job.notes.add(f"The first column has no name; it is kept as text, as {ROW_NAME!r}.")
    return kept, [names[index] for index in kept]


def _without_filler(chunk: pa.Table, header: Row | None, job: Job) -> pa.Table:
    """Drop empty rows, and the copies of the header that joining files leaves."""
    unwanted = _rows_equal(chunk, [""] * chunk.num_columns)
    if header and chunk.num_columns > 1 and not all(map(is_value, filter(None, header))):
        copies = _rows_equal(chunk, header)
        job.notes.count("Repeats of the header skipped", len(copies))
        unwanted += copies
    if not unwanted:
        return chunk
    return chunk.take(np.delete(np.arange(len(chunk)), unwanted))


def _rows_equal(chunk: pa.Table, row: Row) -> list[int]:
    matching = pa.array(np.arange(len(chunk)))
    for column, cell in zip(chunk.columns, row, strict=True):
        cells = pc.utf8_trim_whitespace(column.take(matching)).fill_null("")
        matching = matching.filter(pc.equal(cells, cell).combine_chunks())
        if not len(matching):
            break
    return list(matching.to_pylist())


def _without_footer(chunk: pa.Table, job: Job) -> pa.Table:
    tail = chunk.slice(max(0, len(chunk) - 3 * _FOOTER_ROWS))
    columns = [[(cell or "").strip() for cell in column.to_pylist()] for column in tail.columns]
    rows = [list(row) for row in zip(*columns, strict=True)]
    footer = 0
    while footer < min(_FOOTER_ROWS, len(rows) - 1):
        row, above = rows[-1 - footer], rows[: -1 - footer]
        index, word = next((index, cell) for index, cell in enumerate(row) if cell)
        usual = Counter(map(count_filled, above)).most_common(1)[0][0]
        misplaced = not is_value(word) and 2 * sum(is_value(r[index]) for r in above) > len(above)
        if _TOTAL.fullmatch(word):
            alone = all(other[index] != word for other in above)
            is_footer = alone and (
                misplaced or count_filled(row) < usual or _adds_up(chunk, footer)
            )
        else:
            # A row to predict is kept even if a stray word is all that it has.
            prose = (misplaced and job.kinds is None) or _REMARK.match(word) or word.count(" ") > 3
            is_footer = count_filled(row) == 1 < usual and bool(prose) and not is_gap(word)
        if not is_footer:
            break
        job.notes.add(f"Skipped a row under the table that starts with {quote(word)}.")
        footer += 1
    return chunk.slice(0, len(chunk) - footer)


def _adds_up(chunk: pa.Table, from_end: int) -> bool:
    """Tell whether a row holds the sum of some column above it."""
    for column in chunk.slice(0, len(chunk) - from_end).columns[:20]:
        *above, last = read_numbers(column.combine_chunks()).first.fill_null(0).to_pylist()
        if last and len(above) > 1 and np.isclose(sum(above), last):
            return True
    return False
