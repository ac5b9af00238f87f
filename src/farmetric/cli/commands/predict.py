"""Predict the label of new rows, with probabilities

The result is CSV: the row's id, `prediction`, and `probability_LABEL` for each
class. Columns are matched by name, and those that the model does not need may
be absent. Rows are streamed, so the table can be larger than memory.

examples:
  farmetric predict model.farm new.csv
  farmetric predict model.farm new.xlsx --id customer -o predictions.xlsx
  gunzip -c new.csv.gz | farmetric predict model.farm - --json
"""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from farmetric.cli import options as shared

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to predict")
    shared.add_id(parser)
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    import pandas as pd

    from farmetric.cli.output import check_outputs, with_ids, write_rows
    from farmetric.cli.saved import NewRows, open_classifier

    check_outputs([options.output], [options.model, options.table])
    model = open_classifier(options.model)
    names = [f"probability_{label}" for label in model.classes_]
    on_screen = options.output == "-" and sys.stdout.isatty() and not options.json

    def predictions(rows: Any) -> Any:
        probabilities = model.predict_proba(rows)
        frame = pd.DataFrame(probabilities.round(4) if on_screen else probabilities, columns=names)
        # What `predict` gives, without a second search for the neighbours.
        frame.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
        return with_ids(rows.index, frame)

    chunks = NewRows(model, options).chunks(len(names))
    write_rows(map(predictions, chunks), options.output, options.json)
