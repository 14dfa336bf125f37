"""Opens the read-only port of the metrics, the health checks and the live page."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from streamclf_connectors.http.limits import METRICS_PORT
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)


@contextmanager
def serve(status: ProcessStatus, settings: MonitorSettings) -> Iterator[str | None]:
    """Serve until the block ends, and give the page's address. With no port, serve nothing."""
    if settings.metrics_port is None:
        yield None
        return
    # Imported late, so that a command which serves nothing starts sooner.
    from streamclf_connectors.http import server
    from streamclf_connectors.monitor.app import application

    app = application(status, settings.metrics_classes)
    with server.serve(app, settings.metrics_host, settings.metrics_port, METRICS_PORT) as address:
        status.address, url = address, f"{address.url}/"
        log.info("The live page is at %s and the metrics at %smetrics", url, url)
        yield url
