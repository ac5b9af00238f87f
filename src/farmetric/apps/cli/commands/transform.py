"""Map rows to the learned space, for a vector index or clustering

The result has the row's id and `farm0`, `farm1`, ..., between which the
Euclidean distance is the learned one; a .npy file has those numbers alone. A
selector saved from Python gives its kept columns instead. Rows are streamed, so
the table can be larger than memory.

examples:
  farmetric transform model.farm new.csv
  farmetric transform model.farm parts/ -o vectors.parquet
  farmetric transform search.farm embeddings.npy -o adapted.npy
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from farmetric.apps.cli import options as shared

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to map")
    shared.add_id(parser)
    shared.add_carry(parser)
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    import pandas as pd

    from farmetric.apps.cli.new_rows import NewRows
    from farmetric.apps.cli.output import with_ids, write_rows
    from farmetric.apps.cli.saved import estimator, open_model, stored_rows

    is_matrix = options.output.lower().endswith(".npy")
    if is_matrix and options.carry:
        raise shared.UsageError(
            "A .npy file holds only numbers. For --carry, write Parquet or CSV."
        )
    saved = open_model(options.model)
    stored_rows(saved, "`transform`")
    model = estimator(saved)
    table, names = NewRows(saved, options), model.get_feature_names_out()

    def mapped(rows: Any) -> Any:
        X = rows[table.needed]
        if saved.record is None:
            # FARM and FARMCV want every column, though those that they dropped count for nothing.
            X = X.astype(float).reindex(columns=table.inputs, fill_value=0.0)
            X = X if hasattr(model, "feature_names_in_") else X.to_numpy()
        points = pd.DataFrame(model.transform(X), columns=names)
        return points if is_matrix else with_ids(rows, table.carried, points)

    chunks = table.chunks(max(len(names), len(table.inputs)))
    write_rows(map(mapped, chunks), options.output, options.json, options.bom)
