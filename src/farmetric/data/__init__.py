"""Turn the user's data into tables that a model can learn from, and store rows for later.

Data passes through two subpackages. `files` reads a file into a pandas frame, and writes frames
back. `tables` takes a frame or an array, infers the kind of each column, and encodes the columns as
numbers. `files` depends on `tables`, and never the other way round.

The modules beside them serve both fitting and prediction:

- `kinds` lists the kinds that a column can have. Read it first.
- `row_order` and `lazy` make sure that X, y and the other arguments list their rows in the same
  order, also when they are Dask collections.
- `row_numbers` distinguishes real ids from row numbers.
- `row_store` holds the rows that a fitted model keeps for look-up.
- `fit_arguments` holds the weights, groups and times that a refit needs.
"""
