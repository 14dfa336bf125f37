"""The segment that a document belongs to, by the value of its `--segment-field`."""

from collections.abc import Collection

from streamclf.records import Metadata

MOST_SEGMENTS = 50
NO_VALUE, OTHER = "(none)", "(other)"
"""The segment of the documents that lack the field, and that of all values past the limit."""

_LONGEST_NAME = 100


def segment_value(metadata: Metadata, field: str) -> str:
    """The field's value, or the first of several."""
    for name, value in metadata:
        if name == field:
            return value[:_LONGEST_NAME]
    return NO_VALUE


def segment_of(value: str, segments: Collection[str]) -> str:
    """A value has a segment of its own, unless that would be one too many."""
    return value if value in segments or len(segments) < MOST_SEGMENTS else OTHER
