"""Runs an application with uvicorn, on a thread of its own: the API, or the metrics port."""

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

from streamclf.errors import PortInUseError, StreamclfError
from streamclf_connectors.http.limits import PortRules
from streamclf_connectors.monitor.links import Address

_CAUSE = b'{"error":"Too many connections are open. Try again."}'
_TOO_MANY = (
    b"HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"
    b"Connection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(_CAUSE), _CAUSE)
)


@contextmanager
def serve(app: ASGIApp, host: str, port: int, rules: PortRules) -> Iterator[Address]:
    """Serve until the block ends, and give the address. Port 0 picks a free port."""

    class Protocol(_CappedProtocol):
        most_connections = rules.most_connections

    # Its warnings are about single bad requests, so any client could fill the log with them.
    logging.getLogger("uvicorn").setLevel(logging.ERROR)
    config = uvicorn.Config(
        app,
        http=Protocol,
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=rules.most_connections,
        timeout_keep_alive=rules.idle_seconds,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    with _listen(host.strip("[]"), port, rules) as listener:
        address = Address(*listener.getsockname()[:2])
        thread = Thread(target=server.run, args=([listener],), name=rules.name, daemon=True)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int, rules: PortRules) -> socket.socket:
    is_ipv6, flag = ":" in host, f"--{rules.name}"
    try:
        return socket.create_server(
            (host, port),
            family=socket.AF_INET6 if is_ipv6 else socket.AF_INET,
            backlog=rules.most_connections,
            dualstack_ipv6=is_ipv6 and rules.dual_stack and socket.has_dualstack_ipv6(),
        )
    except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded.
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            cause = f"Port {port} on {host} is in use. Choose another with {flag}-port."
            raise PortInUseError(cause) from error
        cause = f"Cannot serve on {host}, port {port}: {error}. Check {flag}-host and {flag}-port."
        raise StreamclfError(cause) from error


class _CappedProtocol(H11Protocol):
    """At the cap, the connection that has gone longest without a request is sent away.

    So clients that are slow, or have no token, cannot lock the others out.
    """

    most_connections: int
    _idle_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio leaves Nagle's algorithm on for a socket from `create_server`.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._become_idle()
        if len(self.connections) > self.most_connections:
            ours = (each for each in self.connections if isinstance(each, _CappedProtocol))
            idle = (each for each in ours if each._is_idle())
            min(idle, key=lambda each: each._idle_since)._send_away()

    def on_response_complete(self) -> None:
        self._idle_timer.cancel()
        self._become_idle()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """A request whose body has yet to arrive is not waited for."""
        if self.cycle and self.cycle.more_body:
            self.transport.abort()
        else:
            super().shutdown()

    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _become_idle(self) -> None:
        """uvicorn's own timer misses a client that never ends its headers, or reads no answer."""
        self._idle_since = time.monotonic()
        # A second later than that timer, which closes a connection in good order.
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive + 1, self._drop_if_idle)

    def _drop_if_idle(self) -> None:
        if self._is_idle():
            self.transport.abort()

    def _send_away(self) -> None:
        self.connections.discard(self)
        self.transport.write(_TOO_MANY)
        self.transport.abort()
