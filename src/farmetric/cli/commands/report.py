"""Write an HTML report on a model and labelled rows

One file that works offline, for a colleague who does not know the method. It
shows some of the rows. Use rows that the model was not fitted on; if you have
none, `farmetric fit --report` holds some out. The comparison with simpler
models is the one that `fit` made.

examples:
  farmetric report model.farm test.csv -o report.html
"""

from argparse import ArgumentParser, Namespace

from farmetric.cli import options as shared
from farmetric.cli.messages import say

USAGE = "MODEL TABLE -o FILE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "labelled rows")
    shared.add_output(parser, "the HTML file to write", required=True)
    shared.add_target(parser)
    shared.add_positive(parser)
    shared.add_id(parser)


def run(options: Namespace) -> None:
    from farmetric.cli.labelled_file import evaluate_file
    from farmetric.cli.output import check_name, check_outputs
    from farmetric.cli.training import source_name
    from farmetric.report import write_report

    check_outputs([options.output], [options.model, options.table])
    check_name(options.output, "report.html")
    evaluation, rows = evaluate_file(options)
    source, notes = source_name(options.table), rows.notes + options.warnings
    write_report(
        evaluation.model, evaluation, options.output, target=rows.target, source=source, notes=notes
    )
    say(f"Wrote the report to {options.output}.")
