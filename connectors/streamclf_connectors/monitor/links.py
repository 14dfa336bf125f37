"""The links between the live page and the review page, which are on different ports."""

from ipaddress import ip_address
from typing import NamedTuple

from msgspec import Struct


class Address(NamedTuple):
    """Where a server listens."""

    host: str
    port: int

    @property
    def url(self) -> str:
        """How this machine reaches the server."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


class Link(Struct, frozen=True):
    """A link that `links.js` completes, since only the browser knows of a proxy in between."""

    url: str
    from_port: int | None = None
    """If given, `url` holds only for a browser that came straight to this port."""
    any_host: bool = False
    """Whether any host name that reaches the source reaches the target too."""


def link(url: str | None, source: Address | None, target: Address | None, path: str) -> Link | None:
    """A link to the URL that the user gave, or else to this path on the target's port."""
    if url:
        return Link(url)
    if not source or not target:
        return None
    any_host = ip_address(target.host).is_unspecified or target.host == source.host
    return Link(target.url + path, source.port, any_host)
