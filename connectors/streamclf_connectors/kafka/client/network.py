"""kafka-python's connections, made to follow the brokers as they leave and join the cluster.

A frozen broker keeps its sockets open, so the client would wait for one timeout after another.
"""

import random
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from kafka.errors import (
    KafkaConnectionError,
    KafkaTimeoutError,
    NodeNotReadyError,
    RequestTimedOutError,
    UnknownBrokerIdError,
)
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

_WATCH_EVERY = 0.5
_READ_BYTES = 1 << 20


class Network(KafkaNetClient):  # type: ignore[misc]
    """The connections of a kafka-python client, which takes this object as `kafka_client`."""

    def __init__(self, **options: Any) -> None:
        selector = _Selector(**options)
        super().__init__(selector, _Connections(selector, **options))

    @property
    def closed(self) -> bool:
        return bool(self._manager.closed)

    @property
    def partial_reads(self) -> int:
        """How many reads have completed no response."""
        return int(self._manager.partial_reads)

    def request(self, broker: int, request: Any) -> Any:
        """Send a request that the client has no method for, and wait for the response."""
        return self._manager.run(self._manager.send, request, broker)

    def watch_brokers(self, report: Callable[[set[int], str], None]) -> None:
        """Twice a second, report the ids of the live brokers and the address of a broker that
        answers.

        `report` is called on the client's thread, until the network is closed.
        """
        self._manager.call_soon(self._manager.watch_brokers, report)

    def disconnect_all_but(self, brokers: set[int]) -> None:
        """Fail the requests that wait on any other broker, so that the client retries."""
        with suppress(RuntimeError):  # It has just been closed.
            self._manager.call_soon(self._manager.disconnect_all_but, brokers)


class _Selector(NetworkSelector):  # type: ignore[misc]
    def run(self, *call: Any) -> Any:
        """Most polls end in a timeout, whose traceback forms a cycle with the callers' frames.

        The frames' records would stay in memory until a garbage collection, which counts objects
        and not bytes. So the cycle is broken.
        """
        try:
            return super().run(*call)
        except KafkaTimeoutError as error:
            error.__traceback__ = None
            raise KafkaTimeoutError(*error.args) from None


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """Read all that a socket has. The client reads 4 KB at a time, and then waits for the GIL."""
    chunks = []
    try:
        while chunk := transport._sock.recv(_READ_BYTES):
            chunks.append(chunk)
        failure = KafkaConnectionError("socket disconnected")
    except (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        failure = None
    except Exception as error:
        failure = KafkaConnectionError(error)
    return b"".join(chunks), failure


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    partial_reads = 0

    def get_connection(self, node_id: int | str, **options: Any) -> Any:
        """A broker that has just joined can be named as a leader before its address is known."""
        try:
            return super().get_connection(node_id, **options)
        except UnknownBrokerIdError:
            self.cluster.request_update()
            raise NodeNotReadyError(node_id) from None

    async def _connect(self, node: Any, connection: Any, **options: Any) -> None:
        """A request times out after a silence, and not while a slow link brings its response."""
        make_parser, time_out = connection.connection_made, connection._request_timed_out
        heard_at = 0.0

        def connection_made(transport: Any) -> None:
            make_parser(transport)
            connection.parser.receive_bytes = partial(receive, connection.parser.receive_bytes)

        def receive(parse: Callable[[bytes], list[Any]], data: bytes) -> list[Any]:
            nonlocal heard_at
            heard_at, responses = time.monotonic(), parse(data)
            self.partial_reads += not responses
            return responses

        def time_out_if_silent(future: Any, since: float, deadline: float) -> None:
            if heard_at <= since or future.is_done:
                time_out(future, since, deadline)
            else:
                last, later = heard_at, heard_at + deadline - since
                self._net.call_at(later, lambda: time_out_if_silent(future, last, later))

        connection.connection_made = connection_made
        connection._request_timed_out = time_out_if_silent
        await super()._connect(node, connection, **options)

    async def _build_transport(self, node: Any, timeout_at: float) -> Any:
        """The client sets no time limit on a TLS handshake."""
        building = self.call_soon(super()._build_transport, node, timeout_at)
        try:
            transport = await self.wait_for(building, max(timeout_at - time.monotonic(), 0) * 1000)
        except KafkaTimeoutError:
            raise RequestTimedOutError("no handshake in time") from None
        transport._sock_recv = partial(_receive, transport)
        return transport

    def disconnect_all_but(self, brokers: set[int]) -> None:
        for node_id, connection in list(self._conns.items()):
            broker = str(node_id).removeprefix("coordinator-")
            if broker.isdecimal() and int(broker) not in brokers:
                connection.close(KafkaConnectionError(f"broker {broker} has left the cluster"))

    async def watch_brokers(self, report: Callable[[set[int], str], None]) -> None:
        """Keep asking a random broker, without waiting for the answer, as the broker may hang."""

        def answered(broker: Any, metadata: Any) -> None:
            if live := {each.node_id for each in metadata.brokers}:
                self.cluster.update_metadata(metadata)
                self.cluster._coordinators.clear()  # The admin client would keep a stale one.
                host = f"[{broker.host}]" if ":" in broker.host else broker.host
                report(live, f"{host}:{broker.port}")

        while not self.closed:
            broker = random.choice(self.cluster.brokers())
            self.send(self.cluster.metadata_request(), broker.node_id).add_callback(
                answered, broker
            )
            await self._net.sleep(_WATCH_EVERY)
