"""From the columns of a raw table to the numeric inputs of a metric.

`as_table` wraps the input, `infer_schema` decides what each column is, `fit_encoding` fits its
inputs, and `store_rows` keeps original values. What they fit is frozen dataclasses of scalars,
tuples and plain arrays, so that a model file needs no pickle.
"""

from farmetric.data.tables.encoding import Encoding, fit_encoding
from farmetric.data.tables.inference import infer_schema
from farmetric.data.tables.rows import StoredRows, store_rows
from farmetric.data.tables.schema import Schema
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
