"""Renames classes in a model that cannot be learned again, by way of its snapshot."""

from collections.abc import Mapping
from typing import Any

import msgspec

from streamclf.model.model import Model
from streamclf.model.review import ReviewGate, ReviewGateState
from streamclf.task.scorer import Scorer

_LISTS_OF_CLASSES = {"examples", "classes", "dormant", "descriptions"}
_LISTS_OF_LABELS = {"answers", "truths", "labels", "retracted"}


def possible_renames(wanted: Mapping[str, str], classes: Mapping[str, int]) -> dict[str, str]:
    """Those that merge no two of the classes, which only learning again could do."""
    names: dict[str, str] = {}
    for old, new in wanted.items():
        if old in classes and new not in classes and new not in names.values():
            names[old] = new
    return names


def renamed(scorer: Scorer, names: Mapping[str, str]) -> Scorer:
    return Scorer(
        Model.restore(_walk(scorer.model.snapshot(), names)),
        ReviewGate.restore(_renamed_gate(scorer.gate.state(), names)),
        scorer.notes,
    )


def _renamed_gate(gate: ReviewGateState, names: Mapping[str, str]) -> ReviewGateState:
    return msgspec.structs.replace(
        gate,
        by_class={names.get(name, name): counts for name, counts in gate.by_class.items()},
        suspicion={names.get(name, name): own for name, own in gate.suspicion.items()},
        segments={value: _renamed_gate(own, names) for value, own in gate.segments.items()},
    )


def _walk(node: Any, names: Mapping[str, str], key: str = "") -> Any:
    if isinstance(node, dict):
        return {name: _walk(child, names, name) for name, child in node.items()}
    if isinstance(node, list | tuple) and key in _LISTS_OF_LABELS:
        return [each and sorted(names.get(name, name) for name in each) for each in node]
    if isinstance(node, list | tuple) and key in _LISTS_OF_CLASSES:
        return [_walk(each, names, key) for each in node]
    return names.get(node, node) if isinstance(node, str) and key in _LISTS_OF_CLASSES else node
