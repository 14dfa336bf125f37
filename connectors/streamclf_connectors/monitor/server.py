"""A read-only HTTP server for the metrics, the health checks and the live page."""

import errno
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Condition, Thread
from typing import Any

import msgspec
from prometheus_client.exposition import choose_encoder

from streamclf.errors import StreamclfError
from streamclf_connectors.monitor import page, prometheus
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 64
TEXT = "text/plain; charset=utf-8"
HTML = "text/html; charset=utf-8"
Response = tuple[HTTPStatus, str, bytes]


class PortInUseError(StreamclfError):
    """Another process is listening on the metrics port."""


@contextmanager
def serve(status: ProcessStatus, settings: MonitorSettings) -> Iterator[str | None]:
    """Serve until the block ends, and give the page's address. With no port, serve nothing."""
    if settings.metrics_port is None:
        yield None
        return
    with _listen(status, settings) as server:
        Thread(target=server.serve_forever, args=(0.1,), name="monitor", daemon=True).start()
        try:
            log.info("The live page is at %s and the metrics at %smetrics", server.url, server.url)
            yield server.url
        finally:
            server.shutdown()


def _listen(status: ProcessStatus, settings: MonitorSettings) -> "_Server":
    host, port = settings.metrics_host, settings.metrics_port
    try:
        return _Server(status, settings)
    except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded.
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise PortInUseError(
                f"Port {port} on {host} is in use. Choose another with --metrics-port."
            ) from error
        raise StreamclfError(
            f"Cannot serve metrics on {host}, port {port}: {error}. "
            "Check --metrics-host and --metrics-port."
        ) from error


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, status: ProcessStatus, settings: MonitorSettings) -> None:
        self.status = status
        self._connections: list[socket.socket] = []
        """Oldest first."""
        self._closing = Condition()
        self.metrics = prometheus.registry(status, settings.metrics_classes)
        host = settings.metrics_host.strip("[]")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, settings.metrics_port or 0), _Handler)
        authority = f"[{host}]" if ":" in host else host
        self.url = f"http://{authority}:{self.server_address[1]}/"

    def process_request(self, request: Any, client_address: Any) -> None:
        """At the cap, hang up on the oldest client, so that slow ones cannot lock a scrape out."""
        with self._closing:
            if len(self._connections) >= MOST_CONNECTIONS:
                with suppress(OSError):  # The client may have gone already.
                    self._connections[0].shutdown(socket.SHUT_RDWR)
                self._closing.wait_for(lambda: len(self._connections) < MOST_CONNECTIONS)
            self._connections.append(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        with self._closing:
            request.close()
            self._connections.remove(request)
            self._closing.notify()

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            log.exception("Could not answer a request on the metrics port")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30
    protocol_version = "HTTP/1.1"  # Chromium ignores an entity tag in 1.0.

    def do_GET(self) -> None:
        self.wfile.write(self._send_head())

    def do_HEAD(self) -> None:
        self._send_head()

    def _send_head(self) -> bytes:
        status, content_type, body = self._respond()
        self.send_response(status)
        if body and content_type == HTML and "gzip" in self.headers.get("Accept-Encoding", ""):
            body = page.compressed_live_page()
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Type", content_type)
        if status != HTTPStatus.NOT_MODIFIED:
            self.send_header("Content-Length", str(len(body)))
        if content_type == HTML:
            self.send_header("ETag", page.live_page_tag())
            self.send_header("Vary", "Accept-Encoding")
        self.send_header("Cache-Control", "no-cache" if content_type == HTML else "no-store")
        self.send_header("Connection", "close")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        return body

    def _respond(self) -> Response:
        status = self.server.status
        match self.path.partition("?")[0]:
            case "/" if page.live_page_tag() in self.headers.get("If-None-Match", ""):
                return HTTPStatus.NOT_MODIFIED, HTML, b""
            case "/":
                return HTTPStatus.OK, HTML, page.live_page()
            case "/view.json":
                return (
                    HTTPStatus.OK,
                    "application/json",
                    msgspec.json.encode(page.live_view(status)),
                )
            case "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                return HTTPStatus.OK, content_type, encode(self.server.metrics)
            case "/healthz":
                health = status.health()
                return _probe_response(health.alive, health.detail)
            case "/readyz":
                health = status.health()
                return _probe_response(health.alive and health.ready, health.detail)
        return HTTPStatus.NOT_FOUND, TEXT, b"Try /, /metrics, /healthz or /readyz.\n"

    def log_message(self, format: str, *args: object) -> None:
        log.debug(format, *args)


def _probe_response(good: bool, detail: str) -> Response:
    return HTTPStatus.OK if good else HTTPStatus.SERVICE_UNAVAILABLE, TEXT, f"{detail}\n".encode()
