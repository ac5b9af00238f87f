"""Delete stored rows from a model

Their ids, cells and targets go, and so does a category that only they had. What
the metric, the effects and the trees learned from them stays until the next
fit. If an id is unknown nothing is removed, and the model file is replaced only
when the new one is whole.

examples:
  farmetric remove loans.farm C-1042 C-2077
  farmetric remove loans.farm --ids leavers.csv -o smaller.farm
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser

from farmetric.cli import options as shared
from farmetric.cli.messages import say
from farmetric.errors import InputError
from farmetric.wording import counted, quote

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
    shared.add_edited_output(parser)


def run(options: Namespace) -> None:
    from dataclasses import replace

    from farmetric.answers.removal import without_rows
    from farmetric.cli.saved import numbered_from_1, open_model, searchable
    from farmetric.storage.saved import write

    if not options.rows and options.ids is None:
        raise shared.UsageError("Missing the ids. See `farmetric remove --help`.")
    output = options.output
    saved = open_model(options.model)
    old = numbered_from_1(searchable(saved))
    listed = [] if options.ids is None or old.ids is None else _read(options.ids, old.ids.names[0])
    new = without_rows(old, [*options.rows, *listed])
    write(replace(saved, fitted={"record": new}), output)
    total = 0 if new.catalogue is None else len(new.catalogue.points)
    count = len(old.catalogue.points) - total
    say(
        f"Removed {counted(count, 'row')}. {output} now holds {total:,}. What it learned from "
        "them stays until it is fitted again."
    )


def _read(path: str, name: str) -> list[str]:
    from farmetric.files import read_table

    frame = read_table(path, text=[1])
    if name in frame:
        return list(read_table(path, text=[name])[name].dropna())
    if frame.shape[1] > 1:
        raise InputError(f"{path} has no column {quote(name)}. Add it, or give the ids alone.")
    # The first id of a bare list must not be lost as a header.
    return list(read_table(path, header=False, text=[1]).iloc[:, 0].dropna())
