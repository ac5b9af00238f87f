"""Show what a model file holds

Its columns, parts, classes, settings and hold-out scores, and whether it holds
rows.

examples:
  farmetric inspect model.farm
  farmetric inspect model.farm --json
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from farmetric._core.wording import format_count
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener, refuse_beside

if TYPE_CHECKING:
    from farmetric.workflows.summaries.model import ModelSummary

USAGE = "MODEL"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_columns(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Describe the model, for a person or as JSON."""
    from farmetric.apps.cli import description, terminal
    from farmetric.apps.cli.output import check_columns_path, print_json, write_columns
    from farmetric.apps.cli.scores import show_held_out
    from farmetric.workflows.inspection import InspectionJob

    check_columns_path(options.columns)
    job = build(InspectionJob, options)
    summary = job.run(listener)
    if summary.adaptation is not None:
        refuse_beside("adapter", columns=options.columns)
    write_columns(summary, options.columns)
    if options.json:
        print_json(summary.to_dict())
        return
    if summary.adaptation is not None:
        description.show_adapter(summary)
        return
    _show_contents(summary)
    description.show_columns(summary)
    description.show_metric(summary)
    description.show_parts(summary)
    if summary.settings:
        terminal.heading("Settings")
        rows = [(name, value) for name, value in summary.settings.items() if value is not None]
        terminal.table(["", ""], rows)
    show_held_out(summary, job.effort)


def _show_contents(summary: "ModelSummary") -> None:
    """Say what the model learned from, and what its file holds of that."""
    from farmetric.apps.cli import description, terminal

    if summary.source is None and summary.target is None:
        width = format_count(len(summary.columns), "column")
        terminal.line(f"A {summary.estimator} on {width}, saved from Python.")
    else:
        terminal.line(f"A {summary.estimator} that learned {description.training_phrase(summary)}.")
    has_other_rows = summary.n_fitted_rows and summary.n_rows != summary.n_fitted_rows
    if summary.holds_training_rows and has_other_rows:
        terminal.line("Rows have been added or removed since.")
    description.show_classes(summary)
    if summary.holds_training_rows:
        terminal.line(description.privacy_notice(summary))
    elif summary.fidelity is not None:
        terminal.line(f"It holds no training rows. {summary.fidelity.sentence()}")
        for sentence in summary.promises:
            terminal.line(sentence)
    else:
        terminal.line("It holds no training rows, and serves `transform` only.")
