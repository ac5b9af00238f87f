"""Remove rows from a model, and refit it

The model is refitted to the other rows, so the file is as if it had never seen
the removed ones, apart from the choice of columns. If an id is unknown nothing
is removed, and the model file is replaced only when the new one is whole.

examples:
  farmetric remove loans.farm C-1042 C-2077
  farmetric remove loans.farm --ids leavers.csv -o smaller.farm
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser

from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say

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


def run(options: Namespace) -> None:
    from farmetric.apps.cli.edits import open_to_edit, save_edited
    from farmetric.questions.editing.plan import plan_removal

    if not options.rows and options.ids is None:
        raise shared.UsageError("Missing the ids. See `farmetric remove --help`.")
    saved = open_to_edit(options.model)
    ids = list(options.rows)
    if options.ids is not None and saved.record.ids is not None:
        ids += _read(options.ids, saved.record.ids.names[0])
    edit = plan_removal(saved.record, ids)
    outcome = save_edited(saved, edit, options)
    say(f"Removed {format_count(len(edit.removed), 'row')}. {outcome}")


def _read(path: str, name: str) -> list[str]:
    from farmetric.data.files import read_table

    frame = read_table(path, text=[1])
    if name in frame:
        return list(read_table(path, text=[name])[name].dropna())
    if frame.shape[1] > 1:
        raise InputError(f"{path} has no column {quote(name)}. Add it, or give the ids alone.")
    # The first id of a bare list must not be lost as a header.
    return list(read_table(path, header=False, text=[1]).iloc[:, 0].dropna())
