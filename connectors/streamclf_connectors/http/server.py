"""Runs the API with uvicorn, on a thread of its own."""

import asyncio
import errno
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from streamclf.errors import StreamclfError
from streamclf_connectors.http import limits
from streamclf_connectors.http.settings import ApiSettings

_CAUSE = b'{"error":"Too many connections are open. Try again."}'
_TOO_MANY = (
    b"HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"
    b"Connection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(_CAUSE), _CAUSE)
)
_KEEP_ALIVE_SECONDS = 75
"""Longer than most proxies keep a connection, so that they are the ones to close it."""


@contextmanager
def serve(app: ASGIApp, settings: ApiSettings) -> Iterator[str]:
    """Serve until the block ends, and give the address."""
    # Its warnings are about single bad requests, so any client could fill the log with them.
    logging.getLogger("uvicorn").setLevel(logging.ERROR)
    config = uvicorn.Config(
        app,
        http=_CappedProtocol,
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=limits.MOST_CONNECTIONS,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    with _listen(settings) as listener:
        host, port = listener.getsockname()[:2]
        thread = Thread(target=server.run, args=([listener],), name="api", daemon=True)
        thread.start()
        try:
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            server.should_exit = True
            thread.join()


def _listen(settings: ApiSettings) -> socket.socket:
    host, port = settings.api_host.strip("[]"), settings.api_port or 0
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=limits.MOST_CONNECTIONS)
    except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded.
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            cause = f"Port {port} on {host} is in use. Choose another with --api-port."
        else:
            cause = f"Cannot serve the API on {host}: {error}. Check --api-host and --api-port."
        raise StreamclfError(cause) from error


class _CappedProtocol(H11Protocol):
    """At the cap, the connection that has gone longest without a request is sent away.

    So clients that are slow, or have no token, cannot lock the others out.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio leaves Nagle's algorithm on for a socket from `create_server`.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._idle_since = time.monotonic()
        if len(self.connections) > limits.MOST_CONNECTIONS:
            ours = (each for each in self.connections if isinstance(each, _CappedProtocol))
            idle = (each for each in ours if each.cycle is None or each.cycle.response_complete)
            min(idle, key=lambda each: each._idle_since)._send_away()

    def on_response_complete(self) -> None:
        self._idle_since = time.monotonic()
        super().on_response_complete()

    def shutdown(self) -> None:
        """A request whose body has yet to arrive is not waited for."""
        if self.cycle and self.cycle.more_body:
            self.transport.abort()
        else:
            super().shutdown()

    def _send_away(self) -> None:
        self.connections.discard(self)
        self.transport.write(_TOO_MANY)
        self.transport.abort()
