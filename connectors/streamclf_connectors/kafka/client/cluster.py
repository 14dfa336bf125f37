"""Connecting to a cluster, and making clients that can be closed without waiting on Kafka."""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from kafka import KafkaAdminClient
from kafka.errors import KafkaTimeoutError

from streamclf.errors import StreamclfError
from streamclf_connectors.kafka.client.admin import Admin, with_retries
from streamclf_connectors.kafka.client.consumer import Consumer
from streamclf_connectors.kafka.client.errors import translate_errors
from streamclf_connectors.kafka.client.link import Link
from streamclf_connectors.kafka.client.log import ClientLog
from streamclf_connectors.kafka.client.network import Network
from streamclf_connectors.kafka.client.options import ClientOptions
from streamclf_connectors.kafka.client.producer import Producer
from streamclf_connectors.kafka.client.timeouts import in_background
from streamclf_connectors.kafka.client.types import Cursor, Partition
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.settings import ConnectionSettings

log = logging.getLogger(__name__)

Client = TypeVar("Client", KafkaAdminClient, Consumer, Producer)

_PAUSE = 1.0


class Cluster:
    """The clients of a connection attempt, which follow the brokers that are alive."""

    def __init__(
        self, settings: ConnectionSettings, options: ClientOptions, link: Link, clients: ExitStack
    ) -> None:
        self.brokers, self.link = settings.brokers, link
        self._options = options
        self._clients = clients
        client_log = ClientLog()
        try:
            admin, network, self._live_address = self._first_to_answer(settings.addresses)
        except KafkaTimeoutError:
            raise client_log.why_unreachable(settings) from None
        clients.callback(network.close)
        self.admin = Admin(admin, network, self.brokers)
        self._networks = [network]
        network.watch_brokers(self._follow_brokers)

    def consumer(self, **options: Any) -> Consumer:
        """Return a consumer that reads committed records as bytes, and commits nothing itself."""
        consumer, network = self._new_client(Consumer, options)
        self._clients.callback(network.close)
        consumer.size_fetches_by(self.link.fetch_bytes)
        return consumer

    def producer(self, transactional_id: str | None = None, **options: Any) -> Producer:
        """Return a producer. With a transactional id, the id's last producer is fenced first."""
        producer, _ = self._new_client(Producer, options | {"transactional_id": transactional_id})
        self._clients.callback(producer.abandon)  # Its own thread closes the network.
        producer.brokers, producer.batch_records = self.brokers, self.link.batch_records
        if transactional_id:
            producer.fence()
        return producer

    def committed(self, group: str, partitions: Collection[Partition]) -> Cursor:
        """Return a group's offsets, once no open transaction could change the offsets."""

        def fetch() -> Cursor:
            # Unlike the admin client, a consumer waits for a new cluster's coordinator to come up.
            with self.consumer(group_id=group) as consumer:
                return Consumer.group_cursor(consumer, partitions)

        return with_retries(self.brokers, fetch)

    def _first_to_answer(self, addresses: list[str]) -> tuple[KafkaAdminClient, Network, str]:
        """Try all addresses at once. The client would pick one, and wait on a frozen broker."""

        def connect(address: str) -> tuple[KafkaAdminClient, Network, str]:
            return *self._connect(KafkaAdminClient, address, {}), address

        def discard(attempt: Future[tuple[KafkaAdminClient, Network, str]]) -> None:
            if not attempt.exception():
                attempt.result()[0].close()

        attempts = [in_background(partial(connect, address)) for address in addresses]
        for attempt in as_completed(attempts):
            if not attempt.exception():
                break
        for other in set(attempts) - {attempt}:
            other.add_done_callback(discard)
        return attempt.result()

    def _new_client(self, kind: type[Client], options: dict[str, Any]) -> tuple[Client, Network]:
        client, network = self._connect(kind, self._live_address, options)
        self._networks = [*(each for each in self._networks if not each.closed), network]
        return client, network

    def _connect(
        self, kind: type[Client], address: str, own: dict[str, Any]
    ) -> tuple[Client, Network]:
        """Connect a client. On failure, close the thread and sockets that the client leaves."""
        opened: list[Network] = []

        def open_network(**options: Any) -> Network:
            opened.append(Network(**options))
            return opened[0]

        options = self._options.of(kind, bootstrap_servers=address, **own)
        try:
            return kind(**options, kafka_client=open_network), opened[0]
        except BaseException:
            for network in opened:
                network.close()
            raise

    def _follow_brokers(self, live: set[int], address: str) -> None:
        self._live_address = address
        for network in self._networks:
            network.disconnect_all_but(live)


class Connector:
    """Connects, and paces the attempts: for a bounded time at start, and later without end."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self._settings = settings
        self._options = ClientOptions(settings)
        self._link = Link()
        self._give_up_at = math.inf
        self._starting = True

    @contextmanager
    def connect(self) -> Iterator[Cluster]:
        """Make one attempt, in which the client's errors become BrokerError or StreamclfError."""
        if self._starting:
            deadline = time.monotonic() + self._settings.connect_timeout
            self._give_up_at = min(self._give_up_at, deadline)
        if self._options.tokens:
            self._options.tokens.current()  # The client would only say that it cannot connect.
        with translate_errors(self._settings.brokers), ExitStack() as clients:
            yield Cluster(self._settings, self._options, self._link, clients)

    def keep_trying(self) -> None:
        """From now on, wait out any outage: the settings have proved right."""
        self._starting, self._give_up_at = False, math.inf

    def pause_after(self, error: BrokerError, goes_on: Callable[[], bool] = lambda: True) -> None:
        """Return when it is time for the next attempt, or as soon as `goes_on` says no."""
        next_at = time.monotonic() + max(_PAUSE, error.retry_after)
        if next_at > self._give_up_at:
            raise StreamclfError(
                f"{error} Gave up after {self._settings.connect_timeout:g} s: "
                f"check {error.settings}, or raise --connect-timeout."
            )
        log.warning("%s Trying again.", error)
        while (left := next_at - time.monotonic()) > 0 and goes_on():
            time.sleep(min(left, _PAUSE))
