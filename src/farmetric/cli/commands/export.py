"""Write a compact model, which holds no rows, as .farm, .onnx or .sql

Boosted trees are taught the model's answers, which takes some seconds, and it
prints how closely they follow. A monotone column holds exactly: it moves the
estimate, or the probability of the class that is looked for, one way only.
The SQL is one SELECT with the columns that `predict` gives.

examples:
  farmetric export loans.farm -o small.farm --increasing debts --decreasing pay
  farmetric export small.farm -o score.sql --table applicants
  farmetric export small.farm -o score.onnx
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from farmetric.cli import options as shared
from farmetric.cli.messages import note, say, status
from farmetric.wording import quote, quoted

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
    parser.add_argument("--table", metavar="NAME", help="the table that the SQL reads (input)")


def run(options: Namespace) -> None:
    from farmetric.cli.output import check_outputs
    from farmetric.cli.saved import estimator, open_predictor
    from farmetric.files import match_columns

    check_outputs([options.output], [options.model])
    if options.table is not None and Path(options.output).suffix.lower() != ".sql":
        raise shared.UsageError("--table is for SQL. Leave it out, or end the name in .sql.")
    saved = open_predictor(options.model)[0]
    up, down = (
        match_columns(list(saved.kinds), x) for x in (options.increasing, options.decreasing)
    )
    if both := [name for name in up if name in down]:
        raise shared.UsageError(f"{quote(both[0])} cannot be both --increasing and --decreasing.")

    from farmetric.exports import export

    status("Writing the compact model")
    monotone = dict.fromkeys(up, 1) | dict.fromkeys(down, -1)
    table = "input" if options.table is None else options.table
    record = export(estimator(saved), options.output, monotone=monotone, table=table)._model()
    if unused := [name for name in monotone if name not in record.monotone]:
        note(f"The model does not use {quoted(unused)}, so those change nothing either way.")
    say(f"Wrote {options.output}, which holds no training rows. {record.fidelity.sentence()}")
    for sentence in record.promises(saved.facts.get("target")):
        say(sentence)
