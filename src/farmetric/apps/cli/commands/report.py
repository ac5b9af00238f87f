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

from farmetric._core.errors import UsageError
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL [TABLE] -o FILE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "labelled rows", nargs="?")
    shared.add_output(parser, "the HTML file to write", required=True)
    shared.add_target(parser)
    shared.add_positive(parser)
    shared.add_id(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Score the model on the table, and write the report that suits its kind."""
    from farmetric.apps.cli.output import check_suffix
    from farmetric.apps.report import write_report
    from farmetric.apps.report.page import write_metric_report
    from farmetric.workflows.evaluation import EvaluationJob, MetricEvaluationJob
    from farmetric.workflows.models import is_metric_alone, open_model
    from farmetric.workflows.reading.files import source_name

    check_suffix(options.output, "report.html")
    saved = open_model(options.model)
    if is_metric_alone(saved.record):
        metric = build(MetricEvaluationJob, options, saved=saved).run(listener)
        notes = metric.notes + listener.warnings
        write_metric_report(
            metric.model, metric.score, options.output, metric.target, metric.source, notes
        )
    elif options.table is None:
        raise UsageError("Missing TABLE. See `farmetric report --help`.")
    else:
        result = build(EvaluationJob, options, saved=saved).run(listener)
        write_report(
            result.evaluation.model,
            result.evaluation,
            options.output,
            target=result.target,
            source=source_name(options.table),
            notes=result.notes + listener.warnings,
        )
    say(f"Wrote the report to {options.output}.")
