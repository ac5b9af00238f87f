"""Who may ask, and how much."""

import ipaddress
import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 10_000_000
# They say nothing of the model, and a browser or a probe cannot send a token.
_OPEN = re.compile(r"/(health|docs|openapi\.json|static/[\w.-]+)")


@dataclass(frozen=True)
class Access:
    is_local: bool
    token: str | None
    shows_rows: bool


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Guard:
    """Middleware that answers a refused request before its body is read."""

    app: ASGIApp
    access: Access
    most_bytes: int = MOST_BYTES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            headers = {"WWW-Authenticate": "Bearer"} if refusal[0] == 401 else None
            await JSONResponse({"detail": refusal[1]}, refusal[0], headers)(scope, receive, send)
            return
        size = 0

        async def counted() -> Message:
            """A chunked body states no length."""
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > self.most_bytes:
                raise HTTPException(*self._too_large)
            return message

        await self.app(scope, counted, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers, token = Headers(scope=scope), self.access.token
        # A web page can point its own name at this machine, but cannot change this header. It lacks
        # the token too, so with one any name will do, such as a proxy's public one.
        host = re.sub(r":\d+$", "", headers.get("host", "")).removeprefix("[").removesuffix("]")
        if self.access.is_local and token is None and not is_loopback(host):
            return 400, (
                "The Host header must name this machine, as localhost or 127.0.0.1 does. "
                "Behind a proxy, `farmetric serve` needs FARMETRIC_TOKEN."
            )
        if token is not None and not _OPEN.fullmatch(scope["path"]):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(given.encode("latin-1").strip(), token.encode())
            if scheme.lower() != "bearer" or not is_right:
                return 401, "The Authorization header must be `Bearer` and the server's token."
        return self._too_large if int(headers.get("content-length", 0)) > self.most_bytes else None

    @property
    def _too_large(self) -> tuple[int, str]:
        return (
            413,
            f"The body is over the limit of {self.most_bytes:,} bytes. Send fewer rows at a time.",
        )
