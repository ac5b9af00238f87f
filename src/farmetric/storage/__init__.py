"""The model file: a zip of a JSON manifest and plain arrays.

`layout` says what a file holds, `codec` turns values into JSON and back, `archive` handles the
zip, and `consistency` checks that the parts of a loaded model fit together. `format_1` migrates
the files of release 0.1. `saved` reads a file's contents, and `model_file` makes them an estimator.
"""
