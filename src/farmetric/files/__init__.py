"""Reading and writing table files.

A reader for each format yields chunks of cells, `layout` and `body` find the table among them, and
`columns` gives each column its type. Only `read_table` is public.
"""

from farmetric.files.names import match_column
from farmetric.files.read import read_chunks, read_table
from farmetric.files.write import write_table

__all__ = ["match_column", "read_chunks", "read_table", "write_table"]
