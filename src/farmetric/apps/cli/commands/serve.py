"""Serve a model over HTTP: predict, explain, similar, and the model's description

Open /docs for the routes. A replaced model file is picked up within a second,
and a bad one is ignored. On any address but this machine's own it needs a
token, in the variable FARMETRIC_TOKEN, which clients send as
`Authorization: Bearer TOKEN`. It also needs one behind a proxy that forwards
its public host name. It shows stored rows only with --show-rows.

examples:
  farmetric serve model.farm
  FARMETRIC_TOKEN=... farmetric serve small.farm --host 0.0.0.0 --port 8080
"""

import os
from argparse import ArgumentParser, Namespace

from farmetric._core.errors import UsageError
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say
from farmetric.workflows.job import Listener

USAGE = "MODEL"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (127.0.0.1)")
    shared.add_port(parser, 8000)
    add("--token", help="in place of FARMETRIC_TOKEN; other users of the machine can see it")
    add("--show-rows", action="store_true", help="let clients see the stored training rows")


def run(options: Namespace, listener: Listener) -> None:
    """Check that the address is safe to listen on, and serve until the user stops it."""
    from farmetric.apps.server.guards import Access, is_loopback
    from farmetric.predictor.capabilities import Predicts
    from farmetric.workflows.models import open_with

    raw_token = options.token or os.environ.get("FARMETRIC_TOKEN", "")
    # A token that was read from a file often ends in a newline, which no header can hold.
    token = raw_token.strip()
    if raw_token and not token:
        raise UsageError("The token is only white space. Set it to a long random text.")
    is_local = is_loopback(options.host)
    if not is_local and not token:
        raise UsageError(
            f"Other machines can reach {options.host}, so it needs a token. Set FARMETRIC_TOKEN to "
            "a long random text, or leave out --host."
        )

    from farmetric.apps.server import serve
    from farmetric.apps.server.watcher import ModelWatcher

    current = ModelWatcher(options.model, lambda path: open_with(path, Predicts)[0], say)
    access = Access(is_local, token or None, options.show_rows)
    serve(current, access, options.host, options.port, say)
