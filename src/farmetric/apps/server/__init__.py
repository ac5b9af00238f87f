"""`farmetric serve`: the layer of answers behind HTTP."""

import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from farmetric._core.errors import InputError

if TYPE_CHECKING:
    from farmetric.apps.server.current import Current
    from farmetric.apps.server.guards import Access


def serve(
    current: "Current", access: "Access", host: str, port: int, say: Callable[[str], None]
) -> None:
    """Until a signal stops it."""
    from farmetric.apps.server.app import create_app

    listener, address = listen(host, port)
    with listener, current.watching():
        greeting = f"Serving {current.path} at {address}. See {address}/docs; Ctrl-C stops it."
        run(create_app(current, access), listener, lambda: say(greeting))


def run(
    app: Any, listener: socket.socket, ready: Callable[[], None], grace_seconds: int = 5
) -> None:
    """Serve an app until a signal comes. Open requests then get `grace_seconds` to finish."""
    import uvicorn

    from farmetric.numerics.threads import threads

    config = uvicorn.Config(
        app, log_level="warning", server_header=False, timeout_graceful_shutdown=grace_seconds
    )
    # Requests run side by side, so BLAS keeps to one thread throughout.
    with threads(1):
        ready()
        uvicorn.Server(config).run([listener])


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """With the address for a browser."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        why = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {why}. Choose another --port."
        ) from None
    # Or a reply's body would wait 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
