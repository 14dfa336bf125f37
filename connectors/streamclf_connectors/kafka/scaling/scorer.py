"""The service behind `score`: one member of the group that answers the documents."""

import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain

from streamclf.errors import StreamclfError
from streamclf.evaluation import Evaluation, Figures
from streamclf.ports import Batch, Output
from streamclf.service.health import ProcessHealth
from streamclf.service.scoring import score
from streamclf.task.scorer import Scorer
from streamclf_connectors.kafka.client.cluster import Cluster, Connector
from streamclf_connectors.kafka.client.group_member import GroupMember
from streamclf_connectors.kafka.client.producer import Producer
from streamclf_connectors.kafka.client.types import Cursor, Offsets, Partition
from streamclf_connectors.kafka.decoding import Decoded, decode
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.journal.journal import Journal
from streamclf_connectors.kafka.pace import Pace
from streamclf_connectors.kafka.reading.offsets import Gaps
from streamclf_connectors.kafka.reading.timestamps import ages
from streamclf_connectors.kafka.reading.topics import Rights, ensure_topics
from streamclf_connectors.kafka.reading.truncation import TruncationCheck
from streamclf_connectors.kafka.reading.watermarks import WatermarkMonitor
from streamclf_connectors.kafka.scaling.group import Group
from streamclf_connectors.kafka.scaling.model_subscriber import LoadedModel, ModelSubscriber
from streamclf_connectors.kafka.schemas.readers import SchemaReaders
from streamclf_connectors.kafka.settings import OutputSettings, TopicSettings
from streamclf_connectors.kafka.writing.outputs import OutputEncoder, Publishing
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.25
_LONGEST_JOIN = 120.0
_RIGHTS: Rights = {
    "documents": ("Read",),
    "labels": (),
    "predictions": ("Write",),
    "metrics": (),
    "rejected": ("Write", "DescribeConfigs"),
    "journal": ("Read",),
    "model": ("Read",),
}


@dataclass(frozen=True)
class ScorerService:
    """One scorer's process, through all its connections to Kafka."""

    topics: TopicSettings
    gaps: Gaps
    models: ModelSubscriber
    evaluation: Evaluation
    explain: bool
    schemas: SchemaReaders
    output: OutputSettings
    health: ProcessHealth
    status: ProcessStatus
    member_ids: set[str] = field(default_factory=set)

    def run(self, connector: Connector) -> None:
        """Work until told to stop, reconnecting as needed."""
        self.output.check_for_scaling()
        # The same on each connection, so that a new one aborts what the last one left open.
        transactional_id = f"{self.topics.name}.score.{uuid.uuid4().hex}"
        while not self.health.stopping:
            self.health.beat("connecting")
            try:
                with connector.connect() as cluster:
                    self.schemas.check()
                    ensure_topics(cluster, self.topics, _RIGHTS)
                    producer = cluster.producer(transactional_id)
                    connector.keep_trying()
                    self.models.start()
                    self._serve(cluster, producer)
            except BrokerError as error:
                connector.pause_after(error, self.health.waits_to_connect)

    def check_mode(self, journal: Journal) -> None:
        if (last := journal.last()) and last.mode != "learner":
            raise StreamclfError(
                f"A plain `streamclf run` answers the documents of {self.topics.name}, so a "
                "scorer would answer them twice. Start that one again with --learn-only first."
            )

    def _serve(self, cluster: Cluster, producer: Producer) -> None:
        journal = Journal(cluster, self.topics.topic("journal"))
        if (model := self._wait_for_model(journal)) is None:
            return
        with WatermarkMonitor(cluster, *self.topics.of("documents")) as monitor:
            stream = _GroupStream(self, cluster, producer, journal, monitor, model)
            with closing(stream.member):
                batches = stream.batches()
                score(batches, stream, stream.scorer, self.evaluation, self.explain, stream.report)

    def _wait_for_model(self, journal: Journal) -> LoadedModel | None:
        while not self.health.stopping:
            self.check_mode(journal)
            if model := self.models.newest():
                return model
            if self.health.phase != "waiting for a model":
                topic = self.topics.topic("model")
                log.info("Waiting for a model on %s, from `run --learn-only`.", topic)
            self.health.beat("waiting for a model")
            time.sleep(_LOOK_EVERY)
        return None


class _GroupStream:
    """A scorer's batches and its sink, for the life of one connection."""

    def __init__(
        self,
        service: ScorerService,
        cluster: Cluster,
        producer: Producer,
        journal: Journal,
        monitor: WatermarkMonitor,
        model: LoadedModel,
    ) -> None:
        self.model = model
        self._service, self._producer = service, producer
        self._journal, self._monitor = journal, monitor
        self._group = Group(cluster, service.topics, service.gaps)
        publishing = Publishing(
            service.topics,
            service.output,
            service.schemas.registry,
            service.status,
            lambda: self.model.scorer.model.classes,
            lambda: self.model.scorer.model.settings.mask,
        )
        self._outputs = OutputEncoder(cluster, publishing)
        self._truncation = TruncationCheck(cluster, {})
        self._decoded = Decoded([], [], [])
        self._moved: Offsets = {}
        self.member = GroupMember(
            cluster, self._group.name, self._group.topics, self._start, service.member_ids
        )

    def scorer(self) -> Scorer:
        return self.model.scorer

    def batches(self) -> Iterator[Batch]:
        """Empty ones too, while there is nothing to read or the group is rebalancing."""
        assigned_at, pace = time.monotonic(), Pace(lambda: self.model.scorer.model)
        while not self._service.health.stopping:
            marks = self._monitor.current()  # It raises if Kafka is lost, which a poll never tells.
            positions = self.member.positions
            self._service.health.note_input(positions, marks.backlog(positions))
            polled, self._moved = self.member.poll(pace.records)
            if self.member.generation:
                assigned_at = time.monotonic()
            elif time.monotonic() - assigned_at > _LONGEST_JOIN:
                raise BrokerError(f"The group {self._group.name} does not settle.")
            for partition, records in polled.items():
                self._truncation.follow(partition, records)
            self.model = self._service.models.newest() or self.model
            sources = list(chain.from_iterable(polled.values())) if self._moved else []
            decoding = self.model.decoding
            readers = self._service.schemas.for_records(sources, decoding.keyed(sources))
            self._decoded = decode(sources, decoding, readers, duty="documents")
            with pace.timing(len(sources)):
                yield Batch(self._decoded.records, (), filtered=self._decoded.filtered)

    def publish(self, batch: Batch, output: Output) -> None:
        if self._moved:
            cursor = Cursor(self._moved, self._truncation.last_reads)
            records = self._outputs.encode(output, self._decoded)
            taken = len(batch.records) + batch.filtered
            self._producer.transact(records, cursor, self.member.generation, taken)
            self._service.status.latency(ages([self._decoded.sources[at] for at in output.indices]))
        self._service.health.beat("running" if self.member.generation else "joining the group")

    def report(self, figures: Figures) -> None:
        status = self._service.status
        self._monitor.report_lag(self.member.positions, status)
        status.model_published(self.model.published_at)
        status.update(figures)

    def _start(self, partitions: list[Partition]) -> Offsets:
        # We join and then read the mode, and `run` writes the mode and then looks at the group.
        # So of two that start at once, one at least sees the other.
        self._service.check_mode(self._journal)
        offsets, last_reads = self._group.answered(partitions)
        self._truncation.last_reads = dict(last_reads)
        several = len(self._group.topics) > 1
        names = [str(each if several else each.partition) for each in sorted(partitions)]
        log.info("Running. Partitions: %s.", ", ".join(names) or "none")
        return offsets
