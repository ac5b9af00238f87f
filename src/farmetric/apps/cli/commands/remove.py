"""Remove rows from a model, and refit it

The model is refitted to the other rows, so the file is as if it had never seen
the removed ones, apart from the choice of columns. If an id is unknown nothing
is removed, and the model file is replaced atomically.

examples:
  farmetric remove loans.farm C-1042 C-2077
  farmetric remove loans.farm --ids leavers.csv -o smaller.farm
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser

from farmetric._core.errors import UsageError
from farmetric._core.wording import format_count
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL ID..."


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    add = parser.add_argument
    add("rows", metavar="ID", nargs="*", help="a row's id, or without ids its number from 1")
    add(
        "--ids",
        metavar="FILE",
        type=expanduser,
        help="a table with the model's id column, or a bare list of ids",
    )
    add(
        "--store-only",
        action="store_true",
        help="only delete the stored rows; what was learned from them remains",
    )
    shared.add_edited_output(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Remove the rows, and say what the model now holds."""
    from farmetric.workflows.edits import RemoveJob

    if not options.rows and options.ids is None:
        raise UsageError("Missing the ids. See `farmetric remove --help`.")
    result = build(RemoveJob, options).run(listener)
    say(f"Removed {format_count(result.n_removed, 'row')}. {result.outcome(options.output)}")
