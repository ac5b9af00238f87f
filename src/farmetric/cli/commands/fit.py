"""Learn which columns predict a label, and save the model

It tunes itself, then prints what was done with each column and a score on
held-out rows, beside plain k-NN and the majority class. The model file holds
the training rows' ids, labels and kept columns.

examples:
  farmetric fit train.csv --target species -o model.farm
  farmetric fit sales.xlsx --sheet 2024 --target churned --id customer \\
      --drop notes,email --max-features 5 --report report.html
  farmetric fit wine.data --no-header --target 1 -o wine.farm
"""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from os.path import expanduser
from typing import TYPE_CHECKING, Any

from farmetric.cli import options as shared
from farmetric.cli.messages import note, say, status

if TYPE_CHECKING:
    from farmetric.cli.facts import Facts

USAGE = "TABLE --target COLUMN [-o MODEL]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_training(parser)
    shared.add_output(parser, "save the model, by convention as NAME.farm")
    parser.add_argument(
        "--report", metavar="FILE", type=expanduser, help="also write an HTML report"
    )
    shared.add_json(parser)
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="learn only the metric, on a Dask cluster; TABLE is a folder of Parquet files",
    )


def run(options: Namespace) -> None:
    from farmetric.atomic import atomic_path
    from farmetric.cli.output import check_name, check_outputs

    check_outputs([options.output, options.report], [options.table])
    check_name(options.output, "model.farm")
    check_name(options.report, "report.html")

    from farmetric import save
    from farmetric.cli.cluster import fit_on_cluster

    evaluation = None
    if options.scheduler is None:
        model, facts, notes, evaluation = _fit_here(options)
    else:
        model, facts, notes = fit_on_cluster(options)
    notes += options.warnings
    facts.attach(model)
    # Neither file replaces an older one until both are whole.
    with ExitStack() as files:
        if options.output is not None:
            save(model, files.enter_context(atomic_path(options.output)))
        if options.report is not None and evaluation is not None:
            from farmetric.report import write_report

            status("Writing the report")
            page = files.enter_context(atomic_path(options.report))
            write_report(
                model, evaluation, page, target=facts.target, source=facts.source, notes=notes
            )
    _tell(model, facts, notes, options)


def _fit_here(options: Namespace) -> tuple[Any, "Facts", list[str], Any]:
    from farmetric.cli.training import read_labelled

    table = read_labelled(options)

    from farmetric import FARMClassifier, assess
    from farmetric.cli.scores import scores_of

    status(f"Learning from {len(table.X):,} rows")
    model = FARMClassifier(max_features=options.max_features, random_state=options.seed)
    table.adopt_id(model.fit(table.X, table.y))
    status("Learning again with some rows held out, for the score")
    try:
        evaluation = assess(model, table.X, table.y, random_state=options.seed)
    except ValueError as error:
        if options.report is not None:
            raise ValueError(f"{error} Or leave out --report, which needs that score.") from None
        note(str(error))
        return model, table.facts, [*table.notes, str(error)], None
    table.facts.held_out = scores_of(evaluation)
    return model, table.facts, table.notes, evaluation


def _tell(model: Any, facts: "Facts", notes: list[str], options: Namespace) -> None:
    from farmetric.cli import terminal
    from farmetric.cli.description import describe, origin, privacy, show_classes, show_columns
    from farmetric.cli.output import print_json
    from farmetric.cli.scores import show_held_out

    description = describe(model, facts)
    if options.json:
        print_json(description | {"notes": notes})
    else:
        what = "to predict" if options.scheduler is None else "a metric for"
        terminal.line(f"Learned {what} {origin(description)}.")
        if description["classes"]:
            show_classes(description)
        show_columns(description["columns"])
        show_held_out(facts.held_out)
        terminal.line()
    if options.report is not None:
        say(f"Wrote the report to {options.report}.")
    if options.output is None:
        note("The model was not saved. Add -o model.farm to keep it.")
    elif description["holds_training_rows"]:
        say(f"Saved {options.output}. {privacy(description)}")
    else:
        say(f"Saved {options.output}. It serves `transform` and `inspect`, and holds no rows.")
