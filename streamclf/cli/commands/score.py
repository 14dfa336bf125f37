"""The `score` command."""

from msgspec import Struct
from msgspec.structs import replace

from streamclf.cli.app import Given, command
from streamclf.cli.config.flags import Explain
from streamclf.errors import SettingsError
from streamclf.evaluation import Evaluation, EvaluationSettings
from streamclf.messages import MessageSettings
from streamclf.records import Document
from streamclf.service.health import ProbeSettings
from streamclf.settings import ReviewSettings
from streamclf_connectors.http.settings import ApiSettings
from streamclf_connectors.kafka.settings import (
    ConnectionSettings,
    OutputSettings,
    RecordSettings,
    RegistrySettings,
    TopicSettings,
)
from streamclf_connectors.monitor.settings import ServiceMonitorSettings


class ScoreSettings(Struct, frozen=True):
    explain: Explain = False


@command
def score(
    kafka: ConnectionSettings,
    topics: TopicSettings,
    records: RecordSettings,
    messages: Given[MessageSettings],
    schema_registry: RegistrySettings,
    output: OutputSettings,
    scoring: ScoreSettings,
    review: Given[ReviewSettings],
    figures: EvaluationSettings,
    http: ApiSettings,
    monitoring: ServiceMonitorSettings,
    probes: ProbeSettings,
) -> None:
    """Answer documents as one of many replicas, with the model of a `run --learn-only`.

    It holds no state. Kafka shares the partitions among the scorers that have the same --name, and
    each document is answered once as they come and go. The fields and the review settings are the
    learner's, unless you name others.
    """
    from streamclf.service.health import ProcessHealth

    health = ProcessHealth(probes)
    health.stop_on_signals()  # Before the slow imports, which a SIGTERM may well interrupt.

    from streamclf.messages.masking import Masker
    from streamclf.service.runtime import ServiceRuntime
    from streamclf.service.startup import tune_process
    from streamclf.task.scorer import Scorer
    from streamclf_connectors.http.access import stateless_directory
    from streamclf_connectors.http.api import Api
    from streamclf_connectors.kafka.client.cluster import Connector
    from streamclf_connectors.kafka.decoding import Decoding
    from streamclf_connectors.kafka.reading.offsets import Gaps
    from streamclf_connectors.kafka.scaling.model_subscriber import ModelSubscriber
    from streamclf_connectors.kafka.scaling.scorer import ScorerService
    from streamclf_connectors.kafka.schemas.readers import schema_readers
    from streamclf_connectors.monitor.server import serve
    from streamclf_connectors.monitor.status import ProcessStatus

    output.check(topics, schema_registry)
    schemas = schema_readers(schema_registry, kafka)

    def prepare(scorer: Scorer, theirs: Decoding) -> Decoding:
        if theirs.has_registry and not schemas.registry:
            raise SettingsError("The learner reads with a Schema Registry. Give --schema-registry.")
        # Only the first model can refuse a class: one that is retired later must stop no scorer.
        scorer.configure(
            review.chosen(), check=models.newest() is None and bool(scorer.model.classes)
        )
        # The first answer loads the kernels and sizes the tables. No document should wait for that.
        scorer.answer([Document("", "warm up, not only in ASCII: café")], scoring.explain)
        Masker(scorer.model.settings.mask).text("1")
        id_from_key = theirs.id_from_key or records.id_from_key
        ours = replace(theirs.messages, **messages.chosen())
        ours = ours.keeping(*scorer.gate.settings.metadata_fields)
        api.answer_from_copy(scorer, ours)
        return Decoding(ours, theirs.multi_label, id_from_key, labels=theirs.labels)

    status = ProcessStatus(topics.name, health.health)
    models = ModelSubscriber(Connector(kafka), topics.topic("model"), prepare)
    api = Api(
        "score",
        http,
        stateless_directory(topics.name),
        scoring.explain,
        status,
        ServiceRuntime(health),
    )
    with serve(status, monitoring), api, models:
        tune_process()
        gaps, evaluation = Gaps(records.accept_gaps, status.gap), Evaluation((), figures)
        service = ScorerService(
            topics, gaps, models, evaluation, scoring.explain, schemas, output, health, status
        )
        service.run(Connector(kafka))
