"""Weka's ARFF, dense and sparse. SciPy's reader has no sparse rows, strings or streaming."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

import pyarrow as pa

from farmetric.files import limits
from farmetric.files.cells import text_table
from farmetric.files.delimited import parse_regular
from farmetric.files.job import Job
from farmetric.files.source import text_blocks
from farmetric.wording import quote

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s,{{}}%]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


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
        raise ValueError("The ARFF file has no @data line. Check the file, or set --format.")
    names, defaults = _read_attributes(parts[0], job)
    job.decimal = job.decimal or "."
    line = parts[0].count("\n") + 2
    for block in chain(parts[1:], blocks):
        plain = not any(mark in block for mark in "'\"{%")
        if plain and (table := parse_regular(block, ",", len(names))) is not None:
            yield table.rename_columns(names)
        else:
            rows = _rows(block, defaults, line)
            while batch := list(islice(rows, limits.chunk_rows(len(names)))):
                yield text_table(batch, len(names)).rename_columns(names)
        line += block.count("\n")


def _read_attributes(header: str, job: Job) -> tuple[list[str], list[str]]:
    """Give each attribute's name, and the value that a sparse row leaves out."""
    names, defaults = [], []
    for found in filter(None, map(_ATTRIBUTE.match, map(str.strip, header.split("\n")))):
        name, declaration = _unquote(found[1]), found[2]
        default = ""
        if declaration.startswith("{"):
            job.declared[name] = "category"
            default = next(iter(_cells(_TOKEN.findall(declaration)[1:])), "")
        elif re.match(r"numeric|real|integer", declaration, re.I):
            job.declared[name], default = "number", "0"
        elif re.match(r"string", declaration, re.I):
            job.declared[name] = "category"
        elif date := re.match(r"(?i:date)\W*(dd?\W|MM?\W)?", declaration):
            if date[1] and job.date_order is None:
                job.date_order = "dmy" if date[1][0] == "d" else "mdy"
        else:
            raise ValueError(
                f"Attribute {quote(name)} has the type {quote(declaration)}. "
                "Only numeric, nominal, string and date attributes can be read."
            )
        names.append(name)
        defaults.append(default)
    if not names:
        raise ValueError("The ARFF file has no @attribute lines. Check the file.")
    limits.check_size(len(names))
    return names, defaults


def _rows(block: str, defaults: list[str], first_line: int) -> Iterator[list[str]]:
    for line, text in enumerate(block.split("\n"), first_line):
        tokens = [token for token in _TOKEN.findall(text) if token[0] != "%"]
        if not tokens:
            continue
        if "{" in tokens[1:]:
            raise ValueError(f"Line {line} has a row weight, which cannot be used. Remove it.")
        if tokens[0] != "{":
            row = _cells(tokens) if "," in tokens else list(map(_unquote, tokens))
        else:
            row = defaults.copy()
            for entry in filter(None, _cells(tokens[1:])):
                index, _, value = entry.partition(" ")
                if not index.isdecimal() or int(index) >= len(row) or tokens[-1] != "}":
                    raise ValueError(f"Line {line} has a bad entry {quote(entry)}. Correct it.")
                row[int(index)] = value
        if len(row) < len(defaults) or any(row[len(defaults) :]):
            raise ValueError(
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
