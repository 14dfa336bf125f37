"""Log warnings about what the join dropped or found wrong, and what labels say of the model."""

import logging
import math
import time
from collections import Counter

from streamclf.evaluation import Event

_REPEAT_AFTER = 600.0

_MESSAGES: dict[Event, str] = {
    "evictions": "Waiting documents or labels dropped to stay under --max-waiting: %d. "
    "They will not be learned. Raise --max-waiting.",
    "expired_labels": "Labels dropped because no document with their id came: %d. "
    "Check their ids, and that they come within --retention of their documents.",
    "reused_ids": "Documents whose id was taken over by an unrelated text: %d. If sources share "
    "ids, labels land on the wrong text. Repeat --id-field to make a key that tells them apart.",
    "refused_edits": "Edits that matched nothing or were refused, and changed nothing: %d.",
    "not_assumed": "Answers not assumed correct, because no label at all came while they waited: "
    "%d. Check what sends the labels, or lengthen --assume-correct-after.",
    "unreviewed": "Answers not assumed correct, because they were marked for review and got no "
    "label: %d. Label the marked answers, right or wrong, or the model never hears of them.",
}
_ONLY_MISTAKES = (
    "Labels seem to be sent for wrong answers alone, so the error reads far too high and the model "
    "never hears what it gets right. Send the other labels too, or use --assume-correct-after."
)

log = logging.getLogger(__name__)


class Notices:
    """Logs each kind of warning at once, and then at most every ten minutes."""

    def __init__(self) -> None:
        self._unsaid: Counter[Event] = Counter()
        self._said_at: dict[str, float] = {}
        self._in_doubt = False
        self._checked: list[str] = []

    def take(self, events: Counter[Event], only_mistakes_labelled: bool) -> None:
        for event in _MESSAGES:
            self._unsaid[event] += events[event]
            if self._unsaid[event] and self._due(event):
                log.warning(_MESSAGES[event], self._unsaid.pop(event))
        if only_mistakes_labelled and self._due(_ONLY_MISTAKES):
            log.warning(_ONLY_MISTAKES)

    def follow(self, in_doubt: bool, checked: list[str]) -> None:
        """Log when the whole model, or a class, begins or ceases to go to review."""
        if in_doubt and not self._in_doubt:
            log.warning("Labels contradict the model, so every answer is marked for review.")
        elif self._in_doubt and not in_doubt:
            log.info("Labels agree with the model again, so confident answers need no review.")
        if checked != self._checked:
            for name in sorted(set(checked).difference(self._checked)):
                log.warning("Labels contradict the answers of %r, so those go to review.", name)
            for name in sorted(set(self._checked).difference(checked)):
                log.info("The class %r is no longer under check.", name)
        self._in_doubt, self._checked = in_doubt, checked

    def flush(self) -> None:
        for event, count in (+self._unsaid).items():
            log.warning(_MESSAGES[event], count)
        self._unsaid.clear()

    def _due(self, kind: str) -> bool:
        now = time.monotonic()
        if due := now - self._said_at.get(kind, -math.inf) >= _REPEAT_AFTER:
            self._said_at[kind] = now
        return due
