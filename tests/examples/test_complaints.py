"""Teams that label only some answers. Each label follows from the answer that was served."""

import random

import pytest

from streamclf import KeptExamples
from streamclf.pipeline import Pipeline
from streamclf.ports import Batch
from streamclf.records import Document, Label
from streamclf.settings import LabelSettings, PipelineSettings
from streamclf.state import State
from tests.streams import SMALL, tickets

PATIENT = PipelineSettings(LabelSettings(assume_correct_after=300))


class Team:
    """A source and sink: a document a second, and the chosen labels `delay` batches later."""

    def __init__(self, documents, labels_it, delay=1):
        self.documents, self.labels_it = documents, labels_it
        self.pending, self.wrong = [[] for _ in range(delay)], []
        self.sent = 0

    def batches(self):
        for start in range(0, len(self.documents), 10):
            bare = [Document(each.id, each.text) for each in self.documents[start : start + 10]]
            records = [*self.pending.pop(0), *bare]
            yield Batch(records, [start + 1.0] * len(records))

    def publish(self, batch, output):
        self.pending.append([])
        for answer in output.predictions:
            place, document = len(self.wrong), self.documents[len(self.wrong)]
            self.wrong.append((answer.label,) != document.labels)
            if self.labels_it(place, self.wrong[-1], answer.review):
                self.pending[-1].append(Label(document.id, document.labels))
                self.sent += 1

    def run(self, rules=None, directory=None):
        with State(directory, SMALL, service=True) as state:
            return Pipeline(state, rules or PipelineSettings()).run(self, self)


def mistakes(place, wrong, review):
    return wrong


def reviewed(place, wrong, review):
    return review


def everything(place, wrong, review):
    return True


@pytest.mark.parametrize(
    "labels_it",
    [
        mistakes,
        lambda place, wrong, review: wrong or place < 2000,
        lambda place, wrong, review: wrong or place % 1000 == 0,
    ],
    ids=["from the start", "after a full start", "with a rare confirmation"],
)
def test_labels_for_wrong_answers_alone_are_noticed_and_the_cure_is_named(labels_it, caplog):
    assert Team(tickets(5000), labels_it).run().only_mistakes_labelled
    assert caplog.text.count("--assume-correct-after") == 1


def test_the_notice_ends_as_soon_as_the_cure_is_taken(tmp_path):
    assert Team(tickets(2000), mistakes).run(directory=tmp_path).only_mistakes_labelled
    cured = PipelineSettings(LabelSettings(assume_correct_after=10_000))
    team = Team(tickets(2000, prefix="later"), mistakes)
    assert not team.run(cured, tmp_path).only_mistakes_labelled


def unlearnable():
    rng, documents = random.Random(0), tickets(4000)
    for document in documents:
        document.labels = (f"c{rng.randrange(60)}",)
    return documents


def renamed():
    documents = tickets(4000)
    for document in documents[2000:]:
        document.labels = (document.labels[0].upper(),)
    return documents


@pytest.mark.parametrize(
    ("documents", "labels_it", "delay"),
    [
        (tickets(4000), reviewed, 1),
        (tickets(2000, classes=[f"c{n}x" for n in range(100)]), reviewed, 30),
        (unlearnable(), reviewed, 1),
        (unlearnable(), lambda place, wrong, review: place % 3 == 0, 1),
        (renamed(), everything, 40),
    ],
    ids=["reviewed only", "young", "hard", "hard and sampled", "every class renamed"],
)
def test_other_streams_with_many_wrong_answers_raise_no_such_notice(
    documents, labels_it, delay, caplog
):
    Team(documents, labels_it, delay).run()
    assert "--assume-correct-after" not in caplog.text


def test_with_silence_taken_as_agreement_the_error_is_true_and_labels_are_counted_apart():
    team = Team(tickets(8000), lambda place, wrong, review: wrong or review)
    figures = team.run(PATIENT)

    assert figures.labelled == team.sent - len(team.pending[-1])
    assert figures.events["assumed_correct"] == figures.judged - figures.labelled > 3000
    assert figures.served.error_rate == pytest.approx(sum(team.wrong) / 8000, abs=0.02)
    assert not figures.only_mistakes_labelled


def test_an_answer_that_is_marked_for_review_is_never_assumed_correct(tmp_path, caplog):
    marked = set()

    def some(place, wrong, review):
        if review:
            marked.add(f"t{place}")
        return place < 500 or place % 20 == 0

    Team(tickets(3000), some).run(PATIENT, tmp_path)
    assumed = {it["id"] for it in KeptExamples(tmp_path) if it.get("labelled_by") == "(assumed)"}
    assert len(assumed) > 500
    assert len(marked) > 400
    assert not assumed & marked
    assert "they were marked for review" in caplog.text


def test_once_the_labels_stop_nothing_more_is_assumed_learned_or_scored():
    def until_it_stops(place, wrong, review):
        return wrong and place < 3000

    then = Team(tickets(3010), until_it_stops).run(PATIENT)
    later = Team(tickets(6000), until_it_stops).run(PATIENT)
    assert (later.labelled, later.served, later.events) == (then.labelled, then.served, then.events)
    assert later.status.model_version == then.status.model_version


def test_what_waited_all_through_an_outage_of_the_labels_is_never_assumed_correct(caplog):
    team = Team(tickets(6000), lambda place, wrong, review: wrong and not 2000 <= place < 5000)
    assert team.run(PATIENT).events["not_assumed"] == pytest.approx(2700, abs=100)
    assert "no label at all came" in caplog.text
