"""The demo of the review page: a `serve` on a temporary state, filled with synthetic tickets."""

import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from streamclf.messages import MessageSettings
from streamclf.service.health import ProbeSettings, ProcessHealth
from streamclf.service.runtime import ServiceRuntime
from streamclf.settings import ModelSettings, PipelineSettings
from streamclf.state import State
from streamclf_connectors.http.service import HttpService
from streamclf_connectors.http.settings import ApiSettings
from streamclf_connectors.inbox import Submission
from streamclf_connectors.monitor.server import serve
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import ProcessStatus
from streamclf_connectors.synthetic import tickets

_LABELLED, _MOST = 150, 2000


def review_tickets(
    title: str,
    count: int,
    seed: int,
    model: ModelSettings,
    http: ApiSettings,
    monitoring: MonitorSettings,
) -> None:
    """The first few come with their labels, and the rest wait. Nothing outlasts the demo."""
    runtime = ServiceRuntime(health := ProcessHealth(ProbeSettings()))
    health.stop_on_signals()
    status, count = ProcessStatus(title, health.health), min(count, _MOST)
    # The start of a longer stream, so that the teams keep their subjects.
    stream = islice(tickets(3 * count, seed), count)
    taught = [
        replace(each, labelled_by="demo") for each in islice(stream, min(_LABELLED, count // 2))
    ]
    waiting = [replace(each, labels=None) for each in stream]
    with (
        TemporaryDirectory(prefix="streamclf-demo-") as directory,
        State(Path(directory), model, service=True, runtime=runtime) as state,
        serve(status, monitoring),
    ):
        service = HttpService(Path(directory), state, http, False, status, runtime)
        with service.listening() as api:
            api.inbox.submit(Submission([*taught, *waiting]))
            # Only a person's terminal gets the token, and only one that ends with the demo.
            signed_in = sys.stdout.isatty() and not http.api_token
            link = f"{api.url}/review" + (f"#token={api.token}" if signed_in else "")
            click.echo(f"{len(waiting):,} synthetic tickets wait for labels. Ctrl-C ends the demo.")
            click.echo(f"Open {link}")
            service.run(PipelineSettings(), MessageSettings())
