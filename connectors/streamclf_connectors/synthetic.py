"""A synthetic stream of support tickets, each labelled with the team that handles it.

The stream changes twice, as real streams do. First the teams trade subjects, so that the same words
get other labels. Later a new product brings new words and a new team.
"""

import logging
import math
import random
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document

log = logging.getLogger(__name__)

# What customers write about each subject. One choice is taken from each part.
_SUBJECTS = {
    "charge": (
        "I was charged twice|you took the wrong amount|my card was declined|a fee was added",
        "for the {item}|on my last order|at checkout|this month|without any warning",
    ),
    "invoice": (
        "I need an invoice|the receipt is missing|please correct the VAT|resend the statement",
        "for the {item}|for our accountant|with the company address|from last quarter",
    ),
    "refund": (
        "I want my money back|the refund has not come|please reimburse me|where is my credit",
        "for the {item}|after I sent it back|as you promised|since I cancelled the order",
    ),
    "exchange": (
        "I would like to swap|can I return|please exchange|send me a return label for",
        "the {item}|the {item} in another size|a gift I did not want|the wrong colour",
    ),
    "late": (
        "my parcel is late|the courier never came|tracking has not moved|nothing was delivered",
        "since Monday|for a week|though I paid for express|and I need the {item}",
    ),
    "damaged": (
        "the {item} arrived broken|the box was crushed|the glass is cracked|a part is bent",
        "in transit|when I opened the parcel|and the packing was wet|see the photos",
    ),
    "login": (
        "I cannot sign in|my password is refused|the reset link expired|I am locked out",
        "of my account|on the new phone|after the code was sent|since Monday",
    ),
    "privacy": (
        "delete my data|stop the newsletter|change my email address|close my profile",
        "for good|as the law requires|on my account|and confirm it in writing",
    ),
    "crash": (
        "the app crashes|the page stays blank|I get an error|the search freezes",
        "at checkout|on the new phone|after the update|when I open the {item}",
    ),
    "membership": (
        "how do I pause|I want to upgrade|please renew|what perks come with",
        "my Plus membership|the yearly plan|the free trial|the family subscription",
    ),
}
_ITEMS = ("kettle", "lamp", "jacket", "headphones", "desk", "blender", "boots", "tent", "clock")
_OPENINGS = ("Hello,", "Hi team,", "Good morning,", "Urgent:", "Sorry to bother you, but", "")
_CLOSINGS = ("Thanks.", "Please help.", "This is my second message.", "Kind regards.", "")

_AT_FIRST = {
    "charge": "billing",
    "invoice": "billing",
    "refund": "returns",
    "exchange": "returns",
    "late": "delivery",
    "damaged": "delivery",
    "login": "accounts",
    "privacy": "accounts",
    "crash": "technical",
}
_REORGANISED = _AT_FIRST | {"refund": "billing", "damaged": "returns", "login": "technical"}

# Without these, every learner would soon be perfect, which no real stream allows.
_SHARE_WITH_ASIDE = 0.3
_SHARE_MISFILED = 0.03
_SHARE_MISTYPED = 0.04

_BATCH_SECONDS = 0.1
_LARGEST_BATCH = 1000


class Phase(NamedTuple):
    start: float
    """The share of the stream that has gone by when the phase begins."""
    description: str
    teams: dict[str, str]


_PHASES = (
    Phase(0.0, "five teams share the tickets", _AT_FIRST),
    Phase(0.4, "the teams trade three subjects", _REORGANISED),
    Phase(0.7, "a new product brings a sixth team", _REORGANISED | {"membership": "memberships"}),
)


def phase_at(position: int, count: int) -> Phase:
    """The phase of the ticket at this position, in a stream of `count`."""
    return next(phase for phase in reversed(_PHASES) if position >= phase.start * count)


def tickets(count: int, seed: int = 0) -> Iterator[Document]:
    """The same `count` labelled tickets for the same seed."""
    rng = random.Random(seed)
    teams: dict[str, str] = {}
    for position in range(count):
        if (phase := phase_at(position, count)).teams is not teams:
            teams = phase.teams
            log.info("From synthetic ticket %d on, %s.", position, phase.description)
        subject, aside, misfiled = rng.choices(list(teams), k=3)
        parts = [rng.choice(_OPENINGS), _sentence(subject, rng)]
        if rng.random() < _SHARE_WITH_ASIDE:
            parts += ["Also,", _sentence(aside, rng)]
        parts += [f"Order {rng.randrange(100_000, 1_000_000)}.", rng.choice(_CLOSINGS)]
        text = " ".join(_mistype(word, rng) for word in " ".join(parts).split())
        team = teams[misfiled if rng.random() < _SHARE_MISFILED else subject]
        yield Document(f"synthetic-{seed}-{position}", text, (team,))


class Tickets:
    """The tickets as a source, at about `rate` a second. A rate of 0 is unlimited."""

    def __init__(self, count: int, seed: int, rate: float) -> None:
        self._tickets = tickets(count, seed)
        self._rate = rate or math.inf
        self._latest: list[Document] = []

    def batches(self) -> Iterator[Batch]:
        size = math.ceil(min(self._rate * _BATCH_SECONDS, _LARGEST_BATCH))
        due = time.monotonic()
        while batch := list(islice(self._tickets, size)):
            time.sleep(max(0, due - time.monotonic()))
            # Counted from now, so that a pause to compile is not made up for in a rush.
            due = time.monotonic() + size / self._rate
            self._latest = batch
            yield Batch(batch, [NO_TIME] * len(batch))

    def origin(self, index: int) -> tuple[str, bytes]:
        return self._latest[index].id, b""


def _sentence(subject: str, rng: random.Random) -> str:
    words = " ".join(rng.choice(part.split("|")) for part in _SUBJECTS[subject])
    return words.format(item=rng.choice(_ITEMS)) + "."


def _mistype(word: str, rng: random.Random) -> str:
    if len(word) < 4 or rng.random() >= _SHARE_MISTYPED:
        return word
    dropped = rng.randrange(1, len(word))
    return word[:dropped] + word[dropped + 1 :]
