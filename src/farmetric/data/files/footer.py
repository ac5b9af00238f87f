"""Drop the totals and remarks under a table. A row that could be data is kept."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.wording import quote
from farmetric.data.files.context import ReadContext
from farmetric.data.files.layout import Row, count_filled, is_value
from farmetric.data.tables.notes import NoteRank
from farmetric.data.tables.written.numbers import read_numbers
from farmetric.data.tables.written.text import is_missing

MAX_FOOTER_ROWS = 10
_SUMMARY = re.compile(
    r"(?i)((grand|sub) ?)?(?:totals?|totale|sum|summe|gesamt|(?P<mean>average|mean))\W*"
)
_REMARK = re.compile(
    r"(?i)\(?\d+ (rows?|records?)\b|(source|notes?|generated|exported|completion time)\b|[*#©]|```"
)


def without_footer(chunk: pa.Table, context: ReadContext) -> pa.Table:
    """Drop the rows that are not data from the end of a table's last chunk."""
    tail = chunk.slice(max(0, len(chunk) - 3 * MAX_FOOTER_ROWS))
    columns = [[(cell or "").strip() for cell in column.to_pylist()] for column in tail.columns]
    rows = [list(row) for row in zip(*columns, strict=True)]
    for _ in range(min(MAX_FOOTER_ROWS, len(rows) - 1)):
        row = rows.pop()
        if not _is_footer(row, rows, chunk, context):
            break
        template = "Skipped the rows under the table that start with {columns}."
        context.notes.add_column(template, next(filter(None, row), ""))
        chunk = chunk.slice(0, len(chunk) - 1)
    return chunk


def _is_footer(row: Row, above: list[Row], chunk: pa.Table, context: ReadContext) -> bool:
    """Tell whether a chunk's last row is a remark or a summary, given some rows above it."""
    # The label is the row's first filled cell.
    label_position = next((position for position, cell in enumerate(row) if cell), 0)
    label = row[label_position]
    usual_filled = Counter(map(count_filled, above)).most_common(1)[0][0]
    has_only_label = count_filled(row) == 1 and usual_filled > 1
    is_word_among_values = not is_value(label) and not _is_text_column(above, label_position)

    summary = _SUMMARY.fullmatch(label)
    if not summary:
        is_prose = bool(_REMARK.match(label)) or label.count(" ") > 3
        # A row to predict is kept even if a misplaced word is all that it has.
        is_remark = is_prose or (is_word_among_values and not context.is_for_prediction)
        return has_only_label and is_remark and not is_missing(label)

    label_column = pc.utf8_trim_whitespace(chunk.column(label_position))
    if pc.sum(pc.equal(label_column, label)).as_py() > 1:
        return False  # a word that recurs is a category
    is_mean = bool(summary["mean"])
    if is_word_among_values or has_only_label or _last_row_summarises(chunk, is_mean):
        return True
    if count_filled(row) >= usual_filled:
        return False

    other_texts = [
        cell
        for position, cell in enumerate(row)
        if position != label_position and _is_text_column(above, position)
    ]
    if not any(other_texts):
        # "Average" is also a common grade, so empty text cells alone do not make its row a footer.
        is_total_without_text = bool(other_texts) and not is_mean
        if is_total_without_text or _holds_unique_names(label_column):
            return True
    context.notes.add(
        f"The last row starts with {quote(label)} but is not the total of the others, so it is "
        "kept. If it is not data, delete it.",
        NoteRank.DOUBT,
    )
    return False


def _is_text_column(rows: list[Row], position: int) -> bool:
    """Tell whether at most half of a column's cells are numbers, dates or booleans."""
    return 2 * sum(is_value(row[position]) for row in rows) <= len(rows)


def _holds_unique_names(column: pa.ChunkedArray, min_rows: int = 11) -> bool:
    """Tell whether no cell repeats. Below ``min_rows``, categories may not repeat either."""
    return len(column) >= min_rows and len(column.unique()) == len(column)


def _last_row_summarises(chunk: pa.Table, is_mean: bool, max_columns: int = 20) -> bool:
    """Tell whether the last row holds the sum of some column, or if ``is_mean`` the means of most.

    The first ``max_columns`` are enough to judge by, however wide the table is.
    """
    mean_matches = []
    for column in chunk.columns[:max_columns]:
        if not is_value((column[-1].as_py() or "").strip()):
            continue
        cells = pc.utf8_trim_whitespace(column.combine_chunks())
        values = read_numbers(cells).first.cast(pa.float64(), safe=False)
        numbers = values.to_numpy(zero_copy_only=False)
        last = numbers[-1]
        above = numbers[:-1][np.isfinite(numbers[:-1])]
        if len(above) < 2 or not np.isfinite(last):
            continue
        if is_mean:
            # A whole number must be exact, since a row of data often equals a rounded mean.
            n_decimals = len(np.format_float_positional(last).partition(".")[2])
            rounding_error = 0.5 * 10.0**-n_decimals if n_decimals else 0
            mean_matches.append(np.isclose(above.mean(), last, atol=rounding_error))
        elif last and np.isclose(above.sum(), last):
            return True
    return 2 * sum(mean_matches) > len(mean_matches)
