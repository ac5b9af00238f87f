"""The routes. Every question is a POST with a JSON body, and a GET only ever gives the page."""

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

from farmetric._core.errors import InputError
from farmetric._core.notes import with_notes
from farmetric.apps.explorer.guard import PAGE_HEADER, OwnPage
from farmetric.apps.explorer.screens import saving
from farmetric.apps.explorer.session import Session
from farmetric.apps.explorer.spelling import for_the_page
from farmetric.apps.explorer.workspace import Workspace
from farmetric.apps.server.guards import Access, Guard
from farmetric.data.files import write_table
from farmetric.questions.output_formats import to_json_value

MOST_BYTES = 2_000_000_000
# By screen. A screen's module is loaded when it is asked, since the first does without the others.
# A question that returns a frame is a download.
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
_KEPT = {
    "model": saving.write_model,
    "model-with-all-columns": saving.write_model_with_all_columns,
    "report": saving.write_page,
}


def create_app(session: Session) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(OwnPage)
    app.add_middleware(Guard, access=Access(True, None, True), most_bytes=MOST_BYTES)

    def reply(content: dict[str, Any]) -> Response:
        def reworded(part: dict[str, Any]) -> None:
            if "notes" in part:
                part["notes"] = [for_the_page(each, session.folder) for each in part["notes"]]
            if "error" in part:
                part["error"] = for_the_page(part["error"], session.folder)

        for part in content, content.get("model"), content.get("fit"):
            reworded(part if isinstance(part, dict) else {})
        return Response(json.dumps(to_json_value(content)), media_type="application/json")

    def workspace(request: Request) -> Workspace:
        if request.headers[PAGE_HEADER] != (space := session.workspace).stamp:
            raise HTTPException(409, "Another model has been opened since. Reload this page.")
        return space

    def download(name: str, write: Callable[[Path], object]) -> Response:
        with_notes(write)(path := session.place(name))
        return FileResponse(path, background=BackgroundTask(shutil.rmtree, path.parent))

    async def refuse(_: Request, error: Exception) -> Response:
        message = str(error) or "The machine ran out of memory. Use fewer rows or columns."
        if isinstance(error, ValidationError):
            fault = error.errors()[0]
            message = f"{'.'.join(map(str, fault['loc'][-1:])) or 'body'}: {fault['msg']}."
        return JSONResponse({"detail": for_the_page(message, session.folder)}, 422)

    for kind in ValueError, OSError, ImportError, MemoryError:
        app.add_exception_handler(kind, refuse)

    @app.post("/api/state")
    def state() -> Response:
        return reply(session.state())

    @app.post("/api/cancel")
    def cancel() -> Response:
        session.close()
        return reply(session.state())

    @app.post("/api/upload")
    async def upload(request: Request, name: str, new_rows: bool = False) -> Response:
        path = session.place(name)
        with path.open("wb") as stream:
            async for chunk in request.stream():
                stream.write(chunk)
        if new_rows:
            session.new_rows = path
            return reply({})
        return reply({"screen": await run_in_threadpool(session.open, path)})

    @app.post("/api/save/{what}")
    def save(request: Request, what: str) -> Response:
        if what not in _KEPT:
            raise HTTPException(404)
        return download(what, lambda path: _KEPT[what](workspace(request), path))

    @app.post("/api/{screen}/{name}")
    async def ask(request: Request, screen: str, name: str) -> Response:
        if name not in _QUESTIONS.get(screen, ()):
            raise HTTPException(404)
        return await run_in_threadpool(answer, request, screen, name, await request.body())

    def answer(request: Request, screen: str, name: str, body: bytes) -> Response:
        question = getattr(import_module(f"farmetric.apps.explorer.screens.{screen}"), name)
        subject, form, _ = get_type_hints(question).values()
        found = with_notes(question)(
            session if subject is Session else workspace(request), form.model_validate_json(body)
        )
        if isinstance(found.data, pd.DataFrame):
            return download("rows.csv", lambda path: write_table(found.data, path, bom=True))
        return reply({"notes": list(map(str, found.notes))} | found.data)

    @app.get("/plotly.js")
    def plotly() -> Response:
        if (package := find_spec("plotly")) is None:
            raise InputError("The charts need the package plotly. Install farmetric again.")
        return FileResponse(Path(str(package.origin)).parent / "package_data" / "plotly.min.js")

    # Windows' registry can call scripts plain text, which a browser will not run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app
