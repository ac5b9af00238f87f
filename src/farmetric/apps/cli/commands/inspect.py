"""Show what a model file holds

Its columns, parts, classes, settings and held-out score, and
whether it holds rows.

examples:
  farmetric inspect model.farm
  farmetric inspect model.farm --json
"""

from argparse import ArgumentParser, Namespace

from farmetric._core.wording import format_count
from farmetric.apps.cli import options as shared

USAGE = "MODEL"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_columns(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.apps.cli.description import (
        describe,
        origin,
        privacy,
        show_classes,
        show_columns,
        show_parts,
        write_columns,
    )
    from farmetric.apps.cli.facts import Facts
    from farmetric.apps.cli.metric import show_metric
    from farmetric.apps.cli.output import check_columns, print_json
    from farmetric.apps.cli.saved import estimator, open_model
    from farmetric.apps.cli.scores import show_held_out

    check_columns(options.columns)
    saved = open_model(options.model)
    model, facts = estimator(saved), Facts.of(saved)
    if saved.name == "FARMAdapter":
        from farmetric.apps.cli.adapter import describe_adapter, show_adapter

        shared.refuse_beside("adapter", options, "columns")
        (print_json if options.json else show_adapter)(describe_adapter(model, facts))
        return
    description = describe(model, facts)
    write_columns(description, options.columns)
    if options.json:
        print_json(description)
        return
    if description["source"] is None and description["target"] is None:
        width = format_count(len(description["columns"]), "column")
        terminal.line(f"A {description['estimator']} on {width}, saved from Python.")
    else:
        terminal.line(f"A {description['estimator']} that learned {origin(description)}.")
    if (
        facts.n_rows
        and description["holds_training_rows"]
        and description["n_rows"] != facts.n_rows
    ):
        terminal.line("Rows have been added or removed since.")
    if description["classes"]:
        show_classes(description)
    if description["holds_training_rows"]:
        terminal.line(privacy(description))
    elif saved.name == "CompactModel":
        terminal.line(f"It holds no training rows. {saved.record.fidelity.sentence()}")
        for sentence in saved.record.promises(facts.target):
            terminal.line(sentence)
    else:
        terminal.line("It holds no training rows, and serves `transform` only.")
    (show_metric if saved.name == "FARMMetric" else show_columns)(description)
    show_parts(description)
    if description["settings"]:
        terminal.heading("Settings")
        terminal.table(["", ""], (x for x in description["settings"].items() if x[1] is not None))
    show_held_out(facts)
