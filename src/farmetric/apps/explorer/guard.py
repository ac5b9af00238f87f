"""Only the explorer's own page may drive it, and that page may load only the explorer's files."""

from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    # Plotly writes its own styles.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
# Another site's form cannot send a header, and its script would first have to ask, in vain.
PAGE_HEADER = "x-farmetric"


@dataclass(frozen=True)
class OwnPage:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self.app
        if scope["type"] == "http" and scope["method"] not in ("GET", "HEAD"):
            headers = Headers(scope=scope)
            own = f"http://{headers.get('host')}"
            if PAGE_HEADER not in headers or headers.get("origin", own) != own:
                app = JSONResponse({"detail": "Only the explorer's own page may ask this."}, 403)
        await app(scope, receive, with_headers)
