"""The fields that a model remembers, so that later commands need not name them again."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from streamclf.errors import SettingsError
from streamclf.messages import MessageSettings
from streamclf.settings import ReviewSettings

if TYPE_CHECKING:
    from streamclf.model.model import Model

log = logging.getLogger(__name__)


def remember_text_fields(model: "Model", messages: MessageSettings) -> None:
    """Save the text fields that the user named. A column's number means nothing in another file."""
    if messages.text_fields and not any(map(str.isdecimal, messages.text_fields)):
        model.text_fields = list(messages.text_fields)


def with_features(messages: MessageSettings, learned: Sequence[str]) -> MessageSettings:
    """Unless the user names others, read the fields that the model has learned from."""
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
