"""This package hands a model on without its training rows: as a small file, as SQL or as ONNX.

It has two public functions. `compacting.compact` distils a full model into boosted trees.
`writing.export`, which is the place to start, writes such a compact model or a learned distance.

SQL and ONNX must answer as `predict` or `transform` does, starting from the raw cells. So their
arithmetic is written only once, as a `formula`: that of a prediction is in `scoring`, and those of
the distances are in `distance` and `encoding`. A formula runs on the symbolic columns of `values`,
whose operations `sql` records as a query and `onnx_graph` as a graph. `inputs` describes the
columns that an export reads, and `grammar` the spellings that it accepts in them.
"""
