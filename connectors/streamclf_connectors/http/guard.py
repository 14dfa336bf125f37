"""What every request goes through: the token, the limits on bodies, and errors as JSON."""

import asyncio
import hmac
import logging
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamclf.errors import StateError
from streamclf_connectors.http import limits, page
from streamclf_connectors.http.roles import Caller
from streamclf_connectors.http.tokens import Tokens
from streamclf_connectors.monitor.status import ProcessStatus

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_USUAL_CODES = (200, 400, 401, 403, 413, 429, 500, 503)
_CHALLENGE = {"WWW-Authenticate": "Bearer"}

log = logging.getLogger(__name__)


def json_response(
    content: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> Response:
    """Bytes are taken to be JSON already."""
    body = content if isinstance(content, bytes) else msgspec.json.encode(content)
    return Response(body, status, {**_HEADERS, **(headers or {})}, "application/json")


def error_response(error: HTTPException) -> Response:
    return json_response({"error": error.detail}, error.status_code, error.headers)


def page_response(
    status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> Response:
    html, own = page.review_page()
    return Response(html, status, {**_HEADERS, **own, **(headers or {})}, "text/html")


class Guard:
    """Lets a request through only with a token, and puts its "caller" and "body" in the scope.

    No cookie is ever read, so another site's page has no session to use.
    """

    def __init__(
        self, app: ASGIApp, token: str, named: Tokens, has_page: bool, status: ProcessStatus
    ) -> None:
        self._app, self._token, self._named, self._has_page = app, token.encode(), named, has_page
        self._status, self._bytes_in_hand = status, 0
        for code in _USUAL_CODES:  # Since `increase()` misses a series' first value.
            status.responded(code, 0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._status.responded(int(message["status"]))
            await send(message)

        await self._respond(scope, receive, counting)

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._has_page and (scope["method"], scope["path"]) == ("GET", "/review/"):
            return await RedirectResponse("../review")(scope, receive, send)
        if not (caller := self._caller(Headers(scope=scope))):
            return await self._refusal(scope)(scope, receive, send)
        body = bytearray()
        try:
            await self._read(Request(scope, receive), body)
            await self._app({**scope, "caller": caller, "body": bytes(body)}, receive, send)
        except HTTPException as error:
            await error_response(error)(scope, receive, send)
        except ClientDisconnect:
            pass
        finally:
            self._bytes_in_hand -= len(body)
        return None

    def _caller(self, headers: Headers) -> Caller | None:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if hmac.compare_digest(token.strip().encode("latin-1"), self._token):
            return Caller(None, "admin")
        try:
            named = self._named.find(token.strip())
        except StateError as error:
            log.warning("%s", error)
            return None
        return Caller(named.name, named.role) if named else None

    def _refusal(self, scope: Scope) -> Response:
        # A browser cannot add the header to a visit. The page has no data, and asks for it.
        if self._has_page and scope["method"] == "GET" and scope["path"] in ("/", "/review"):
            return page_response(HTTPStatus.UNAUTHORIZED, _CHALLENGE)
        cause = "Send the API's token in the header 'Authorization: Bearer TOKEN'."
        return error_response(HTTPException(HTTPStatus.UNAUTHORIZED, cause, _CHALLENGE))

    async def _read(self, request: Request, body: bytearray) -> None:
        self._check_room(0, int(request.headers.get("Content-Length", 0)))
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                async for chunk in request.stream():
                    self._check_room(len(body), len(chunk))
                    body += chunk
                    self._bytes_in_hand += len(chunk)
        except TimeoutError:
            cause = f"The body did not arrive within {limits.BODY_SECONDS:g} s."
            raise HTTPException(
                HTTPStatus.REQUEST_TIMEOUT, cause, {"Connection": "close"}
            ) from None

    def _check_room(self, read: int, more: int) -> None:
        if read + more > limits.LARGEST_BODY:
            cause = f"The body is over {limits.LARGEST_BODY:,} bytes. Send less at a time."
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)
        if self._bytes_in_hand + more > limits.MOST_BYTES_IN_HAND:
            cause = "Too many large requests are under way. Try again."
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, cause, {"Retry-After": "1"})
