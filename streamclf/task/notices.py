"""Log warnings about what the join dropped or found wrong, and what labels say of the model."""

import logging
from collections import Counter, defaultdict
from collections.abc import Container, Iterable

from streamclf.evaluation import Event
from streamclf.examples.step import Step
from streamclf.rules import Rule
from streamclf.timer import Timer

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
        self._timers: dict[str, Timer] = defaultdict(lambda: Timer(_REPEAT_AFTER))
        self._in_doubt = False
        self._checked: list[str] = []

    def take(self, step: Step, only_mistakes_labelled: bool) -> None:
        """An edit by id is not logged, since there may be many, and an id may need erasing."""
        for edit, result in (each for each in step.edits if not each[0].dry_run):
            is_doubtful = result.in_base or result.remains or (edit.owner and result.refusal)
            if edit.action == "forget" and is_doubtful and self._timers["forget"].due():
                log.warning("An erasure is incomplete. %s", result.remains or result.refusal)
            elif (edit.has_filter or edit.action == "rebuild") and result.refusal:
                log.warning("An edit (%s) was refused. %s", edit.action, result.refusal)
            elif edit.has_filter:
                log.info("An edit (%s) touched %d examples.", edit.action, result.examples)
        for event in _MESSAGES:
            self._unsaid[event] += step.events[event]
            if self._unsaid[event] and self._timers[event].due():
                log.warning(_MESSAGES[event], self._unsaid.pop(event))
        if only_mistakes_labelled and self._timers[_ONLY_MISTAKES].due():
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

    def check_rules(self, rules: Iterable[Rule], withdrawn: Container[str]) -> None:
        for rule in rules:
            if rule.label in withdrawn and self._timers[f"rule {rule.name}"].due():
                log.warning(
                    "The rule %r gives the class %r, which was retired or split, or is not in "
                    "--classes. Its answers are marked for review.",
                    *(rule.name, rule.label),
                )

    def flush(self) -> None:
        for event, count in (+self._unsaid).items():
            log.warning(_MESSAGES[event], count)
        self._unsaid.clear()
