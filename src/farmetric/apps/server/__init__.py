"""The server, `farmetric serve`, answers questions to one model over HTTP.

`app` has the routes, and `bodies` the JSON that they take and return. Their docstrings and field
descriptions make the OpenAPI page, which `schema` narrows to the model's own columns. A route calls
a function of `questions`, which checks the rows and returns the library's answer as plain data.

`watcher` holds the model, and reloads it when its file is replaced. `guards` refuses a request for
its token, its host or its size. Unless `guards.Access.shows_rows`, no reply quotes a stored row.

Read `app` first. This module opens the socket and runs an app, which the explorer needs too.
"""

import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from farmetric._core.errors import InputError

if TYPE_CHECKING:
    from farmetric.apps.server.guards import Access
    from farmetric.apps.server.watcher import ModelWatcher


def serve(
    current: "ModelWatcher", access: "Access", host: str, port: int, say: Callable[[str], None]
) -> None:
    """Serve a model until a signal stops it. ``say`` receives the address."""
    from farmetric.apps.server.app import create_app

    listener, address = listen(host, port)
    with listener, current.watching():
        greeting = f"Serving {current.path} at {address}. See {address}/docs; Ctrl-C stops it."
        run_app(create_app(current, access), listener, lambda: say(greeting))


def run_app(
    app: Any, listener: socket.socket, on_ready: Callable[[], None], grace_seconds: int = 5
) -> None:
    """Serve an app until a signal comes. Open requests then get ``grace_seconds`` to finish."""
    import uvicorn

    from farmetric.numerics.threads import threads

    config = uvicorn.Config(
        app, log_level="warning", server_header=False, timeout_graceful_shutdown=grace_seconds
    )
    # Requests run side by side, so BLAS keeps to one thread throughout.
    with threads(1):
        on_ready()
        uvicorn.Server(config).run([listener])


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Open a listening socket, and return it with its URL. Port 0 picks a free port."""
    is_ipv6 = ":" in host
    address_family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=address_family, backlog=2048)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another --port."
        ) from None
    # With Nagle's algorithm, a reply's body would wait 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url_host = f"[{host}]" if is_ipv6 else host
    bound_port = listener.getsockname()[1]
    return listener, f"http://{url_host}:{bound_port}"
