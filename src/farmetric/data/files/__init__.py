"""Read and write table files, as people really save them.

Reading is a pipeline over chunks, each of them an Arrow table, so that a long file can be streamed:

1. `source` opens and decompresses the file, and detects its format and encoding.
2. The format's reader yields chunks: `delimited`, `excel` (with `xlsx`), `parquet`, `arff`,
   `libsvm`, `npy` or `spss_stata_sas`. For a folder of Parquet files, `parts` lists the files
   and `folders` reads them.
3. In a text file or a sheet, the table must first be found. `layout` locates its header (with
   `surveys`), `body` drops the rows and columns that are not data, and `footer` drops totals at
   its end. On request, `transposed` then swaps its rows and columns.
4. `columns` gives each column its type by the rules of `tables.written`, and makes a pandas frame.

All stages share one `ReadContext`, which holds the user's options and collects notes on whatever
was guessed or skipped. `limits` bounds their memory, `names` matches column names, and `write`
writes tables. Read `read` first, which ties the stages together. Only `read_table` is public.
"""

from farmetric.data.files.names import match_column, match_columns
from farmetric.data.files.read import (
    column_as_numbers,
    parquet_pieces,
    read_as_written,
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
    "read_as_written",
    "read_chunks",
    "read_piece",
    "read_table",
    "write_table",
]
