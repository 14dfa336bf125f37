"""Makes a contender of each pair of a learner and an encoder that the user names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from streamclf.examples.switching import changed_settings
from streamclf.model.members import DEFAULT, ModelSpec, everyone
from streamclf.model.model import Model
from streamclf.settings import STATIC, ModelSettings

PRESENT = "present"
"""The contender with a state's own settings."""


def for_archive(
    learners: Sequence[str], encoders: Sequence[str], changes: Mapping[str, Any]
) -> dict[str, ModelSpec]:
    """Several encoders meet under the default ensemble, and one encoder under every learner."""
    if len(encoders) > 1:
        return _pairs(ModelSettings(**changes), learners or [DEFAULT], encoders, {})
    settings = ModelSettings(**changes, encoder=encoders[0] if encoders else STATIC)
    return _pairs(settings, learners or everyone(settings), (), {})


def for_state(
    model: Model, learners: Sequence[str], encoders: Sequence[str], changes: Mapping[str, Any]
) -> dict[str, ModelSpec]:
    """The model's own settings, and then each contender as `rebuild` would make it."""
    present = model.settings
    if not (learners or encoders or changes):
        learners = everyone(present)
    others = _pairs(present, learners, encoders, changes)
    specs = {PRESENT: ModelSpec(present, {})}
    specs |= {name: spec for name, spec in others.items() if spec.settings != present}
    return {name: replace(spec, descriptions=model.descriptions) for name, spec in specs.items()}


def _pairs(
    settings: ModelSettings,
    learners: Sequence[str],
    encoders: Sequence[str],
    changes: Mapping[str, Any],
) -> dict[str, ModelSpec]:
    specs = {}
    for learner, encoder in product(learners or [""], encoders or [""]):
        changed = changed_settings(settings, {**changes, "encoder": encoder or settings.encoder})
        name = " with ".join(filter(None, [learner, encoder])) or "changed"
        specs[name] = ModelSpec.of([learner] if learner else changed.learners, changed)
    return specs
