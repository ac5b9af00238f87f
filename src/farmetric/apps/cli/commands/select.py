"""Find the columns worth keeping, for use with any model

A column is chosen if it has an effect on the target, at a false discovery rate
of 5%, or outweighs shuffled columns in a learned metric. It is kept if that
happens in half of 20 resamples. With --max-features N the best N are kept, and
with --max-features auto the fewest that predict about as well.

examples:
  farmetric select train.csv --target species
  farmetric select genes.parquet --target tumour --max-features 20 -o small.csv
"""

from argparse import ArgumentParser, Namespace

from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "TABLE --target COLUMN"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_training(parser)
    parser.add_argument(
        "--group",
        metavar="COLUMN",
        help="resample each group's rows, such as a patient's, together",
    )
    shared.add_output(parser, "write the table with only its id, kept columns and target")
    shared.add_bom(parser)
    shared.add_columns(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Select the columns, write the wanted tables, and describe the selection."""
    from farmetric.apps.cli import output
    from farmetric.workflows.fitting.selector import SelectorJob

    output.check_columns_path(options.columns)
    output.check_table_path(options.output)
    result = build(SelectorJob, options).run(listener)

    from farmetric.apps.cli import description, terminal

    summary = result.summary()
    is_piped = output.is_standard_output(options.output)
    if options.output is not None:
        as_json = options.json and is_piped
        output.write_rows([result.reduced_table()], options.output, as_json, options.bom)
    output.write_columns(summary, options.columns)
    if is_piped:
        return
    if options.json:
        output.print_json(summary.to_dict() | {"notes": result.notes + listener.warnings})
        return
    terminal.line(f"Chose columns for {description.training_phrase(summary)}.")
    description.show_columns(summary)
    terminal.line()
    terminal.line(
        f"Chosen: the share of {result.model.n_resamples} resamples in which the column was "
        "selected, at a target false discovery rate of 5%."
    )
