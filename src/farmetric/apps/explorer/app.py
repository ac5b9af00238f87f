"""Define the explorer's routes.

Every question is a POST with a JSON body. A GET only ever returns one of the page's files.
"""

import json
import mimetypes
import shutil
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_type_hints

import pandas as pd
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.background import BackgroundTask

from farmetric._core.errors import InputError, message_of
from farmetric._core.notes import with_notes
from farmetric.apps.explorer.access import PAGE_HEADER, SameOriginGuard
from farmetric.apps.explorer.screens import saving
from farmetric.apps.explorer.session import Session
from farmetric.apps.explorer.spelling import spell_for_page
from farmetric.apps.explorer.workspace import Workspace
from farmetric.apps.server.guards import Access, Guard
from farmetric.data.files import write_table
from farmetric.questions.output_formats import to_json_value

# By module of `screens`, the functions that the page may call. A module is imported at its first
# question, so that the first screen does not wait for the others.
_QUESTIONS = {
    "table": ("preview", "learn"),
    "colours": ("legend",),
    "map": ("places", "ids", "remember", "group", "group_file"),
    "row": ("form", "answer", "reasons", "changes"),
    "columns": ("columns",),
    "lists": ("segments", "segments_file", "suspects", "suspects_file"),
    "quality": ("scores", "subgroups", "chosen", "chosen_file"),
    "new_rows": ("read", "listed", "places", "results_file"),
}
# By the last part of ``/api/save/...``, the function that writes the file.
_FILE_WRITERS = {
    "model": saving.save_model,
    "model-with-all-columns": saving.save_model_with_all_columns,
    "report": saving.save_report,
}


def create_app(session: Session, *, max_upload_bytes: int = 2_000_000_000) -> FastAPI:
    """Return the web application that serves the page and answers its questions."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(SameOriginGuard)
    access = Access(is_local=True, token=None, shows_rows=True)
    app.add_middleware(Guard, access=access, max_bytes=max_upload_bytes)

    async def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": spell_for_page(_error_message(error), session.folder)}, 422)

    for error_type in (ValueError, OSError, ImportError, MemoryError):
        app.add_exception_handler(error_type, refuse)

    @app.post("/api/state")
    def state() -> Response:
        return _json_reply(session, session.state())

    @app.post("/api/cancel")
    def cancel() -> Response:
        session.cancel_fit()
        return _json_reply(session, session.state())

    @app.post("/api/upload")
    async def upload(request: Request, name: str, new_rows: bool = False) -> Response:
        """Store a file. Open it, unless it has new rows, which a later question reads."""
        path = session.new_path(name)
        with path.open("wb") as stream:
            async for chunk in request.stream():
                stream.write(chunk)
        if new_rows:
            session.new_rows_file = path
            return _json_reply(session, {})
        next_screen = await run_in_threadpool(session.open, path)
        return _json_reply(session, {"screen": next_screen})

    @app.post("/api/save/{what}")
    def save(request: Request, what: str) -> Response:
        if what not in _FILE_WRITERS:
            raise HTTPException(404)
        write = _FILE_WRITERS[what]
        return _download(session, what, lambda path: write(_workspace_of(session, request), path))

    @app.post("/api/{screen}/{name}")
    async def ask(request: Request, screen: str, name: str) -> Response:
        if name not in _QUESTIONS.get(screen, ()):
            raise HTTPException(404)
        body = await request.body()
        return await run_in_threadpool(_answer, session, request, screen, name, body)

    @app.get("/plotly.js")
    def plotly() -> Response:
        package = find_spec("plotly")
        if package is None:
            raise InputError("The charts need the package plotly. Install farmetric again.")
        return FileResponse(Path(str(package.origin)).parent / "package_data" / "plotly.min.js")

    # Windows' registry can call scripts plain text, which a browser will not run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _answer(session: Session, request: Request, screen: str, name: str, body: bytes) -> Response:
    """Call a screen's function with the two arguments that its annotations ask for."""
    question = getattr(import_module(f"farmetric.apps.explorer.screens.{screen}"), name)
    subject_type, body_type, *_ = get_type_hints(question).values()
    subject = session if subject_type is Session else _workspace_of(session, request)
    answer = with_notes(question)(subject, body_type.model_validate_json(body))
    if isinstance(answer.data, pd.DataFrame):
        return _download(session, "rows.csv", lambda path: write_table(answer.data, path, bom=True))
    notes = [message_of(note) for note in answer.notes]
    return _json_reply(session, {"notes": notes} | answer.data)


def _workspace_of(session: Session, request: Request) -> Workspace:
    """Return the open model, provided that it is the one which the requesting page shows."""
    workspace = session.workspace
    if request.headers[PAGE_HEADER] != workspace.stamp:
        raise HTTPException(409, "Another model has been opened since. Reload this page.")
    return workspace


def _json_reply(session: Session, content: dict[str, Any]) -> Response:
    """Return the content as JSON, with its notes and errors spelled for the page."""
    for section in (content, content.get("model"), content.get("fit")):
        if not isinstance(section, dict):
            continue
        if "notes" in section:
            section["notes"] = [spell_for_page(note, session.folder) for note in section["notes"]]
        if "error" in section:
            section["error"] = spell_for_page(section["error"], session.folder)
    return Response(json.dumps(to_json_value(content)), media_type="application/json")


def _download(session: Session, name: str, write: Callable[[Path], object]) -> Response:
    """Write a temporary file, and return a response that deletes it once it is sent."""
    path = session.new_path(name)
    # A download has no place for warnings, so they are collected and dropped.
    with_notes(write)(path)
    return FileResponse(path, background=BackgroundTask(shutil.rmtree, path.parent))


def _error_message(error: Exception) -> str:
    """Return an error's message. Of an invalid body, name only the first bad field."""
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        field = str(fault["loc"][-1]) if fault["loc"] else ""
        return f"{field or 'body'}: {fault['msg']}."
    # A MemoryError usually has no message.
    return message_of(error) or "The machine ran out of memory. Use fewer rows or columns."
