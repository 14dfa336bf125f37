"""The layout of a state directory. Replacing its `checkpoint` file is what commits a checkpoint."""

from itertools import chain
from pathlib import Path

import msgspec
from msgspec import Struct, field

from streamclf.errors import StateError
from streamclf.examples.entries import LABELLED, WAITING
from streamclf.examples.labellers import LabellerCounts
from streamclf.examples.ledger import LedgerState
from streamclf.model.review import ReviewGateState
from streamclf.settings import PipelineSettings
from streamclf.state.erasures import erasing_since
from streamclf.state.formats import CHECKPOINT, PARTIAL, replacing

HEAD, MODELS, EXAMPLES = "checkpoint", "models", "examples.db"

_FORTNIGHT = 14 * 24 * 3600


class SavedModel(Struct, frozen=True):
    """A model file in the state directory."""

    number: int
    version: int
    saved_at: float
    generation: int = 0
    end: int = 0
    """The model has learned no label from this sequence number on."""
    fingerprint: int | None = None
    """A hash of what the model has learned, by which a rebuild tells that it can start there."""

    def path(self, directory: Path) -> Path:
        return directory / MODELS / f"{self.number:08}-v{self.version}.model"


class Adoption(Struct, frozen=True):
    """The model last adopted, remembered so that a restart with the same flag changes nothing."""

    path: str
    digest: str


class Checkpoint(Struct, frozen=True):
    """The content of the `checkpoint` file."""

    lineage: str
    saved_at: float = 0.0
    service: bool = False
    position: bytes = b""
    rules: PipelineSettings = PipelineSettings()
    ledger: LedgerState = field(default_factory=LedgerState)
    figures: bytes = b""
    gate: ReviewGateState | None = None
    model: SavedModel | None = None
    earlier: tuple[SavedModel, ...] = ()
    """Oldest first."""
    adoption: Adoption | None = None
    replaced: SavedModel | None = None
    """The model that the last adoption replaced. That model is kept whatever its age."""
    base: SavedModel | None = None
    head_start: SavedModel | None = None
    """The model of a long rebuild just before its last examples, for undoing such an example."""

    def models(self) -> list[SavedModel]:
        """All the model files that the checkpoint names."""
        return [*filter(None, [self.model, self.base, self.head_start]), *self.others()]

    def others(self) -> list[SavedModel]:
        """The models to roll back to, newest first."""
        models = filter(None, {self.replaced, *self.earlier})
        return sorted(models, key=lambda model: -model.number)


class Description(Struct, frozen=True):
    """A summary of a state directory's last checkpoint."""

    service: bool
    saved_at: float
    waiting: int
    model: Path
    earlier: list[SavedModel]
    examples: int
    base_examples: int
    labellers: dict[str, LabellerCounts]
    renamed: dict[str, str]
    erasing_since: float | None


def read_checkpoint(directory: Path) -> Checkpoint | None:
    """None if nothing was ever saved there."""
    path = directory / HEAD
    if not path.exists():
        if any(directory.glob(f"{MODELS}/*-v*.model")) or (directory / EXAMPLES).exists():
            raise headless(directory)
        return None
    with path.open("rb") as file, CHECKPOINT.understanding(path):
        return msgspec.convert(CHECKPOINT.read(file, path), Checkpoint)


def headless(directory: Path) -> StateError:
    return StateError(
        f"{directory} holds saved state, but its file '{HEAD}' is missing. Restore it from a "
        "backup, or start a new state that takes one of its models with --adopt-model."
    )


def write_checkpoint(directory: Path, checkpoint: Checkpoint) -> None:
    with replacing(directory / HEAD) as file:
        CHECKPOINT.write(msgspec.to_builtins(checkpoint), file)


def current_model(directory: Path) -> tuple[Checkpoint, Path]:
    checkpoint = read_checkpoint(directory)
    if checkpoint is None or checkpoint.model is None:
        raise StateError(
            f"{directory} holds no saved model. Make one with `streamclf replay --state`."
        )
    return checkpoint, checkpoint.model.path(directory)


def describe(directory: Path) -> Description:
    checkpoint, model = current_model(directory)
    ledger, base, counts = checkpoint.ledger, checkpoint.base, checkpoint.ledger.cursors.counts
    return Description(
        *(checkpoint.service, checkpoint.saved_at, counts[WAITING], model, checkpoint.others()),
        *(counts[LABELLED], base.version if base else 0, ledger.labellers.counts),
        *(ledger.classes.renamed, erasing_since(directory)),
    )


def thinned(models: list[SavedModel], most: int, now: float) -> tuple[SavedModel, ...]:
    """Keep a few, spread from minutes to days old: bad labels may be noticed soon or late."""
    models = [model for model in models if model.version]
    while len(models) > most:
        if len(models) == 1 or now - models[0].saved_at > _FORTNIGHT:
            del models[0]
        else:
            # Drop the one that leaves the smallest gap, on a scale that widens with age.
            ages = [*(max(now - model.saved_at, 0) ** 0.25 for model in models), 0]
            del models[min(range(1, len(models)), key=lambda at: ages[at - 1] - ages[at + 1])]
    return tuple(models)


def tidy(directory: Path, checkpoint: Checkpoint) -> None:
    """Remove the files that the checkpoint no longer names, and files left half written."""
    named = {model.path(directory) for model in checkpoint.models()}
    ours = chain(
        directory.glob(f"{HEAD}.*{PARTIAL}"),
        directory.glob(f"{MODELS}/*{PARTIAL}"),
        directory.glob(f"{MODELS}/{'[0-9]' * 8}-v*[0-9].model"),
    )
    for path in set(ours) - named:
        path.unlink()
