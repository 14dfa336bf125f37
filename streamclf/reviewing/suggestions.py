"""Lists the waiting documents in the review page's order, for labelling somewhere else."""

from collections.abc import Iterator

from streamclf.examples.entries import Entry
from streamclf.reviewing.queue import ReviewQueue
from streamclf.task.task import Task

_READER = "suggestions"


def suggestions(task: Task) -> Iterator[Entry]:
    """Each document is chosen as if those before it were going to be labelled."""
    queue = ReviewQueue()
    ranking, found = queue.lists["waiting"], True
    while found:
        ranking.scan(task, ranking.size(task))
        found = False
        while entry := queue.next(task, _READER, _READER, "waiting"):
            found = True
            queue.release(_READER)
            ranking.drop(entry.id)
            yield entry
