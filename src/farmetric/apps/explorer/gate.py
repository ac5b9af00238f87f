"""Keep other users of the machine out, by a random token in the explorer's address."""

import secrets

from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_REFUSAL = "Open the whole address that `farmetric explore` printed, with its token."


class TokenGate:
    """Serve an app only under the path ``/TOKEN/``.

    The page's links are relative, so each of its requests carries the token. A cookie would not do:
    a browser sends it to every port of the machine, and so to other users' servers.

    Any user can list the arguments that a browser was started with. So the browser gets
    `launch_path`, which leads to `path` only once.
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
        given, slash, _ = scope["path"].removeprefix("/").partition("/")
        app: ASGIApp
        if _matches(given, self._token):
            app = self._app if slash else RedirectResponse(self.path)
        elif _matches(given, self._launch_token) and not self._is_launched:
            self._is_launched = True
            app = RedirectResponse(self.path)
        else:
            app = PlainTextResponse(_REFUSAL, 403)
        await app({**scope, "root_path": f"/{self._token}"}, receive, send)


def _matches(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())
