"""The fields that a model remembers, so that later commands need not name them again."""

import logging
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Struct
from msgspec.structs import replace

from streamclf.errors import SettingsError
from streamclf.messages import MessageSettings
from streamclf.messages.classes import read_classes
from streamclf.options import option
from streamclf.settings import ReviewSettings

if TYPE_CHECKING:
    from streamclf.model.model import Model

log = logging.getLogger(__name__)


class ClassSettings(Struct, frozen=True):
    classes: Annotated[
        Path | None,
        option(
            "The allowed classes, one a line, as NAME or NAME: DESCRIPTION. A label "
            "for another is rejected.",
            "FILE",
        ),
    ] = None

    def read(self) -> dict[str, str]:
        return read_classes(self.classes) if self.classes else {}


def warn_of_mapped_classes(model: "Model", messages: MessageSettings) -> None:
    """A label map changes the labels that come, and so leaves the model's classes as they are."""
    rules = [rule.rpartition("=")[::2] for rule in messages.label_map]
    for name in sorted(model.examples.keys() - {new for _, new in rules}):
        for old, new in rules:
            if name == old or ("*" in old and fnmatchcase(name, old)):
                edit = shlex.join(["rename", name, new] if new else ["retire", name])
                log.warning(
                    "--label-map changes new labels only, so the saved model still answers %r. "
                    "`streamclf classes %s` changes the model too.",
                    *(name, edit),
                )
                break


def remember_text_fields(model: "Model", messages: MessageSettings) -> None:
    """Save the text fields that the user named. A column's number means nothing in another file."""
    if messages.text_fields and not any(map(str.isdecimal, messages.text_fields)):
        model.text_fields = list(messages.text_fields)


def with_features(
    messages: MessageSettings, learned: Sequence[str], review: ReviewSettings
) -> MessageSettings:
    """Read the fields that `review` names and, unless the user names others, the `learned` ones."""
    if messages.owner_field and messages.owner_field == review.segment_field:
        raise SettingsError(
            "--segment-field is the --owner-field, but no `forget` takes a segment's name out of "
            "the figures. Segment by another field."
        )
    messages = messages.keeping(*review.metadata_fields)
    if messages.feature_fields or not learned:
        return messages
    log.info("Reading %s as well, as the model did (--feature-field).", ", ".join(learned))
    return replace(messages, feature_fields=tuple(learned))


def warn_of_unknown_classes(review: ReviewSettings, classes: Sequence[str]) -> None:
    """A service may learn the class later, so it starts all the same."""
    try:
        review.check_classes(classes)
    except SettingsError as error:
        log.warning("%s The setting takes effect once that class has a label.", error)
