"""How the service takes up a deployment: check, wait, fence, claim, and only then recover."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from msgspec import Struct

from streamclf.state import Scorer, State
from streamclf_connectors.kafka.claim import Claim
from streamclf_connectors.kafka.cluster import Cluster, Connector
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.epochs import TruncationCheck
from streamclf_connectors.kafka.inputs import Inputs
from streamclf_connectors.kafka.journal import Journal, read_position
from streamclf_connectors.kafka.offsets import Gaps, starting_point
from streamclf_connectors.kafka.outputs import Outputs
from streamclf_connectors.kafka.reader import Reader
from streamclf_connectors.kafka.recovery import Recovery
from streamclf_connectors.kafka.scaling.answerer import Answerer
from streamclf_connectors.kafka.scaling.homecoming import Homecoming
from streamclf_connectors.kafka.scaling.modes import Modes
from streamclf_connectors.kafka.scaling.publisher import Publisher
from streamclf_connectors.kafka.scaling.settings import LearningSettings
from streamclf_connectors.kafka.settings import ReadingSettings, TopicSettings
from streamclf_connectors.kafka.stream import Duty, KafkaStream
from streamclf_connectors.kafka.survey import keep_lookout
from streamclf_connectors.kafka.topics import ensure_topics
from streamclf_connectors.kafka.transactions import Transactions
from streamclf_connectors.kafka.vitals import Vitals
from streamclf_connectors.kafka.writer import Writer
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)


class Service(Struct, frozen=True):
    connector: Connector
    topics: TopicSettings
    reading: ReadingSettings
    learning: LearningSettings
    explain: bool
    writer: Writer
    vitals: Vitals
    status: ProcessStatus

    @contextmanager
    def connect(self) -> Iterator[Cluster]:
        """Reach Kafka, and see that the topics are there and may be used."""
        self.vitals.beat("connecting")
        with self.connector.connect() as cluster:
            ensure_topics(cluster, self.topics, self._modes(cluster).rights())
            yield cluster

    @contextmanager
    def stream(self, cluster: Cluster, state: State, decoding: Decoding) -> Iterator[KafkaStream]:
        """The stream that goes on from where this state was saved."""
        topics, lineage, position = self.topics, state.lineage, read_position(state.position)
        modes, outputs = self._modes(cluster), Outputs(cluster, topics)
        journal = Journal(cluster, topics.topic("journal"))
        # Fencing comes after this, so that a stray start cannot stop a healthy service.
        self._wait_for_turn(journal, lineage, modes)
        transactions = Transactions(cluster, f"{topics.name}.run")
        last = self.writer.admit(journal, lineage, position)
        start_of = partial(
            starting_point, cluster, topics.name, last, settings=self.reading, gaps=self._gaps()
        )

        with keep_lookout(cluster, modes.input_topics()) as lookout:
            start = start_of(lookout.survey())
            reader = Reader(cluster, len(start.offsets))
            truncation = TruncationCheck(cluster, start.last_reads)
            inputs = Inputs(reader, lookout, truncation, topics.topic("labels"), last)
            slices, mode = inputs.slices_at(start.offsets), modes.after(last)
            entry = self.writer.first_entry(
                journal, last, lineage, position, slices, decoding, mode
            )
            answered = modes.handed_over(last, start_of)
            claim = Claim(transactions, journal, topics.name, entry, answered)
            self.writer.claimed = entry
            self.connector.keep_trying()

            with claim.kept_alive(lambda: self.vitals.health().alive):
                duty: Duty = iter
                if mode == "learner":
                    interval = self.learning.publish_every
                    duty = Publisher(cluster, topics, state, decoding, interval).between
                elif mode == "returning":
                    answerer = partial(self._answerer, state, decoding)
                    duty = Homecoming(
                        claim, journal, modes.group, reader, answerer, outputs, self.vitals
                    ).between
                recovery = Recovery(cluster, journal, reader, self._gaps())
                recovered = recovery.entries(entry.resumed_from(position))
                yield KafkaStream(claim, recovered, inputs, outputs, self.vitals, self.status, duty)

    def _modes(self, cluster: Cluster) -> Modes:
        return Modes(cluster, self.topics, self._gaps(), self.learning)

    def _gaps(self) -> Gaps:
        return Gaps(self.reading.accept_gaps, self.status.gap)

    def _wait_for_turn(self, journal: Journal, lineage: str, modes: Modes) -> None:
        modes.refuse_beside_scorers(journal.last())
        self.writer.watch_anew()
        # The position is left out: until we fence, the last commit may not show yet.
        while self.writer.must_stand_by(self.writer.admit(journal, lineage, None)):
            self.connector.keep_trying()
            if self.vitals.phase != "standby":
                log.info("Another streamclf runs on a copy of this state. Waiting as a standby.")
            self.vitals.stand_by()
            modes.refuse_beside_scorers(journal.last())
        self.vitals.beat("connecting")

    def _answerer(self, state: State, decoding: Decoding) -> Answerer:
        return Answerer(Scorer(state.model, state.gate), decoding.decoder(), self.explain)
