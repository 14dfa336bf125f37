"""Which mode a starting `run` takes, given what it was asked for and what the journal says."""

from collections.abc import Callable

from kafka.errors import TopicAuthorizationFailedError

from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.journal import Entry, Mode
from streamclf_connectors.kafka.offsets import Gaps, Start
from streamclf_connectors.kafka.scaling.group import Group
from streamclf_connectors.kafka.scaling.settings import LearningSettings
from streamclf_connectors.kafka.settings import TopicSettings
from streamclf_connectors.kafka.survey import Survey
from streamclf_connectors.kafka.topics import Rights, topic_exists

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


class Modes:
    def __init__(
        self,
        cluster: Cluster,
        topics: TopicSettings,
        gaps: Gaps,
        learning: LearningSettings,
    ) -> None:
        self.group = Group(cluster, topics, gaps)
        self._cluster, self._topics, self._learning = cluster, topics, learning

    def rights(self) -> Rights:
        return _LEARNER_RIGHTS if self._learning.learn_only else _RUN_RIGHTS

    def input_topics(self) -> list[str]:
        labels = self._topics.topic("labels")
        return [labels] if self._learning.skip_documents else [self.group.topic, labels]

    def after(self, last: Entry | None) -> Mode:
        if self._learning.learn_only:
            return "learner"
        return "returning" if last and last.mode != "alone" else "alone"

    def refuse_beside_scorers(self, last: Entry | None) -> None:
        mode = self.after(last)
        if mode == "returning":
            self.group.left_by_scorers()
        elif mode == "alone" and last is None and self._may_have_scorers():
            self.group.must_be_empty()  # Scorers outlive a journal that is deleted.

    def handed_over(self, last: Entry | None, start_of: Callable[[Survey], Start]) -> Start | None:
        """Where scorers are to start, if this is the start that lets them in."""
        if not self._learning.learn_only or (last and last.mode != "alone"):
            return None
        offsets, last_reads = start_of(self.group.survey())
        held = {} if last else self.group.committed(offsets)
        return Start({each: at for each, at in offsets.items() if each not in held}, last_reads)

    def _may_have_scorers(self) -> bool:
        cluster = self._cluster
        try:
            return cluster.ask(lambda: topic_exists(cluster, self._topics.topic("model")))
        except TopicAuthorizationFailedError:  # A plain run needs no right on that topic.
            return True
