"""The server's settings, in a module that is quick to import for `--help`."""

from typing import Annotated

from msgspec import Meta, Struct

Port = Annotated[
    Annotated[int, Meta(ge=0, le=65_535)] | None,
    Meta(
        description="Serve /metrics, health checks and a live page here. 0 picks a free port.",
        extra={"metavar": "PORT"},
    ),
]


class MonitorSettings(Struct, frozen=True):
    metrics_port: Port = None
    metrics_host: Annotated[
        str,
        Meta(
            min_length=1,
            description="The address to serve on. 0.0.0.0 opens it to other machines.",
            extra={"metavar": "ADDRESS"},
        ),
    ] = "127.0.0.1"
    metrics_classes: Annotated[
        int, Meta(ge=0, description="How many of the commonest classes get metrics of their own.")
    ] = 100


class ServiceMonitorSettings(MonitorSettings, frozen=True):
    """A service serves its metrics by default."""

    metrics_port: Port = 9464
