"""What a reviewer is shown of one document."""

import heapq

from msgspec import Struct

from streamclf.feedback.entries import Entry
from streamclf.records import Document, Fields, Labels
from streamclf.reviewing.ranking import live_entry
from streamclf.state import Scorer, State

_CHOICES, _MOST_CHOICES = 5, 9
_SIMILAR = 3
_LEAST_EXPLAINED = 0.05
_FEEBLE = 0.3
"""A share of the strongest term's weight."""
_LONGEST_TEXT, _LONGEST_EXCERPT = 50_000, 280


class Choice(Struct):
    name: str
    probability: float
    terms: list[str]
    """The words that push towards this class, the strongest first."""


class Similar(Struct):
    text: str
    labels: Labels


class Card(Struct):
    id: str
    version: int
    """It changes if another text takes the id."""
    text: str
    characters: int
    """The length of the whole text, which may have been cut."""
    fields: Fields
    choices: list[Choice]
    """The likeliest classes, with the model's answer first."""
    answer: Labels
    similar: list[Similar]
    audited: bool
    labels: Labels | None
    labelled_by: str | None


def card_of(state: State, entry: Entry) -> Card:
    text = entry.text or ""
    document = Document(entry.id, text, None, entry.fields)
    [prediction] = Scorer(state.model, state.gate).answer([document])
    [chances] = state.model.probabilities([document])
    answer = prediction.labels or (() if prediction.label is None else (prediction.label,))
    likeliest = heapq.nlargest(_CHOICES, chances, chances.__getitem__)
    certain = [*sorted(answer, key=lambda name: -chances.get(name, 0)), *(entry.labels or ())]
    names = list(dict.fromkeys([*certain, *likeliest]))[: max(_MOST_CHOICES, len(certain))]
    terms, neighbours = state.model.explain(
        document, [name for name in names if name in certain or chances[name] >= _LEAST_EXPLAINED]
    )
    others = (live_entry(state, id) for id in neighbours if id != entry.id)
    similar = [
        Similar(_excerpt(each.text or ""), each.labels)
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
        entry.labels is None and bool(state.gate.audited([entry.id])[0]),
        entry.labels,
        entry.history[-1].by if entry.history else None,
    )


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
