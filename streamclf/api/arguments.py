"""Validates the arguments of the Python interface, and converts them to settings."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from river import base

from streamclf.errors import SettingsError
from streamclf.model.members import ModelSpec
from streamclf.settings import ModelSettings

S = TypeVar("S", bound=msgspec.Struct)


def model_spec(learners: list[Any], multi_label: bool, settings: dict[str, Any]) -> ModelSpec:
    return ModelSpec.of(learners, checked(ModelSettings, {**settings, "multi_label": multi_label}))


def listed(one_or_more: Any) -> list[Any]:
    if isinstance(one_or_more, str | base.Estimator) or not isinstance(one_or_more, Iterable):
        return [] if one_or_more is None else [one_or_more]
    return list(one_or_more)


def checked(kind: type[S], settings: dict[str, Any]) -> S:
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        offered = ", ".join(kind.__struct_fields__)
        raise SettingsError(f"{error}. The settings are: {offered}.") from None
