"""Refuse a request that lacks the token, names a foreign host, or is too large."""

import ipaddress
import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 10_000_000
# These paths say nothing of the model, and a browser or a health check cannot send a token.
_PUBLIC_PATHS = re.compile(r"/(health|docs|openapi\.json|static/[\w.-]+)")


@dataclass(frozen=True)
class Access:
    """This says who may ask the server, and what they may see.

    Attributes
    ----------
    is_local : bool
        Whether the server listens only on a loopback address.
    token : str or None
        The bearer token that clients must send.
    shows_rows : bool
        Whether replies may quote the model's stored rows.
    """

    is_local: bool
    token: str | None
    shows_rows: bool


def is_loopback(host: str) -> bool:
    """Tell whether a host name or an IP address can only mean this machine."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Guard:
    """This middleware refuses a request by its headers, before its body is read.

    A chunked body states no length, so it is refused once it has passed ``max_bytes``.
    """

    app: ASGIApp
    access: Access
    max_bytes: int = MAX_BODY_BYTES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._find_refusal(scope) if scope["type"] == "http" else None
        if refusal is not None:
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await reply(scope, receive, send)
            return
        n_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal n_bytes
            message = await receive()
            n_bytes += len(message.get("body", b""))
            if n_bytes > self.max_bytes:
                raise self._too_large_error()
            return message

        await self.app(scope, receive_within_limit, send)

    def _find_refusal(self, scope: Scope) -> HTTPException | None:
        """Return the first reason to refuse a request, or None."""
        headers = Headers(scope=scope)
        token = self.access.token
        if token is None:
            # In DNS rebinding, a web page points its own name at this machine, but cannot change
            # the Host header. It lacks the token too, so with one any name will do, as a proxy's.
            if self.access.is_local and not is_loopback(_host_name(headers)):
                return HTTPException(
                    400,
                    "The Host header must name this machine, as localhost or 127.0.0.1 does. "
                    "Behind a proxy, `farmetric serve` needs FARMETRIC_TOKEN.",
                )
        elif not _PUBLIC_PATHS.fullmatch(scope["path"]) and not _has_token(headers, token):
            return HTTPException(
                401,
                "The Authorization header must be `Bearer` and the server's token.",
                {"WWW-Authenticate": "Bearer"},
            )
        if int(headers.get("content-length", 0)) > self.max_bytes:
            return self._too_large_error()
        return None

    def _too_large_error(self) -> HTTPException:
        return HTTPException(
            413,
            f"The body is over the limit of {self.max_bytes:,} bytes. Send fewer rows at a time.",
        )


def _host_name(headers: Headers) -> str:
    """Return the Host header without its port, and without the brackets of an IPv6 address."""
    without_port = re.sub(r":\d+$", "", headers.get("host", ""))
    return without_port.removeprefix("[").removesuffix("]")


def _has_token(headers: Headers, token: str) -> bool:
    """Tell whether a request bears this token. The comparison takes constant time."""
    scheme, _, given_token = headers.get("authorization", "").partition(" ")
    is_same = secrets.compare_digest(given_token.encode("latin-1").strip(), token.encode())
    return scheme.lower() == "bearer" and is_same
