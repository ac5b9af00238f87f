"""Migrations turn the files of earlier releases into today's records.

No other package asks which format a model came from. A file is upgraded in two steps:

1. `manifest.upgrade_manifest` edits the JSON before it is decoded. It drops the parameters that
   no longer exist, renames the records and fields that have a new name, and has `column_notes`
   split the notes on columns into clauses.
2. `records.upgrade_records` rebuilds the decoded records whose shape has changed. `format_1` and
   `format_2` turn theirs into those of format 3, and `format_3` turns those into today's. What a
   file did not store is worked out from its rows, as `fit_arguments` does for those of the fit.

The upgraded model gives the answers that it gave in its own release. The sample files in
``tests/storage`` check that for every format. The fields of the ``Old*`` records keep the names
that they have in those files.
"""
