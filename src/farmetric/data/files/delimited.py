"""CSV and its relatives.

Text is cut into blocks of whole records. Arrow parses a regular block; a ragged or oddly quoted
one goes to the slower standard library, which can pad rows and name the line at fault.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from farmetric._core.errors import InputError
from farmetric.data.files import limits
from farmetric.data.files.body import REMARKS, frame_table
from farmetric.data.files.cells import text_table
from farmetric.data.files.job import Job
from farmetric.data.files.layout import SAMPLE_ROWS, Row, find_layout, is_value
from farmetric.data.files.source import utf8_blocks
from farmetric.data.tables.notes import Rank

# A number with a decimal comma, or a date with its time, holds what could be a delimiter.
_LONE_CELL = re.compile(r"-?[\d.]+(,\d+)?|[\d/.-]{8,10} \d\d?:[\d:.+-]+( ?[A-Z]{1,3})?|")
# What a cell tends to hold when a line was split at the wrong character.
_MISSPLIT = re.compile(r'[\t;|"]|\D,|,\D|,.*,|\d +[-\d.]+ +[-\d]|\.\d+,')


def read_delimited(stream: IO[bytes], job: Job) -> Iterator[pa.Table]:
    """Read delimited text as chunks of text columns."""
    blocks = utf8_blocks(stream, job)
    first = next(blocks, b"")
    line = 0
    if declared := re.match(rb'"?sep=([\t -~])"?[,;\t]*\n', first, re.I):
        job.delimiter = job.delimiter or declared[1].decode()
        first, line = first[declared.end() :], 1
    mark = job.delimiter = job.delimiter or ("\t" if job.format == "tsv" else _sniff(first))
    blocks = chain([first], blocks)
    # MySQL and R's write.table put a backslash before a quote instead of doubling it.
    if b"\\" in first and re.search(rf'\\"[^"\n{re.escape(mark)}]'.encode(), first):
        blocks = (re.sub(rb'\\([\\"])', _undo_backslash, block) for block in blocks)
    records = _whole_records(blocks, mark, line)

    data, wanted = next(records, b""), SAMPLE_ROWS + (job.skip_rows or 0)
    while _count_lines(data) < wanted and len(data) < limits.MAX_ROW_CHARACTERS:
        if not (more := next(records, b"")):
            break
        data += more
    reader = _rows(data, mark)
    rows, ends = [], [0]
    for row in islice(reader, wanted):
        limits.check_size(len(row))
        rows.append(row)
        ends.append(reader.line_num)
    if mark == " " and rows and rows[0][:1] == ["#"] and len(rows[0]) == len(rows[-1]) + 1:
        del rows[0][0]  # NumPy's savetxt writes the header as a comment
    layout = find_layout(rows, job)
    body = [row for row in rows[layout.start :] if any(map(str.strip, row))]
    header = layout.header and _fit_header(layout.header, body, mark, data.startswith(b'"'))
    width = len(header) if header else Counter(map(len, body)).most_common(1)[0][0]
    skipped = ends[layout.start]
    records = chain([data.split(b"\n", skipped)[-1]], records)
    yield from frame_table(_parse(records, width, line + skipped, job), header, job)


def parse_regular(block: bytes, delimiter: str, width: int) -> pa.Table | None:
    """Parse a block into text columns, if each of its rows has ``width`` cells."""
    names = [str(position) for position in range(width)]
    # Small pieces stay in the processor's cache, but no row may be longer than one.
    for size in sorted({min(max(2**20, 2**10 * width), len(block) + 1), len(block) + 1}):
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(column_names=names, block_size=size, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in block),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
    return None


def _count_lines(block: bytes) -> int:
    """Several times faster than ``block.count``."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def _is_well_quoted(block: bytes, delimiter: str) -> bool:
    """Tell whether quotes come in pairs that each enclose a whole cell."""
    if b'"' not in block:
        return True
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    # A block ends in a line feed, which so stands before its first character too.
    beside = data[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    return len(quotes) % 2 == 0 and bool(np.isin(beside, list(f'{delimiter}"\n'.encode())).all())


def _undo_backslash(escape: re.Match[bytes]) -> bytes:
    return b'""' if escape[1] == b'"' else b"\\"


def _rows(block: bytes, delimiter: str) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    lines: Iterable[str] = map(bytes.decode, io.BytesIO(block))
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _sniff(block: bytes) -> str:
    """Choose the delimiter that gives rows of one length and cells that look whole."""
    text = block[: max(2**16, 5 * block.find(b"\n"))].decode(errors="ignore")
    lines = text.splitlines()
    if "," not in text.partition("\n")[0] and all(
        _LONE_CELL.fullmatch(line) for line in lines[1:-1] or lines[1:]
    ):
        return "\t" if "\t" in text else ";" if "," in text else ","  # a single column
    scores = {",": 0.2}
    for mark in "\t;|, ":
        rows = [row for row in islice(_rows(text.encode(), mark), SAMPLE_ROWS) if row]
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width, count = widths.most_common(1)[0]
        cells = [cell for row in rows[-20:] for cell in row[:50]]
        regular = (count + widths.total()) / (2 * len(rows))
        score = regular - 0.6 * sum(bool(_MISSPLIT.search(cell)) for cell in cells) / len(cells)
        if mark == " ":  # spaces are more often part of a name
            tabular = width > 2 or text[0] == '"' or 3 * sum(map(is_value, cells)) > len(cells)
            score = score - 0.1 if tabular and count > 0.8 * len(rows) - 1 else 0
        scores[mark] = max(score, scores.get(mark, 0))
    return max((mark for mark in "\t;|, " if mark in scores), key=scores.__getitem__)


def _whole_records(blocks: Iterable[bytes], delimiter: str, line: int) -> Iterator[bytes]:
    """Move the cuts between blocks out of quoted cells."""
    mark = r" \t" if delimiter == " " else re.escape(delimiter)
    opening = rf"(?:(?<![^{mark}\n])|(?<=[{mark}] ))"
    records = re.compile(
        rf'(?:(?:[^"\n]++|{opening}"(?:[^"]++|"")*+"(?= *[{mark}\n])'
        rf'|{opening}"(?:[^"\n]++|"")*+"|(?!{opening})")*+\n)*+'.encode()
    )
    rest = b""
    for block in blocks:
        data, rest = rest + block, b""
        if not _is_well_quoted(data, delimiter) and (whole := records.match(data)):
            data, rest = whole[0], data[whole.end() :]
        line += _count_lines(data)
        if len(rest) > limits.MAX_ROW_CHARACTERS:
            raise limits.row_too_long(f"Line {line + 1} opens a quote, and the text after it")
        if data:
            yield data
    if rest:
        raise InputError(f"Line {line + 1} opens a quote that is not closed. Close or remove it.")


def _fit_header(header: Row, body: list[Row], delimiter: str, quoted: bool) -> Row:
    """Line the header up with the rows, for the writers that make it shorter."""
    # R's write.table has no cell over the row names. With bare commas, a decimal comma is likelier.
    one_more = all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body)
    if one_more and (quoted or delimiter != ",") and len({row[0] for row in body}) == len(body):
        return ["", *header]
    return header


def _parse(blocks: Iterable[bytes], width: int, line: int, job: Job) -> Iterator[pa.Table]:
    mark = job.delimiter or ","
    for block in blocks:
        if mark == " " and b'"' not in block:
            lines = block.decode().split("\n")
            block = "\n".join(" ".join(text.split()) for text in lines).encode()
        padded = b'"' in block and (mark == " " or f'{mark} "'.encode() in block)
        table = None if padded else parse_regular(block, mark, width)
        if table is not None:
            yield table
        else:
            rows = _padded_rows(block, width, line, job)
            while batch := list(islice(rows, limits.chunk_rows(width))):
                yield text_table(batch, width)
        line += _count_lines(block)


def _padded_rows(block: bytes, width: int, line: int, job: Job) -> Iterator[Row]:
    reader = _rows(block, job.delimiter or ",")
    for row in reader:
        if not any(map(str.strip, row)):
            continue
        if not any(map(str.strip, row[:width])):
            job.notes.count(REMARKS, 1, next(filter(None, map(str.strip, row))))
            continue
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"Line {line + reader.line_num} has {len(row)} cells but the table has {width}. "
                f"Quote the cells that hold {job.delimiter!r}, or set --delimiter or --skip-rows."
            )
        if 1 < len(row) < width:
            text = f"{job.delimiter}".join(row)
            job.notes.count(
                "Short rows, filled up with missing cells: {count}.", 1, text, Rank.DOUBT
            )
        yield row[:width] + [""] * (width - len(row))
