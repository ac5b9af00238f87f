"""Reading and writing table files.

A reader for each format yields chunks of cells, `layout` and `body` find the table among them, and
`columns` has `tables.written` give each column its type. Only `read_table` is public.
"""

from farmetric.data.files.names import match_column, match_columns
from farmetric.data.files.read import (
    column_as_numbers,
    parquet_pieces,
    read_chunks,
    read_piece,
    read_table,
)
from farmetric.data.files.write import write_table

__all__ = [
    "column_as_numbers",
    "match_column",
    "match_columns",
    "parquet_pieces",
    "read_chunks",
    "read_piece",
    "read_table",
    "write_table",
]
