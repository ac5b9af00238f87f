"""The explorer, `farmetric explore`, shows a model's answers as screens in a browser.

It is a local web server and one page. The page is the JavaScript in ``static/``, which only draws:
it posts a JSON body to ``/api/SCREEN/QUESTION``, and gets text and numbers that are ready to show.

A `session.Session` holds what is open: uploads, a fit and a model, each under a key of its own. The
model is wrapped in a `workspace.Workspace`, which caches what is slow to compute, such as the
held-out predictions and the map's `layout`. What the user has set lives in the page's address, and
comes with every request. Each question is a function in `screens`, from the workspace and one of
the `bodies` to JSON.

Each figure has one source: `scores` for the screens, the downloads and the report alike. Every
table is a `paging.PagedTable`. A fit runs in a process of its own (`fitting`, `fit_process`), so
that it can be cancelled. `access` keeps other users and other web sites out.

Read `app` first, which has the routes, and then `workspace`.
"""

import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path


def explore(path: str | None, port: int, opens_browser: bool, say: Callable[[str], None]) -> None:
    """Serve the explorer until a signal stops it, and then delete uploads and unsaved models.

    ``path`` is a table or a model file to open at once. ``say`` receives the address to visit.
    """
    # The fitting process imports this package too, and needs no web server.
    from farmetric.apps.explorer.access import TokenGate
    from farmetric.apps.explorer.app import create_app
    from farmetric.apps.explorer.bodies import FileChoice
    from farmetric.apps.explorer.screens.opening import open_file
    from farmetric.apps.explorer.session import Session
    from farmetric.apps.server import listen, run_app

    listener, address = listen("127.0.0.1", port)
    scratch = tempfile.TemporaryDirectory(prefix="farmetric-", ignore_cleanup_errors=True)
    with listener, scratch as folder, closing(Session(Path(folder))) as session:
        if path is not None:
            open_file(session, FileChoice(file=session.add_file(Path(path))))

        gate = TokenGate(create_app(session))

        def on_ready() -> None:
            say(f"Exploring at {address}{gate.path} (Ctrl-C stops it; save any new model first).")
            if opens_browser:
                # A browser that runs in the terminal would block this thread until it ends.
                launch_url = address + gate.launch_path
                threading.Thread(target=webbrowser.open, args=[launch_url], daemon=True).start()

        run_app(gate, listener, on_ready, grace_seconds=1)
