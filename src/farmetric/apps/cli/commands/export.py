"""Write a compact model or the learned distance, as .farm, .onnx or .sql

A compact model holds no rows. It is boosted trees distilled from the full
model, which takes some seconds, and its fidelity is printed. Monotone
constraints hold exactly, for the predicted value or the probability of the
positive class. A column that identifies subjects, such as an email address, is
left out.

With --distance, or for a model that does not predict, it writes `transform`
instead, as SQL or ONNX. That gives the vectors for a vector store.

The SQL runs in DuckDB, PostgreSQL and SQLite, and gives the columns of
`predict` or `transform`, or NULL for a row with a cell that it cannot parse.

examples:
  farmetric export loans.farm -o small.farm --increasing debts --decreasing pay
  farmetric export small.farm -o score.sql --table applicants
  farmetric export small.farm -o score.onnx
  farmetric export houses.farm --distance --vector -o embed.sql --table sales
"""

from argparse import ArgumentParser, Namespace

from farmetric._core.wording import format_count, quote_list
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL -o FILE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_output(parser, "the .farm, .onnx or .sql file to write", required=True)
    for flag, verb in ("increasing", "lowers"), ("decreasing", "raises"):
        parser.add_argument(
            f"--{flag}",
            action="append",
            default=[],
            metavar="COLUMN",
            help=(
                f"monotone constraint: a greater value never {verb} the prediction; repeat it, or "
                "use commas"
            ),
        )
    parser.add_argument(
        "--include",
        action="append",
        default=[],
        metavar="COLUMN",
        help="disclose the values of a column that identifies subjects; repeat it, or use commas",
    )
    parser.add_argument("--table", metavar="NAME", help="the table that the SQL reads (input)")
    add = parser.add_argument
    add("--id", metavar="COLUMN", help="the id column that the SQL copies to its output")
    add("--distance", action="store_true", help="write `transform`: farm0, farm1, ...")
    add("--vector", action="store_true", help="give a distance's outputs as one column, `vector`")


def run(options: Namespace, listener: Listener) -> None:
    """Write the file, and say what it holds and which columns it needs."""
    from farmetric.workflows.export import ExportJob

    result = build(ExportJob, options).run(listener)
    if result.fidelity is None:
        numbers = format_count(result.n_dimensions or 0, "number")
        outcome = f"It maps a row to {numbers}, whose Euclidean distance is the learned one."
    else:
        outcome = result.fidelity.sentence()
    say(f"Wrote {options.output}, which holds no training rows. {outcome}")
    for sentence in result.promises:
        say(sentence)
    columns_by_type: dict[str, list[str]] = {}
    for column, needed_type in result.input_types:
        columns_by_type.setdefault(needed_type, []).append(column)
    for needed_type, columns in columns_by_type.items():
        subject = "Column {} needs" if len(columns) == 1 else "Columns {} need"
        say(f"{subject.format(quote_list(columns, 12))} the type: {needed_type}.")
