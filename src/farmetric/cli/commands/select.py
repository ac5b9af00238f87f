"""Find the columns worth keeping, for use with any model

A column is chosen when it beats shuffled copies of the columns, and kept when
that happens in most of 20 resamples. With --max-features the best N are kept.

examples:
  farmetric select train.csv --target species
  farmetric select genes.parquet --target tumour --max-features 20 -o small.csv
"""

from argparse import ArgumentParser, Namespace

from farmetric.cli import options as shared
from farmetric.cli.messages import status

USAGE = "TABLE --target COLUMN"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_training(parser)
    shared.add_output(parser, "write the table with only its id, kept columns and target")
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric.cli.output import check_outputs, print_json, wants_json, write_rows
    from farmetric.cli.training import read_labelled

    check_outputs([options.output], [options.table])
    if options.output is not None:
        wants_json(options.output, False)
    table = read_labelled(options)

    from farmetric import FARMSelector
    from farmetric.cli import terminal
    from farmetric.cli.description import describe, origin, show_columns

    status(f"Choosing among {table.X.shape[1]:,} columns")
    model = FARMSelector(max_features=options.max_features, random_state=options.seed)
    table.adopt_id(model.fit(table.X, table.y))
    description = describe(model, table.facts)
    if options.output is not None:
        wanted = [table.facts.id, table.facts.target, *description["kept"]]
        reduced = table.whole.loc[:, table.whole.columns.isin(wanted)]
        write_rows([reduced], options.output, options.json and options.output == "-")
    if options.output == "-":
        return
    if options.json:
        print_json(description | {"notes": table.notes + options.warnings})
        return
    terminal.line(f"Chose columns for {origin(description)}.")
    show_columns(description["columns"])
    terminal.line()
    terminal.line(f"Chosen: in how many of {model.n_resamples} resamples it beat shuffled columns.")
