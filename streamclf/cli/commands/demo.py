"""The `demo` command."""

import logging
import sys
import time
from typing import Annotated

from msgspec import Struct

from streamclf.cli.app import command
from streamclf.messages import encode
from streamclf.options import option
from streamclf.settings import ModelSettings
from streamclf_connectors.http.settings import ApiSettings
from streamclf_connectors.http.settings import Port as ApiPort
from streamclf_connectors.monitor.settings import MonitorSettings, Port
from streamclf_connectors.synthetic import Tickets, tickets

TITLE = "Synthetic support tickets"
# Shorter than the usual window, so that a change shows within a second.
WINDOW = 500

log = logging.getLogger(__name__)


class DemoSettings(Struct, frozen=True):
    documents: Annotated[int, option("How many tickets to generate.", ge=1)] = 20_000
    rate: Annotated[float, option("Tickets a second. 0 is as fast as can be.", "N", ge=0)] = 1000
    seed: Annotated[int, option("Another seed gives other tickets.", ge=0)] = 0
    emit: Annotated[
        bool, option("Only print the tickets as JSON Lines, for `feed` or `replay`.")
    ] = False
    review: Annotated[
        bool, option("Label the tickets yourself, on the review page, until Ctrl-C.")
    ] = False


class DemoApiSettings(ApiSettings, frozen=True):
    api_port: ApiPort = 0


class DemoMonitorSettings(MonitorSettings, frozen=True):
    """Defaults to a free port, so that the demo can run beside a service."""

    metrics_port: Port = 0


@command
def demo(
    stream: DemoSettings,
    model: ModelSettings,
    monitoring: DemoMonitorSettings,
    with_review: DemoApiSettings,
) -> None:
    """Watch a model learn a synthetic stream that drifts.

    Support tickets are generated and routed to teams. Twice on the way the right answers change.
    It needs no broker and no download, and ends by itself.
    """
    if stream.emit:
        for ticket in tickets(stream.documents, stream.seed):
            sys.stdout.buffer.write(encode(ticket, multi_label=False) + b"\n")
        return
    if stream.review:
        from streamclf.cli.review_demo import review_tickets

        review_tickets(TITLE, stream.documents, stream.seed, model, with_review, monitoring)
        return
    log.info("Starting on %d synthetic tickets. Ctrl-C stops it.", stream.documents)

    from streamclf.cli.views.live import LiveView
    from streamclf.cli.views.summary import print_summary
    from streamclf.evaluation import EvaluationSettings
    from streamclf.pipeline import Pipeline
    from streamclf.settings import PipelineSettings
    from streamclf.state import State
    from streamclf_connectors.monitor.server import serve
    from streamclf_connectors.monitor.status import ProcessStatus

    started = time.perf_counter()
    status = ProcessStatus(TITLE)
    with (
        State(None, model, evaluation=EvaluationSettings(window=WINDOW)) as state,
        serve(status, monitoring) as address,
        LiveView(status, address, stream.documents) as view,
    ):
        pipeline = Pipeline(state, PipelineSettings(), watch=status.update)
        status.update(pipeline.figures())
        figures = pipeline.run(Tickets(stream.documents, stream.seed, stream.rate), view)
    print_summary(TITLE, figures, time.perf_counter() - started)
    log.info("To label tickets yourself, on the review page: streamclf demo --review")
