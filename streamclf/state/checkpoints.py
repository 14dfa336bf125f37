"""The layout of a state directory. Replacing its `checkpoint` file is what commits a checkpoint."""

from itertools import chain
from pathlib import Path

import msgspec
from msgspec import Struct, field

from streamclf.errors import StateError
from streamclf.feedback.entries import WAITING
from streamclf.feedback.ledger import LedgerState
from streamclf.model.review import ReviewGateState
from streamclf.settings import PipelineSettings
from streamclf.state.formats import CHECKPOINT, PARTIAL, replacing

HEAD, MODELS, DOCUMENTS = "checkpoint", "models", "waiting"

_FORTNIGHT = 14 * 24 * 3600


class SavedModel(Struct, frozen=True):
    number: int
    version: int
    saved_at: float

    def path(self, directory: Path) -> Path:
        return directory / MODELS / f"{self.number:08}-v{self.version}.model"


class Adoption(Struct, frozen=True):
    """The model last adopted, remembered so that a restart with the same flag changes nothing."""

    path: str
    digest: str


class Checkpoint(Struct, frozen=True):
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
    """The model that the last adoption replaced. It is kept whatever its age."""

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


def read_checkpoint(directory: Path) -> Checkpoint | None:
    """None if nothing was ever saved there."""
    path = directory / HEAD
    if not path.exists():
        if any(
            chain(directory.glob(f"{MODELS}/*-v*.model"), directory.glob(f"{DOCUMENTS}/rows.*"))
        ):
            raise StateError(
                f"{directory} holds saved state, but its file '{HEAD}' is missing. Restore it from "
                "a backup, or start a new state that takes one of its models with --adopt-model."
            )
        return None
    with path.open("rb") as file, CHECKPOINT.understanding(path):
        return msgspec.convert(CHECKPOINT.read(file, path), Checkpoint)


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
    waiting, earlier = checkpoint.ledger.counts[WAITING], checkpoint.others()
    return Description(checkpoint.service, checkpoint.saved_at, waiting, model, earlier)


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
    """Remove the models that the checkpoint no longer names, and files left half written."""
    named = {model.path(directory) for model in [checkpoint.model, *checkpoint.others()] if model}
    ours = chain(
        directory.glob(f"{HEAD}.*{PARTIAL}"),
        directory.glob(f"{MODELS}/*{PARTIAL}"),
        directory.glob(f"{MODELS}/{'[0-9]' * 8}-v*[0-9].model"),
    )
    for path in set(ours) - named:
        path.unlink()
