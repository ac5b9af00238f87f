"""Finding the table in a sheet or a text file: past the titles, to the header and the data."""

import re
from dataclasses import dataclass
from itertools import compress

from farmetric._core.errors import InputError
from farmetric.data.files.job import Job
from farmetric.data.files.names import fold
from farmetric.data.tables.written.dates import DAY
from farmetric.data.tables.written.text import STORED_NUMBER, is_missing

SAMPLE_ROWS = 200
_VALUE = re.compile(
    rf"[{STORED_NUMBER}(+\-−$€£¥ ]*[.,]?\d[\d.,'\s]*(?:[eE][+-]?\d+)?(?:[-)%€$£]|\s[^\W\d]{{1,3}})?"
    rf"|(?:{DAY})(?:[T ]\d.*)?|(?i:true|false|-?inf)|[$€£¥] *-|- *[$€£¥]"
)
_UNIT = re.compile(r"[(\[].+|[kmc]?[gml]|.*[%°$€£].*|\w\w+/\w+")
_NO_UNIT = {"-", "–", "—", "[-]", "(-)"}
_RULE = re.compile(r"(?=.*(?:---|===))[-=+:| ]*|```\w*")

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
    """Where the data starts, and the header's cells (None if there is no header)."""

    start: int
    header: Row | None


def find_layout(rows: list[Row], job: Job) -> Layout:
    """Find the header and the first row of data among a file's first rows."""
    numbered = [(index, [cell.strip() for cell in row]) for index, row in enumerate(rows)]
    numbered = [
        (index, row)
        for index, row in numbered[job.skip_rows :]
        if any(row) and not all(_RULE.fullmatch(cell) for cell in row if cell)
    ]
    if not numbered:
        raise InputError("The file has no rows of data. Check the export and --skip-rows.")
    if job.header is not False and (orange := _orange_layout(numbered, job)):
        return orange
    sample = _Sample([row for _, row in numbered])
    top = sample.find_top() if job.skip_rows is None else 0
    joined = None
    if job.header is not False:
        # The row that looks most like a header may be either of two that share the names.
        for upper in range(max(top - 1, 0), top + 1):
            if joined := sample.joined_names(upper):
                top = upper
                break
    if top:
        title = next(cell for cell in sample.rows[0] if cell)
        template = "Rows skipped above the table (see --skip-rows): {count}."
        job.notes.count(template, numbered[top][0], title)
    if joined:
        job.notes.add("The header has two rows, so names are made from both (see --skip-rows).")
        return Layout(numbered[top + 2][0], joined)
    if not (sample.is_header(top, job) if job.header is None else job.header):
        if job.header is None:
            job.notes.add("The first row looks like data, so columns are numbered (see --header).")
        return Layout(numbered[top][0], None)
    if job.header is None and all(map(is_value, sample.rows[top])):
        job.notes.add("The numbers in the first row were taken as column names (see --header).")
    first = top + 1
    if job.skip_rows is None and sample.is_units(first, cautious=job.kinds is not None):
        job.notes.add("Skipped a row of units under the header (--skip-rows keeps it).")
        first += 1
    start = numbered[first][0] if first < len(numbered) else len(rows)
    return Layout(start, [cell.replace(STORED_NUMBER, "") for cell in sample.rows[top]])


def _orange_layout(numbered: list[tuple[int, Row]], job: Job) -> Layout | None:
    """Orange puts a row of types and a row of roles, which may be empty, under the names."""
    if len(numbered) < 3:
        return None
    (_, names), (_, types), (_, roles) = numbered[:3]
    kinds = [_ORANGE_TYPES.get(cell, "category" if " " in cell else None) for cell in types if cell]
    named = [cell for cell in types if cell in _ORANGE_TYPES]
    if not named or None in kinds or len(types) > len(names):
        return None
    has_roles = all(map(_ORANGE_ROLES.fullmatch, roles))
    start = 2 + has_roles
    below = [row for _, row in numbered[start:]]
    # In a table of single letters, "c" and "d" are values.
    recurs = any(
        _cell(row, i) == cell for row in below for i, cell in enumerate(types) if cell in named
    )
    declares_numbers = any(
        _ORANGE_TYPES.get(cell) == "number" and is_value(_cell(row, i))
        for row in below
        for i, cell in enumerate(types)
    )
    has_class = has_roles and "class" in roles
    if not below or not (has_class or (not recurs and (has_roles or declares_numbers))):
        return None
    for name, kind in zip(compress(names, types), kinds, strict=True):
        job.declared[name] = str(kind)
    job.notes.add("Skipped Orange's rows of types and roles under the header.")
    return Layout(numbered[start][0], names)


class _Sample:
    """The first rows of a file, judged against the later half, which is surely data."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        body = rows[len(rows) // 2 :]
        self.usual = sorted(map(count_filled, body))[len(body) // 2]
        width = sorted(map(len, body))[len(body) // 2]
        # The two ends of a wide table say enough.
        self.probed = [index for index in range(width) if index < 100 or index >= width - 20]
        self.numeric = []
        for index in self.probed:
            cells = [_cell(row, index) for row in body if not is_missing(_cell(row, index))]
            if cells and 2 * sum(map(is_value, cells)) >= len(cells):
                self.numeric.append(index)

    def _values_and_words(self, row: Row) -> tuple[list[str], int]:
        cells = [_cell(row, index) for index in self.numeric if not is_missing(_cell(row, index))]
        values = [cell for cell in cells if is_value(cell)]
        return values, len(cells) - len(values)

    def _recurring(self, position: int) -> int:
        """Count the words of a row that come again lower in their column."""
        row = self.rows[position]
        below = [other for other in self.rows[position + 1 :] if other != row]
        return sum(
            any(_cell(other, index) == cell for other in below)
            for index in self.probed
            if (cell := _cell(row, index)) and not is_value(cell)
        )

    def find_top(self) -> int:
        """Find the first row that belongs to the table."""
        candidates = []
        for position, row in enumerate(self.rows[:60]):
            values, words = self._values_and_words(row)
            filled = count_filled(row)
            if 2 * filled > self.usual or (len(row) == 2 and row[1]):
                candidates.append(position)
            if self.numeric:
                if values and not words and filled >= min(self.usual, 3):
                    break
            elif filled >= self.usual - 1 and position in candidates and row[0][:1] != "#":
                break
        top = max(candidates, key=self._rank, default=0)
        values, words = self._values_and_words(self.rows[top])
        if words > len(values) or not self.numeric:
            return top
        # With no plain header to stop at, a row with many empty cells is data and not a title.
        for position, row in enumerate(self.rows[:top]):
            values, words = self._values_and_words(row)
            if len(row) == len(self.rows[top]) and (values or position in candidates):
                return position
        return top

    def _rank(self, position: int) -> tuple[bool, bool, int]:
        """Score a row as a header: no comment, words over the numbers, many distinct names."""
        row = self.rows[position]
        values, words = self._values_and_words(row)
        comment = row[0].startswith("#") and len(row) != len(self.rows[-1])
        # A header may leave its first cell blank; a row of data must not outrank it for that.
        return not comment, words > len(values), len(set(row) - {""}) + (not row[0])

    def is_header(self, position: int, job: Job) -> bool:
        """Tell whether a row names the columns."""
        row = self.rows[position]
        known = {fold(name) for name in job.kinds or ()}
        named = {name for name in known if not re.fullmatch(r"column\d+", name)}
        named |= {fold(str(name)) for name in job.text if re.search(r"[^-\d]", str(name))}
        if 2 * len(named.intersection(map(fold, row))) > min(len(named), len(row)):
            return True
        values, words = self._values_and_words(row)
        distinct = len(set(values)) == len(values) and not self._recurring(position)
        if words:
            return words >= len(values) or distinct
        if known and not named:
            return False
        if not values:
            return "?" not in row and 2 * self._recurring(position) < len(self.probed)
        # Names can be numbers too: pandas' 0, 1, 2, or years beside a word such as "class".
        numbers = [cell for cell in row if is_value(cell)]
        counting = [str(number) for number in range(max(3, len(numbers) - 1))]
        if distinct and numbers[: len(counting)] == counting:
            return True
        below = self.rows[position + 1 :]
        heads_classes = any(
            not is_missing(_cell(row, index))
            and 0 < 4 * len({_cell(other, index) for other in below}) <= len(below)
            for index in set(self.probed) - set(self.numeric)
        )
        rising = sorted(values, key=lambda value: (len(value), value)) == values
        return heads_classes and distinct and rising and below[0] != row

    def joined_names(self, position: int) -> Row | None:
        """Join a row of group names, each merged over several columns, with the row under it."""
        if position + 2 >= len(self.rows):
            return None
        upper, lower = (
            [cell.replace(STORED_NUMBER, "") for cell in row]
            for row in self.rows[position : position + 2]
        )
        values, words = self._values_and_words(lower)
        if len(upper) != len(lower) or values or not words:
            return None
        used = [i for i in range(len(upper)) if upper[i] or lower[i]]
        # Either row would do alone if it had a name of its own for each column.
        if any(len({row[i] for i in used} - {""}) == len(used) for row in (upper, lower)):
            return None
        repeats = count_filled(lower) > len(set(lower) - {""})
        if count_filled(upper) < 2 or (any(map(is_value, upper)) and not repeats):
            return None  # a title, or details of the export
        names, group = [], ""
        for above, below in zip(upper, lower, strict=True):
            names.append(f"{above or (group if below else '')} {below}".strip())
            group = (above or group) if below else ""
        return names if len({names[i] for i in used}) == len(used) else None

    def is_units(self, position: int, cautious: bool) -> bool:
        """Tell whether the row under the header holds units, with nothing over text columns."""
        if position >= len(self.rows) - 1:
            return False
        row = self.rows[position]
        if all(cell in ("", *_NO_UNIT) for cell in row):
            return True
        plain = any(map(_UNIT.fullmatch, row))
        if cautious and not plain and _NO_UNIT.isdisjoint(row):  # rather than lose a row to predict
            return False
        values, words = self._values_and_words(row)
        others = [_cell(row, index) for index in set(self.probed) - set(self.numeric)]
        bare = all(is_missing(cell) or cell[0] in "([" for cell in others)
        # One word could be a slip in a row of data, unless it is the only number column.
        enough = 1 if plain else max(1, min(2, len(self.numeric)))
        return not values and bare and words >= enough


def _cell(row: Row, index: int) -> str:
    return row[index] if index < len(row) else ""


def count_filled(row: Row) -> int:
    """Count the cells that are not empty."""
    return len(row) - row.count("")


def is_value(cell: str) -> bool:
    """Tell whether a cell looks like a number, a date or a boolean rather than a name."""
    return _VALUE.fullmatch(cell) is not None
