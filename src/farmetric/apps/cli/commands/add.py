"""Add rows to a model, and refit it

The model is refitted to all its rows, on the kept columns and with the groups,
time, weights and options of its fit. The rows may have new classes. Exact
duplicates of stored rows are skipped. The model file is replaced atomically.

A metric or an adapter also takes rows without labels, for `similar` to find.
Those are only stored, which leaves the distance as it is.

examples:
  farmetric add tickets.farm solved-today.csv
  farmetric add loans.farm corrections.csv --existing replace
  farmetric add search.farm more.npy --target more-labels.npy -o bigger.farm
"""

from argparse import ArgumentParser, Namespace

from farmetric._core.wording import format_count, quote_list
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to add")
    shared.add_target(parser)
    shared.add_id(parser)
    add = parser.add_argument
    add("--group", metavar="COLUMN", help="the group column, if not the one used in training")
    add("--time", metavar="COLUMN", help="the time column, if not the one used in training")
    add(
        "--existing",
        choices=["skip", "replace", "keep"],
        help=(
            "when an id is already stored with different values: ignore the new row (skip), "
            "overwrite the stored row (replace), or store both (keep)"
        ),
    )
    add("--store-only", action="store_true", help="only store the rows, for search; do not refit")
    shared.add_edited_output(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Add the rows, and say what the model now holds."""
    from farmetric.workflows.edits import AddJob

    result = build(AddJob, options).run(listener)
    message = f"Added {format_count(result.n_added, 'row')}"
    if result.n_removed:
        message += f" in place of {result.n_removed:,}"
    if result.n_skipped:
        message += f", and skipped {result.n_skipped:,} stored already"
    say(f"{message}. {result.outcome(options.output)}")
    if result.new_classes:
        labels = quote_list(result.new_classes, 20)
        listener.note(f"These classes are new, so check their spelling: {labels}.")
