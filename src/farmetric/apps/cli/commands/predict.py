"""Predict the class or the value of new rows

The result is CSV: the row's id and `prediction`, then `probability_LABEL` for
each class, or the `lower` and `upper` bounds of the prediction interval. A note
names the rows that are unlike anything seen in training. Columns are matched by
name, and those that the model does not need may be absent. Rows are streamed,
so the table can be larger than memory.

examples:
  farmetric predict model.farm new.csv
  farmetric predict churn.farm new.xlsx --top 200 --carry phone -o call.xlsx
  farmetric predict price.farm new.csv --coverage 80%
  farmetric predict price.farm --query area=120 --query town=Bern
  farmetric predict model.farm /shared/new --scheduler tcp://10.0.0.1:8786 \\
      -o /shared/scores
  gunzip -c new.csv.gz | farmetric predict model.farm - --json
"""

from argparse import ArgumentParser, Namespace

from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to predict", nargs="?")
    shared.add_query(parser)
    shared.add_id(parser)
    shared.add_carry(parser)
    shared.add_positive(parser)
    add = parser.add_argument
    add(
        "--threshold",
        type=shared.proportion,
        metavar="P",
        help="predict the positive class at or above this probability",
    )
    add(
        "--top",
        type=shared.whole_number(1),
        metavar="N",
        help=(
            "only the N rows with the highest probability of the positive class, or the highest "
            "predicted value"
        ),
    )
    add(
        "--coverage",
        type=shared.proportion,
        metavar="P",
        help="the coverage of the prediction intervals (0.9)",
    )
    add(
        "--novelty",
        action="store_true",
        help=(
            "add `novelty`, from 0 to 1; `unfamiliar`, for rows unlike anything seen; and "
            "`unfamiliar_column`, a column far outside its training range"
        ),
    )
    shared.add_table_output(parser)
    shared.add_json(parser)
    shared.add_scheduler(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Write the predictions, from this machine or from a cluster's workers."""
    from farmetric.apps.cli.output import (
        confirm_written,
        is_on_screen,
        round_for_screen,
        write_rows,
    )
    from farmetric.workflows.answers.predict import PredictJob

    job = build(PredictJob, options)
    if options.scheduler is not None:
        n_rows = job.run_on_cluster(options.scheduler, options.output, listener)
        confirm_written(n_rows, options.output)
        return
    frames = job.run(listener)
    if is_on_screen(options.output, options.json):
        frames = (round_for_screen(frame, "prediction") for frame in frames)
    write_rows(frames, options.output, options.json, options.bom)
