"""`farmetric explore`: the questions to a model, as screens in a browser."""

import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from farmetric.explorer.app import create_app
from farmetric.explorer.session import ReadRows, Session
from farmetric.server import listen, run


def explore(
    path: str | None, read_rows: ReadRows, port: int, opens: bool, say: Callable[[str], None]
) -> None:
    """Until a signal stops it. Uploads and unsaved models are deleted then."""
    listener, address = listen("127.0.0.1", port)
    scratch = tempfile.TemporaryDirectory(prefix="farmetric-", ignore_cleanup_errors=True)
    with listener, scratch as folder, closing(Session(Path(folder), read_rows)) as session:
        if path is not None:
            session.open(Path(path))

        def ready() -> None:
            say(f"Exploring at {address}/ (Ctrl-C stops it; save any new model first).")
            if opens:
                # A browser in the terminal would keep this thread until it ends.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

        run(create_app(session), listener, ready, timeout_graceful_shutdown=1)
