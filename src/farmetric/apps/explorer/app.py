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

from farmetric._core.errors import InputError, Message, Option, message_of
from farmetric._core.notes import with_notes
from farmetric.apps.explorer.access import PAGE_HEADER, SameOriginGuard
from farmetric.apps.explorer.paging import PagedTable
from farmetric.apps.explorer.session import Confirmation, Session
from farmetric.apps.explorer.spelling import spell_for_page
from farmetric.apps.server.guards import Access, Guard
from farmetric.data.files import write_table
from farmetric.questions.output_formats import to_json_value

# By module of `screens`, the functions that the page may call. A module is imported at its first
# question, so that the first screen does not wait for the others.
_QUESTIONS = {
    "opening": ("state", "open_file", "open_fit", "discard_fit", "page"),
    "table": ("preview", "learn"),
    "colours": ("legend",),
    "map": ("places", "ids", "find", "remember", "group", "group_file"),
    "row": ("form", "answer", "reasons", "comparables", "changes"),
    "columns": ("columns",),
    "lists": ("segments", "segments_file", "suspects", "suspects_file"),
    "quality": ("scores", "decisions", "subgroups", "chosen", "chosen_file"),
    "new_rows": ("read", "listed", "places", "results_file"),
    "saving": ("model_file", "report_file"),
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

    @app.exception_handler(Confirmation)
    async def ask_first(_: Request, needed: Confirmation) -> Response:
        return JSONResponse({"question": needed.question, "discard": needed.key}, 428)

    @app.post("/api/upload")
    async def upload(request: Request, name: str) -> Response:
        """Store a file, and return its key. It is not read until a later question names that."""
        path = session.new_path(name)
        with path.open("wb") as stream:
            async for chunk in request.stream():
                stream.write(chunk)
        return JSONResponse({"file": session.add_file(path)})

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
    """Call a screen's function with the arguments that its annotations ask for."""
    question = getattr(import_module(f"farmetric.apps.explorer.screens.{screen}"), name)
    subject_type, body_type, *further_types = get_type_hints(question).values()
    subject = (
        session if subject_type is Session else session.workspace(request.headers[PAGE_HEADER])
    )
    arguments = [subject, body_type.model_validate_json(body)]
    if Session in further_types:
        arguments.append(session)
    answer = with_notes(question)(*arguments)
    if isinstance(answer.data, pd.DataFrame):
        return _download(session, lambda path: write_table(answer.data, path, bom=True))
    if callable(answer.data):
        return _download(session, answer.data)
    content = _for_page(session, {"notes": list(map(message_of, answer.notes))} | answer.data)
    return Response(json.dumps(to_json_value(content)), media_type="application/json")


def _for_page(session: Session, content: Any) -> Any:
    """Spell each message in an answer for the page, and give each table as its first page."""
    if isinstance(content, Message):
        return spell_for_page(content, session.folder)
    if isinstance(content, PagedTable):
        return content.page() | {"key": session.add_paged_table(content)}
    if isinstance(content, dict):
        return {name: _for_page(session, value) for name, value in content.items()}
    if isinstance(content, list) and any(isinstance(item, Message) for item in content):
        return [_for_page(session, item) for item in content]
    return content


def _download(session: Session, write: Callable[[Path], object]) -> Response:
    """Write a temporary file, and return a response that deletes it once it is sent."""
    path = session.new_path("download")
    # A download has no place for warnings, so they are collected and dropped.
    with_notes(write)(path)
    return FileResponse(path, background=BackgroundTask(shutil.rmtree, path.parent))


def _error_message(error: Exception) -> str:
    """Return an error's message. Of an invalid body, name only the first bad field."""
    if not isinstance(error, ValidationError):
        # A MemoryError usually has no message.
        return message_of(error) or "The machine ran out of memory. Use fewer rows or columns."
    fault = error.errors()[0]
    if fault["loc"][:1] != ("reading",):
        return "This address has a setting that cannot be used. Choose a screen from the tabs."
    advice = (
        " must be a whole number, from 0 up." if "skip_rows" in fault["loc"] else " is unknown."
    )
    return Message(Option(str(fault["loc"][-1])), advice)
