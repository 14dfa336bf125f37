"""The deployment's consumer group: whether it has scorers, and how far they have answered."""

from collections.abc import Collection

from streamclf.errors import StreamclfError
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import Cursor, Offsets, Partition, Watermarks
from streamclf_connectors.kafka.errors import GapError
from streamclf_connectors.kafka.reading.offsets import Gaps, still_there
from streamclf_connectors.kafka.settings import TopicSettings


class Group:
    """The deployment's consumer group, whose offsets say which documents are answered."""

    def __init__(self, cluster: Cluster, topics: TopicSettings, gaps: Gaps) -> None:
        self.name, self.topics = topics.name, topics.of("documents")
        self._cluster, self._gaps = cluster, gaps

    def must_be_empty(self) -> None:
        if scorers := self._cluster.admin.group_size(self.name):
            raise StreamclfError(
                f"Scorers answer the documents of {self.name} ({scorers} in its group), so a plain "
                "`run` would answer them twice. Add --learn-only, or stop every scorer first."
            )

    def left_by_scorers(self) -> Offsets:
        """Where the scorers stopped. Raises if any of them has not."""
        self.must_be_empty()
        return self.answered(self.watermarks().ends).offsets

    def watermarks(self, topics: Collection[str] = ()) -> Watermarks:
        return self._cluster.admin.watermarks(*topics or self.topics)

    def committed(self, partitions: Collection[Partition]) -> Cursor:
        return self._cluster.committed(self.name, partitions)

    def answered(self, partitions: Collection[Partition]) -> Cursor:
        """The first document of each partition that nobody has answered."""
        committed, last_reads = self.committed(partitions)
        marks = self.watermarks()
        known = self.topics_with_offsets() if committed.keys() < set(partitions) else self.topics
        if not known:
            raise GapError(
                f"The group {self.name} has no offsets for {', '.join(self.topics)}, so it is not "
                "known which documents were answered. They have expired, or the topic is new. Set "
                "them with `kafka-consumer-groups.sh --reset-offsets`."
            )
        # The learner gave every partition an offset, so one without has been added since.
        added = {each: 0 if each.topic in known else marks.starts[each] for each in partitions}
        return still_there(self._cluster, Cursor(added | committed, last_reads), marks, self._gaps)

    def topics_with_offsets(self) -> set[str]:
        return {each.topic for each in self.committed(self.watermarks().ends).offsets}
