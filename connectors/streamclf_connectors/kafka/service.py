"""The service behind `run`, which connects, waits its turn, claims the journal and recovers."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from streamclf.pipeline import Pipeline
from streamclf.service.health import ProcessHealth
from streamclf.service.scoring import answer
from streamclf.service.startup import warm_up
from streamclf.settings import PipelineSettings
from streamclf.state import State
from streamclf_connectors.http.api import Api
from streamclf_connectors.kafka.client.cluster import Cluster, Connector
from streamclf_connectors.kafka.client.types import Cursor, KafkaRecord, OutgoingRecord, Watermarks
from streamclf_connectors.kafka.decoding import Decoding, decode
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.journal.committer import Committer
from streamclf_connectors.kafka.journal.journal import Journal, JournalEntry, Mode, read_position
from streamclf_connectors.kafka.journal.leadership import Leadership, adoption_after
from streamclf_connectors.kafka.journal.recovery import Recovery
from streamclf_connectors.kafka.pace import Pace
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

Loaded = tuple[State, Decoding]


class Service(Struct, frozen=True):
    """One process of a deployment, through all its connections to Kafka."""

    topics: TopicSettings
    reading: ReadingSettings
    learning: LearningSettings
    output: OutputSettings
    explain: bool
    connector: Connector
    schemas: SchemaReaders
    leadership: Leadership
    health: ProcessHealth
    status: ProcessStatus
    api: Api

    def run(self, load: Callable[[], Loaded], rules: PipelineSettings) -> None:
        """Work until told to stop. After a failure of Kafka, `load` the last checkpoint again."""
        # Loaded first so that a fault in it is told at once, and kept until a connection uses it.
        unused = [load()]
        while not self.health.stopping:
            try:
                self._serve(unused, load, rules)
            except BrokerError as error:
                self.connector.pause_after(error, self.health.waits_to_connect)
            gc.collect()  # Free the last model before the next is loaded.

    def _serve(
        self, unused: list[Loaded], load: Callable[[], Loaded], rules: PipelineSettings
    ) -> None:
        self.health.beat("connecting")
        with self.connector.connect() as cluster:
            self.schemas.check()
            rights = _LEARNER_RIGHTS if self.learning.learn_only else _RUN_RIGHTS
            ensure_topics(cluster, self.topics, rights)
            if not unused:
                unused.append(load())
            state, decoding = unused[0]
            with self._stream(cluster, state, decoding) as stream, state:
                unused.clear()  # A failed commit does not undo learning, so the state is spent.
                warm_up(state.settings)
                # A plain run only learns, too, until it has taken the answering back from scorers.
                if not stream.answering:
                    labels = replace(rules.labels, assume_correct_after=None)
                    rules = replace(rules, labels=labels, learn_only=True)
                explain = self.explain and stream.answering
                pipeline = Pipeline(state, rules, explain=explain, watch=self.status.update)
                with self.api.following(state, decoding.messages, stream, decoding.labels) as sink:
                    pipeline.run(stream, sink)

    @contextmanager
    def _stream(self, cluster: Cluster, state: State, decoding: Decoding) -> Iterator[KafkaStream]:
        """The stream that goes on from where this state was saved."""
        topics, lineage, position = self.topics, state.lineage, read_position(state.position)
        gaps = Gaps(self.reading.accept_gaps, self.status.gap)
        group, journal = Group(cluster, topics, gaps), Journal(cluster, topics.topic("journal"))
        publishing = Publishing(
            topics,
            self.output,
            self.schemas.registry,
            self.status,
            lambda: state.task.model.classes,
            lambda: state.task.mask,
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
                    hook = ModelPublisher(cluster, topics, state.task, decoding, interval).between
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
                    lambda batches: hook(self.api.between(batches)),
                    adopted,
                    Pace(lambda: state.task.model),
                )
                with self.api.shared.runtime.sending(committer.heartbeat):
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
        with state.task.runtime.using_model():
            output, _ = answer(state.task.scorer, batch.records, self.explain)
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
