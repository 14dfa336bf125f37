"""Applies the review settings that read the documents themselves: the rules and the segments."""

from collections.abc import Sequence
from functools import lru_cache

from streamclf.model.predictions import Answers
from streamclf.records import Document
from streamclf.rules import Rule, searcher
from streamclf.segments import segment_value
from streamclf.settings import ReviewSettings
from streamclf.text.characters import canonical
from streamclf.text.html import visible_text


def apply_policies(
    answers: Answers, documents: Sequence[Document], settings: ReviewSettings
) -> Answers:
    """Put the rules' answers in place of the model's, and note each document's segment."""
    if settings.rules:
        answers.overrule(matching_rules(documents, settings))
    if field := settings.segment_field:
        answers.segments = [segment_value(each.metadata, field) for each in documents]
    return answers


def matching_rules(documents: Sequence[Document], settings: ReviewSettings) -> list[Rule | None]:
    """For each document, the first rule that matches it."""
    return list(map(_rulebook(settings.rules).first_match, documents))


class _Rulebook:
    """Searches the text, and each field that a rule names, once for all their patterns."""

    def __init__(self, rules: tuple[Rule, ...]) -> None:
        self._rules = rules
        self._places: dict[str | None, list[int]] = {}
        for place, rule in enumerate(rules):
            self._places.setdefault(rule.field, []).append(place)
        self._searchers = {
            field: searcher(canonical(rules[place].match) for place in places)
            for field, places in self._places.items()
        }

    def first_match(self, document: Document) -> Rule | None:
        found = []
        for field, value in ((None, document.text), *document.metadata):
            if search := self._searchers.get(field):
                matches = search(canonical(visible_text(value)).encode(errors="replace"))
                found += [self._places[field][min(matches)]] if matches else []
        return self._rules[min(found)] if found else None


_rulebook = lru_cache(8)(_Rulebook)
