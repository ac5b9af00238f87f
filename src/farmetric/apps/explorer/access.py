"""Keep other users of the machine, and other web sites, out of the explorer.

`TokenGate` stops the users, by a random token in the address. `SameOriginGuard` stops the sites.
"""

import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The page sends this header with every request. Another site's form cannot set a header, and its
# script would need a CORS preflight, which is never granted.
PAGE_HEADER = "x-farmetric"

_SECURITY_HEADERS = {
    # Plotly writes inline styles.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_TOKEN_REFUSAL = "Open the whole address that `farmetric explore` printed, with its token."


class TokenGate:
    """Serve an app only under the path ``/TOKEN/``.

    The page's links are relative, so each of its requests carries the token. A cookie would not do:
    a browser sends it to every port of the machine, and so to other users' servers.

    Any user can list the arguments that a browser was started with. So the browser gets
    `launch_path`, which redirects to `path` only once.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._token = secrets.token_hex(24)
        self._launch_token = secrets.token_hex(24)
        self._is_launched = False
        self.path = f"/{self._token}/"
        self.launch_path = f"/{self._launch_token}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        given_token, slash, _ = scope["path"].removeprefix("/").partition("/")
        responder: ASGIApp
        if _is_same_token(given_token, self._token):
            responder = self._app if slash else RedirectResponse(self.path)
        elif _is_same_token(given_token, self._launch_token) and not self._is_launched:
            self._is_launched = True
            responder = RedirectResponse(self.path)
        else:
            responder = PlainTextResponse(_TOKEN_REFUSAL, 403)
        await responder({**scope, "root_path": f"/{self._token}"}, receive, send)


def _is_same_token(given: str, token: str) -> bool:
    """Compare two tokens in constant time."""
    return secrets.compare_digest(given.encode(), token.encode())


@dataclass(frozen=True)
class SameOriginGuard:
    """This middleware lets only the explorer's page post, and lets it load only its own files."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        responder = self.app
        needs_check = scope["type"] == "http" and scope["method"] not in ("GET", "HEAD")
        if needs_check and not _is_from_the_page(Headers(scope=scope)):
            responder = JSONResponse({"detail": "Only the explorer's own page may ask this."}, 403)
        await responder(scope, receive, send_with_headers)


def _is_from_the_page(headers: Headers) -> bool:
    """Tell whether a request has the page's header, and names no other origin."""
    page_origin = f"http://{headers.get('host')}"
    return PAGE_HEADER in headers and headers.get("origin", page_origin) == page_origin
