"""A service that has the review page, in each way that it is deployed, and a person at the page."""

from itertools import count
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from streamclf import KeptExamples
from tests.http.clients import TOKEN, Client
from tests.kafka.deployment import LIGHT, messages, unlabelled

TICKETS = messages(2000)[:400]
TAUGHT, WAITING = TICKETS[:100], unlabelled(TICKETS[100:])
TRUTH = {each["id"]: each["label"] for each in TICKETS}
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
DEPLOYMENTS = "serve", "run", "proxy"

everywhere = pytest.mark.parametrize("site", DEPLOYMENTS, indirect=True)
"""The usual run has such a test in every deployment. Others have all but `serve` on demand."""


class Site(Client):
    """`launch` starts the command with more flags. With a `deployment`, the command is `run`."""

    def __init__(self, port, state, launch, deployment=None):
        super().__init__(port)
        self.state, self._launch, self._deployment = state, launch, deployment
        self._first, self._barriers = None, count()

    def start(self, documents=(), *flags, model=LIGHT, can_freeze=False):
        self._flags = [*model, *flags]
        # Only a process with a prelude is not forked, and takes signals.
        self._prelude = "pass" if can_freeze else None
        return self.restart().add(documents)

    def restart(self):
        self.process = self._launch(*self._flags, prelude=self._prelude).ready()
        return self

    def add(self, documents):
        if not documents:
            return self
        self._first = self._first or documents[0]
        if self._deployment:
            self._deployment.send("documents", documents)
            self.process.wait_until(lambda: self.decision(documents[-1]["id"]), "the documents")
        else:
            self.post("/documents", documents)
        return self

    def send(self, *messages):
        """Return once these labels and edits have been applied, and all that came before them."""
        self.post("/labels", list(messages))
        if self._deployment and "label" in self._first:
            # Confirming the first example changes nothing but who decided it.
            id, by = self._first["id"], f"barrier-{next(self._barriers)}"
            self.post("/labels", {"id": id, "label": self._first["label"], "labelled_by": by})
            self.process.wait_until(lambda: self.decision(id)["decided_by"] == by, "the labels")

    def decision(self, id):
        reply = self.request("GET", f"/documents/{quote(id, safe='')}")
        return reply.body if reply.status == 200 else None

    def labelled_by(self, name):
        self.send()
        return labelled_by(self.state, name)


def labelled_by(state, name):
    found = (each for each in KeptExamples(state) if each.get("labelled_by") == name)
    return {each["id"]: each.get("labels", each.get("label")) for each in found}


class Reviewer:
    def __init__(self, page):
        self.page, self.warnings = page, []

    def sign_in(self, name, token=TOKEN):
        self.page.get_by_label("Your name").fill(name)
        if token:
            self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")
        return self

    @property
    def shown(self):
        """The id of the document on the page, once it has settled."""
        expect(self.page.locator("#card[aria-busy=false]")).to_be_visible()
        return self.page.inner_text("#id")

    @property
    def choices(self):
        assert self.shown
        return self.page.locator(".choice .class").all_inner_texts()

    def press(self, *keys):
        for key in keys:
            self.page.wait_for_selector("#card[aria-busy=false]", state="attached")
            self.page.keyboard.press(key)

    def search(self, words):
        self.press("/")
        self.page.keyboard.type(words)

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def sees(self, words):
        expect(self.page.get_by_text(words).locator("visible=true").first).to_be_visible()

    def pauses(self):
        """For long enough that the next tap or click is not the second of a pair."""
        self.page.wait_for_timeout(600)
