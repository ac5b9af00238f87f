"""Totals and remarks under a table. A row that could be data is kept."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.wording import quote
from farmetric.data.files.job import Job
from farmetric.data.files.layout import Row, count_filled, is_value
from farmetric.data.tables.notes import Rank
from farmetric.data.tables.written.numbers import read_numbers
from farmetric.data.tables.written.text import is_missing

FOOTER_ROWS = 10
_SUMMARY = re.compile(
    r"(?i)((grand|sub) ?)?(?:totals?|totale|sum|summe|gesamt|(?P<mean>average|mean))\W*"
)
_REMARK = re.compile(
    r"(?i)\(?\d+ (rows?|records?)\b|(source|notes?|generated|exported|completion time)\b|[*#©]|```"
)
_SUMMED_COLUMNS = 20  # enough to tell a row of totals, however wide the table
_FEWEST_NAMES = 10  # with fewer rows, a column of categories may not repeat either


def without_footer(chunk: pa.Table, job: Job) -> pa.Table:
    """Drop the rows that are not data from the end of a table's last chunk."""
    tail = chunk.slice(max(0, len(chunk) - 3 * FOOTER_ROWS))
    columns = [[(cell or "").strip() for cell in column.to_pylist()] for column in tail.columns]
    rows = [list(row) for row in zip(*columns, strict=True)]
    for _ in range(min(FOOTER_ROWS, len(rows) - 1)):
        row = rows.pop()
        if not _is_footer(row, rows, chunk, job):
            break
        template = "Skipped the rows under the table that start with {columns}."
        job.notes.about(template, next(filter(None, row), ""))
        chunk = chunk.slice(0, len(chunk) - 1)
    return chunk


def _is_footer(row: Row, above: list[Row], chunk: pa.Table, job: Job) -> bool:
    """Judge the last row of a chunk, given as text along with some rows above it."""
    index, word = next(((index, cell) for index, cell in enumerate(row) if cell), (0, ""))
    usual = Counter(map(count_filled, above)).most_common(1)[0][0]
    is_text = [2 * sum(is_value(r[i]) for r in above) <= len(above) for i in range(len(row))]
    misplaced = not is_value(word) and not is_text[index]
    if not (summary := _SUMMARY.fullmatch(word)):
        # A row to predict is kept even if a stray word is all that it has.
        prose = (misplaced and job.kinds is None) or _REMARK.match(word) or word.count(" ") > 3
        return count_filled(row) == 1 < usual and bool(prose) and not is_missing(word)

    column = pc.utf8_trim_whitespace(chunk.column(index))
    if pc.sum(pc.equal(column, word)).as_py() > 1:
        return False
    if misplaced or count_filled(row) == 1 < usual or _summarises(chunk, bool(summary["mean"])):
        return True
    if count_filled(row) >= usual:
        return False
    # "Average" is also a common grade, so empty cells alone do not make its row a footer.
    texts = [cell for i, cell in enumerate(row) if is_text[i] and i != index]
    among_names = len(column.unique()) == len(column) > _FEWEST_NAMES
    if not any(texts) and (among_names or (texts and not summary["mean"])):
        return True
    job.notes.add(
        f"The last row starts with {quote(word)} but does not sum up the others, so it is kept. "
        "If it is not data, delete it.",
        Rank.DOUBT,
    )
    return False


def _summarises(chunk: pa.Table, by_mean: bool) -> bool:
    """Tell whether the last row holds the sum of some column, or the means of most."""
    matches = []
    for column in chunk.columns[:_SUMMED_COLUMNS]:
        if not is_value((column[-1].as_py() or "").strip()):
            continue
        cells = pc.utf8_trim_whitespace(column.combine_chunks())
        values = read_numbers(cells).first.cast(pa.float64(), safe=False)
        numbers = values.to_numpy(zero_copy_only=False)
        above, last = numbers[:-1][np.isfinite(numbers[:-1])], numbers[-1]
        if len(above) < 2 or not np.isfinite(last):
            continue
        if by_mean:
            # A whole number must be exact, since a row of data often equals a rounded mean.
            decimals = len(np.format_float_positional(last).partition(".")[2])
            rounding = 0.5 * 10.0**-decimals if decimals else 0
            matches.append(np.isclose(above.mean(), last, atol=rounding))
        elif last and np.isclose(above.sum(), last):
            return True
    return 2 * sum(matches) > len(matches)
