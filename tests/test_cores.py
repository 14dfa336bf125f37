"""A second core changes when work is done, and never what comes of it."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from streamclf import cores
from streamclf.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings


@pytest.fixture(autouse=True)
def second_core(monkeypatch):
    with ThreadPoolExecutor(1) as worker:
        monkeypatch.setattr(cores, "_worker", lambda process: worker)
        yield worker


def test_work_goes_ahead_and_what_is_recalled_is_done_again():
    here = threading.current_thread()
    results = cores.Ahead(lambda n: (n, threading.current_thread() is here), range(4), eager=True)
    assert [next(results), next(results)] == [(0, True), (1, False)]
    assert [results.recall(), results.recall()] == [(2, False), None]
    assert [next(results), next(results), results.recall()] == [(2, True), (3, False), None]


def test_no_work_goes_on_after_a_failure():
    done = []

    def slowly(number):
        time.sleep(0.05)
        done.append(number)

    with pytest.raises(KeyError), closing(cores.Ahead(slowly, range(5), True)) as results:
        raise KeyError(next(results))
    assert done == [0, 1]


def test_every_job_is_done_once_even_while_the_other_thread_is_busy(second_core):
    busy, done = threading.Event(), []
    second_core.submit(busy.wait)
    try:
        cores.side_by_side([partial(done.append, number) for number in range(4)])
    finally:
        busy.set()
    assert sorted(done) == [0, 1, 2, 3]


def test_a_failure_on_the_other_thread_is_raised_here():
    both, here = threading.Barrier(2), threading.current_thread()

    def job():
        both.wait(10)
        if threading.current_thread() is not here:
            raise KeyError

    with pytest.raises(KeyError):
        cores.side_by_side([job, job])


@pytest.mark.parametrize(
    "bound",
    [
        {"max_terms": 20_000},
        {"max_memory": 16},
        {"max_terms": 5000, "weighting": "counts", "subwords": 0},
    ],
)
def test_a_model_that_keeps_pruning_answers_alike_on_one_core_and_on_two(bound, monkeypatch):
    random = np.random.default_rng(0)
    words = random.zipf(1.1, (4000, 40)) % 10**6
    stream = [
        Document(str(row), " ".join(map(str, line)), (f"c{line[0] % 5}",) if row % 9 else None)
        for row, line in enumerate(words)
    ]
    unbounded, on_two = (
        Model(ModelSettings(subwords=bound.get("subwords", 200))),
        Model(ModelSettings(**bound)),
    )
    unbounded.process(stream)
    expected = on_two.process(stream).predictions
    assert on_two.terms < unbounded.terms

    monkeypatch.setattr(cores, "_worker", lambda process: None)
    on_one, found = Model(ModelSettings(**bound)), []
    for start in range(0, len(stream), 300):
        found += on_one.process(stream[start : start + 300]).predictions
        on_one = Model.restore(on_one.snapshot())
    assert found == expected


LATE_LEARNER = """
import threading
from streamclf import Classifier

def learn():
    threading.main_thread().join()
    classifier = Classifier()
    texts = [f"cheap pills {n} " * 40 if n % 2 else f"lunch today {n} " * 40 for n in range(3000)]
    classifier.learn_many(texts, ["ham", "spam"] * 1500)
    print(classifier.predict_one("cheap pills"))

threading.Thread(target=learn).start()
"""


def test_a_thread_that_outlives_the_main_one_still_learns():
    done = subprocess.run([sys.executable, "-c", LATE_LEARNER], capture_output=True, text=True)
    assert done.stdout == "spam\n", done.stderr
