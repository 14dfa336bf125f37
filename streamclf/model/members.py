"""Builds a model from learners as a user names them."""

import re
import reprlib
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

from msgspec.structs import replace

from streamclf.errors import SettingsError
from streamclf.learners import NAMES, can_run, default_learners
from streamclf.learners.base import Learner
from streamclf.model.ensemble import Members
from streamclf.model.model import Model
from streamclf.settings import ModelSettings

DEFAULT = "default"

_PLUS = re.compile(r"\+(?!\d)")  # Not the plus in 1e+6.


@dataclass(frozen=True)
class ModelSpec:
    """The settings and the River members from which a new model is built."""

    settings: ModelSettings
    river_members: Members
    descriptions: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, learners: Iterable[object], settings: ModelSettings) -> Self:
        """Each learner is a River classifier, a spec, `default`, or specs joined by `+`."""
        specs: list[str] = []
        river_members: dict[str, Learner[Any]] = {}
        for learner in learners:
            if isinstance(learner, str):
                for spec in map(str.strip, _PLUS.split(learner)):
                    specs += default_learners(settings) if spec == DEFAULT else [spec]
                continue
            # Imported late: River's estimators take a second or two to load.
            from streamclf.learners.river_member import RiverClassifier, RiverMember

            if not isinstance(learner, RiverClassifier):
                raise SettingsError(
                    f"A learner is a name or a River classifier, not {reprlib.repr(learner)}."
                )
            river_members[unused_name(str(learner), river_members)] = RiverMember.of(
                learner, settings.multi_label
            )
        return cls(replace(settings, learners=tuple(specs)), river_members)

    def model(self, kind: type[Model] = Model) -> Model:
        model = kind(self.settings, self.river_members)
        model.describe_classes(self.descriptions)
        return model


def everyone(settings: ModelSettings) -> list[str]:
    """The default ensemble, and each learner that can run with these settings."""
    return [DEFAULT, *(name for name in NAMES if can_run(name, settings))]


def unused_name(name: str, taken: Container[str]) -> str:
    names = (name if number == 1 else f"{name} #{number}" for number in count(1))
    return next(each for each in names if each not in taken)
