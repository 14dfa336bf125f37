"""What the API and the metrics port take at most."""

from typing import NamedTuple

LARGEST_BODY = 16 << 20
MOST_MESSAGES = 10_000
"""In one request."""
MOST_BYTES_IN_HAND = 128 << 20
"""Of the bodies of all the requests that are being read or answered."""
MOST_CONNECTIONS = 256
BODY_SECONDS = 30.0
"""How long a body may take to arrive."""
READY_SECONDS = 10.0
"""How long a request waits for a service that is still starting."""


class PortRules(NamedTuple):
    """How a port treats its connections."""

    name: str
    """As in the flags `--NAME-host` and `--NAME-port`."""
    most_connections: int
    idle_seconds: int
    """How long a connection may stay open with no request being answered."""
    dual_stack: bool = False
    """Whether the host `::` takes IPv4 connections too."""


# Most proxies keep a connection for less time, so they are the ones to close it.
API_PORT = PortRules("api", MOST_CONNECTIONS, idle_seconds=75)
METRICS_PORT = PortRules("metrics", most_connections=64, idle_seconds=30, dual_stack=True)
