"""Score a model on labelled rows, with a confusion matrix

Use rows that the model was not fitted on. Balanced accuracy counts every class
the same, however rare. Log loss scores the probabilities; lower is better.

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
    shared.add_json(parser)
    parser.set_defaults(id=None)


def run(options: Namespace) -> None:
    from farmetric.cli import terminal
    from farmetric.cli.labelled_file import evaluate_file
    from farmetric.cli.output import print_json
    from farmetric.cli.saved import open_classifier
    from farmetric.cli.scores import scores_of, show_confusion, show_scores

    evaluation, rows = evaluate_file(open_classifier(options.model), options)
    result, confusion = scores_of(evaluation), evaluation.confusion
    if options.json:
        result["confusion"] = {
            "labels": confusion.index.tolist(),
            "predictions": confusion.columns.tolist(),
            "counts": confusion.to_numpy(),
        }
        print_json(result | {"notes": rows.notes + options.warnings})
        return
    right = evaluation.predictions["correct"].sum()
    terminal.line(f"Right on {right:,} of {counted(result['n_rows'], 'row')}", "bold")
    show_scores(result["scores"])
    show_confusion(confusion)
