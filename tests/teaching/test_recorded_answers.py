"""`serve` on banking77, with a stand-in that gives the recorded answers of an LLM."""

import json
import lzma
import random
import time
from collections import Counter
from statistics import mean
from typing import NamedTuple

import pytest

from tests.corpus_streams import lines
from tests.http.clients import Served
from tests.teaching.stand_in import StandIn

pytestmark = pytest.mark.on_demand

AT_ONCE, LAST = 25, 3000


class Ticket(NamedTuple):
    truth: str
    recorded: str
    served: str
    reason: str | None
    final: str | None


def taught(corpora, folder, share_by_people):
    """Each ticket's fate, and the number of requests. People also label audits, if any label."""
    stream, draw = lines(corpora, "banking77"), random.Random(0).random
    with lzma.open(corpora / "teachers" / "banking77.jsonl.xz") as file:
        recorded = {each["id"]: each for each in map(json.loads, file)}
    said = {line["text"].strip(): recorded[line["id"]] for line in stream}
    (classes := folder / "classes.txt").write_text("\n".join(sorted({e["label"] for e in stream})))
    flags, tickets = ("--classes", classes, "--teacher-budget", "100000/h"), []
    with (
        StandIn(lambda text: (it := said[text.strip()])["label"] or it["raw"]) as teacher,
        Served(folder, *flags, *teacher.flags).start() as served,
    ):

        def label_of(line):
            return served.request("GET", f"/documents/{line['id']}").body["label"]

        for start in range(0, len(stream), AT_ONCE):
            part, labels = stream[start : start + AT_ONCE], []
            answers = served.post("/documents", [{"id": e["id"], "text": e["text"]} for e in part])
            for line, answer in zip(part, answers, strict=True):
                reason, final = answer["review_reason"], answer["label"]
                theirs = recorded[line["id"]]["label"]
                if share_by_people and reason in ("audit", "check"):
                    final = line["label"]
                elif reason and said[line["text"].strip()]["label"]:
                    final = wait_for(lambda line=line: label_of(line))
                if share_by_people and (reason in ("audit", "check") or draw() < share_by_people):
                    labels.append({"id": line["id"], "label": line["label"], "labelled_by": "ana"})
                tickets.append(Ticket(line["label"], theirs, answer["label"], reason, final))
            if labels:
                served.post("/labels", labels)
    return tickets, len(teacher.asked)


def wait_for(label):
    for _ in range(3000):
        if found := label():
            return found
        time.sleep(0.01)
    raise AssertionError("The teacher gave no label.")


def test_with_no_people_most_calls_are_saved(corpora, tmp_path):
    tickets, calls = taught(corpora, tmp_path, 0)
    alone = [each for each in tickets[-LAST:] if not each.reason]
    saved, agreement = 1 - calls / len(tickets), mean(e.served == e.recorded for e in alone)
    print(f"saved {saved:.1%}, alone {len(alone) / LAST:.1%}, agreeing {agreement:.1%}")
    print(Counter(each.reason for each in tickets[-LAST:]))
    assert saved >= 0.55
    assert len(alone) / LAST >= 0.63
    assert agreement >= 0.945


def test_with_a_few_labels_from_people_the_answers_beat_the_teacher(corpora, tmp_path):
    """A label from the random 5% comes too late to count as its ticket's final answer."""
    last = taught(corpora, tmp_path, 0.05)[0][-LAST:]
    alone = [each for each in last if not each.reason]
    final, teacher = (
        mean(e.final == e.truth for e in last),
        mean(e.recorded == e.truth for e in last),
    )
    right = mean(each.served == each.truth for each in alone)
    print(f"right {final:.1%}, teacher {teacher:.1%}, alone {len(alone) / LAST:.1%} at {right:.1%}")
    print(Counter(each.reason for each in last))
    assert final - teacher >= 0.035
    assert len(alone) / LAST >= 0.30
    assert right >= 0.94
