"""Read CSV and other delimited text.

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

from farmetric._core.errors import InputError, Option
from farmetric.data.files import limits
from farmetric.data.files.body import SIDE_REMARKS_NOTE, clean_body
from farmetric.data.files.cells import text_chunks
from farmetric.data.files.context import ReadContext
from farmetric.data.files.layout import SAMPLE_ROWS, Row, find_layout, is_value
from farmetric.data.files.source import utf8_blocks
from farmetric.data.tables.notes import NoteRank

# Between delimiters that score the same, the earlier one wins.
_DELIMITERS = "\t;|, "
# A number with a decimal comma, or a date with its time, holds what could be a delimiter.
_SINGLE_CELL = re.compile(r"-?[\d.]+(,\d+)?|[\d/.-]{8,10} \d\d?:[\d:.+-]+( ?[A-Z]{1,3})?|")
# A cell tends to match this when its line was split at the wrong character.
_BADLY_SPLIT = re.compile(r'[\t;|"]|\D,|,\D|,.*,|\d +[-\d.]+ +[-\d]|\.\d+,')


def read_delimited(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read delimited text as chunks of text columns."""
    blocks = utf8_blocks(stream, context)
    first_block = next(blocks, b"")
    lines_before = 0
    # Excel's first line may declare the delimiter, as in "sep=;".
    if sep_line := re.match(rb'"?sep=([\t -~])"?[,;\t]*\n', first_block, re.I):
        context.delimiter = context.delimiter or sep_line[1].decode()
        first_block = first_block[sep_line.end() :]
        lines_before = 1
    if not context.delimiter:
        context.delimiter = "\t" if context.format == "tsv" else _detect_delimiter(first_block)
    delimiter = context.delimiter

    blocks = chain([first_block], blocks)
    if _has_backslash_escapes(first_block, delimiter):
        blocks = (re.sub(rb'\\([\\"])', _as_standard_escape, block) for block in blocks)
    blocks = _whole_records(blocks, delimiter, lines_before)

    n_sample_rows = SAMPLE_ROWS + (context.skip_rows or 0)
    head = _join_first_blocks(blocks, n_sample_rows)
    header, width, n_skipped = _find_table(head, delimiter, n_sample_rows, context)
    body = chain([head.split(b"\n", n_skipped)[-1]], blocks)
    chunks = _parse_blocks(body, delimiter, width, lines_before + n_skipped, context)
    yield from clean_body(chunks, header, context)


def parse_regular(block: bytes, delimiter: str, width: int) -> pa.Table | None:
    """Parse a block into text columns with Arrow, or return None unless each row has this width."""
    names = [str(position) for position in range(width)]
    # Small pieces stay in the processor's cache, but no row may be longer than one. So a failure is
    # retried with the block in one piece.
    whole_size = len(block) + 1
    small_size = min(max(2**20, 2**10 * width), whole_size)
    for size in sorted({small_size, whole_size}):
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


def _detect_delimiter(block: bytes, comma_min_score: float = 0.2) -> str:
    """Choose the delimiter that gives rows of one length and cells that look whole.

    A comma is the default, so it scores at least ``comma_min_score``.
    """
    sample_bytes = max(2**16, 5 * block.find(b"\n"))
    text = block[:sample_bytes].decode(errors="ignore")
    if _is_single_column(text):
        # Avoid splitting a number at its decimal comma.
        if "\t" in text:
            return "\t"
        return ";" if "," in text else ","
    scores = {delimiter: _score_delimiter(text, delimiter) for delimiter in _DELIMITERS}
    scores[","] = max(scores[","], comma_min_score)
    return max(scores, key=scores.__getitem__)


def _is_single_column(text: str) -> bool:
    """Tell whether every line after the first is one number or date."""
    if "," in text.partition("\n")[0]:
        return False
    lines = text.splitlines()
    complete_lines = lines[1:-1] or lines[1:]  # the last line may be cut short
    return all(map(_SINGLE_CELL.fullmatch, complete_lines))


def _score_delimiter(text: str, delimiter: str) -> float:
    """Score a delimiter by how regular its rows are, less a penalty for badly split cells.

    The best score is 1, and a delimiter that splits no line gets 0.
    """
    rows = [row for row in islice(_csv_reader(text.encode(), delimiter), SAMPLE_ROWS) if row]
    rows = [row for row in rows if not row[0].startswith("#")] or rows
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    if not width_counts:
        return 0
    usual_width, n_usual = width_counts.most_common(1)[0]
    regularity = (n_usual + width_counts.total()) / (2 * len(rows))
    cells = [cell for row in rows[-20:] for cell in row[:50]]
    n_badly_split = sum(bool(_BADLY_SPLIT.search(cell)) for cell in cells)
    score = regularity - 0.6 * n_badly_split / len(cells)
    if delimiter != " ":
        return score
    # A space is more often part of a name, so it needs stronger evidence.
    looks_tabular = usual_width > 2 or text[0] == '"' or 3 * sum(map(is_value, cells)) > len(cells)
    is_regular = n_usual > 0.8 * len(rows) - 1
    return score - 0.1 if looks_tabular and is_regular else 0


def _has_backslash_escapes(block: bytes, delimiter: str) -> bool:
    """Tell whether quotes are escaped with a backslash, as MySQL and R's write.table do."""
    if b"\\" not in block:
        return False
    return re.search(rf'\\"[^"\n{re.escape(delimiter)}]'.encode(), block) is not None


def _as_standard_escape(escape: re.Match[bytes]) -> bytes:
    """Rewrite a backslash escape as standard CSV does, which doubles a quote."""
    return b'""' if escape[1] == b'"' else b"\\"


def _whole_records(blocks: Iterable[bytes], delimiter: str, lines_before: int) -> Iterator[bytes]:
    """Yield the same text in blocks that never end inside a quoted cell.

    ``lines_before`` is the number of the file's lines above the first block, for messages.
    """
    separator = r" \t" if delimiter == " " else re.escape(delimiter)
    cell_start = rf"(?:(?<![^{separator}\n])|(?<=[{separator}] ))"
    unquoted_text = r'[^"\n]++'
    quoted_cell = rf'{cell_start}"(?:[^"]++|"")*+"(?= *[{separator}\n])'
    quoted_start_of_cell = rf'{cell_start}"(?:[^"\n]++|"")*+"'
    literal_quote = rf'(?!{cell_start})"'
    record = rf"(?:{unquoted_text}|{quoted_cell}|{quoted_start_of_cell}|{literal_quote})*+\n"
    records = re.compile(rf"(?:{record})*+".encode())

    unfinished = b""
    for block in blocks:
        text = unfinished + block
        unfinished = b""
        if not _is_well_quoted(text, delimiter) and (complete := records.match(text)):
            unfinished = text[complete.end() :]
            text = complete[0]
        lines_before += _count_lines(text)
        if len(unfinished) > limits.MAX_ROW_CHARACTERS:
            raise limits.row_too_long(
                f"Line {lines_before + 1} opens a quote, and the text after it"
            )
        if text:
            yield text
    if unfinished:
        raise InputError(
            f"Line {lines_before + 1} opens a quote that is not closed. Close or remove it."
        )


def _is_well_quoted(block: bytes, delimiter: str) -> bool:
    """Tell whether quotes come in pairs that each enclose a whole cell."""
    if b'"' not in block:
        return True
    characters = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    # For a quote at position 0, index -1 finds the block's final line feed, which is valid too.
    outside_quotes = characters[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    allowed = list(f'{delimiter}"\n'.encode())
    return len(quotes) % 2 == 0 and bool(np.isin(outside_quotes, allowed).all())


def _join_first_blocks(blocks: Iterator[bytes], n_lines: int) -> bytes:
    """Take blocks until they have ``n_lines`` lines, or as many bytes as the longest valid row."""
    head = next(blocks, b"")
    while _count_lines(head) < n_lines and len(head) < limits.MAX_ROW_CHARACTERS:
        block = next(blocks, b"")
        if not block:
            break
        head += block
    return head


def _find_table(
    head: bytes, delimiter: str, n_sample_rows: int, context: ReadContext
) -> tuple[Row | None, int, int]:
    """Return the header if any, the table's width, and the number of lines above its data."""
    reader = _csv_reader(head, delimiter)
    rows = []
    lines_before_row = [0]  # a row with quoted line breaks takes several lines
    for row in islice(reader, n_sample_rows):
        limits.check_size(len(row))
        rows.append(row)
        lines_before_row.append(reader.line_num)
    if delimiter == " " and rows and rows[0][:1] == ["#"] and len(rows[0]) == len(rows[-1]) + 1:
        del rows[0][0]  # NumPy's savetxt writes the header as a comment

    layout = find_layout(rows, context)
    body = [row for row in rows[layout.start :] if _has_text(row)]
    header = layout.header
    if header and _lacks_row_name_cell(header, body, delimiter, is_quoted=head.startswith(b'"')):
        header = ["", *header]
    width = len(header) if header else Counter(map(len, body)).most_common(1)[0][0]
    return header, width, lines_before_row[layout.start]


def _lacks_row_name_cell(header: Row, body: list[Row], delimiter: str, is_quoted: bool) -> bool:
    """Tell whether the rows start with unique names that the header omits, as R's write.table."""
    # With unquoted commas, an extra cell more likely comes from a decimal comma.
    if delimiter == "," and not is_quoted:
        return False
    if not all(len(row) == len(header) + 1 for row in body):
        return False
    return any(row[-1] for row in body) and len({row[0] for row in body}) == len(body)


def _parse_blocks(
    blocks: Iterable[bytes], delimiter: str, width: int, lines_before: int, context: ReadContext
) -> Iterator[pa.Table]:
    """Parse blocks of records into chunks of text columns, with Arrow wherever it can."""
    for block in blocks:
        has_quotes = b'"' in block
        if delimiter == " " and not has_quotes:
            lines = block.decode().split("\n")
            block = "\n".join(" ".join(line.split()) for line in lines).encode()
        # Arrow does not recognise a quote that comes after padding.
        has_padded_quotes = has_quotes and (delimiter == " " or f'{delimiter} "'.encode() in block)
        table = None if has_padded_quotes else parse_regular(block, delimiter, width)
        if table is not None:
            yield table
        else:
            rows = _parse_irregular(block, delimiter, width, lines_before, context)
            yield from text_chunks(rows, width)
        lines_before += _count_lines(block)


def _parse_irregular(
    block: bytes, delimiter: str, width: int, lines_before: int, context: ReadContext
) -> Iterator[Row]:
    """Yield a block's rows with ``width`` cells each, padding short rows and refusing long ones."""
    reader = _csv_reader(block, delimiter)
    for row in reader:
        if not _has_text(row[:width]):
            if _has_text(row):
                remark = next(cell.strip() for cell in row if cell.strip())
                context.notes.count(SIDE_REMARKS_NOTE, 1, remark)
            continue
        if _has_text(row[width:]):
            raise InputError(
                f"Line {lines_before + reader.line_num} has {len(row)} cells but the table has "
                f"{width}. Quote the cells that hold {delimiter!r}, or set ",
                Option("delimiter"),
                " or ",
                Option("skip_rows"),
                ".",
            )
        if 1 < len(row) < width:
            template = "Short rows, padded with missing values: {count}."
            context.notes.count(template, 1, delimiter.join(row), NoteRank.DOUBT)
        yield row[:width] + [""] * (width - len(row))


def _has_text(cells: Row) -> bool:
    return any(map(str.strip, cells))


def _csv_reader(block: bytes, delimiter: str) -> Any:
    """Return the standard library's reader for a block. A space stands for any white space."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    lines: Iterable[str] = map(bytes.decode, io.BytesIO(block))
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _count_lines(block: bytes) -> int:
    """Count the line feeds, several times faster than ``block.count`` does."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
