"""The text that SQL and ONNX can parse, as plain data that both are generated from.

`predict` reads far more spellings than a query can. So each kind of column has a small grammar, on
which the export and `predict` agree exactly, and any other cell is unreadable: its row gets no
prediction. Where `predict` lets a column's other cells decide what an ambiguous one means, the
export reads that cell only if none of them contradicts training.
"""
