"""Turn the columns of a raw table into the numeric inputs that a model learns from.

A *column* is what the user has: numbers, categories, dates, text or vectors, in any container and
often written as text. An *input* is one centred, scaled number that a model sees. A column gives
one or more inputs, which together have a variance of about 1, so that no column dominates a
distance before its weight is learned.

Training takes four steps:

1. `as_table` wraps an array, a frame or a sparse matrix in a `Table`.
2. `infer_schema` gives each column a *kind*, such as "number" or "category", and leaves out ids,
   constants and copies of the target. The result is a `Schema`. Its heuristics are in
   `verdicts`, `identifiers`, `subjects`, `leaks`, `target_copies`, `sentinels` and `notation`.
3. `fit_encoding` fits an `Encoder` to each used column, and collects them in an `Encoding`. The
   encoders are in `encoders`, `embedding_encoders` and `special_values`, and their arithmetic in
   `numeric_inputs`, `categories`, `ngrams` and `sentences`.
4. `store_rows` keeps the original values as `StoredRows`, so that a model can show its neighbours.

New rows take two steps, which `Encoding.transform` joins. A `TableReader` parses each needed column
once into `Cells`, a matrix with one number per cell. The encoders then expand that to inputs.
Numbers and dates that are written as text are parsed by the subpackage `written`.

A column's *source* is its position in the training table. Everything that is fitted is a frozen
dataclass of scalars, tuples and plain arrays, so that a model file needs no pickle.

Read `table.py` first, then `inference.py` and `encoding.py`.
"""

from farmetric.data.tables.encoding import Encoding, fit_encoding
from farmetric.data.tables.inference import infer_schema
from farmetric.data.tables.schema import Schema
from farmetric.data.tables.stored_rows import StoredRows, store_rows
from farmetric.data.tables.table import Table, as_table

__all__ = [
    "Encoding",
    "Schema",
    "StoredRows",
    "Table",
    "as_table",
    "fit_encoding",
    "infer_schema",
    "store_rows",
]
