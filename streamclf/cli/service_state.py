"""The settings that name a service's state, and opening it: the same in `run` and `serve`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Struct

from streamclf.cli.app import Given
from streamclf.cli.config.flags import Explain
from streamclf.cli.features import (
    remember_text_fields,
    warn_of_mapped_classes,
    warn_of_unknown_classes,
    with_features,
)
from streamclf.errors import SettingsError
from streamclf.evaluation import EvaluationSettings
from streamclf.messages import MessageSettings
from streamclf.options import option
from streamclf.settings import CheckpointSettings, ModelSettings, ReviewSettings

if TYPE_CHECKING:
    from streamclf.state import State
    from streamclf.task.runtime import Runtime

log = logging.getLogger(__name__)


class ServiceSettings(Struct, frozen=True):
    state: Annotated[Path, option("Where the model and waiting documents live.", "DIR")]
    adopt_model: Annotated[
        Path | None, option("Replace the state's model with this model file or state directory.")
    ] = None
    force_adopt: Annotated[
        bool, option("Adopt the model although it lacks most classes in recent labels.")
    ] = False
    explain: Explain = False


def open_state(
    service: ServiceSettings,
    model: Given[ModelSettings],
    messages: MessageSettings,
    review: ReviewSettings,
    checkpoints: CheckpointSettings,
    figures: EvaluationSettings,
    runtime: "Runtime",
) -> tuple["State", MessageSettings]:
    """The state in a locked directory, checked against the settings, and the fields to read."""
    from streamclf.state import State

    state = State(
        service.state,
        model.settings,
        service=True,
        adopt=service.adopt_model,
        force_adopt=service.force_adopt,
        checkpoints=checkpoints,
        evaluation=figures,
        runtime=runtime,
    )
    try:
        model.agree_with(state.settings, service.adopt_model or service.state)
    except SettingsError:
        # A restart after a live `rebuild` has the flags that the service was deployed with.
        if not state.task.ledger.schedule.was_switched:
            raise
        log.warning("A live rebuild has changed the model's settings, so their flags are ignored.")
    remember_text_fields(state.serving, messages)
    warn_of_mapped_classes(state.serving, messages)
    classes = state.task.classes.present_names(tuple(state.serving.classes))
    warn_of_unknown_classes(state.task.classes.follow_renames(review, ()), classes)
    return state, with_features(messages, state.serving.feature_fields, review)
