"""Cuts a batch into the blocks that a model works on. Where the cuts fall changes no result."""

from collections.abc import Sequence

from streamclf.records import Document

Span = tuple[int, int]
"""A block's start and stop."""

_LEARNED_ROWS, _LEARNED_SCORES = 512, 1 << 16
_SCORED_ROWS, _SCORED_SCORES, _SCORED_CHARACTERS = 4096, 1 << 19, 8_000_000
"""The most rows in a block, the most rows times classes, and about the most text."""


def learning_spans(cuts: Sequence[int], classes: int) -> list[Span]:
    """No block goes across a cut. The last cut is the batch's end."""
    return _spans(cuts, min(_LEARNED_ROWS, _LEARNED_SCORES // (classes + 1)))


def scoring_spans(documents: Sequence[Document], classes: int) -> list[Span]:
    """Longer blocks, since each step of a block begins by loading its tables into the cache."""
    cuts, characters = [], 0
    for stop, document in enumerate(documents, 1):
        characters += len(document.text)
        if characters >= _SCORED_CHARACTERS:
            cuts.append(stop)
            characters = 0
    return _spans([*cuts, len(documents)], min(_SCORED_ROWS, _SCORED_SCORES // (classes + 1)))


def _spans(cuts: Sequence[int], longest: int) -> list[Span]:
    spans, start = [], 0
    for cut in cuts:
        while start < cut:
            spans.append((start, start := min(start + max(1, longest), cut)))
    return spans
