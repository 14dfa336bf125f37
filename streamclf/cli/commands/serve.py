"""The `serve` command."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from streamclf.cli.app import Given, command
from streamclf.cli.config.flags import DIR, Explain
from streamclf.cli.features import (
    ClassSettings,
    remember_text_fields,
    warn_of_mapped_classes,
    warn_of_unknown_classes,
    with_features,
)
from streamclf.errors import SettingsError
from streamclf.evaluation import EvaluationSettings
from streamclf.messages import MessageSettings
from streamclf.settings import (
    CheckpointSettings,
    LabelSettings,
    ModelSettings,
    PipelineSettings,
    ReviewSettings,
)
from streamclf_connectors.http.settings import ServeApiSettings
from streamclf_connectors.kafka.settings import ProbeSettings
from streamclf_connectors.monitor.settings import ServiceMonitorSettings


class ServeSettings(Struct, frozen=True):
    state: Annotated[
        Path, Meta(description="Where the model and waiting documents live.", extra=DIR)
    ]
    adopt_model: Annotated[
        Path | None,
        Meta(description="Replace the state's model with this model file or state directory."),
    ] = None
    force_adopt: Annotated[
        bool, Meta(description="Adopt the model although it lacks most classes in recent labels.")
    ] = False
    explain: Explain = False


@command
def serve(
    service: ServeSettings,
    http: ServeApiSettings,
    messages: MessageSettings,
    model: Given[ModelSettings],
    labels: LabelSettings,
    classes: ClassSettings,
    review: ReviewSettings,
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
    from streamclf_connectors.kafka.health import ProcessHealth

    health = ProcessHealth(probes)
    health.stop_on_signals()  # Before the slow imports, which a SIGTERM may well interrupt.

    from streamclf.cli.http_service import HttpService
    from streamclf.cli.serving import freeze_imports, hold_state
    from streamclf.state import State
    from streamclf_connectors.monitor.status import ProcessStatus

    rules = PipelineSettings(labels, review, classes=classes.read())
    status = ProcessStatus(service.state.absolute().name, health.health)
    with (
        hold_state(service.state, status, monitoring, health),
        State(
            service.state,
            model.settings,
            service=True,
            adopt=service.adopt_model,
            force_adopt=service.force_adopt,
            checkpoints=checkpoints,
            evaluation=figures,
        ) as state,
    ):
        model.agree_with(state.settings, service.adopt_model or service.state)
        remember_text_fields(state.serving, messages)
        warn_of_mapped_classes(state.serving, messages)
        warn_of_unknown_classes(review, state.serving.classes)
        server = HttpService(service.state, state, http, service.explain, status)
        with server.listening():
            freeze_imports()
            server.run(rules, with_features(messages, state.serving.feature_fields), health)
