"""`farmetric explore`: the questions to a model, as screens in a browser."""

import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path


def explore(path: str | None, port: int, opens: bool, say: Callable[[str], None]) -> None:
    """Serve until a signal stops it. Uploads and unsaved models are deleted then."""
    # The fitting process imports this package too, and needs no web server.
    from farmetric.apps.explorer.app import create_app
    from farmetric.apps.explorer.gate import TokenGate
    from farmetric.apps.explorer.session import Session
    from farmetric.apps.server import listen, run

    listener, address = listen("127.0.0.1", port)
    scratch = tempfile.TemporaryDirectory(prefix="farmetric-", ignore_cleanup_errors=True)
    with listener, scratch as folder, closing(Session(Path(folder))) as session:
        if path is not None:
            session.open(Path(path))

        gate = TokenGate(create_app(session))

        def ready() -> None:
            say(f"Exploring at {address}{gate.path} (Ctrl-C stops it; save any new model first).")
            if opens:
                # A browser in the terminal would keep this thread until it ends.
                launch = address + gate.launch_path
                threading.Thread(target=webbrowser.open, args=[launch], daemon=True).start()

        run(gate, listener, ready, grace_seconds=1)
