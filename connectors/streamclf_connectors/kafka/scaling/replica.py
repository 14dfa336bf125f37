"""A scorer: take documents, answer them with the newest model, commit, and count."""

import logging
import time
import uuid
from contextlib import closing
from functools import partial

from streamclf.errors import StreamclfError
from streamclf.evaluation import Evaluation, ModelStatus
from streamclf.pipeline import WATCH_EVERY, Timer
from streamclf_connectors.kafka.cluster import Cluster, Connector
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.journal import Journal
from streamclf_connectors.kafka.offsets import Gaps
from streamclf_connectors.kafka.outputs import Outputs
from streamclf_connectors.kafka.scaling.answerer import Answered
from streamclf_connectors.kafka.scaling.follower import Follower, Loaded
from streamclf_connectors.kafka.scaling.group import Group
from streamclf_connectors.kafka.scaling.member import Member, Taken
from streamclf_connectors.kafka.settings import RecordSettings, TopicSettings
from streamclf_connectors.kafka.survey import Lookout, Offsets, keep_lookout
from streamclf_connectors.kafka.timestamps import ages
from streamclf_connectors.kafka.topics import Rights, ensure_topics
from streamclf_connectors.kafka.transactions import Transactions
from streamclf_connectors.kafka.vitals import Vitals
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.25
_RIGHTS: Rights = {
    "documents": ("Read",),
    "labels": (),
    "predictions": ("Write",),
    "metrics": (),
    "rejected": ("Write", "DescribeConfigs"),
    "journal": ("Read",),
    "model": ("Read",),
}


class Replica:
    def __init__(
        self,
        topics: TopicSettings,
        records: RecordSettings,
        models: Follower,
        evaluation: Evaluation,
        vitals: Vitals,
        status: ProcessStatus,
    ) -> None:
        self._topics, self._models = topics, models
        self._gaps = Gaps(records.accept_gaps, status.gap)
        self._evaluation, self._vitals, self._status = evaluation, vitals, status
        # The same on each connection, so that a new one aborts what the last one left open.
        self._transactional_id = f"{topics.name}.score.{uuid.uuid4().hex}"
        self._showing = Timer(WATCH_EVERY)

    def run(self, connector: Connector) -> None:
        """Work until told to stop."""
        while not self._vitals.stopping:
            self._vitals.beat("connecting")
            try:
                with connector.connect() as cluster:
                    ensure_topics(cluster, self._topics, _RIGHTS)
                    transactions = Transactions(cluster, self._transactional_id)
                    connector.keep_trying()
                    self._models.start()
                    self._serve(cluster, transactions)
            except BrokerError as error:
                connector.pause_after(error)

    def _wait_for_model(self, journal: Journal) -> Loaded | None:
        while not self._vitals.stopping:
            self._check_mode(journal)
            if loaded := self._models.newest():
                return loaded
            if self._vitals.phase != "waiting for a model":
                topic = self._topics.topic("model")
                log.info("Waiting for a model on %s, from `run --learn-only`.", topic)
            self._vitals.beat("waiting for a model")
            time.sleep(_LOOK_EVERY)
        return None

    def _check_mode(self, journal: Journal) -> None:
        if (last := journal.last()) and last.mode != "learner":
            raise StreamclfError(
                f"A plain `streamclf run` answers the documents of {self._topics.name}, so a "
                "scorer would answer them twice. Start that one again with --learn-only first."
            )

    def _serve(self, cluster: Cluster, transactions: Transactions) -> None:
        journal = Journal(cluster, self._topics.topic("journal"))
        if (loaded := self._wait_for_model(journal)) is None:
            return
        group, outputs = Group(cluster, self._topics, self._gaps), Outputs(cluster, self._topics)
        with (
            keep_lookout(cluster, [group.topic]) as lookout,
            closing(Member(cluster, group, partial(self._check_mode, journal))) as member,
        ):
            while not self._vitals.stopping:
                taken = member.take()
                loaded = self._models.newest() or loaded
                if taken and taken.moved:
                    answered = loaded.answerer.answer(taken.records)
                    messages = outputs.messages(answered.output)
                    transactions.commit(messages, taken.moved, taken.generation, taken.last_reads)
                    self._count(taken, answered)
                if self._showing.due():
                    self._show(loaded, lookout, member.positions)
                self._vitals.beat("running" if taken else "joining the group")

    def _count(self, taken: Taken, answered: Answered) -> None:
        self._evaluation.answered(answered.output.predictions, answered.unknown)
        self._evaluation.rejected(answered.output.rejected)
        self._evaluation.count("tombstones", answered.tombstones)
        self._status.latency(ages(taken.records, time.time()))

    def _show(self, loaded: Loaded, lookout: Lookout, positions: Offsets) -> None:
        survey = lookout.survey()  # It raises if Kafka is lost, which a poll never tells.
        none = {self._topics.topic("documents"): 0}
        self._status.lag(none | survey.lag(positions))
        self._status.blocked(none | lookout.blocked(positions))
        self._status.model_published(loaded.published_at)
        model, gate = loaded.answerer.scorer.model, loaded.answerer.scorer.gate
        status = ModelStatus(
            model_version=model.version,
            classes=len(model.classes),
            terms=model.terms,
            weights=model.weights(),
            review_threshold=gate.threshold,
        )
        self._status.update(self._evaluation.figures(status))
