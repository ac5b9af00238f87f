"""These jobs put a question to a saved model, about its stored rows or a file of new ones.

A job's field ``model`` is the path of the model file. Its ``run`` checks the options at once, but
answers a file lazily, a chunk at a time, so that the file may be larger than memory. The notes on
the whole file reach the listener after the last chunk.

Read predict.py first. cluster.py lets Dask workers answer the pieces of a Parquet table.
"""
