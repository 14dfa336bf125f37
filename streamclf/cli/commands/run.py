"""The `run` command."""

from typing import Annotated

from streamclf.cli.app import Given, command
from streamclf.cli.features import (
    ClassSettings,
)
from streamclf.cli.service_state import ServiceSettings, open_state
from streamclf.evaluation import EvaluationSettings
from streamclf.messages import MessageSettings
from streamclf.options import option
from streamclf.service.health import ProbeSettings
from streamclf.settings import (
    CheckpointSettings,
    LabelSettings,
    ModelSettings,
    PipelineSettings,
    ReviewSettings,
)
from streamclf.teaching.settings import TeacherSettings
from streamclf_connectors.http.settings import ApiSettings
from streamclf_connectors.kafka.settings import (
    ConnectionSettings,
    LabelFieldSettings,
    LearningSettings,
    OutputSettings,
    ReadingSettings,
    RegistrySettings,
    TopicSettings,
)
from streamclf_connectors.monitor.settings import ServiceMonitorSettings


class RunSettings(ServiceSettings, frozen=True):
    take_over: Annotated[
        bool, option("Serve with this state although another has served the deployment.")
    ] = False


@command
def run(
    service: RunSettings,
    kafka: ConnectionSettings,
    topics: TopicSettings,
    reading: ReadingSettings,
    learning: LearningSettings,
    messages: MessageSettings,
    label_fields: LabelFieldSettings,
    schema_registry: RegistrySettings,
    output: OutputSettings,
    model: Given[ModelSettings],
    labels: LabelSettings,
    classes: ClassSettings,
    review: ReviewSettings,
    teacher: TeacherSettings,
    checkpoints: CheckpointSettings,
    figures: EvaluationSettings,
    http: ApiSettings,
    monitoring: ServiceMonitorSettings,
    probes: ProbeSettings,
) -> None:
    """Run the service: documents and labels from Kafka, predictions back to it.

    Each document is answered once and each label is learned once, through any crash. SIGTERM
    finishes the batch and saves. A second run on the same --state waits as a standby.
    """
    from streamclf.service.health import ProcessHealth

    health = ProcessHealth(probes)
    health.stop_on_signals()  # Before the slow imports, which a SIGTERM may well interrupt.

    import streamclf_connectors.monitor.app  # noqa: F401  # Before `tune_process` freezes imports.
    from streamclf.service.recovery import absorb_request_log
    from streamclf.service.runtime import ServiceRuntime
    from streamclf.service.startup import hold_state, tune_process
    from streamclf.state import State
    from streamclf_connectors.http.api import Api
    from streamclf_connectors.kafka.client.cluster import Connector
    from streamclf_connectors.kafka.decoding import Decoding
    from streamclf_connectors.kafka.journal.leadership import Leadership
    from streamclf_connectors.kafka.schemas.readers import schema_readers
    from streamclf_connectors.kafka.service import Service
    from streamclf_connectors.monitor.server import serve
    from streamclf_connectors.monitor.status import ProcessStatus

    rules = PipelineSettings(labels, review, learning.learn_only, classes.read())
    output.check(topics, schema_registry)
    label_fields.check(messages)
    connector, schemas = Connector(kafka), schema_readers(schema_registry, kafka)
    status = ProcessStatus(topics.name, health.health, answering=not learning.learn_only)
    runtime = ServiceRuntime(health)
    api = Api("run", http, service.state, service.explain, status, runtime)

    def load() -> tuple[State, Decoding]:
        state, fields = open_state(service, model, messages, review, checkpoints, figures, runtime)
        keys = reading.id_from_key, reading.forget_on_tombstone
        multi_label, has_registry = state.settings.multi_label, schemas.registry is not None
        return state, Decoding(fields, multi_label, *keys, label_fields, has_registry)

    with hold_state(service.state, health, lambda: serve(status, monitoring)), api:
        tune_process()
        absorb_request_log(service.state)
        api.consult(teacher)
        api.write_labels_to(kafka, topics.topic("labels"))
        leadership = Leadership(service.state, service.take_over)
        settings = topics, reading, learning, output, service.explain
        Service(*settings, connector, schemas, leadership, health, status, api).run(load, rules)
