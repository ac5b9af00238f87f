"""Find the columns worth keeping, for use with any model

A column is chosen if it has an effect on the target, at a false discovery rate
of 5%, or outweighs shuffled columns in a learned metric. It is kept if that
happens in half of 20 resamples. With --max-features the best N are kept.

examples:
  farmetric select train.csv --target species
  farmetric select genes.parquet --target tumour --max-features 20 -o small.csv
"""

from argparse import ArgumentParser, Namespace

from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import status

USAGE = "TABLE --target COLUMN"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_training(parser)
    parser.add_argument(
        "--group", metavar="COLUMN", help="count rows of one group, such as a patient, together"
    )
    shared.add_output(parser, "write the table with only its id, kept columns and target")
    shared.add_bom(parser)
    shared.add_columns(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric.apps.cli.output import (
        check_columns,
        is_standard_output,
        print_json,
        wants_json,
        write_rows,
    )
    from farmetric.apps.cli.training import read_labelled

    check_columns(options.columns)
    if options.output is not None:
        wants_json(options.output, False)
    table = read_labelled(options)

    from farmetric import FARMSelector
    from farmetric.apps.cli import terminal
    from farmetric.apps.cli.description import describe, origin, show_columns, write_columns

    status(f"Choosing among {table.X.shape[1]:,} columns")
    task = "regression" if table.is_number else "classification"
    model = FARMSelector(
        max_features=options.max_features,
        task=task,
        column_kinds=table.column_kinds,
        special_values=table.special_values,
        text_encoder=options.text_encoder,
        text_prefix=options.text_prefix or "",
        random_state=options.seed,
    )
    table.adopt_id(model.fit(table.X, table.y, table.roles.get("group")))
    description = describe(model, table.facts)
    if options.output is not None:
        wanted = [table.facts.id, table.facts.target, *table.facts.roles, *description["kept"]]
        reduced = table.whole.loc[:, table.whole.columns.isin(wanted)]
        write_rows(
            [reduced],
            options.output,
            options.json and is_standard_output(options.output),
            options.bom,
        )
    write_columns(description, options.columns)
    if is_standard_output(options.output):
        return
    if options.json:
        print_json(description | {"notes": table.notes + options.warnings})
        return
    terminal.line(f"Chose columns for {origin(description)}.")
    show_columns(description)
    terminal.line()
    terminal.line(
        f"Chosen: in how many of {model.n_resamples} resamples it passed a test that aims at a "
        "false discovery rate of 5%: at most one kept column in twenty should be useless."
    )
