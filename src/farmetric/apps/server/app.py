"""The routes."""

import json
from collections.abc import Callable
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from farmetric import __version__
from farmetric._core.errors import InputError
from farmetric._core.wording import one_line
from farmetric.apps.server import bodies, questions
from farmetric.apps.server.current import Current
from farmetric.apps.server.guards import MOST_BYTES, Access, Guard
from farmetric.apps.server.schema import narrowed
from farmetric.data.tables.table import FEW_ROWS
from farmetric.questions.output_formats import to_json_value

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    code: {"model": bodies.Refusal, "description": meaning}
    for code, meaning in {
        400: "There is no token and the Host header names another machine, or the body is no text.",
        401: "The token is wrong or absent.",
        403: "Stored rows are shown only with --show-rows.",
        413: f"The body is over {MOST_BYTES:,} bytes.",
        422: "A field is wrong, and the detail names it.",
    }.items()
}


def create_app(current: Current, access: Access) -> FastAPI:
    app = FastAPIOffline(
        title="farmetric",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        static_url="/static",
        servers=[{"url": "."}],
    )
    app.add_middleware(Guard, access=access)
    # The guard checks the token. This gives the page a field for it.
    bearer = [Depends(HTTPBearer(auto_error=False))] * (access.token is not None)
    guarded: dict[str, Any] = {"responses": _PROBLEMS, "dependencies": bearer}

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return _json({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def refuse_body(_: Request, error: RequestValidationError) -> Response:
        return _json({"detail": _first_fault(error)}, 422)

    @app.post("/predict", response_model=bodies.Results, **guarded)
    async def predict(body: bodies.Predict) -> Response:
        """The columns of `farmetric predict`, and for a full model each row's novelty."""
        saved = current.saved
        if len(body.rows) > FEW_ROWS or saved.record.columns.encoding.embeddings:
            return await _aside(questions.predictions, saved, body, access.shows_rows)
        # Handing so little work to a thread takes longer than the work.
        return _json(questions.predictions(saved, body, access.shows_rows))

    @app.post("/explain", response_model=bodies.Results, **guarded)
    async def explain(body: bodies.Explain) -> Response:
        """Each row's reasons, and every column's contribution.

        A full model's first fast answer takes some seconds, in which its trees are taught.
        """
        return await _aside(
            questions.explanations, current.saved, body, access.shows_rows, current.effort
        )

    @app.post("/similar", response_model=bodies.Results, **guarded)
    async def similar(body: bodies.Similar) -> Response:
        """The stored rows that are nearest to new or stored ones."""
        if not access.shows_rows:
            return _json({"detail": "This server shows no stored rows without --show-rows."}, 403)
        return await _aside(questions.similar_rows, current.saved, body)

    @app.get("/model", response_model=bodies.Description, **guarded)
    async def model() -> Response:
        """What is predicted, and the columns that a row needs."""
        return _json(questions.describe(current.summary))

    @app.get("/health", response_model=bodies.Health)
    async def health() -> Response:
        """It answers once a model is ready, and needs no token."""
        return _json({"status": "ok", "stale": current.is_stale})

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        # Relative addresses also work under a proxy's path prefix.
        return get_swagger_ui_html(
            title=app.title,
            openapi_url="openapi.json",
            swagger_js_url="static/swagger-ui-bundle.js",
            swagger_css_url="static/swagger-ui.css",
            swagger_favicon_url="static/favicon.png",
            # The page would otherwise ask a public service to validate it.
            swagger_ui_parameters={"validatorUrl": None},
        )

    # The description is open to all, so behind a token it says nothing of the model.
    if access.token is None:
        general = app.openapi()
        app.openapi = lambda: narrowed(general, current.saved, access.shows_rows)  # type: ignore[method-assign]
    return app


async def _aside(question: Callable[..., dict[str, Any]], *arguments: Any) -> Response:
    return await run_in_threadpool(lambda: _json(question(*arguments)))


def _json(content: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(to_json_value(content)), status, media_type="application/json")


def _first_fault(error: RequestValidationError) -> str:
    """Its place and its reason, without the input that FastAPI would send back."""
    fault = error.errors()[0]
    place = fault["loc"][1:]
    if fault["type"] == "json_invalid" or not place:
        return 'body: It must be a JSON object such as {"rows": [...]}, sent as application/json.'
    # Past a cell or a name, the place goes on to each of the types that were tried.
    depth = {"rows": 3, "ids": 2}.get(place[0], 1)
    reason = fault["msg"] if len(place) <= depth else "It must be a number, a text or a boolean"
    return f"{one_line('.'.join(map(str, place[:depth])))[:200]}: {reason}."
