"""What the deployment's consumer group knows: who is in it, and how far they have answered."""

from collections.abc import Collection

from kafka import TopicPartition
from kafka.errors import CoordinatorNotAvailableError, KafkaError

from streamclf.errors import StreamclfError
from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.errors import GapError
from streamclf_connectors.kafka.group_offsets import committed_offsets
from streamclf_connectors.kafka.offsets import Gaps, Start, still_there
from streamclf_connectors.kafka.settings import TopicSettings
from streamclf_connectors.kafka.survey import Offsets, Survey, take_survey


class Group:
    def __init__(self, cluster: Cluster, topics: TopicSettings, gaps: Gaps) -> None:
        self.name = topics.name
        self.topic = topics.topic("documents")
        self._cluster = cluster
        self._gaps = gaps

    def must_be_empty(self) -> None:
        if scorers := self._cluster.ask(self._count_members):
            raise StreamclfError(
                f"Scorers answer the documents of {self.name} ({scorers} in its group), so a plain "
                "`run` would answer them twice. Add --learn-only, or stop every scorer first."
            )

    def _count_members(self) -> int:
        described = self._cluster.admin.describe_groups([self.name])[self.name]
        if (error := described["error"]) and "GroupIdNotFound" not in error:
            kind = CoordinatorNotAvailableError if "Coordinator" in error else KafkaError
            raise kind(f"cannot look at the group {self.name}: {error}")
        return len(described["members"])

    def left_by_scorers(self) -> Offsets:
        """Where the scorers stopped. Raises if any of them has not."""
        self.must_be_empty()
        return self.answered(self.survey().ends).offsets

    def survey(self) -> Survey:
        return self._cluster.ask(lambda: take_survey(self._cluster, [self.topic]))

    def committed(self, partitions: Collection[TopicPartition]) -> Offsets:
        return committed_offsets(self._cluster, self.name, partitions)[0]

    def answered(self, partitions: Collection[TopicPartition]) -> Start:
        """The first document of each partition that nobody has answered."""
        committed, last_reads = committed_offsets(self._cluster, self.name, partitions)
        # The learner gave every partition an offset, so one without has been added since.
        if partitions and not committed and not self.committed(self.survey().ends):
            raise GapError(
                f"The group {self.name} has no offsets for {self.topic}, so it is not known which "
                "documents were answered. They have expired, or the topic is new. Set them with "
                "`kafka-consumer-groups.sh --reset-offsets`."
            )
        start = Start(dict.fromkeys(partitions, 0) | committed, last_reads)
        return still_there(self._cluster, start, self.survey(), self._gaps)
