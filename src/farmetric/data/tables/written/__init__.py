"""Parse numbers, dates and booleans as people write them.

These are the only rules for what a column of text holds. `read_table` applies them to a file's
cells, and the estimators to a frame's text columns, so a table gives one model however it arrives.

Cells such as 1,234 and 01/02/2024 can mean two things, so parsing and choosing are separate steps.
A parser returns a `Reading`: the column's values under each convention. A `Convention` then gathers
evidence from the whole table, and picks the decimal mark or the date order.

Read `interpreter` first, which runs these steps over a table. `guess` infers a column's kind, and
`conventions` defines the two classes above. The parsers are `numbers`, helped by `units` and
`conversions`; `dates`, helped by `periods` and `zones`; and `durations`. `text` cleans cells and
defines what counts as missing. Columns are Arrow arrays, with null for a missing cell.
"""
