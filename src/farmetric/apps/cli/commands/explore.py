"""Explore a table or a model in the browser

With a table, or nothing, you choose the target there and watch the fit. It then
shows a map of the rows, each row's reasons and what-ifs, column importances,
segments, likely label errors, hold-out scores and predictions for new rows. It
runs locally, and loads nothing from the network. Its address holds a random
token, which keeps other users out. Ctrl-C stops it.

examples:
  farmetric explore
  farmetric explore customers.xlsx
  farmetric explore model.farm --no-browser --port 8080
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser

from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say
from farmetric.workflows.job import Listener

USAGE = "[FILE]"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", type=expanduser, help="a table or a model file")
    shared.add_port(parser, 0)
    add("--no-browser", action="store_true", help="only print the address")


def run(options: Namespace, listener: Listener) -> None:
    """Serve the explorer until the user stops it."""
    from farmetric.apps.explorer import explore

    explore(options.file, options.port, not options.no_browser, say)
