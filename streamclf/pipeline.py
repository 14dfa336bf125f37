"""The loop that takes each batch from a source to a sink."""

from collections.abc import Callable, Iterable

from streamclf.evaluation import Figures
from streamclf.examples.join import Join
from streamclf.messages.masking import Masker
from streamclf.ports import Batch, Output, Receipt, Sink, Source
from streamclf.settings import PipelineSettings
from streamclf.state import State
from streamclf.timer import Timer

WATCH_EVERY = 0.5


class Pipeline:
    """Answers documents, joins labels to them, learns, and saves checkpoints."""

    def __init__(
        self,
        state: State,
        rules: PipelineSettings,
        *,
        explain: bool = False,
        label_field: Callable[[], str] = lambda: "label",
        watch: Callable[[Figures], None] | None = None,
    ) -> None:
        """`watch` gets the figures now and then, between batches and on the loop's own thread."""
        self._state, self._task, self._rules = state, state.task, rules
        self._explain, self._label_field = explain, label_field
        self._watch, self._watching = watch, Timer(WATCH_EVERY)
        self._recovering = True

    def run(self, source: Source, sink: Sink) -> Figures:
        """Work until the source ends, then save. Returns the final figures.

        After an exception the state may hold more than was published. The state is not saved, and
        must be closed and opened again.
        """
        self._source = source
        self.process(source.batches(), sink)
        self._task.finish()
        self._state.checkpoint()
        figures = self.figures()
        if self._watch:
            self._watch(figures)
        return figures

    def process(self, batches: Iterable[Batch], sink: Sink) -> None:
        """Take each batch through five steps. In recovery, a batch is `published` already."""
        state, task = self._state, self._task
        for batch in batches:
            # 1. Prepare. Recovery repeats its batches under the rules that they first ran under.
            if self._recovering and not batch.published:
                state.go_live(self._rules)
                self._recovering = False
            if batch.masked != task.mask:
                Masker(task.mask).apply(batch.records)  # In place: the sink may log the records.

            # 2. Join labels to their documents, which divides the batch into steps.
            host = task.host(lambda index: self._source.origin(index), self._label_field)
            steps = Join(task.ledger, task.rules, host).steps(batch)

            # 3. Apply each step: answer, learn, mark for review, store and count.
            output = Output([], [], [])
            for step in steps:
                task.apply(step, output, self._explain, recovered=batch.published)
            task.end_batch(batch, output)
            state.erasures.note(batch.published)

            # 4. Publish. The sink may confirm the output only with the next batch.
            receipt = (None if batch.published else sink.publish(batch, output)) or Receipt()
            if receipt.in_flight:
                continue

            # 5. Checkpoint only now, so that no checkpoint ever holds what was not published.
            state.checkpoint_if_due(receipt.position or batch.position)
            if self._watch and not batch.published and self._watching.due():
                self._watch(self.figures())

    def figures(self) -> Figures:
        return self._task.evaluation.figures(self._state.status())
