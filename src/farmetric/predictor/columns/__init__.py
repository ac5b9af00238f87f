"""This package holds what a fitted model knows about its columns, as opposed to its rows.

Read `record` first. Its `Columns` has the schema, the encoding and the importances, and every kind
of table model has one. It also reads new rows, and on the way `drift` compares them with a profile
of the training rows, to warn of a changed unit or an emptied column.

The other two modules describe columns to a person. `directions` gives the mean target for each
value or range of a column, and `relations` says how the metric combines pairs of columns.
"""
