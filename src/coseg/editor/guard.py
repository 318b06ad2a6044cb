"""Lets through only small requests from this user's own page."""

import hmac
import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BODY_LIMIT = 1_000_000
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """The token is the first part of every path. A cookie would go to all ports of this host."""

    def __init__(self, app: ASGIApp, key: str, port: int) -> None:
        self._app, self._key, self._salt = app, key, secrets.token_hex(16)
        self.token = hmac.digest(key.encode(), f"{port}:{self._salt}".encode(), "sha256").hex()[:32]
        """It is new in each session. A tab that holds the key works it out from the public salt."""
        self.ticket: str | None = secrets.token_urlsafe(24)
        """Leads to the token once. Other users can read the command line that starts a browser."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if answer := self._own_answer(scope):
            await answer(scope, receive, send_with_headers)
        else:
            await self._app({**scope, "root_path": f"/{self.token}"}, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, given = headers.get("host", ""), (scope["path"] + "//").split("/")[1].encode()
        if not _LOOPBACK.fullmatch(host) or headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("Only the editor's own page may use it.", 403)
        if scope["path"] == "/salt":
            return PlainTextResponse(self._salt)
        if self.ticket and secrets.compare_digest(given, self.ticket.encode()):
            self.ticket = None
            return RedirectResponse(f"/{self.token}/")
        if not secrets.compare_digest(given, self.token.encode()):
            return PlainTextResponse("Open the address that coseg edit printed.", 403)
        if scope["path"] == f"/{self.token}/key":
            return PlainTextResponse(self._key)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > BODY_LIMIT:
            return PlainTextResponse(f"A request must state a size below {BODY_LIMIT} bytes.", 413)
        return None
