"""Validates the arguments of the Python interface, and converts them to settings."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, TypeVar

import msgspec
from river import base

from streamclf.api.inputs import names_of, read_labels
from streamclf.errors import SettingsError
from streamclf.model.members import ModelSpec
from streamclf.rules import checked_rules, read_rules
from streamclf.settings import ModelSettings, ReviewSettings

S = TypeVar("S", bound=msgspec.Struct)


def model_spec(learners: list[Any], multi_label: bool, settings: dict[str, Any]) -> ModelSpec:
    return ModelSpec.of(learners, checked(ModelSettings, {**settings, "multi_label": multi_label}))


def split_review(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's settings, and the checked review settings. Their classes may be any label."""
    if (rules := settings.get("rules", ())) != ():
        is_path = isinstance(rules, str | PathLike)
        settings = settings | {
            "rules": read_rules(rules) if is_path else checked_rules(listed(rules))
        }
    review = {
        name: {_class_name(label): float(each) for label, each in value.items()}
        if isinstance(value, Mapping)
        else value
        for name, value in settings.items()
        if name in ReviewSettings.__struct_fields__
    }
    valid = checked(ReviewSettings, review)
    others = {name: value for name, value in settings.items() if name not in review}
    return others, {name: getattr(valid, name) for name in review}


def _class_name(label: object) -> str:
    return "".join(names_of(read_labels(label, multi_label=False)) or ())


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
