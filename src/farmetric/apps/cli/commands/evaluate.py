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


def run(options: Namespace) -> None:
    from farmetric.apps.cli.labelled_file import evaluate_file
    from farmetric.apps.cli.output import is_standard_output, print_json, wants_json, write_rows
    from farmetric.apps.cli.saved import open_model
    from farmetric.apps.cli.scores import show_confusion, show_cutoffs, show_scores, show_subgroups
    from farmetric.questions.layouts import records, with_carried
    from farmetric.scoring.decisions import wrong_rows
    from farmetric.workflows.summaries.verdicts import scores_of

    if options.output is not None:
        wants_json(options.output, False)
    evaluation, rows = evaluate_file(open_model(options.model), options)
    result, confusion = scores_of(evaluation), evaluation.confusion
    if options.output is not None:
        wrong = wrong_rows(evaluation.predictions)
        cells = evaluation.rows.iloc[wrong.index].drop(columns=rows.id, errors="ignore")
        write_rows(
            [with_carried(wrong, cells)],
            options.output,
            options.json and is_standard_output(options.output),
            options.bom,
        )
        if is_standard_output(options.output):
            return
    subgroups, cutoffs = evaluation.subgroups, evaluation.cutoffs
    if options.json:
        if confusion is not None:
            result["confusion"] = {
                "labels": confusion.index.tolist(),
                "predictions": confusion.columns.tolist(),
                "counts": confusion.to_numpy(),
            }
        if subgroups is not None:
            lines = records(subgroups.reset_index(names="subgroup"))
            result |= {"by": subgroups.index.name, "subgroups": list(lines)}
        if cutoffs is not None:
            result["cutoffs"] = list(records(cutoffs.reset_index()))
        print_json(result | {"notes": rows.notes + options.warnings})
        return
    show_scores(result, f"Scores on {format_count(result['n_rows'], 'row')}", rows.target)
    if confusion is not None:
        show_confusion(confusion)
    if cutoffs is not None:
        show_cutoffs(cutoffs, format_class(rows.target, evaluation.positive))
    if subgroups is not None:
        show_subgroups(subgroups)
