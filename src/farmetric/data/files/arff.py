"""Read Weka's ARFF, dense and sparse. SciPy's reader has no sparse rows, strings or streaming."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import IO, NamedTuple

import pyarrow as pa

from farmetric._core.errors import InputError, Option
from farmetric._core.wording import quote
from farmetric.data.files import limits
from farmetric.data.files.cells import text_chunks
from farmetric.data.files.context import ReadContext
from farmetric.data.files.delimited import parse_regular
from farmetric.data.files.source import text_blocks

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s,{{}}%]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# This maps a letter of Java's SimpleDateFormat to strptime's letters for a run of one, two, three,
# and four or more of it. A single letter serves runs of any length.
_DATE_FIELDS = {
    **dict.fromkeys("yY", "YyYY"),
    **dict.fromkeys("ML", "mmbB"),
    **dict.fromkeys("Hk", "H"),
    **dict.fromkeys("hK", "I"),
    **dict.fromkeys("ZX", "z"),
    **{"E": "aaaA", "d": "d", "D": "j", "m": "M", "s": "S", "S": "f", "a": "p", "z": "Z"},
}


class _Attribute(NamedTuple):
    """Describe one column as the header declares it.

    Attributes
    ----------
    name : str
        The column's name.
    kind : str or None
        Its kind, or None if its cells must show that.
    sparse_default : str
        The value that it has in a sparse row which omits it.
    date_format : str or None
        The strptime format of its dates, if the header gives one.
    """

    name: str
    kind: str | None
    sparse_default: str = ""
    date_format: str | None = None


def read_arff(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read the rows as chunks of text columns, and declare the kinds that the header gives."""
    blocks = text_blocks(stream, context)
    header, first_block = _split_header(blocks)
    attributes = _parse_header(header)
    for attribute in attributes:
        if attribute.kind:
            context.declared_kinds[attribute.name] = attribute.kind
    context.decimal = context.decimal or "."

    names = [attribute.name for attribute in attributes]
    sparse_defaults = [attribute.sparse_default for attribute in attributes]
    first_line = header.count("\n") + 2  # after the @data line, counting from 1
    for block in chain([first_block], blocks):
        for chunk in _parse_block(block, sparse_defaults, first_line):
            yield _with_iso_dates(chunk.rename_columns(names), attributes)
        first_line += block.count("\n")


def _split_header(blocks: Iterator[str]) -> tuple[str, str]:
    """Take blocks up to the @data line, and return the text before it and the text after it."""
    head = ""
    for block in blocks:
        head += block
        if re.search(r"(?im)^[ \t]*@data\b", block) or len(head) > limits.MAX_ROW_CHARACTERS:
            break
    sections = re.split(r"(?im)^[ \t]*@data\b.*\n", head, maxsplit=1)
    if len(sections) == 1:
        raise InputError(
            "The ARFF file has no @data line. Check the file, or set ", Option("format"), "."
        )
    return sections[0], sections[1]


def _parse_header(header: str) -> list[_Attribute]:
    matches = (_ATTRIBUTE.match(line.strip()) for line in header.split("\n"))
    attributes = [_parse_attribute(_unquote(match[1]), match[2]) for match in matches if match]
    if not attributes:
        raise InputError("The ARFF file has no @attribute lines. Check the file.")
    limits.check_size(len(attributes))
    return attributes


def _parse_attribute(name: str, declaration: str) -> _Attribute:
    """Parse the type that follows the name in an @attribute line."""
    if declaration.startswith("{"):
        levels = _split_cells(_TOKEN.findall(declaration)[1:])
        return _Attribute(name, "category", sparse_default=levels[0])
    if re.match(r"numeric|real|integer", declaration, re.I):
        return _Attribute(name, "number", sparse_default="0")
    if re.match(r"string", declaration, re.I):
        return _Attribute(name, "string")
    if date := re.match(rf"(?i:date)\s*({_QUOTED}|[^%]*)", declaration):
        date_format = _strptime_format(_unquote(date[1].strip()), name)
        if not date_format:
            return _Attribute(name, "date")
        if re.search("%[YymbBdj]", date_format):
            return _Attribute(name, "date", date_format=date_format)
        # A time of day is not a date, so its kind is guessed from its cells.
        return _Attribute(name, None)
    raise InputError(
        f"Attribute {quote(name)} has the type {quote(declaration)}. "
        "Only numeric, nominal, string and date attributes can be read."
    )


def _strptime_format(pattern: str, name: str) -> str:
    """Translate the SimpleDateFormat pattern of the attribute called ``name`` for strptime."""

    def translate(match: re.Match[str]) -> str:
        text = match[0]
        letter = match[1]
        if letter is None:
            # This is literal text, in which two apostrophes stand for one.
            return (text.strip("'") or "'").replace("%", "%%")
        if letter not in _DATE_FIELDS:
            raise InputError(
                f"Attribute {quote(name)} has {quote(text)} in its date pattern, which cannot "
                "be read. Write the dates as yyyy-MM-dd."
            )
        by_length = _DATE_FIELDS[letter]
        return "%" + by_length[min(len(text), len(by_length)) - 1]

    return re.sub(r"([A-Za-z])\1*|'[^']*'|%", translate, pattern)


def _with_iso_dates(chunk: pa.Table, attributes: list[_Attribute]) -> pa.Table:
    """Rewrite dates in ISO 8601. A cell that does not fit its attribute's format stays as it is."""
    for position, attribute in enumerate(attributes):
        if attribute.date_format is None:
            continue
        encoded = chunk.column(position).combine_chunks().dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        dates = [_iso_date(text.strip(), attribute.date_format) for text in texts]
        cells = pa.array(dates, pa.string()).take(encoded.indices)
        chunk = chunk.set_column(position, attribute.name, cells)
    return chunk


def _iso_date(text: str, date_format: str) -> str:
    try:
        moment = datetime.strptime(text, date_format)
        # Java puts a two-digit year within the 80 years before today and the 20 after.
        if "%y" in date_format and moment.year > datetime.now().year + 20:
            moment = moment.replace(year=moment.year - 100)
    except (ValueError, re.error):  # the latter for a format that repeats a field
        return text
    return moment.isoformat()


def _parse_block(block: str, sparse_defaults: list[str], first_line: int) -> Iterable[pa.Table]:
    """Parse lines of data into chunks of text columns, with Arrow if they are plain CSV."""
    width = len(sparse_defaults)
    is_plain_csv = not any(character in block for character in "'\"{%")
    chunk = parse_regular(block.encode(), ",", width) if is_plain_csv else None
    if chunk is not None:
        return [chunk]
    return text_chunks(_parse_rows(block, sparse_defaults, first_line), width)


def _parse_rows(block: str, sparse_defaults: list[str], first_line: int) -> Iterator[list[str]]:
    """Yield the rows of lines that may have quotes or comments, or be sparse."""
    width = len(sparse_defaults)
    for line_number, line in enumerate(block.split("\n"), first_line):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        if not tokens:
            continue
        if "{" in tokens[1:]:
            raise InputError(
                f"Line {line_number} has a row weight, which cannot be used. Remove it."
            )
        if tokens[0] == "{":
            row = _parse_sparse_row(tokens, sparse_defaults, line_number)
        elif "," in tokens:
            row = _split_cells(tokens)
        else:
            row = list(map(_unquote, tokens))
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"Line {line_number} has {len(row)} values for {width} attributes. Correct it."
            )
        yield row[:width]


def _parse_sparse_row(tokens: list[str], defaults: list[str], line_number: int) -> list[str]:
    """Expand the tokens of a row such as ``{0 2.5, 3 yes}`` to all its cells."""
    row = defaults.copy()
    for entry in filter(None, _split_cells(tokens[1:])):
        index, _, value = entry.partition(" ")
        if not index.isdecimal() or int(index) >= len(row) or tokens[-1] != "}":
            raise InputError(f"Line {line_number} has a bad entry {quote(entry)}. Correct it.")
        row[int(index)] = value
    return row


def _split_cells(tokens: list[str]) -> list[str]:
    """Join the tokens between commas into cells, up to any closing brace."""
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
    """Remove a token's quotes and resolve its backslash escapes, if it is quoted."""
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
