"""The routes of the metrics port, which only read."""

from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamclf_connectors.monitor import page, prometheus
from streamclf_connectors.monitor.status import ProcessStatus

_HEADERS = {"Cache-Control": "no-store", "Connection": "close", "X-Content-Type-Options": "nosniff"}


def application(status: ProcessStatus, max_classes: int) -> Starlette:
    """Starlette runs plain functions on other threads, so the probes never wait for those."""
    registry = prometheus.registry(status, max_classes)

    def view(_: Request) -> Response:
        return _response(msgspec.json.encode(page.live_view(status)), "application/json")

    def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return _response(encode(registry), content_type)

    async def probe(request: Request) -> Response:
        health = status.health()
        good = health.alive and (health.ready or request.scope["path"] == "/healthz")
        code = HTTPStatus.OK if good else HTTPStatus.SERVICE_UNAVAILABLE
        return _response(f"{health.detail}\n", code=code)

    routes = {
        "/": _live_page,
        "/view.json": view,
        "/metrics": metrics,
        "/healthz": probe,
        "/readyz": probe,
    }
    app = Starlette(
        routes=[Route(*each) for each in routes.items()], exception_handlers={404: _not_found}
    )
    app.router.redirect_slashes = False
    return app


def _live_page(request: Request) -> Response:
    headers = {"ETag": page.live_page_tag(), "Vary": "Accept-Encoding", "Cache-Control": "no-cache"}
    if headers["ETag"] in request.headers.get("If-None-Match", ""):
        return _response(b"", "text/html", HTTPStatus.NOT_MODIFIED, headers)
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        headers["Content-Encoding"] = "gzip"
        return _response(page.compressed_live_page(), "text/html", headers=headers)
    return _response(page.live_page(), "text/html", headers=headers)


async def _not_found(_request: Request, _error: Exception) -> Response:
    return _response("Try /, /metrics, /healthz or /readyz.\n", code=HTTPStatus.NOT_FOUND)


def _response(
    body: str | bytes,
    content_type: str = "text/plain",
    code: int = HTTPStatus.OK,
    headers: Mapping[str, str] | None = None,
) -> Response:
    return Response(body, code, {**_HEADERS, **(headers or {})}, content_type)
