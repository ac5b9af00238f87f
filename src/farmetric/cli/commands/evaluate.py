"""Score a model on rows whose target is known

Use rows that the model was not fitted on. AUC is the chance that a row of the
class looked for outranks another row. Balanced accuracy counts every class the
same, however rare. Log loss scores the probabilities; lower is better.

examples:
  farmetric evaluate model.farm test.csv
  farmetric evaluate model.farm test.csv --target outcome --json
"""

from argparse import ArgumentParser, Namespace

from farmetric.cli import options as shared
from farmetric.wording import (
    counted,
)

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "labelled rows")
    shared.add_target(parser)
    shared.add_positive(parser)
    shared.add_json(parser)
    parser.set_defaults(id=None)


def run(options: Namespace) -> None:
    from farmetric.analysis.verdicts import scores_of
    from farmetric.cli.labelled_file import evaluate_file
    from farmetric.cli.output import print_json
    from farmetric.cli.saved import open_model
    from farmetric.cli.scores import show_confusion, show_scores

    evaluation, rows = evaluate_file(open_model(options.model), options)
    result, confusion = scores_of(evaluation), evaluation.confusion
    if options.json:
        if confusion is not None:
            result["confusion"] = {
                "labels": confusion.index.tolist(),
                "predictions": confusion.columns.tolist(),
                "counts": confusion.to_numpy(),
            }
        print_json(result | {"notes": rows.notes + options.warnings})
        return
    show_scores(result, f"Scores on {counted(result['n_rows'], 'row')}", rows.target)
    if confusion is not None:
        show_confusion(confusion)
