"""Each module answers the questions of one screen, with text and numbers that are ready to show.

A question is a function that is named after its route: the page posts to ``/api/map/group``, and
`map.group` answers. `explorer.app` lists the questions. It reads a function's annotations to pass
it the `Workspace` or the `Session`, and the parsed body. A question returns a dict, whose keys the
JavaScript in ``static/`` reads. For a download it returns a DataFrame, which is sent as a CSV file,
or a function that writes the file.

`opening` and `table` come before a model. `map`, `row`, `columns`, `lists`, `quality` and
`new_rows` show one. `colours` serves the map, `edits` serves a row's form, and `saving` writes the
model and its report. Read `columns` first, which is the shortest whole screen.
"""
