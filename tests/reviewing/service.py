"""A state in memory, driven as a service drives one."""

from streamclf.pipeline import Pipeline
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document
from streamclf.reviewing.queue import ReviewQueue
from streamclf.settings import PipelineSettings, ReviewSettings


class Service:
    """A state, a queue, and a clock that stands still."""

    def __init__(self, state):
        self.state, self.task, self.now = state, state.task, 0.0
        # A target that a few hundred examples meet, so that some answers are confident.
        self.rules = PipelineSettings(review=ReviewSettings(target_precision=0.8))
        self.queue = ReviewQueue(lambda: self.now)

    def apply(self, *records, time=NO_TIME):
        batch = Batch(records, [time] * len(records), time)
        Pipeline(self.state, self.rules).process([batch], self)

    def publish(self, batch, output):
        pass

    def next(self, who="ana", name="waiting"):
        ranking = self.queue.lists[name]
        ranking.scan(self.task, ranking.due(self.task))
        return self.queue.next(self.task, who, who, name)

    def skim(self, count, name="waiting"):
        found = []
        while len(found) < count and (entry := self.next(name=name)):
            self.queue.skip("ana", "ana", entry.id)
            found.append(entry)
        return found

    def chances(self, entries):
        return self.task.model.probabilities([Document(each.id, each.text) for each in entries])
