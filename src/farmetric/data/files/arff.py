"""Weka's ARFF, dense and sparse. SciPy's reader has no sparse rows, strings or streaming."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from typing import IO

import pyarrow as pa

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.data.files import limits
from farmetric.data.files.cells import text_table
from farmetric.data.files.delimited import parse_regular
from farmetric.data.files.job import Job
from farmetric.data.files.source import text_blocks

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s,{{}}%]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# By SimpleDateFormat's letter, strptime's for a run of one, two, three, and four or more.
_DATE_FIELDS = {
    **dict.fromkeys("yY", "YyYY"),
    **dict.fromkeys("ML", "mmbB"),
    **dict.fromkeys("Hk", "H"),
    **dict.fromkeys("hK", "I"),
    **dict.fromkeys("ZX", "z"),
    **{"E": "aaaA", "d": "d", "D": "j", "m": "M", "s": "S", "S": "f", "a": "p", "z": "Z"},
}


def read_arff(stream: IO[bytes], job: Job) -> Iterator[pa.Table]:
    """Read the rows as chunks of text columns, and declare the kinds that the header gives."""
    blocks = text_blocks(stream, job)
    head = ""
    for block in blocks:
        head += block
        if re.search(r"(?im)^[ \t]*@data\b", block) or len(head) > limits.MAX_ROW_CHARACTERS:
            break
    parts = re.split(r"(?im)^[ \t]*@data\b.*\n", head, maxsplit=1)
    if len(parts) == 1:
        raise InputError("The ARFF file has no @data line. Check the file, or set --format.")
    names, defaults, patterns = _read_attributes(parts[0], job)
    job.decimal = job.decimal or "."
    line = parts[0].count("\n") + 2
    for block in chain(parts[1:], blocks):
        plain = not any(mark in block for mark in "'\"{%")
        if plain and (table := parse_regular(block.encode(), ",", len(names))) is not None:
            yield _with_iso_dates(table.rename_columns(names), patterns)
        else:
            rows = _rows(block, defaults, line)
            while batch := list(islice(rows, limits.chunk_rows(len(names)))):
                yield _with_iso_dates(text_table(batch, len(names)).rename_columns(names), patterns)
        line += block.count("\n")


def _read_attributes(header: str, job: Job) -> tuple[list[str], list[str], dict[int, str]]:
    """Give the names, the values that a sparse row leaves out, and each date's format."""
    names: list[str] = []
    defaults, patterns = [], {}
    for found in filter(None, map(_ATTRIBUTE.match, map(str.strip, header.split("\n")))):
        name, declaration = _unquote(found[1]), found[2]
        default = ""
        if declaration.startswith("{"):
            job.declared[name] = "category"
            default = next(iter(_cells(_TOKEN.findall(declaration)[1:])), "")
        elif re.match(r"numeric|real|integer", declaration, re.I):
            job.declared[name], default = "number", "0"
        elif re.match(r"string", declaration, re.I):
            job.declared[name] = "string"
        elif date := re.match(rf"(?i:date)\s*({_QUOTED}|[^%]*)", declaration):
            pattern = _strptime_format(_unquote(date[1].strip()), name)
            if re.search("%[YymbBdj]", pattern):
                patterns[len(names)] = pattern
            # A time of day is no date, and is left for its cells to show.
            if len(names) in patterns or not pattern:
                job.declared[name] = "date"
        else:
            raise InputError(
                f"Attribute {quote(name)} has the type {quote(declaration)}. "
                "Only numeric, nominal, string and date attributes can be read."
            )
        names.append(name)
        defaults.append(default)
    if not names:
        raise InputError("The ARFF file has no @attribute lines. Check the file.")
    limits.check_size(len(names))
    return names, defaults, patterns


def _strptime_format(pattern: str, name: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat."""

    def translate(part: re.Match[str]) -> str:
        if part[1] is None:
            return (part[0].strip("'") or "'").replace("%", "%%")
        if part[1] not in _DATE_FIELDS:
            raise InputError(
                f"Attribute {quote(name)} has {quote(part[0])} in its date pattern, which cannot "
                "be read. Write the dates as yyyy-MM-dd."
            )
        by_length = _DATE_FIELDS[part[1]]
        return "%" + by_length[min(len(part[0]), len(by_length)) - 1]

    return re.sub(r"([A-Za-z])\1*|'[^']*'|%", translate, pattern)


def _with_iso_dates(table: pa.Table, patterns: dict[int, str]) -> pa.Table:
    """Rewrite each date by its attribute's pattern. A cell that does not fit it stays as it is."""
    for position, pattern in patterns.items():
        coded = table.column(position).combine_chunks().dictionary_encode()
        texts = [_iso_date(text.strip(), pattern) for text in coded.dictionary.to_pylist()]
        cells = pa.array(texts, pa.string()).take(coded.indices)
        table = table.set_column(position, table.column_names[position], cells)
    return table


def _iso_date(text: str, pattern: str) -> str:
    try:
        moment = datetime.strptime(text, pattern)
        # Java puts a two-digit year within the 80 years before today and the 20 after.
        if "%y" in pattern and moment.year > datetime.now().year + 20:
            moment = moment.replace(year=moment.year - 100)
    except (ValueError, re.error):  # the latter for a pattern that repeats a field
        return text
    return moment.isoformat()


def _rows(block: str, defaults: list[str], first_line: int) -> Iterator[list[str]]:
    for line, text in enumerate(block.split("\n"), first_line):
        tokens = [token for token in _TOKEN.findall(text) if token[0] != "%"]
        if not tokens:
            continue
        if "{" in tokens[1:]:
            raise InputError(f"Line {line} has a row weight, which cannot be used. Remove it.")
        if tokens[0] != "{":
            row = _cells(tokens) if "," in tokens else list(map(_unquote, tokens))
        else:
            row = defaults.copy()
            for entry in filter(None, _cells(tokens[1:])):
                index, _, value = entry.partition(" ")
                if not index.isdecimal() or int(index) >= len(row) or tokens[-1] != "}":
                    raise InputError(f"Line {line} has a bad entry {quote(entry)}. Correct it.")
                row[int(index)] = value
        if len(row) < len(defaults) or any(row[len(defaults) :]):
            raise InputError(
                f"Line {line} has {len(row)} values for {len(defaults)} attributes. Correct it."
            )
        yield row[: len(defaults)]


def _cells(tokens: list[str]) -> list[str]:
    cells: list[list[str]] = [[]]
    for token in tokens:
        if token == "}":
            break
        if token == ",":
            cells.append([])
        else:
            cells[-1].append(_unquote(token))
    return [" ".join(words) for words in cells]


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
