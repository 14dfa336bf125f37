"""The server's settings, in a module that is quick to import for `--help`."""

from typing import Annotated

from msgspec import Meta, Struct

from streamclf.options import option

Port = Annotated[
    Annotated[int, Meta(ge=0, le=65_535)] | None,
    option("Serve /metrics, health checks and a live page here. 0 picks a free port.", "PORT"),
]


class MonitorSettings(Struct, frozen=True):
    metrics_port: Port = None
    metrics_host: Annotated[
        str,
        option(
            "The address to serve on. 0.0.0.0 opens it to other machines.", "ADDRESS", min_length=1
        ),
    ] = "127.0.0.1"
    metrics_classes: Annotated[
        int, option("How many of the commonest classes get metrics of their own.", ge=0)
    ] = 100


class ServiceMonitorSettings(MonitorSettings, frozen=True):
    """A service serves its metrics by default."""

    metrics_port: Port = 9464
