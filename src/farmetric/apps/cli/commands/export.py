"""Write a compact model, which holds no rows, as .farm, .onnx or .sql

Boosted trees are taught the model's answers, which takes some seconds, and it
prints how closely they follow. A monotone column holds exactly: it moves the
estimate, or the probability of the positive class, one way only. A column
that identifies subjects, such as an email address, is left out.

The SQL runs in DuckDB, PostgreSQL and SQLite, and gives the columns of
`predict`, or NULL for a row with a cell that it cannot parse.

examples:
  farmetric export loans.farm -o small.farm --increasing debts --decreasing pay
  farmetric export small.farm -o score.sql --table applicants
  farmetric export small.farm -o score.onnx
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from farmetric._core.wording import quote, quote_list
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import note, say, status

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
            help=f"a greater value never {verb} the answer; repeat it, or use commas",
        )
    parser.add_argument(
        "--include",
        action="append",
        default=[],
        metavar="COLUMN",
        help="disclose the values of a column that identifies subjects; repeat it, or use commas",
    )
    parser.add_argument("--table", metavar="NAME", help="the table that the SQL reads (input)")


def run(options: Namespace) -> None:
    from farmetric.apps.cli.saved import estimator, open_predictor
    from farmetric.data.files import match_columns

    suffix = Path(options.output).suffix.lower()
    if options.table is not None and suffix != ".sql":
        raise shared.UsageError("--table is for SQL. Leave it out, or end the name in .sql.")
    saved = open_predictor(options.model)[0]
    up, down = (
        match_columns(list(saved.kinds), x) for x in (options.increasing, options.decreasing)
    )
    if both := [name for name in up if name in down]:
        raise shared.UsageError(f"{quote(both[0])} cannot be both --increasing and --decreasing.")

    from farmetric.exports import export, export_inputs

    status("Writing the compact model")
    monotone = dict.fromkeys(up, 1) | dict.fromkeys(down, -1)
    table = "input" if options.table is None else options.table
    include = match_columns(list(saved.kinds), options.include)
    small = export(
        estimator(saved), options.output, monotone=monotone, include=include, table=table
    )
    record = small._model()
    if unused := [name for name in monotone if name not in record.monotone]:
        note(f"The model does not use {quote_list(unused)}, so those change nothing either way.")
    say(f"Wrote {options.output}, which holds no training rows. {record.fidelity.sentence()}")
    for sentence in record.promises(saved.facts.get("target")):
        say(sentence)
    if suffix != ".farm":
        for source in export_inputs(small):
            needed = source.describe_sql_type() if suffix == ".sql" else source.describe_onnx_type()
            say(f"Column {quote(source.name)} needs the type: {needed}.")
