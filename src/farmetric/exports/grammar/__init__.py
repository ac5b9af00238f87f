"""This package defines which text the SQL and ONNX exports can parse.

`predict` reads far more spellings than a query or a graph can. So each kind of column has a small
grammar, on which the export and `predict` agree exactly. Any other cell is *unreadable*: its row
gets no prediction, rather than a wrong one. Where `predict` resolves an ambiguous cell, such as
01/02/2024, from the rest of its column, the export reads that cell only if no other cell of the
batch contradicts training.

The grammars are plain data and symbolic arithmetic, from which `exports.sql` and
`exports.onnx_graph` each generate a parser:

- `words` turns the spellings of categories and booleans into lookup tables. Read it first.
- `numbers` lists the signs, units and magnitudes that may surround a number's digits. Only SQL
  needs it, since ONNX takes numbers as doubles.
- `dates` lists the shapes of dates, and converts their fields to seconds since 1970.
"""
