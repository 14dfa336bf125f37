"""The `serve` command."""

from streamclf.cli.app import Given, command
from streamclf.cli.features import ClassSettings
from streamclf.cli.service_state import ServiceSettings, open_state
from streamclf.errors import SettingsError
from streamclf.evaluation import EvaluationSettings
from streamclf.messages import MessageSettings
from streamclf.service.health import ProbeSettings
from streamclf.settings import (
    CheckpointSettings,
    LabelSettings,
    ModelSettings,
    PipelineSettings,
    ReviewSettings,
)
from streamclf.teaching.settings import TeacherSettings
from streamclf_connectors.http.settings import ServeApiSettings
from streamclf_connectors.monitor.settings import ServiceMonitorSettings


@command
def serve(
    service: ServiceSettings,
    http: ServeApiSettings,
    messages: MessageSettings,
    model: Given[ModelSettings],
    labels: LabelSettings,
    classes: ClassSettings,
    review: ReviewSettings,
    teacher: TeacherSettings,
    checkpoints: CheckpointSettings,
    figures: EvaluationSettings,
    monitoring: ServiceMonitorSettings,
    probes: ProbeSettings,
) -> None:
    """Run the service without Kafka: documents and labels over HTTP, and a review page.

    What it has acknowledged survives any crash. SIGTERM finishes the batch and saves. A second
    serve on the same --state waits as a standby.
    """
    if messages.where:
        raise SettingsError("`serve` answers every document that it is sent. Leave --where out.")
    from streamclf.service.health import ProcessHealth

    health = ProcessHealth(probes)
    health.stop_on_signals()  # Before the slow imports, which a SIGTERM may well interrupt.

    from streamclf.service.runtime import ServiceRuntime
    from streamclf.service.startup import hold_state, tune_process
    from streamclf_connectors.http.service import HttpService
    from streamclf_connectors.monitor import server as monitor
    from streamclf_connectors.monitor.status import ProcessStatus

    rules = PipelineSettings(labels, review, classes=classes.read())
    runtime = ServiceRuntime(health)
    status = ProcessStatus(service.state.absolute().name, health.health)
    with hold_state(service.state, health, lambda: monitor.serve(status, monitoring)):
        state, fields = open_state(service, model, messages, review, checkpoints, figures, runtime)
        with state:
            server = HttpService(service.state, state, http, service.explain, status, runtime)
            with server.listening() as api:
                api.consult(teacher)
                tune_process()
                server.run(rules, fields)
