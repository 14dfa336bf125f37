"""Draws a sample from a source, joining labels to documents as a replay does."""

from collections.abc import Callable
from typing import NoReturn

from streamclf.comparison.sample import Sample
from streamclf.errors import ClassLimitError
from streamclf.examples.catalogue import ClassLimit
from streamclf.examples.host import Host
from streamclf.examples.join import Join
from streamclf.ports import Source
from streamclf.records import Reason
from streamclf.settings import ModelSettings, PipelineSettings
from streamclf.state import State


def sample_of(
    source: Source, size: int, max_classes: int, label_field: Callable[[], str]
) -> Sample:
    def refuse(index: int, reason: Reason, cause: str) -> NoReturn:
        raise ClassLimitError(
            f"{source.origin(index)[0]}: The field {label_field()!r} holds more than {max_classes} "
            "classes. Name another with --label-field, or raise --max-classes."
        )

    sample, room = Sample(size), ClassLimit({}, max_classes)
    rules, host = PipelineSettings(learn_only=True), Host(lambda: room, refuse)
    with State(None, ModelSettings()) as state:
        for batch in source.batches():
            # With nothing to serve, every row that the join gives is one to learn.
            for step in Join(state.task.ledger, rules, host).steps(batch):
                for row, document in enumerate(step.rows):
                    (sample.correct if row in step.corrections else sample.offer)(document)
                sample.rejected += len(step.rejected)
                state.task.ledger.commit({})
    return sample
