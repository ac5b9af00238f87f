"""Explore a table or a model in the browser

With a table, or nothing, you choose the target there and watch the fit. Then
come a map of the rows, each row's reasons and what-ifs, the columns, segments,
suspect labels, held-out scores and predictions for new rows. It runs on this
machine alone, and loads nothing from the network. Its address holds a random
token, which keeps other users out. Ctrl-C stops it.

examples:
  farmetric explore
  farmetric explore customers.xlsx
  farmetric explore model.farm --no-browser --port 8080
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser
from typing import Any

from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say

USAGE = "[FILE]"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", type=expanduser, help="a table or a model file")
    shared.add_port(parser, 0)
    add("--no-browser", action="store_true", help="only print the address")


def run(options: Namespace) -> None:
    from farmetric.apps.explorer import explore

    explore(options.file, read_new_rows, options.port, not options.no_browser, say)


def read_new_rows(
    saved: Any, path: str, reading: dict[str, Any], most: int
) -> tuple[Any, Any, list[str]]:
    """As `predict` reads them. An adapter's rows are known by their carried columns alone."""
    import pandas as pd

    from farmetric._core.errors import InputError
    from farmetric.apps.cli.new_rows import NewRows

    options = Namespace(table=path, id=None, **dict.fromkeys(shared.READING) | reading)
    rows, frames = NewRows(saved, options, stored=saved.name == "FARMAdapter"), []
    for frame in rows.chunks():
        frames.append(frame)
        if sum(map(len, frames)) > most:
            raise InputError(
                f"The explorer takes up to {most:,} new rows. For more, run `farmetric predict`."
            )
    whole = pd.concat(frames)
    return whole[rows.needed], whole.drop(columns=rows.needed), rows.notes
