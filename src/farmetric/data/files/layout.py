"""Find the table in a sheet or a text file: skip its titles, and locate its header and data.

The heuristics rest on one contrast. A *value* is a cell that looks like a number, a date or a
boolean, and any other cell is a *word*. A header has words above columns that hold values.
"""

import re
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import NamedTuple

from farmetric._core.errors import InputError, Message, Option
from farmetric.data.files.context import ReadContext
from farmetric.data.files.names import fold_name
from farmetric.data.files.surveys import find_survey_header
from farmetric.data.tables.written.dates import DATE_PATTERN
from farmetric.data.tables.written.text import STORED_NUMBER, is_missing

# The readers pass this many rows to `find_layout`, besides those that the user skips.
SAMPLE_ROWS = 200
_VALUE = re.compile(
    rf"[{STORED_NUMBER}(+\-−$€£¥ ]*[.,]?\d[\d.,'\s]*(?:[eE][+-]?\d+)?(?:[-)%€$£]|\s[^\W\d]{{1,3}})?"
    rf"|(?:{DATE_PATTERN})(?:[T ]\d.*)?|(?i:true|false|-?inf)|[$€£¥] *-|- *[$€£¥]"
)
_UNIT = re.compile(r"[(\[].+|[kmc]?[gml]|.*[%°$€£].*|\w\w+/\w+")
_NO_UNIT = {"-", "–", "—", "[-]", "(-)"}
# This matches a line that is drawn with dashes, or the fence of a Markdown code block.
_RULE = re.compile(r"(?=.*(?:---|===))[-=+:| ]*|```\w*")

# In a Gene Expression Omnibus matrix, the metadata above this line is as wide as the table.
_GEO_TABLE_START = "!series_matrix_table_begin"

# These are the kinds for the column types in a file of the Orange data mining toolkit.
_ORANGE_TYPES = {
    **dict.fromkeys(["c", "continuous", "n", "numeric"], "number"),
    **dict.fromkeys(["d", "discrete", "categorical"], "category"),
    **dict.fromkeys(["s", "string", "text"], "string"),
    **dict.fromkeys(["t", "time"], ""),  # dates or times of day, which their cells show
}
_ORANGE_ROLES = re.compile(r"(?:(?:class|meta|ignore|weight|[cmiw]|\w+=\S*)(?: +|$))*")

Row = list[str]


@dataclass
class Layout:
    """Hold the index of the first row of data, and the header's cells if there is a header."""

    start: int
    header: Row | None


def find_layout(rows: list[Row], context: ReadContext) -> Layout:
    """Find the header and the first row of data among a file's first rows."""
    # A position counts only the rows with content, and `row_indices` maps it back to `rows`.
    row_indices, content = _rows_with_content(rows, context.skip_rows or 0)
    if not content:
        raise InputError(
            "The file has no rows of data. Check the export and ", Option("skip_rows"), "."
        )
    may_have_header = context.header is not False
    if may_have_header and (orange := _orange_layout(content, context)):
        return Layout(row_indices[orange.start], orange.header)

    notes = context.notes
    if may_have_header and (survey := find_survey_header(content)):
        notes.add(f"Read the {survey.n_rows} header rows of a {survey.tool} export.")
        return Layout(row_indices[survey.n_rows - 1] + 1, _as_names(survey.names))

    sample = _Sample(content)
    top = sample.find_top() if context.skip_rows is None else 0
    joined_header = None
    if may_have_header:
        # The row that looks most like a header may be either row of a two-row header.
        for upper in range(max(top - 1, 0), top + 1):
            joined_header = sample.join_header_rows(upper)
            if joined_header:
                top = upper
                break
    if top:
        title = next(cell for cell in content[0] if cell)
        template = Message("Rows skipped above the table (see ", Option("skip_rows"), "): {count}.")
        notes.count(template, row_indices[top], title)
    if joined_header:
        notes.add(
            Message(
                "The header has two rows, so names are made from both (see ",
                Option("skip_rows"),
                ").",
            )
        )
        return Layout(row_indices[top + 2], joined_header)

    has_header = context.header
    if has_header is None:
        has_header = sample.is_header(top, context)
        if not has_header:
            notes.add(
                Message(
                    "The first row looks like data, so columns are numbered (see ",
                    Option("header"),
                    ").",
                )
            )
        elif all(map(is_value, content[top][1:] or content[top])):
            notes.add(
                Message(
                    "The numbers in the first row were taken as column names (see ",
                    Option("header"),
                    ").",
                )
            )
    if not has_header:
        return Layout(row_indices[top], None)

    first_data = top + 1
    if context.skip_rows is None and sample.is_units(first_data, context.is_for_prediction):
        notes.add(
            Message("Skipped a row of units under the header (", Option("skip_rows"), " keeps it).")
        )
        first_data += 1
    elif context.skip_rows is None and sample.is_description(first_data):
        notes.add(
            Message(
                "Skipped a row of descriptions under the header (",
                Option("skip_rows", "0"),
                " keeps it).",
            )
        )
        first_data += 1
    start = row_indices[first_data] if first_data < len(content) else len(rows)
    return Layout(start, _as_names(content[top]))


def _rows_with_content(rows: list[Row], n_skipped: int) -> tuple[list[int], list[Row]]:
    """Return the indices and stripped cells of the rows that are neither empty nor a drawn rule."""
    indices = []
    content = []
    for index in range(n_skipped, len(rows)):
        row = [cell.strip() for cell in rows[index]]
        if any(cell and not _RULE.fullmatch(cell) for cell in row):
            indices.append(index)
            content.append(row)
    return indices, content


def _orange_layout(rows: list[Row], context: ReadContext) -> Layout | None:
    """Recognise Orange's header and declare its kinds, or return None for any other file.

    Orange puts a row of types and a row of roles, which may be empty, under the names.
    """
    if len(rows) < 3:
        return None
    names, types, roles = rows[:3]
    kinds = [_orange_kind(cell) for cell in types if cell]
    type_keywords = [cell for cell in types if cell in _ORANGE_TYPES]
    if not type_keywords or None in kinds or len(types) > len(names):
        return None
    has_roles = all(map(_ORANGE_ROLES.fullmatch, roles))
    start = 3 if has_roles else 2
    body = rows[start:]
    if not body:
        return None

    # In a table of single letters, "c" and "d" are data, and recur further down.
    keywords_recur = any(
        _cell(row, column) == cell
        for row in body
        for column, cell in enumerate(types)
        if cell in type_keywords
    )
    declares_numbers = any(
        _ORANGE_TYPES.get(cell) == "number" and is_value(_cell(row, column))
        for row in body
        for column, cell in enumerate(types)
    )
    has_class_role = has_roles and "class" in roles
    is_orange = has_class_role or (not keywords_recur and (has_roles or declares_numbers))
    if not is_orange:
        return None
    for name, kind in zip(compress(names, types), kinds, strict=True):
        context.declared_kinds[name] = str(kind)
    context.notes.add("Skipped Orange's rows of types and roles under the header.")
    return Layout(start, names)


def _orange_kind(declaration: str) -> str | None:
    """Return the kind for one of Orange's types, which may be a list of levels, or else None."""
    if declaration in _ORANGE_TYPES:
        return _ORANGE_TYPES[declaration]
    return "category" if " " in declaration else None


class _Contents(NamedTuple):
    """Summarise what one row has in the columns that usually hold values."""

    values: list[str]
    n_words: int

    @property
    def is_mostly_words(self) -> bool:
        return self.n_words > len(self.values)


class _Sample:
    """Judge the first rows of a file against their later half, which is surely data.

    Attributes
    ----------
    rows : list of Row
        The rows that have content, with stripped cells.
    usual_filled : int
        The median number of filled cells in a row of data.
    probed_columns : list of int
        The columns that are examined. In a wide table, those at the two ends are enough.
    value_columns, word_columns : list of int
        The probed columns whose data is at least half values, and the rest of them.
    """

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        body = rows[len(rows) // 2 :]
        self.usual_filled = sorted(map(count_filled, body))[len(body) // 2]
        width = sorted(map(len, body))[len(body) // 2]
        self.probed_columns = [
            column for column in range(width) if column < 100 or column >= width - 20
        ]
        self.value_columns = []
        self.word_columns = []
        for column in self.probed_columns:
            cells = [_cell(row, column) for row in body]
            present = [cell for cell in cells if not is_missing(cell)]
            if present and 2 * sum(map(is_value, present)) >= len(present):
                self.value_columns.append(column)
            else:
                self.word_columns.append(column)

    def find_top(self) -> int:
        """Return the position of the first row that belongs to the table."""
        first_cells = [row[0] for row in self.rows[:-1]]
        if _GEO_TABLE_START in first_cells:
            return first_cells.index(_GEO_TABLE_START) + 1
        candidates = self._header_candidates()
        top = max(candidates, key=self._header_score, default=0)
        if not self.value_columns or self._contents(self.rows[top]).is_mostly_words:
            return top
        # With no clear header to stop at, a row with many empty cells is data and not a title.
        for position, row in enumerate(self.rows[:top]):
            has_full_width = len(row) == len(self.rows[top])
            if has_full_width and (self._contents(row).values or position in candidates):
                return position
        return top

    def is_header(self, position: int, context: ReadContext) -> bool:
        """Tell whether a row names the columns."""
        row = self.rows[position]
        if context.transpose and not is_value(row[0]):
            return True  # this row holds the samples' ids, even if they are numbers
        training_names = {fold_name(name) for name in context.kinds or ()}
        # Generated names such as column_1, and columns given by position, are not in any header.
        expected = {name for name in training_names if not re.fullmatch(r"column\d+", name)}
        expected |= {
            fold_name(str(name)) for name in context.text if re.search(r"[^-\d]", str(name))
        }
        n_matched = len(expected.intersection(map(fold_name, row)))
        if 2 * n_matched > min(len(expected), len(row)):
            return True

        values, n_words = self._contents(row)
        is_distinct = len(set(values)) == len(values) and not self._count_recurring_words(position)
        if n_words:
            return n_words >= len(values) or is_distinct
        if training_names and not expected:  # the training file had no header
            return False
        if not values:
            n_recurring = self._count_recurring_words(position)
            return "?" not in row and 2 * n_recurring < len(self.probed_columns)
        return is_distinct and self._has_numbers_as_names(position, values)

    def join_header_rows(self, position: int) -> Row | None:
        """Return the names of a two-row header that starts here, or None if there is none.

        Its upper row names groups of columns, in cells that were merged across each group.
        """
        if position + 2 >= len(self.rows):
            return None
        upper = _as_names(self.rows[position])
        lower = _as_names(self.rows[position + 1])
        values, n_words = self._contents(lower)
        if len(upper) != len(lower) or values or not n_words:
            return None
        used_columns = [column for column in range(len(upper)) if upper[column] or lower[column]]

        def names_each_column(names: Row) -> bool:
            return len({names[column] for column in used_columns} - {""}) == len(used_columns)

        if names_each_column(upper) or names_each_column(lower):
            return None  # that row would do alone
        lower_repeats = count_filled(lower) > len(set(lower) - {""})
        if count_filled(upper) < 2 or (any(map(is_value, upper)) and not lower_repeats):
            return None  # a title, or details of the export

        names = []
        group = ""
        for above, below in zip(upper, lower, strict=True):
            if below:
                group = above or group
                names.append(f"{group} {below}".strip())
            else:
                group = ""
                names.append(above.strip())
        is_unique = len({names[column] for column in used_columns}) == len(used_columns)
        return names if is_unique else None

    def is_units(self, position: int, is_for_prediction: bool) -> bool:
        """Tell whether the row under the header holds units, with nothing over text columns."""
        if position >= len(self.rows) - 1:
            return False
        row = self.rows[position]
        if all(cell in ("", *_NO_UNIT) for cell in row):
            return True
        has_clear_unit = any(map(_UNIT.fullmatch, row))
        # A row to predict must not be lost, so it takes clear evidence to skip one.
        if is_for_prediction and not has_clear_unit and _NO_UNIT.isdisjoint(row):
            return False
        values, n_words = self._contents(row)
        text_cells = [_cell(row, column) for column in self.word_columns]
        has_no_text = all(is_missing(cell) or cell[0] in "([" for cell in text_cells)
        # One word could be a typo in a row of data, unless there is only one column of values.
        min_words = 1 if has_clear_unit or len(self.value_columns) < 2 else 2
        return not values and has_no_text and n_words >= min_words

    def is_description(self, position: int, min_words: int = 3) -> bool:
        """Tell whether a row describes the columns, with a different text over each numeric one."""
        if position >= len(self.rows) - 1:
            return False
        cells = [_cell(self.rows[position], column) for column in self.value_columns]
        texts = {cell for cell in cells if cell[:1].isalpha() and not is_missing(cell)}
        _, n_words = self._contents(self.rows[position])
        return n_words == len(texts) == len(cells) >= min_words

    def _header_candidates(self, max_rows: int = 60) -> list[int]:
        """List the rows that are too full to be titles, down to the first that is surely none."""
        candidates = []
        for position, row in enumerate(self.rows[:max_rows]):
            n_filled = count_filled(row)
            is_candidate = 2 * n_filled > self.usual_filled or (len(row) == 2 and row[1] != "")
            if is_candidate:
                candidates.append(position)
            if self.value_columns:
                values, n_words = self._contents(row)
                if values and not n_words and n_filled >= min(self.usual_filled, 3):
                    break
            elif is_candidate and n_filled >= self.usual_filled - 1 and not row[0].startswith("#"):
                break
        return candidates

    def _header_score(self, position: int) -> tuple[bool, bool, int]:
        """Score a row as a header: no comment, words over the values, and many distinct names."""
        row = self.rows[position]
        is_comment = row[0].startswith("#") and len(row) != len(self.rows[-1])
        n_names = len(set(row) - {""})
        if not row[0]:
            # A header may leave its first cell blank. A row of data must not outrank it for that.
            n_names += 1
        return not is_comment, self._contents(row).is_mostly_words, n_names

    def _has_numbers_as_names(self, position: int, values: list[str]) -> bool:
        """Tell whether a row's ``values`` are names: numbered columns, or years beside "class"."""
        row = self.rows[position]
        numbers = [cell for cell in row if is_value(cell)]
        counting = [str(number) for number in range(max(3, len(numbers) - 1))]
        if numbers[: len(counting)] == counting:
            return True
        below = self.rows[position + 1 :]
        # A first row of just 1, 2, 3 may be data, unless it also names a column of ids.
        is_telling = len(values) >= 5 or self._heads_ids(position)
        next_values = self._contents(below[0]).values if below else values
        if is_telling and _counts_up(values) and not _counts_up(next_values):
            return True
        names_a_categorical_column = any(
            not is_missing(_cell(row, column))
            and 0 < 4 * len({_cell(other, column) for other in below}) <= len(below)
            for column in self.word_columns
        )
        is_ascending = sorted(values, key=lambda value: (len(value), value)) == values
        return names_a_categorical_column and is_ascending and below[0] != row

    def _heads_ids(self, position: int) -> bool:
        """Tell whether a row starts with a plain word, above ids that all have a digit."""
        has_digit = [bool(re.search(r"\d", row[0])) for row in self.rows[position:]]
        return not has_digit[0] and all(has_digit[1:])

    def _contents(self, row: Row) -> _Contents:
        """Return the values and the number of words that a row has in the value columns."""
        cells = [_cell(row, column) for column in self.value_columns]
        present = [cell for cell in cells if not is_missing(cell)]
        values = [cell for cell in present if is_value(cell)]
        return _Contents(values, len(present) - len(values))

    def _count_recurring_words(self, position: int) -> int:
        """Count the words of a row that occur again lower in their column."""
        row = self.rows[position]
        below = [other for other in self.rows[position + 1 :] if other != row]
        n_recurring = 0
        for column in self.probed_columns:
            cell = _cell(row, column)
            is_word = cell and not is_value(cell)
            if is_word and any(_cell(other, column) == cell for other in below):
                n_recurring += 1
        return n_recurring


def _counts_up(values: list[str]) -> bool:
    """Tell whether values begin with 1, 2, 3, or with any five consecutive whole numbers."""
    min_length = 3 if values[:1] == ["1"] else 5
    leading = values[:min_length]
    if len(leading) < min_length or not all(value.isdecimal() for value in leading):
        return False
    return all(int(second) == int(first) + 1 for first, second in pairwise(leading))


def _cell(row: Row, column: int) -> str:
    """Return a row's cell, or "" if the row is too short to have it."""
    return row[column] if column < len(row) else ""


def _as_names(row: Row) -> Row:
    """Remove the invisible mark of a workbook's stored numbers from a header's cells."""
    return [cell.replace(STORED_NUMBER, "") for cell in row]


def count_filled(row: Row) -> int:
    """Count the cells that are not empty."""
    return len(row) - row.count("")


def is_value(cell: str) -> bool:
    """Tell whether a cell looks like a number, a date or a boolean rather than a name."""
    return _VALUE.fullmatch(cell) is not None
