"""Score a model on rows whose target is known

Use rows that the model was not fitted on. AUC is the chance that a row of the
class looked for outranks another row. Balanced accuracy counts every class the
same, however rare. Log loss scores the probabilities; lower is better.
For a class that is looked for, a table shows what each cut-off would catch.

examples:
  farmetric evaluate model.farm test.csv
  farmetric evaluate model.farm test.csv --target outcome --json
  farmetric evaluate model.farm test.csv --by region -o mistakes.xlsx
"""

from argparse import ArgumentParser, Namespace

from farmetric._core.wording import format_class, format_count
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "labelled rows")
    shared.add_target(parser)
    shared.add_positive(parser)
    parser.add_argument("--by", metavar="COLUMN", help="also score each subgroup of this column")
    shared.add_id(parser)
    shared.add_output(parser, "write the mistakes: wrong classes, or numbers outside their range")
    shared.add_bom(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Score the model, write any file of mistakes, and print the scores."""
    from farmetric.apps.cli.output import (
        check_table_path,
        is_standard_output,
        print_json,
        write_rows,
    )
    from farmetric.apps.cli.scores import show_confusion, show_cutoffs, show_scores, show_subgroups
    from farmetric.workflows.evaluation import EvaluationJob
    from farmetric.workflows.models import open_model

    check_table_path(options.output)
    result = build(EvaluationJob, options, saved=open_model(options.model)).run(listener)
    if options.output is not None:
        is_piped = is_standard_output(options.output)
        write_rows([result.mistakes()], options.output, options.json and is_piped, options.bom)
        if is_piped:
            return
    if options.json:
        print_json(result.to_dict() | {"notes": result.notes + listener.warnings})
        return

    summary = result.summary()
    evaluation = result.evaluation
    show_scores(summary, f"Scores on {format_count(summary.n_rows, 'row')}", result.target)
    if evaluation.confusion is not None:
        show_confusion(evaluation.confusion)
    if evaluation.cutoffs is not None:
        show_cutoffs(evaluation.cutoffs, format_class(result.target, evaluation.positive))
    if evaluation.subgroups is not None:
        show_subgroups(evaluation.subgroups)
