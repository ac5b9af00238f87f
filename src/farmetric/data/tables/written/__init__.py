"""Numbers, dates and booleans as people write them.

These are the only rules for what a column of text holds. `read_table` applies them to a file's
cells, and the estimators to a frame's text columns, so a table gives one model however it arrives.
`guess` chooses a kind, `conventions` settles what 1,234 and 01/02/2024 mean, and `interpreter`
applies both to a table.
"""
