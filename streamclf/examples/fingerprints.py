"""Short hashes that tell what a model has learned, without keeping the documents."""

import msgspec
from xxhash import xxh32_intdigest, xxh64_intdigest

_PRIME, _MULTIPLIER = (1 << 61) - 1, 0x1F3D5B79A2C4E687

CORRECTION = -1
"""The lesson of taking a label back. A rebuild from the kept examples never has it."""


def after_lesson(fingerprint: int, lesson: int) -> int:
    """The fingerprint of a model's training after one more lesson, such as an entry's number.

    Stored entries never change, so two models with the same settings and fingerprint are equal.
    """
    return (fingerprint * _MULTIPLIER + lesson + 2) % _PRIME


def after_change(fingerprint: int, change: object) -> int:
    """The fingerprint after a change that is no example, such as new class descriptions."""
    return after_lesson(fingerprint, xxh64_intdigest(msgspec.json.encode(change, order="sorted")))


def id_hash(id: str) -> int:
    """A document id as 32 bits."""
    return xxh32_intdigest(id.encode())
