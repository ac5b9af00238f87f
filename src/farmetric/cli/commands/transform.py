"""Map rows to the learned space, for a vector index or clustering

The result has the row's id and `farm0`, `farm1`, ..., between which the
Euclidean distance is the learned one. A selector saved from Python gives its
kept columns instead. Rows are streamed, so the table can be larger than memory.

examples:
  farmetric transform model.farm new.csv
  farmetric transform model.farm parts/ -o vectors.parquet
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from farmetric.cli import options as shared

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

    from farmetric.cli.new_rows import NewRows
    from farmetric.cli.output import check_outputs, with_ids, write_rows
    from farmetric.cli.saved import open_model
    from farmetric.estimators.tabular import TableEstimator
    from farmetric.storage.model_file import estimator_of

    check_outputs([options.output], [options.model, options.table])
    saved = open_model(options.model)
    model = estimator_of(saved)
    table, names = NewRows(saved, options), model.get_feature_names_out()

    def mapped(rows: Any) -> Any:
        X = rows[table.needed]
        if not isinstance(model, TableEstimator):
            # FARM and FARMCV want every column, though those that they dropped count for nothing.
            X = X.astype(float).reindex(columns=table.inputs, fill_value=0.0)
            X = X if hasattr(model, "feature_names_in_") else X.to_numpy()
        return with_ids(rows, table.carried, pd.DataFrame(model.transform(X), columns=names))

    chunks = table.chunks(max(len(names), len(table.inputs)))
    write_rows(map(mapped, chunks), options.output, options.json, options.bom)
