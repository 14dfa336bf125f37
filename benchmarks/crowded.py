"""Peak memory of a service with 1,000 classes, through checkpoints, a drift trial and a rebuild."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec

from benchmarks.scaling import BLOCK, synthetic
from benchmarks.tables import print_table
from benchmarks.trial import peak_megabytes
from streamclf.kernels.arrays import return_freed_memory
from streamclf.pipeline import Pipeline
from streamclf.ports import Batch, Output
from streamclf.records import Document, Edit, Record
from streamclf.settings import CheckpointSettings, ModelSettings, PipelineSettings
from streamclf.state import State

CLASSES = 1000
DOCUMENTS, DRIFT, UNDO = 130_000, 100_000, 101_000


class Stream:
    """A source and a sink. After the drift, half of the classes have the name of another."""

    def __init__(self, state: State) -> None:
        self.peaks: dict[str, float] = {}
        self._state = state

    def batches(self) -> Iterator[Batch]:
        for number, block in enumerate(synthetic(DOCUMENTS, CLASSES)):
            records: list[Record] = []
            for each in msgspec.json.Decoder().decode_lines(block):
                label = int(each["label"].removeprefix("class-"))
                label = (label + 2 * (label % 2) * (number * BLOCK >= DRIFT)) % CLASSES
                records.append(Document(each["id"], each["text"], (str(label),)))
            if number * BLOCK == DRIFT:
                self.peaks["before the drift"] = peak_megabytes()
            if number * BLOCK == UNDO:
                self.peaks["in the trial"] = peak_megabytes()
                records.append(Edit("undo", ("0",), yes=True))
            yield Batch(records, [now := time.time()] * len(records), now)
        if not self._state.task.evaluation.figures().drift_count:
            raise click.ClickException("There was no drift.")
        while not self._state.task.ledger.schedule.generation:  # Until the rebuild takes over.
            time.sleep(0.1)
            yield Batch([], [], time.time())

    def origin(self, index: int) -> tuple[str, bytes]:
        return str(index), b""

    def publish(self, batch: Batch, output: Output) -> None:
        pass


@click.command(help=__doc__)
def main() -> None:
    return_freed_memory()  # As every service does.
    checkpoints = CheckpointSettings(checkpoint_every=5)
    with (
        TemporaryDirectory() as folder,
        State(Path(folder), ModelSettings(), service=True, checkpoints=checkpoints) as state,
    ):
        stream = Stream(state)
        figures = Pipeline(state, PipelineSettings()).run(stream, stream)
    peaks = stream.peaks | {"after the rebuild": peak_megabytes()}
    row = [*(f"{peak:,.0f}" for peak in peaks.values()), f"{figures.served.errors:,}"]
    print_table("Peak megabytes with 1,000 classes", [*peaks, "errors"], [row])


if __name__ == "__main__":
    main()
