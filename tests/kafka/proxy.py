"""A link between a service and the test's own brokers, which can be slowed or cut."""

import socket
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Lock, Thread

_FETCH = (1).to_bytes(2)
_PACKET = 4096


class _Lane:
    """One direction of the link. All connections share its `rate`, in bytes a second."""

    def __init__(self):
        self.rate, self._free_at, self._lock = None, 0.0, Lock()

    def carry(self, size):
        if rate := self.rate:
            with self._lock:
                self._free_at = arrival = max(self._free_at, time.monotonic()) + size / rate
            time.sleep(max(arrival - time.monotonic(), 0))


class _Connection(StreamRequestHandler):
    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError), self._socks5_connect() as broker:
            broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            Thread(
                target=self._forward, args=[broker, self.request, self.server.down], daemon=True
            ).start()
            self._forward(self.request, broker, self.server.up)

    def _socks5_connect(self):
        self.request.recv(_PACKET)
        self.request.sendall(b"\5\0")
        port = int.from_bytes(self.request.recv(_PACKET)[-2:])
        if port not in self.server.brokers:
            raise ConnectionRefusedError
        broker = socket.create_connection(self.server.brokers[port])
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        return broker

    def _forward(self, source, sink, lane):
        link = self.server
        with suppress(OSError):
            while data := source.recv(_PACKET if lane.rate else 1 << 16):
                is_fetch = lane is link.up and data[4:6] == _FETCH
                while link.is_cut or (is_fetch and link.starved and link.starved.encode() in data):
                    time.sleep(0.05)
                lane.carry(len(data))
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Proxy(ThreadingTCPServer):
    """A SOCKS5 proxy on loopback. Whatever it holds back it delivers late, as TCP would.

    While `is_cut`, sockets stay open and nothing passes. `starved` names a topic, and does that
    only to the fetches from it.
    """

    daemon_threads, request_queue_size = True, 64

    def __init__(self, brokers):
        super().__init__(("127.0.0.1", 0), _Connection)
        addresses = (each.rpartition(":") for each in brokers.split(","))
        self.brokers = {int(port): (host, int(port)) for host, _, port in addresses}
        self.up, self.down, self.is_cut, self.starved = _Lane(), _Lane(), False, None
        self.flags = "--kafka-option", f"proxy_url=socks5://127.0.0.1:{self.server_address[1]}"
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *details):
        self.is_cut, self.starved = False, None
        self.shutdown()
        super().__exit__(*details)
