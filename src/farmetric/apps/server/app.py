"""Define the server's routes. Their names and docstrings appear on the OpenAPI page."""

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
from farmetric.apps.server.guards import MAX_BODY_BYTES, Access, Guard
from farmetric.apps.server.schema import narrow_to_model
from farmetric.apps.server.watcher import ModelWatcher
from farmetric.data.tables.table import FEW_ROWS
from farmetric.questions.output_formats import to_json_value

_ERROR_MEANINGS = {
    400: "There is no token and the Host header names another machine, or the body is not text.",
    401: "The token is wrong or absent.",
    403: "Stored rows are shown only with --show-rows.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
    422: "A field is wrong, and the detail names it.",
}


def create_app(current: ModelWatcher, access: Access) -> FastAPI:
    """Return the web application that answers with the current model."""
    app = FastAPIOffline(
        title="farmetric",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        static_url="/static",
        servers=[{"url": "."}],
    )
    app.add_middleware(Guard, access=access)
    guarded = _guarded_route_options(access)

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return _json_reply({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def refuse_body(_: Request, error: RequestValidationError) -> Response:
        return _json_reply({"detail": _describe_first_fault(error)}, 422)

    @app.post("/predict", response_model=bodies.Results, **guarded)
    async def predict(body: bodies.Predict) -> Response:
        """Return the columns of `farmetric predict`, and for a full model each row's novelty."""
        served = current.model
        if len(body.rows) > FEW_ROWS or served.record.columns.encoding.embeddings:
            return await _answer_in_thread(questions.predict_rows, served, body, access.shows_rows)
        # Handing so little work to a thread takes longer than the work.
        return _json_reply(questions.predict_rows(served, body, access.shows_rows))

    @app.post("/explain", response_model=bodies.Results, **guarded)
    async def explain(body: bodies.Explain) -> Response:
        """Return each row's reasons, and every column's contribution.

        A full model's first fast request takes some seconds, to fit the surrogate trees.
        """
        return await _answer_in_thread(
            questions.explain_predictions, current.model, body, access.shows_rows, current.effort
        )

    @app.post("/similar", response_model=bodies.Results, **guarded)
    async def similar(body: bodies.Similar) -> Response:
        """Return the stored rows that are nearest to new or stored ones."""
        if not access.shows_rows:
            return _json_reply(
                {"detail": "This server shows no stored rows without --show-rows."}, 403
            )
        return await _answer_in_thread(questions.find_similar_rows, current.model, body)

    @app.get("/model", response_model=bodies.Description, **guarded)
    async def model() -> Response:
        """Describe what is predicted, and the columns that a row needs."""
        return _json_reply(questions.describe(current.model.summary))

    @app.get("/health", response_model=bodies.Health)
    async def health() -> Response:
        """Answer once a model is ready. This needs no token."""
        return _json_reply({"status": "ok", "stale": current.is_stale})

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

        def describe_api() -> dict[str, Any]:
            return narrow_to_model(general, current.model, access.shows_rows)

        app.openapi = describe_api  # type: ignore[method-assign]
    return app


def _guarded_route_options(access: Access) -> dict[str, Any]:
    """Return the arguments of a route that document its errors and its need for the token."""
    responses = {
        status: {"model": bodies.Refusal, "description": meaning}
        for status, meaning in _ERROR_MEANINGS.items()
    }
    dependencies = []
    if access.token is not None:
        # `Guard` checks the token. This only gives the OpenAPI page a field for it.
        dependencies.append(Depends(HTTPBearer(auto_error=False)))
    return {"responses": responses, "dependencies": dependencies}


async def _answer_in_thread(question: Callable[..., dict[str, Any]], *arguments: Any) -> Response:
    """Compute and serialise an answer in a worker thread, so that other requests need not wait."""
    return await run_in_threadpool(lambda: _json_reply(question(*arguments)))


def _json_reply(content: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(to_json_value(content)), status, media_type="application/json")


def _describe_first_fault(error: RequestValidationError) -> str:
    """Say where a body is invalid and why, without the input that FastAPI would send back."""
    fault = error.errors()[0]
    # The first step of a location is always "body".
    location = fault["loc"][1:]
    if fault["type"] == "json_invalid" or not location:
        return 'body: It must be a JSON object such as {"rows": [...]}, sent as application/json.'
    # A value is at such as rows.0.income, ids.0 or label. Further steps name a type that was tried.
    value_depth = {"rows": 3, "ids": 2}.get(location[0], 1)
    if len(location) <= value_depth:
        reason = fault["msg"]
    else:
        reason = "It must be a number, a text or a boolean"
    field = one_line(".".join(map(str, location[:value_depth])))
    return f"{field[:200]}: {reason}."
