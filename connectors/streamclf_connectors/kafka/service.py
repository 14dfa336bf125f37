"""The service behind `run`. It connects, waits its turn, fences, claims the journal, recovers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec import Struct

from streamclf.pipeline import answer
from streamclf.service.health import ProcessHealth
from streamclf.state import State
from streamclf.task.scorer import Scorer
from streamclf_connectors.kafka.client.cluster import Cluster, Connector
from streamclf_connectors.kafka.client.types import Cursor, KafkaRecord, OutgoingRecord, Watermarks
from streamclf_connectors.kafka.decoding import Decoding, decode
from streamclf_connectors.kafka.journal.committer import Committer
from streamclf_connectors.kafka.journal.journal import Journal, JournalEntry, Mode, read_position
from streamclf_connectors.kafka.journal.leadership import Leadership, adoption_after
from streamclf_connectors.kafka.journal.recovery import Recovery
from streamclf_connectors.kafka.reading.inputs import Inputs
from streamclf_connectors.kafka.reading.offsets import Gaps, starting_point
from streamclf_connectors.kafka.reading.reader import Reader
from streamclf_connectors.kafka.reading.topics import Rights, ensure_topics
from streamclf_connectors.kafka.reading.truncation import TruncationCheck
from streamclf_connectors.kafka.reading.watermarks import WatermarkMonitor
from streamclf_connectors.kafka.scaling.group import Group
from streamclf_connectors.kafka.scaling.handback import Handback
from streamclf_connectors.kafka.scaling.model_publisher import ModelPublisher
from streamclf_connectors.kafka.schemas.readers import SchemaReaders
from streamclf_connectors.kafka.settings import (
    LearningSettings,
    OutputSettings,
    ReadingSettings,
    TopicSettings,
)
from streamclf_connectors.kafka.stream import BatchHook, KafkaStream
from streamclf_connectors.kafka.writing.outputs import OutputEncoder, Publishing
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)

_RUN_RIGHTS: Rights = {
    "documents": ("Read",),
    "labels": ("Read",),
    "predictions": ("Write",),
    "metrics": ("Write",),
    "rejected": ("Write", "DescribeConfigs"),
    "journal": ("Read", "Write"),
}
_LEARNER_RIGHTS: Rights = {
    **_RUN_RIGHTS,
    "predictions": (),
    "model": ("Write", "Delete", "DescribeConfigs"),
}


class Service(Struct, frozen=True):
    connector: Connector
    topics: TopicSettings
    reading: ReadingSettings
    learning: LearningSettings
    explain: bool
    schemas: SchemaReaders
    output: OutputSettings
    leadership: Leadership
    health: ProcessHealth
    status: ProcessStatus

    @contextmanager
    def connect(self) -> Iterator[Cluster]:
        """Reach Kafka, and see that the topics are there and may be used."""
        self.health.beat("connecting")
        with self.connector.connect() as cluster:
            self.schemas.check()
            rights = _LEARNER_RIGHTS if self.learning.learn_only else _RUN_RIGHTS
            ensure_topics(cluster, self.topics, rights)
            yield cluster

    @contextmanager
    def stream(
        self, cluster: Cluster, state: State, decoding: Decoding, reading: BatchHook = iter
    ) -> Iterator[KafkaStream]:
        """The stream that goes on from where this state was saved.

        `reading` encloses the reading of each live batch, which does not touch the state.
        """
        topics, lineage, position = self.topics, state.lineage, read_position(state.position)
        gaps = Gaps(self.reading.accept_gaps, self.status.gap)
        group, journal = Group(cluster, topics, gaps), Journal(cluster, topics.topic("journal"))
        publishing = Publishing(
            topics, self.output, self.schemas.registry, self.status, lambda: state.model.classes
        )
        outputs = OutputEncoder(cluster, publishing, answers=not self.learning.learn_only)
        labels = topics.topic("labels")
        # Fencing comes after this, so that a stray start cannot stop a healthy service.
        self._wait_for_turn(cluster, journal, group, state)
        committer = Committer(cluster.producer(f"{topics.name}.run"), journal, group.name)
        last = self.leadership.admit(journal, lineage, position)
        self.leadership.check_adoption(last, state)
        start_of = partial(starting_point, cluster, group.name, last, self.reading, gaps)

        read = [labels] if self.learning.skip_documents else [*group.topics, labels]
        with WatermarkMonitor(cluster, *read) as monitor:
            offsets, last_reads = start_of(monitor.current())
            reader = Reader(cluster, len(offsets))
            truncation = TruncationCheck(cluster, last_reads)
            inputs = Inputs(reader, monitor, truncation, labels, last, self.health)
            slices, mode = inputs.slices_at(offsets), self._mode_after(last)
            entry = self.leadership.first_entry(
                journal, last, lineage, position, slices, decoding, mode
            )
            handed_over = None
            if mode == "learner" and (last is None or last.mode == "alone"):
                handed_over = _for_scorers(start_of(group.watermarks()), group, last)
            elif mode == "learner":
                handed_over = _of_added_topics(group, start_of)
            # By this entry, a writer that was fenced learns that it has been replaced.
            committer.commit(entry, answered=handed_over).result()
            self.leadership.claimed = entry
            self.connector.keep_trying()

            with committer.heartbeats(lambda: self.health.health().alive):
                hook: BatchHook = iter
                if mode == "learner":
                    interval = self.learning.publish_every
                    hook = ModelPublisher(cluster, topics, state, decoding, interval).between
                elif mode == "returning":
                    respond = partial(self._answer, state, decoding, outputs)
                    hook = Handback(committer, journal, group, reader, respond, self.health).between
                recovery = Recovery(cluster, journal, reader, gaps)
                recovered = recovery.entries(entry.resumed_from(position), self.schemas)
                adopted = adoption_after(entry, state)
                stream = KafkaStream(
                    committer,
                    recovered,
                    inputs,
                    self.schemas,
                    outputs,
                    self.health,
                    self.status,
                    lambda batches: hook(reading(batches)),
                    adopted,
                )
                state.while_waiting = stream.wait_for_rebuild
                yield stream

    def _wait_for_turn(
        self, cluster: Cluster, journal: Journal, group: Group, state: State
    ) -> None:
        self.leadership.watch_anew()
        while True:
            self._refuse_beside_scorers(cluster, group, journal.last())
            # The position is left out: until we fence, the last commit may not show yet.
            last = self.leadership.admit(journal, state.lineage, None)
            self.leadership.check_adoption(last, state)
            if not self.leadership.must_stand_by(last):
                break
            self.connector.keep_trying()
            if self.health.phase != "standby":
                log.info("Another streamclf runs on a copy of this state. Waiting as a standby.")
            self.health.stand_by()
        self.health.beat("connecting")

    def _mode_after(self, last: JournalEntry | None) -> Mode:
        if self.learning.learn_only:
            return "learner"
        return "returning" if last and last.mode != "alone" else "alone"

    def _refuse_beside_scorers(
        self, cluster: Cluster, group: Group, last: JournalEntry | None
    ) -> None:
        mode, models = self._mode_after(last), self.topics.topic("model")
        if mode == "returning":
            group.left_by_scorers()
        elif mode == "alone" and last is None and not cluster.admin.lacks_topic(models):
            group.must_be_empty()  # Scorers outlive a journal that is deleted.

    def _answer(
        self, state: State, decoding: Decoding, outputs: OutputEncoder, records: list[KafkaRecord]
    ) -> list[OutgoingRecord]:
        readers = self.schemas.for_records(records, decoding.keyed(records))
        batch = decode(records, decoding, readers, duty="documents")
        with state.using_model():
            output, _ = answer(Scorer(state.model, state.gate), batch.records, self.explain)
        return outputs.encode(output, batch)


def _of_added_topics(group: Group, start_of: Callable[[Watermarks], Cursor]) -> Cursor | None:
    """Where scorers are to start in the documents topics that are new to a running deployment."""
    known = group.topics_with_offsets() if len(group.topics) > 1 else None
    if not known or known == set(group.topics):
        return None
    start = start_of(group.watermarks(set(group.topics) - known))
    return Cursor(start.offsets)


def _for_scorers(start: Cursor, group: Group, last: JournalEntry | None) -> Cursor:
    """Where scorers are to start. In a new deployment, offsets that the group has already stand."""
    held = {} if last else group.committed(start.offsets).offsets
    return start._replace(offsets={p: at for p, at in start.offsets.items() if p not in held})
