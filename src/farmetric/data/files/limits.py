"""Limit the size of a table, and set how much of it is handled at a time."""

from collections.abc import Iterable

import pyarrow as pa

from farmetric._core.errors import InputError, Option

MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000  # of a table read whole: 8 GB as numbers
MAX_TABLE_BYTES = 8 * 2**30
MAX_ROW_CHARACTERS = 32 * 2**20
MAX_WORKBOOK_BYTES = 2 * 2**30  # unpacked
MAX_SHEET_CELLS = 100_000_000  # the whole used range is allocated, empty cells included
# A workbook stores a repeated text once, but reading it makes a copy for each cell.
MAX_REPEATED_TEXT_BYTES = 512 * 2**20

# Chunks are large enough that the work per column, not per call, dominates at 5,000 columns.
CHUNK_CHARACTERS = 16 * 2**20
CHUNK_CELLS = 4_000_000


def check_size(n_columns: int, n_rows: int = 0, n_bytes: int = 0) -> None:
    """Refuse a table with too many columns, cells or bytes."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}. Keep fewer."
        )
    if n_rows * n_columns > MAX_CELLS or n_bytes > MAX_TABLE_BYTES:
        raise InputError(
            f"The table is over the limit of {MAX_CELLS:,} cells or {MAX_TABLE_BYTES >> 30} GiB "
            "for reading at once. Use a sample of its rows, or fit Parquet files with ",
            Option("max_rows"),
            ".",
        )


def collect(chunks: Iterable[pa.Table]) -> list[pa.Table]:
    """Return all the chunks of a table, but stop as soon as they are over a limit."""
    collected = []
    n_rows = 0
    n_bytes = 0
    for chunk in chunks:
        collected.append(chunk)
        n_rows += len(chunk)
        n_bytes += chunk.get_total_buffer_size()
        check_size(chunk.num_columns, n_rows, n_bytes)
    return collected


def row_too_long(subject: str) -> InputError:
    """Return the error for a line or a record that is longer than the limit."""
    return InputError(
        f"{subject} is over the limit of {MAX_ROW_CHARACTERS:,} characters for one row. "
        "Shorten its cells, or save the table as Parquet."
    )


def chunk_rows(n_columns: int) -> int:
    """Return the number of rows in a chunk of this width."""
    return max(1, CHUNK_CELLS // max(n_columns, 16))
