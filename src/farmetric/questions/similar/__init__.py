"""A look-up lists the stored rows that are nearest to a query under the learned metric.

Read `lookup` first. Its search can be restricted by a condition such as ``price < 300``, which
`filters` parses, and whose single comparisons `comparing` evaluates. `as_stored` writes a query's
cells as the stored rows' are written, so that the two can be shown side by side.
"""
