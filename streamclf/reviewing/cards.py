"""What a reviewer is shown of one document."""

import heapq
from collections.abc import Container
from functools import partial

from msgspec import Struct

from streamclf.examples.entries import Entry
from streamclf.records import Fields, Labels, ReviewReason
from streamclf.reviewing.documents import (
    GivenLabel,
    history_of,
    live_entry,
    reason_to_ask,
    shown_text,
    stored_answer,
    successors,
)
from streamclf.task.task import Task

_CHOICES, _MOST_CHOICES = 5, 9
_SIMILAR = 3
_LEAST_EXPLAINED = 0.05
_FEEBLE = 0.3
"""A share of the strongest term's weight."""
_LONGEST_TEXT, _LONGEST_EXCERPT = 50_000, 280


class Choice(Struct):
    """A class that a reviewer is offered."""

    name: str
    probability: float
    terms: list[str]
    """The words that push towards this class, the strongest first."""


class Similar(Struct):
    """An example that resembles the document."""

    text: str
    labels: Labels


class GivenAnswer(Struct):
    """The answer that a document got when it came."""

    labels: Labels | None
    confidence: float
    rule: str | None


class Card(Struct):
    """A document with all that a reviewer needs to label it."""

    id: str
    version: int
    """A number that changes if another text takes the id."""
    text: str
    characters: int
    """The length of the whole text, which may have been cut."""
    fields: Fields
    choices: list[Choice]
    """The likeliest classes, with the model's answer first."""
    answer: Labels
    """What the model says now."""
    similar: list[Similar]
    served: GivenAnswer | None
    reason: ReviewReason | None
    history: list[GivenLabel]
    """The document's labels, oldest first. The last label counts."""


def card_of(task: Task, entry: Entry, classes: Container[str]) -> Card:
    """Only these classes are offered: the model may have others until its next rebuild."""
    text = shown_text(entry)
    document = entry.to_document()
    [prediction] = task.scorer.answer([document])
    [chances] = task.model.probabilities([document])
    answer = prediction.labels or (() if prediction.label is None else (prediction.label,))
    answer = tuple(name for name in answer if name in classes)
    parts = [name for name in successors(task, entry) if name in classes]
    if parts and not task.model.settings.multi_label:
        answer = tuple(name for name in answer if name in parts)
    likeliest = heapq.nlargest(_CHOICES, filter(classes.__contains__, chances), chances.__getitem__)
    by_chance = partial(sorted, key=lambda name: -chances.get(name, 0))
    certain = [*by_chance(answer), *by_chance(parts), *(entry.labels or ())]
    names = list(dict.fromkeys([*certain, *likeliest]))[: max(_MOST_CHOICES, len(certain))]
    terms, neighbours = task.model.explain(
        document,
        [
            name
            for name in names
            if name in chances and (name in certain or chances[name] >= _LEAST_EXPLAINED)
        ],
    )
    others = (live_entry(task, id) for id in neighbours if id != entry.id)
    similar = [
        Similar(_excerpt(shown_text(each)), each.labels)
        for each in others
        if each and each.labels is not None
    ]
    return Card(
        entry.id,
        entry.document or 0,
        text[:_LONGEST_TEXT],
        len(text),
        entry.fields,
        [
            Choice(name, round(chances.get(name, 0), 4), _strong(terms.get(name, {})))
            for name in names
        ],
        answer,
        similar[:_SIMILAR],
        _given_answer(task, entry),
        reason_to_ask(task, entry),
        history_of(entry),
    )


def _given_answer(task: Task, entry: Entry) -> GivenAnswer | None:
    if (served := stored_answer(entry)) is None:
        return None
    labels = served.chosen and task.classes.present_names(served.chosen)
    return GivenAnswer(labels, served.confidence, served.rule)


def _strong(terms: dict[str, float]) -> list[str]:
    """Leave out the feeble terms, and the pairs that only repeat a word."""
    found: list[str] = []
    strongest = max(terms.values(), default=0)
    for term, weight in terms.items():
        words = set(term.split())
        if weight >= _FEEBLE * strongest and not any(words & set(each.split()) for each in found):
            found.append(term)
    return found


def _excerpt(text: str) -> str:
    return text if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT].rstrip()}…"
