"""Types of settings that several commands share."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

FILE, DIR = {"metavar": "FILE"}, {"metavar": "DIR"}

Explain = Annotated[
    bool, Meta(description="Add the deciding terms and the nearest examples to predictions.")
]
RejectedFile = Annotated[
    Path | None, Meta(description="Keep what could not be read, as JSON Lines.", extra=FILE)
]
SavedModel = Annotated[Path, Meta(description="A state directory, or a model file.", extra=DIR)]
