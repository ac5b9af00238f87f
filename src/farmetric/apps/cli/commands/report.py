"""Write an HTML report on a model and labelled rows

One file that works offline, for a colleague who does not know the method. It
shows some of the rows. Use rows that the model was not fitted on; if you have
none, `farmetric fit --report` holds some out. The comparison with simpler
models is the one that `fit` made. A model from `farmetric metric` needs no table.

examples:
  farmetric report model.farm test.csv -o report.html
  farmetric report metric.farm -o report.html
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import note, say

USAGE = "MODEL [TABLE] -o FILE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "labelled rows", nargs="?")
    shared.add_output(parser, "the HTML file to write", required=True)
    shared.add_target(parser)
    shared.add_positive(parser)
    shared.add_id(parser)


def run(options: Namespace) -> None:
    from farmetric.apps.cli.labelled_file import evaluate_file
    from farmetric.apps.cli.output import check_name
    from farmetric.apps.cli.saved import open_model
    from farmetric.apps.cli.training import source_name
    from farmetric.apps.report import write_report

    check_name(options.output, "report.html")
    saved = open_model(options.model)
    if saved.name == "FARMMetric":
        _report_metric(saved, options)
    elif options.table is None:
        raise shared.UsageError("Missing TABLE. See `farmetric report --help`.")
    else:
        evaluation, rows = evaluate_file(saved, options)
        source, notes = source_name(options.table), rows.notes + options.warnings
        write_report(
            evaluation.model,
            evaluation,
            options.output,
            target=rows.target,
            source=source,
            notes=notes,
        )
    say(f"Wrote the report to {options.output}.")


def _report_metric(saved: Any, options: Namespace) -> None:
    from farmetric.apps.cli.facts import Facts
    from farmetric.apps.cli.labelled_file import read_labelled_file
    from farmetric.apps.cli.saved import estimator
    from farmetric.apps.cli.training import source_name
    from farmetric.apps.report.page import write_metric_report
    from farmetric.workflows.summaries.metric import score_rows

    facts = Facts.of(saved)
    tried, target, source, notes = None, facts.target, facts.source, []
    if options.table is not None and saved.record.target is None:
        note("A metric from comparisons has no labels to score the table by, so it is not read.")
    elif options.table is not None:
        X, y, rows = read_labelled_file(saved, options)
        tried, target, notes = score_rows(saved.record, X, y), rows.target, rows.notes
        source = source_name(options.table)
    notes += options.warnings
    write_metric_report(estimator(saved), tried, options.output, target, source, notes)
