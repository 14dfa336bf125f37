"""Opens a state's task for reading alone, even beside a running service."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamclf.evaluation import Evaluation
from streamclf.examples.entries import EARLY, WAITING
from streamclf.examples.ledger import Ledger
from streamclf.state.checkpointer import Checkpointer
from streamclf.state.examples import reading
from streamclf.state.models import load_scorer
from streamclf.state.writer import CheckpointWriter
from streamclf.task.runtime import Runtime
from streamclf.task.task import Task, predictors


@contextmanager
def viewing(directory: Path) -> Iterator[Task]:
    """The last checkpoint's model, with the store as it is now. The task is given no step."""
    with reading(directory) as (saved, store):
        scorer = load_scorer(directory)
        # A service's store is ahead of its checkpoint.
        cursors = saved.ledger.cursors
        cursors.counts[WAITING] = cursors.counts[EARLY] = 0
        for row in store.queue(False, cursors.first_waiting):
            cursors.counts[EARLY if row.document is None else WAITING] += 1
        [(last,)] = store.database.all("SELECT max(number) FROM entries")
        cursors.end = max(cursors.end, (last or 0) + 1)
        ledger = Ledger(store, saved.ledger, scorer.model.settings.multi_label)
        figures = Evaluation(predictors(scorer.model, saved.rules), None)
        with closing(CheckpointWriter(None, saved, store, 0)) as unsaved:
            saver = Checkpointer(None, unsaved, ledger, math.inf)
            yield Task(scorer, None, ledger, figures, saved.rules, saver, Runtime(), saved.service)
